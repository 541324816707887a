//! A command and every process that it starts, so that all of them can be ended.
//!
//! Take `sh -c 'ninja && ./test'`, where one compiler under ninja hangs. Killing the shell alone would
//! leave that compiler spinning, and still writing into a folder that we are about to read or delete.
//!
//! On Windows a job object holds all the processes. On Unix `descendants.rs` finds them, which works
//! best if the command has a process group of its own. That takes the terminal away from the command,
//! so the caller chooses.

use super::ending::Ending;
#[cfg(unix)]
use super::{descendants::Descendants, guard::Cleanup};
use process_wrap::std::{ChildWrapper, CommandWrap};
use std::io;
use std::process::Command;

/// The process group that a command runs in, on Unix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProcessGroup {
    New,
    Inherited,
}

pub(super) struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    _cleanup: Cleanup,
}

impl ProcessTree {
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn spawn(command: Command, group: ProcessGroup) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        let cleanup = Cleanup::of_command(command.command_mut());
        #[cfg(unix)]
        if group == ProcessGroup::New {
            command.wrap(process_wrap::std::ProcessGroup::leader());
        }
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        Ok(Self {
            child: command.spawn()?,
            #[cfg(unix)]
            _cleanup: cleanup,
        })
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Has this thread unparked as soon as the command ends, so that no time is lost between two polls.
    #[allow(unsafe_code)]
    pub(super) fn unpark_at_end(&self) {
        #[cfg(unix)]
        {
            let (pid, waiting) = (self.pid(), std::thread::current());
            _ = std::thread::Builder::new().spawn(move || {
                let mut info = std::mem::MaybeUninit::zeroed();
                // SAFETY: `waitid` takes a `siginfo_t`. With `WNOWAIT`, it leaves the child to `ending`.
                unsafe {
                    libc::waitid(
                        libc::P_PID,
                        pid as libc::id_t,
                        info.as_mut_ptr(),
                        libc::WEXITED | libc::WNOWAIT,
                    )
                };
                waiting.unpark();
            });
        }
    }

    /// How the command itself ended, if it has. Its children may still run.
    pub(super) fn ending(&mut self) -> io::Result<Option<Ending>> {
        Ok(self.child.inner_mut().try_wait()?.map(Ending::from))
    }

    /// Kills what is left in the group or job of a command that has ended.
    pub(super) fn kill_leftovers(mut self) {
        _ = self.child.start_kill();
    }

    /// Ends every process, and waits until their files are closed. On Unix the processes first get
    /// `signal`, if there is one, and a moment to tidy up.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn end(mut self, signal: Option<i32>) {
        #[cfg(unix)]
        {
            let mut descendants = Descendants::of(self.pid());
            if let Some(signal) = signal {
                descendants.ask_to_end(signal);
            }
            descendants.kill();
        }
        _ = self.child.start_kill();
        _ = self.child.wait();
    }
}
