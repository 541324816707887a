//! Finds and ends the descendants of a process, on Unix.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// How long processes get to end, after a signal that they can catch and after one they cannot.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(10);

/// The living descendants of a process. One that is found stays, even if its parent ends.
pub struct Descendants {
    system: System,
    members: HashSet<Pid>,
}

impl Descendants {
    pub fn of(root: u32) -> Self {
        Self { system: System::new(), members: HashSet::from([Pid::from_u32(root)]) }
    }

    /// Drops the dead, and gives whether it found new members.
    fn refresh(&mut self) -> bool {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, nothing);
        let all = self.system.processes();
        let is_alive =
            |pid: &Pid| all.get(pid).is_some_and(|it| it.status() != ProcessStatus::Zombie);
        self.members.retain(is_alive);
        let known = self.members.len();
        loop {
            let before = self.members.len();
            for (pid, process) in all {
                if process.parent().is_some_and(|it| self.members.contains(&it)) && is_alive(pid) {
                    self.members.insert(*pid);
                }
            }
            if self.members.len() == before {
                return before > known;
            }
        }
    }

    #[allow(unsafe_code)]
    fn send(&self, signal: i32) {
        for pid in &self.members {
            // SAFETY: it takes no pointer, and the id is that of one process, just seen.
            unsafe { libc::kill(pid.as_u32() as libc::pid_t, signal) };
        }
    }

    fn wait(&mut self) {
        let start = Instant::now();
        while !self.members.is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(PAUSE);
            self.refresh();
        }
    }

    pub fn ask_to_end(&mut self, signal: i32) {
        // Otherwise a shell whose child gets the signal first goes on to its next command.
        self.freeze();
        self.send(signal);
        self.send(libc::SIGCONT);
        self.wait();
    }

    /// Stops them all, so that none starts a child or is orphaned while they are killed.
    pub fn freeze(&mut self) {
        // A process that is not ours to stop could go on forking for ever.
        const MAX_ROUNDS: usize = 100;
        self.refresh();
        for _ in 0..MAX_ROUNDS {
            self.send(libc::SIGSTOP);
            if !self.refresh() {
                break;
            }
        }
    }

    pub fn kill(mut self) {
        self.send(libc::SIGKILL);
        self.wait();
    }
}
