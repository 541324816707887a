//! Finds and signals the processes that a command has started, on Unix.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// How long the processes get to end after a signal.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// A process and those of its descendants that are alive.
pub(super) struct Descendants {
    system: System,
    members: HashSet<Pid>,
}

impl Descendants {
    pub(super) fn of(root: u32) -> Self {
        Self { system: System::new(), members: HashSet::from([Pid::from_u32(root)]) }
    }

    /// Forgets the members that have died, and adds the children of the others. Returns whether
    /// there were new children.
    fn refresh(&mut self) -> bool {
        let no_details = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, no_details);
        let all = self.system.processes();
        let is_alive =
            |pid: &Pid| all.get(pid).is_some_and(|it| it.status() != ProcessStatus::Zombie);
        self.members.retain(is_alive);
        let known = self.members.len();
        loop {
            let before = self.members.len();
            for (pid, process) in all {
                let is_child = process.parent().is_some_and(|it| self.members.contains(&it));
                if is_child && is_alive(pid) {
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
            // SAFETY: `kill` takes no pointer, and `pid` names one process that `refresh` just saw.
            unsafe { libc::kill(pid.as_u32() as libc::pid_t, signal) };
        }
    }

    fn wait(&mut self) {
        let start = Instant::now();
        while !self.members.is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(POLL);
            self.refresh();
        }
    }

    /// Sends `signal` to every member, and waits up to [`GRACE`] for all to end.
    pub(super) fn ask_to_end(&mut self, signal: i32) {
        // If a shell were running when its child died, it would go on to its next command.
        self.freeze();
        self.send(signal);
        self.send(libc::SIGCONT);
        self.wait();
    }

    /// Stops every member, again and again until no new child turns up.
    pub(super) fn freeze(&mut self) {
        // A process that we are not allowed to stop could go on forking for ever.
        const MAX_ROUNDS: usize = 100;
        self.refresh();
        for _ in 0..MAX_ROUNDS {
            self.send(libc::SIGSTOP);
            if !self.refresh() {
                break;
            }
        }
    }

    pub(super) fn kill(mut self) {
        self.send(libc::SIGKILL);
        self.wait();
    }
}
