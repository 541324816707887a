//! Runs a command in the user's place, with the user's own streams.

use super::command::{CommandLine, wait};
use super::ending::Stopped;
use super::environment::Environment;
use super::interrupt::Interrupt;
use super::tree::ProcessGroup;
use anyhow::Result;
use std::io::{self, IsTerminal};
use std::time::Duration;

impl CommandLine {
    /// Runs the command with our own standard streams, and returns why it stopped and its pid.
    ///
    /// If the command ends by itself, any process that it leaves behind keeps running. If we have to
    /// end the command, `before_ending` is called while all its processes are still alive.
    pub fn run_attached(
        &self,
        environment: &Environment,
        timeout: Option<Duration>,
        before_ending: impl FnOnce(),
    ) -> Result<(Stopped, u32)> {
        let interrupt = Interrupt::catch()?;
        let has_keyboard = io::stdin().is_terminal();
        // A command in a new process group cannot read from the terminal.
        let is_detached = timeout.is_some() && !has_keyboard;
        let group = if is_detached { ProcessGroup::New } else { ProcessGroup::Inherited };
        let mut tree = self.spawn(self.command(environment), group)?;
        // The terminal sends Ctrl-C to the command too. The command may be a debugger that has its
        // own use for that key, so we leave the decision to the command.
        let check = || if has_keyboard { interrupt.check_sent() } else { interrupt.check() };
        let stopped = wait(&mut tree, timeout, check)?;
        let pid = tree.pid();
        if stopped.is_cut_short() {
            before_ending();
            tree.end(stopped.signal_to_forward());
        }
        Ok((stopped, pid))
    }
}
