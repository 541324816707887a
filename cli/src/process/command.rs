//! Running a command to its end, to a time-out, or to a signal.

use super::ending::Ending;
use super::environment::Environment;
use super::interrupt::{Interrupt, Interrupted};
use super::tree::{Group, Tree};
use anyhow::{Context, Result, ensure};
use shaderdump_format::text;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PLACEHOLDER: &str = "{}";
const POLL: Duration = Duration::from_millis(5);

/// A time such as `30s` or `5m`. A bare number counts seconds.
pub fn parse_timeout(typed: &str) -> Result<Duration> {
    let time = match typed.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(typed)?,
    };
    ensure!(!time.is_zero(), "every run would time out");
    Ok(time)
}

/// Why a command no longer runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Ended(Ending),
    /// We got this signal, and ended the command.
    Interrupted(i32),
}

impl Stopped {
    /// It did not end by itself.
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Ended(Ending::TimedOut))
    }

    /// The signal to pass on. A time-out has none, since a handler for it could tidy away the
    /// files that name the pass.
    fn signal(self) -> Option<i32> {
        if let Self::Interrupted(signal) = self { Some(signal) } else { None }
    }

    pub fn ending(self) -> Ending {
        match self {
            Self::Ended(ending) => ending,
            Self::Interrupted(signal) => Ending::Signal(signal),
        }
    }
}

#[derive(clap::Args)]
pub struct CommandLine {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

impl CommandLine {
    /// `words` are the program and its arguments, so there is at least one.
    pub fn new(words: Vec<OsString>) -> Self {
        Self { words }
    }

    pub fn has_placeholder(&self) -> bool {
        self.words.iter().any(|word| word.to_str().is_some_and(|word| word.contains(PLACEHOLDER)))
    }

    /// With `{}` as its last argument, unless it has that somewhere.
    pub fn with_placeholder(mut self) -> Self {
        if !self.has_placeholder() {
            self.words.push(PLACEHOLDER.into());
        }
        self
    }

    /// With `file` in place of each `{}`, which may be part of a word. A word with spaces is taken
    /// for a shell's script, which may change its folder and needs the path quoted, unless it does that.
    pub fn filled(&self, file: &Path) -> Self {
        let whole = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let whole = whole.to_string_lossy();
        let fill = |word: &OsString| match word.to_str() {
            Some(script) if cfg!(unix) && script.contains(char::is_whitespace) => {
                let is_quoted = script.contains("\"{}") || script.contains("'{}");
                let path = if is_quoted { whole.clone() } else { text::shell_word(&whole) };
                script.replace(PLACEHOLDER, &path).into()
            }
            Some(word) => {
                Vec::from_iter(word.split(PLACEHOLDER).map(OsStr::new)).join(file.as_os_str())
            }
            None => word.clone(),
        };
        Self { words: self.words.iter().map(fill).collect() }
    }

    fn command(&self, environment: &Environment) -> Command {
        let mut command = Command::new(&self.words[0]);
        environment.apply(command.args(&self.words[1..]));
        command
    }

    fn spawn(&self, command: Command, group: Group) -> Result<Tree> {
        Tree::spawn(command, group)
            .with_context(|| format!("cannot run {}", self.words[0].display()))
    }

    /// As it would be typed, with `variables` set.
    pub fn typed(&self, variables: &[(String, String)]) -> String {
        let words: Vec<_> = self.words.iter().map(|word| word.display().to_string()).collect();
        text::command_line(variables, &words)
    }

    /// Runs it with our input and output. What it leaves running when it ends by itself stays. If
    /// it has to be ended, `last_look` is called first. Gives its pid too.
    pub fn run_attached(
        &self,
        environment: &Environment,
        timeout: Option<Duration>,
        last_look: impl FnOnce(),
    ) -> Result<(Stopped, u32)> {
        let interrupt = Interrupt::catch()?;
        let has_keyboard = io::stdin().is_terminal();
        let group = if timeout.is_some() && !has_keyboard { Group::Own } else { Group::Ours };
        let mut tree = self.spawn(self.command(environment), group)?;
        // Ctrl-C has reached the command too, and a debugger has its own use for it.
        let check = || if has_keyboard { interrupt.check_sent() } else { interrupt.check() };
        let (stopped, pid) = (wait(&mut tree, timeout, check)?, tree.pid());
        if stopped.is_cut_short() {
            last_look();
            tree.end(stopped.signal());
        }
        Ok((stopped, pid))
    }

    /// Runs it with no input and its output in `log`. Nothing in its process group outlives this.
    /// A signal to us is the error [`Interrupted`].
    pub fn run_contained(
        &self,
        environment: &Environment,
        log: File,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Ending> {
        interrupt.check()?;
        let mut command = self.command(environment);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut tree = self.spawn(command, Group::Own)?;
        let stopped = wait(&mut tree, Some(timeout), || interrupt.check())?;
        if stopped.is_cut_short() {
            tree.end(stopped.signal())
        } else {
            tree.kill_leftovers()
        }
        interrupt.check()?;
        Ok(stopped.ending())
    }
}

/// Waits until the command has ended, its time is up, or `check` fails.
fn wait(
    tree: &mut Tree,
    timeout: Option<Duration>,
    check: impl Fn() -> Result<(), Interrupted>,
) -> Result<Stopped> {
    let start = Instant::now();
    loop {
        if let Err(Interrupted(signal)) = check() {
            return Ok(Stopped::Interrupted(signal));
        }
        if let Some(ending) = tree.ending().context("cannot wait for the command")? {
            return Ok(Stopped::Ended(ending));
        }
        if timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
            return Ok(Stopped::Ended(Ending::TimedOut));
        }
        std::thread::sleep(POLL);
    }
}
