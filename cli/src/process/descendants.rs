//! Finds and ends the processes that a command has started, on Unix.
//!
//! Unix has no handle for all of them, only two partial means. A process group misses the children
//! that a build tool such as ninja puts into groups of their own. A walk from parent to child misses a
//! process whose parent has already ended. So [`Descendants`] uses both.
//!
//! The aim is that no further command runs. In `(sleep 60; rm out) & wait`, the subshell goes on to
//! `rm` if it is running when `sleep` dies. The invariants:
//!
//! - Every member is stopped before any gets a signal, so none can fork between two looks at the
//!   process table, or see its child die.
//! - Children are let go before their parents. If the outer shell died while `sleep` was still
//!   stopped, the system would hang up the orphaned group, and `sleep` could die of that first.
//! - A process that was found once is remembered, even after its parent has ended.
#![allow(unsafe_code)]

use std::cmp::Reverse;
use std::collections::HashSet;
use std::iter::successors;
use std::time::{Duration, Instant};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// How long the processes get to end after a signal.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// The live processes among `root`, the process group that it leads, and their descendants.
pub(super) struct Descendants {
    system: System,
    root: Pid,
    members: HashSet<Pid>,
}

impl Descendants {
    pub(super) fn of(root: u32) -> Self {
        let root = Pid::from_u32(root);
        Self { system: System::new(), root, members: HashSet::from([root]) }
    }

    /// Sends `signal` to every member, and waits up to [`GRACE`] for all to end. A member that ignores
    /// `signal`, as a shell's background job does `SIGINT`, would only go on with its work, so it is
    /// killed instead.
    pub(super) fn ask_to_end(&mut self, signal: i32) {
        self.freeze();
        for pid in self.children_first() {
            send(pid, if ignores(pid, signal) { libc::SIGKILL } else { signal });
            send(pid, libc::SIGCONT);
        }
        self.wait();
    }

    /// Kills every member, and waits until they are gone.
    pub(super) fn kill(mut self) {
        self.freeze();
        for pid in self.children_first() {
            send(pid, libc::SIGKILL);
        }
        self.wait();
    }

    /// Forgets the members that have died, and adds new ones. Returns whether there were new ones.
    fn refresh(&mut self) -> bool {
        let no_details = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, no_details);
        let all = self.system.processes();
        let is_alive =
            |pid: &Pid| all.get(pid).is_some_and(|it| it.status() != ProcessStatus::Zombie);
        self.members.retain(is_alive);
        let known = self.members.len();
        self.members.extend(all.keys().filter(|pid| is_alive(pid) && leads(self.root, **pid)));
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

    /// The members, each before its parent, and `root` last.
    fn children_first(&self) -> Vec<Pid> {
        let parent = |pid: &Pid| self.system.process(*pid)?.parent();
        // The table is no snapshot, so a reused pid could make a circle of parents.
        let depth = |pid: Pid| successors(Some(pid), parent).take(self.system.processes().len());
        let mut members = Vec::from_iter(self.members.iter().copied());
        members.sort_by_cached_key(|pid| (*pid == self.root, Reverse(depth(*pid).count())));
        members
    }

    /// Stops every member, again and again until no new one turns up.
    fn freeze(&mut self) {
        // A process that we are not allowed to stop could go on forking for ever.
        const MAX_ROUNDS: usize = 100;
        self.refresh();
        for _ in 0..MAX_ROUNDS {
            // Parents come first, since a shell with job control goes on when its child stops.
            for pid in self.children_first().into_iter().rev() {
                send(pid, libc::SIGSTOP);
            }
            if !self.refresh() {
                break;
            }
        }
    }

    fn wait(&mut self) {
        let start = Instant::now();
        while !self.members.is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(POLL);
            self.refresh();
        }
    }
}

fn send(pid: Pid, signal: i32) {
    // SAFETY: `kill` takes no pointer, and `pid` names one process that `refresh` just saw.
    unsafe { libc::kill(pid.as_u32() as libc::pid_t, signal) };
}

/// Whether `pid` is in the process group of which `leader` is, or was, the first process.
fn leads(leader: Pid, pid: Pid) -> bool {
    // SAFETY: `getpgid` takes no pointer.
    unsafe { libc::getpgid(pid.as_u32() as libc::pid_t) == leader.as_u32() as libc::pid_t }
}

/// Whether `pid` is known to ignore `signal`. Only Linux tells.
fn ignores(pid: Pid, signal: i32) -> bool {
    let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
