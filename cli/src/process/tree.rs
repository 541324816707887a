//! A command and everything that it starts.
//!
//! On Windows a job object holds them all. On Unix no one thing does. A process group misses the
//! children that build tools put into groups of their own, and takes the terminal away from the
//! command. A walk from parent to child misses those whose parent has ended. So the walk is always
//! done, and a group is added where the command can do without the terminal.

use super::ending::Ending;
use process_wrap::std::{ChildWrapper, CommandWrap};
use std::io;
use std::process::Command;

/// Whether the command gets a process group of its own, on Unix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Own,
    Ours,
}

pub(super) struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn spawn(command: Command, group: Group) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        if group == Group::Own {
            command.wrap(process_wrap::std::ProcessGroup::leader());
        }
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        command.spawn().map(Self)
    }

    pub(super) fn pid(&self) -> u32 {
        self.0.id()
    }

    /// How the command itself ended, if it has. What it started may still run.
    pub(super) fn ending(&mut self) -> io::Result<Option<Ending>> {
        Ok(self.0.inner_mut().try_wait()?.map(Ending::of))
    }

    /// Kills what is left in the group of a command that has ended.
    pub(super) fn kill_leftovers(mut self) {
        _ = self.0.start_kill();
    }

    /// Ends every process, and waits until their files are closed. With a `signal`, they first
    /// get that, and a moment to tidy up.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn end(mut self, signal: Option<i32>) {
        #[cfg(unix)]
        {
            let mut family = super::family::Descendants::of(self.pid());
            if let Some(signal) = signal {
                family.ask_to_end(signal);
            }
            family.freeze();
            _ = self.0.start_kill();
            family.kill();
        }
        _ = self.0.start_kill();
        _ = self.0.wait();
    }
}
