//! Tells whether the process that wrote a file is still alive.
//!
//! A compile that is running and one that crashed leave the same files, since a killed process gets
//! no chance to say so. The answer decides whether `list` reports a crash, and whether `clean` may
//! delete the files. The files may also come from another machine or container.
//!
//! There are two kinds of evidence. A process holds a lock on its run's index and on its `.stage`
//! files, and the system drops the lock when the process dies. That is the best evidence, but it
//! can be missing: the file system may have no locks, or keep them to one machine, and the library
//! locks only so many files. The pid is the next best. A pid means something only in its
//! `PidSpace`, which is the boot of the machine and the container that gave it out.
//!
//! For example, take a record that says pid 7, while some process 7 exists here. If the record says
//! that the writer got its lock, and the lock is free, then the writer is `Gone` and the pid was
//! reused. If the writer got no lock, it counts as `Alive`. If it got no lock and ran in another
//! container, our process 7 is unrelated, and the answer is `Unknown`.
//!
//! The invariant is that `Gone` always rests on evidence: a lock that was taken and is free, or a
//! pid that is unused in the writer's own `PidSpace`. Anything weaker is `ProbablyGone` or
//! `Unknown`, and `clean` spares the files.

use shaderdump::internal::machine;
use shaderdump_format::files;
use shaderdump_format::records::PidSpace;
use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

static HERE: LazyLock<Option<PidSpace>> = LazyLock::new(machine::current_pid_space);

/// What is known of the process that wrote a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessState {
    Alive,
    Gone,
    /// The evidence says "gone", but could be wrong: the pid is unused here and the `PidSpace` is
    /// not known, or the lock is free on a network file system that another machine wrote to.
    ProbablyGone,
    /// Neither a lock nor a pid tells.
    Unknown,
}

/// What a file says of the process that wrote it.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// The process got the lock on the file, so a free lock means that it has let go.
    pub locked: bool,
    pub pid: Option<u32>,
    pub pid_space: Option<PidSpace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lock {
    Held,
    Free,
    /// No process of this machine holds the lock, but a process of another machine may.
    FreeHere,
    /// The file cannot be opened, or its file system has no locks.
    Untestable,
}

impl Lock {
    fn on(path: &Path) -> Self {
        match files::open(path, u64::MAX) {
            Ok((file, _)) if machine::is_held(&file) => Self::Held,
            // Taking a lock shows that the file system has locks. On Windows it would lock the
            // whole file against its writer.
            Ok((file, _)) if cfg!(unix) && file.try_lock_shared().is_err() => Self::Untestable,
            Ok((file, _)) if is_on_network(&file) => Self::FreeHere,
            Ok(_) => Self::Free,
            Err(_) => Self::Untestable,
        }
    }
}

impl Writer {
    /// `file` is the file that the writer locks.
    pub fn process_state(self, file: &Path) -> ProcessState {
        self.decide(Lock::on(file), *HERE, process_exists)
    }

    /// `here` is the `PidSpace` of this process, and `exists` tests a pid in it.
    fn decide(self, lock: Lock, here: Option<PidSpace>, exists: fn(u32) -> bool) -> ProcessState {
        let spaces = self.pid_space.zip(here);
        let is_this_machine = spaces.is_some_and(|(there, here)| there.boot == here.boot);
        let is_this_space = spaces.is_some_and(|(there, here)| there == here);
        match (lock, self.pid) {
            // A forked child shares its parent's lock, and may outlive that parent.
            (Lock::Held, Some(pid)) if is_this_space && !exists(pid) => ProcessState::Gone,
            (Lock::Held, _) => ProcessState::Alive,
            (Lock::Free, _) if self.locked => ProcessState::Gone,
            (Lock::FreeHere, _) if self.locked && is_this_machine => ProcessState::Gone,
            // Locks mostly do reach across a network, so a free one still counts for something.
            (Lock::FreeHere, _) if self.locked => ProcessState::ProbablyGone,
            _ if spaces.is_some_and(|(there, here)| there != here) => ProcessState::Unknown,
            (_, None) => ProcessState::Unknown,
            (_, Some(pid)) if exists(pid) => ProcessState::Alive,
            _ if spaces.is_some() => ProcessState::Gone,
            _ => ProcessState::ProbablyGone,
        }
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn process_exists(pid: u32) -> bool {
    let Ok(pid @ 1..) = i32::try_from(pid) else { return false };
    // SAFETY: signal 0 only asks whether the process exists.
    let may_signal = unsafe { libc::kill(pid, 0) } == 0;
    may_signal || std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// Without a way to ask the system, the safe answer is the one that keeps the files.
#[cfg(not(unix))]
fn process_exists(_: u32) -> bool {
    true
}

/// Whether `file` is on a file system that can be mounted so that each machine sees only its own
/// locks.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn is_on_network(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    const NFS: u32 = 0x6969;
    const CIFS: u32 = 0xFF53_4D42;
    const SMB2: u32 = 0xFE53_4D42;
    const PLAN_9: u32 = 0x0102_1997;
    const FUSE: u32 = 0x6573_5546;
    let mut found = std::mem::MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the descriptor is open, and `found` has room for the result.
    if unsafe { libc::fstatfs(file.as_raw_fd(), found.as_mut_ptr()) } != 0 {
        return false;
    }
    // SAFETY: the call succeeded, so it has filled `found`.
    let kind = unsafe { found.assume_init() }.f_type;
    [NFS, CIFS, SMB2, PLAN_9, FUSE].contains(&(kind as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_on_network(_: &File) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use shaderdump_format::hash::Hash;

    #[test]
    fn a_process_is_gone_only_on_evidence() {
        let space =
            |boot, namespace| Some(PidSpace { boot: Hash(boot), namespace: Hash(namespace) });
        let (here, container, machine) = (space(1, 1), space(1, 2), space(2, 1));
        let (live, dead) = (7, 8);
        for (lock, locked, pid, pid_space, expected) in [
            (Lock::Held, true, dead, machine, ProcessState::Alive),
            (Lock::Held, true, live, here, ProcessState::Alive),
            (Lock::Held, true, dead, here, ProcessState::Gone),
            (Lock::Free, true, live, here, ProcessState::Gone),
            (Lock::Free, true, dead, machine, ProcessState::Gone),
            (Lock::Free, false, live, here, ProcessState::Alive),
            (Lock::Free, false, dead, here, ProcessState::Gone),
            (Lock::Free, false, dead, container, ProcessState::Unknown),
            (Lock::Free, false, live, container, ProcessState::Unknown),
            (Lock::Free, false, dead, None, ProcessState::ProbablyGone),
            (Lock::FreeHere, true, live, container, ProcessState::Gone),
            (Lock::FreeHere, true, dead, machine, ProcessState::ProbablyGone),
            (Lock::Untestable, true, live, here, ProcessState::Alive),
            (Lock::Untestable, true, dead, here, ProcessState::Gone),
            (Lock::Untestable, true, dead, machine, ProcessState::Unknown),
        ] {
            let writer = Writer { locked, pid: Some(pid), pid_space };
            assert_eq!(writer.decide(lock, here, |pid| pid == 7), expected, "{lock:?} {writer:?}");
        }
    }
}
