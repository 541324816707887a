//! Runs a command in the user's place, with the user's own streams.

use super::command::{CommandLine, wait};
use super::ending::Stopped;
use super::environment::Environment;
use super::interrupt::Interrupt;
use super::last_words::LastWords;
#[cfg(unix)]
use super::relay::{Relay, Relayed};
use super::tree::ProcessGroup;
use anyhow::Result;
use std::io::{self, IsTerminal};
use std::time::Duration;

/// What was seen of a command from outside.
pub struct Observed {
    pub stopped: Stopped,
    pub(super) pid: u32,
    pub(super) last_words: LastWords,
    /// The end of the command's stdout, where that was seen and is not in `last_words`.
    pub(super) stdout: String,
    /// Why some of the command's stdout could not be passed on. The command itself saw no error.
    pub lost_output: Option<io::Error>,
}

impl CommandLine {
    /// Whether the command is likely to set the modes of the terminal through its output streams, as a
    /// debugger or an interactive shell does. Those streams must then be the terminal itself.
    #[cfg(unix)]
    fn controls_terminal(&self) -> bool {
        const DEBUGGERS: [&str; 5] = ["gdb", "cgdb", "lldb", "rr", "pwndbg"];
        const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "nu"];
        let words = self.words();
        let file_name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
        // That covers `rust-gdb`, `lldb-19`, `env X=1 gdb` and `sh -c 'gdb --args cc'`.
        let is_debugger = |word: &str| file_name(word).split('-').any(|it| DEBUGGERS.contains(&it));
        let is_bare_shell = SHELLS.contains(&&*file_name(&words[0]))
            && words[1..].iter().all(|word| word.starts_with('-'));
        is_bare_shell || words.iter().flat_map(|word| word.split_whitespace()).any(is_debugger)
    }

    /// Runs the command with our own standard streams.
    ///
    /// If the command ends by itself, any process that it leaves behind keeps running. If we have to
    /// end the command, `before_ending` is called while all its processes are still alive.
    pub fn run_attached(
        &self,
        environment: &Environment,
        timeout: Option<Duration>,
        before_ending: impl FnOnce(),
    ) -> Result<Observed> {
        let interrupt = Interrupt::catch()?;
        let has_keyboard = io::stdin().is_terminal();
        // A command in a new process group cannot read from the terminal.
        let is_detached = timeout.is_some() && !has_keyboard;
        let group = if is_detached { ProcessGroup::New } else { ProcessGroup::Inherited };
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut command = self.command(environment);
        // Without a relay the command runs just as well, and only its last words are not recorded.
        // Only on Linux can a relay give keys to a pager that reads them from its stderr.
        #[cfg(unix)]
        let relay = if has_keyboard && (self.controls_terminal() || !cfg!(target_os = "linux")) {
            None
        } else {
            Relay::start(&mut command).ok()
        };
        let mut tree = self.spawn(command, group)?;
        tree.unpark_at_end();
        // The terminal sends Ctrl-C to the command too. The command may be a debugger that has its
        // own use for that key, so we leave the decision to the command.
        let check = || if has_keyboard { interrupt.check_sent() } else { interrupt.check() };
        let stopped = wait(&mut tree, timeout, check)?;
        let pid = tree.pid();
        if stopped.is_cut_short() {
            before_ending();
            tree.end(stopped.signal_to_forward());
        }
        #[cfg(unix)]
        let Relayed { last_words, lost_output, stdout } =
            relay.map(Relay::finish).unwrap_or_default();
        #[cfg(not(unix))]
        let (last_words, lost_output, stdout) = Default::default();
        Ok(Observed { stopped, pid, last_words, stdout, lost_output })
    }
}
