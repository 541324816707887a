//! A command and every process that it starts, so that all of them can be ended.
//!
//! Take `sh -c 'ninja && ./test'`, where one compiler under ninja hangs. Killing the shell alone would
//! leave that compiler spinning, and still writing into a folder that we are about to read or delete.
//!
//! On Windows a job object holds all the processes. Unix has nothing like it, only two partial means:
//!
//! - A process group misses the children that a build tool such as ninja puts into groups of their own.
//!   It also takes the terminal away from the command.
//! - A walk from parent to child misses a process whose parent has already ended.
//!
//! So [`ProcessTree::end`] always does the walk, and the command also gets a group of its own if it can
//! do without the terminal. Two rules keep the walk sound. Every process is stopped before any is
//! killed, so that none can fork or be orphaned between two looks at the process table. And a process
//! that was found once is remembered, even after its parent has ended.

use super::ending::Ending;
use process_wrap::std::{ChildWrapper, CommandWrap};
use std::io;
use std::process::Command;

/// The process group that a command runs in, on Unix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProcessGroup {
    New,
    Inherited,
}

pub(super) struct ProcessTree(Box<dyn ChildWrapper>);

impl ProcessTree {
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn spawn(command: Command, group: ProcessGroup) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        if group == ProcessGroup::New {
            command.wrap(process_wrap::std::ProcessGroup::leader());
        }
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        command.spawn().map(Self)
    }

    pub(super) fn pid(&self) -> u32 {
        self.0.id()
    }

    /// How the command itself ended, if it has. Its children may still run.
    pub(super) fn ending(&mut self) -> io::Result<Option<Ending>> {
        Ok(self.0.inner_mut().try_wait()?.map(Ending::of))
    }

    /// Kills what is left in the group or job of a command that has ended.
    pub(super) fn kill_leftovers(mut self) {
        _ = self.0.start_kill();
    }

    /// Ends every process, and waits until their files are closed. On Unix the processes first get
    /// `signal`, if there is one, and a moment to tidy up.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn end(mut self, signal: Option<i32>) {
        #[cfg(unix)]
        {
            let mut descendants = unix::Descendants::of(self.pid());
            if let Some(signal) = signal {
                descendants.ask_to_end(signal);
            }
            descendants.freeze();
            _ = self.0.start_kill();
            descendants.kill();
        }
        _ = self.0.start_kill();
        _ = self.0.wait();
    }
}

#[cfg(unix)]
mod unix {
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
}
