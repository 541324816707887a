//! Runs a command until it ends, its time is up, or our own process gets a signal.

use super::capture::Capture;
use super::ending::{Ending, Stopped};
use super::environment::Environment;
#[cfg(unix)]
use super::guard::Cleanup;
use super::interrupt::{Interrupt, Interrupted};
use super::tree::{ProcessGroup, ProcessTree};
use crate::expression::expression;
use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use shaderdump_format::files::folder_of;
use shaderdump_format::text;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Stands for the input file in a command.
const PLACEHOLDER: &str = "{}";
/// A `{}` that is a whole argument, with what sets it apart.
static ALONE: LazyLock<Regex> = LazyLock::new(|| expression(r"(^|\s)\{\}($|[\s;|&)])"));
const POLL: Duration = Duration::from_millis(5);

/// Parses a time such as `30s` or `5m`. A bare number counts seconds.
pub fn parse_timeout(typed: &str) -> Result<Duration> {
    let time = match typed.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(typed)?,
    };
    ensure!(!time.is_zero(), "every run would time out");
    Ok(time)
}

#[derive(Clone, clap::Args)]
pub struct CommandLine {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    #[arg(skip)]
    wanted_output: Option<Regex>,
    /// Where the command runs. `None` for our own working folder.
    #[arg(skip)]
    pub(super) folder: Option<PathBuf>,
}

impl CommandLine {
    /// `words` are the program and its arguments, so there must be at least one.
    pub fn new(words: Vec<OsString>) -> Self {
        Self { words, wanted_output: None, folder: None }
    }

    pub fn in_folder(self, folder: PathBuf) -> Self {
        Self { folder: Some(folder), ..self }
    }

    /// Keeps the first line of output that matches `pattern`, even from the middle of a long output.
    pub fn keeping_output(self, pattern: Option<Regex>) -> Self {
        Self { wanted_output: pattern, ..self }
    }

    pub fn os_words(&self) -> &[OsString] {
        &self.words
    }

    pub fn has_placeholder(&self) -> bool {
        self.words.iter().any(|word| word.to_str().is_some_and(|word| word.contains(PLACEHOLDER)))
    }

    /// Adds `{}` as the last argument, unless the command has a `{}` already.
    pub fn with_placeholder(mut self) -> Self {
        if !self.has_placeholder() {
            self.words.push(PLACEHOLDER.into());
        }
        self
    }

    /// Whether `{}` is an argument by itself, in the command or in a script of it.
    pub fn takes_several_files(&self) -> bool {
        self.words.iter().filter_map(|word| word.to_str()).any(|word| ALONE.is_match(word))
    }

    /// Whether `file` may take the place of `{}`, though a stranger may have named it. No quoting is right for every
    /// place in a script, so a script takes only plain names.
    pub fn can_take(&self, file: &Path) -> bool {
        let is_plain =
            |c: char| c.is_alphanumeric() || "._-+".contains(c) || std::path::is_separator(c);
        !self.words.iter().filter_map(|word| word.to_str()).any(is_script)
            || file.to_str().is_some_and(|file| file.chars().all(is_plain))
    }

    /// Puts `files` in place of each `{}` that is an argument by itself, and `main` in place of any other.
    pub fn filled_with_all(&self, files: &[PathBuf], main: &Path) -> Self {
        let typed = text::os_command_line(&[], &Vec::from_iter(files.iter().map(OsString::from)));
        let fill = |found: &Captures<'_>| format!("{}{typed}{}", &found[1], &found[2]);
        let mut words = Vec::new();
        for word in &self.words {
            match word.to_str() {
                Some(PLACEHOLDER) => words.extend(files.iter().map(OsString::from)),
                Some(other) => {
                    let word = ALONE.replace_all(other, fill).into_owned().into();
                    words.extend(Self::new(vec![word]).filled(main).words);
                }
                None => words.push(word.clone()),
            }
        }
        Self { words, ..self.clone() }
    }

    /// Puts `file` in place of each `{}`, which may be part of a word.
    ///
    /// On Unix, a word with white space is taken for a shell script, as in `sh -c 'cd x && cc {}'`. A
    /// script may change its folder, so it gets the absolute path. That path is quoted, unless the
    /// script has quotes around `{}` itself.
    pub fn filled(&self, file: &Path) -> Self {
        let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let fill = |word: &OsString| match word.to_str() {
            Some(script) if cfg!(unix) && is_script(script) => {
                let is_quoted = script.contains("\"{}") || script.contains("'{}");
                let word = OsString::from(text::shell_os_word(absolute.as_os_str()));
                let path = if is_quoted { absolute.as_os_str() } else { &word };
                Vec::from_iter(script.split(PLACEHOLDER).map(OsStr::new)).join(path)
            }
            Some(word) => {
                Vec::from_iter(word.split(PLACEHOLDER).map(OsStr::new)).join(file.as_os_str())
            }
            None => word.clone(),
        };
        Self::new(self.words.iter().map(fill).collect()).keeping_output(self.wanted_output.clone())
    }

    /// The line that a user would type to run this command with `variables` set.
    pub fn typed(&self, variables: &[(String, String)]) -> String {
        text::os_command_line(variables, &self.words)
    }

    /// The program and its arguments, as text.
    pub fn words(&self) -> Vec<String> {
        self.words.iter().map(|word| word.display().to_string()).collect()
    }

    pub(super) fn command(&self, environment: &Environment) -> Command {
        let mut command = Command::new(&self.words[0]);
        environment.apply(command.args(&self.words[1..]));
        if let Some(folder) = &self.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        command
    }

    pub(super) fn spawn(&self, command: Command, group: ProcessGroup) -> Result<ProcessTree> {
        ProcessTree::spawn(command, group)
            .with_context(|| format!("cannot run {}", self.words[0].display()))
    }

    /// Runs the command with no input. Returns how it ended, and what it printed to both its streams.
    /// Of a long output, only the first 16 KiB and the last 64 KiB are kept.
    ///
    /// Whatever is left in the command's process group is killed before this returns. A signal to
    /// our own process ends the command, and gives the error [`Interrupted`].
    pub fn run_contained(
        &self,
        environment: &Environment,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<(Ending, String)> {
        interrupt.check()?;
        let capture = Capture::start(self.wanted_output.clone()).context("cannot make a pipe")?;
        let mut command = self.command(environment);
        command.stdin(Stdio::null()).stdout(capture.stream()?).stderr(capture.stream()?);
        let mut tree = self.spawn(command, ProcessGroup::New)?;
        let stopped = wait(&mut tree, Some(timeout), || interrupt.check())?;
        if stopped.is_cut_short() {
            tree.end(stopped.signal_to_forward());
        } else {
            tree.kill_leftovers();
        }
        interrupt.check()?;
        Ok((stopped.ending(), capture.finish().context("cannot read the command's output")?))
    }
}

/// Whether `word` is taken for a shell script that has `{}` in it.
fn is_script(word: &str) -> bool {
    word.contains(PLACEHOLDER) && word.contains(char::is_whitespace)
}

/// Waits until the command has ended, its time is up, or `check` fails.
pub(super) fn wait(
    tree: &mut ProcessTree,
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
        std::thread::park_timeout(POLL);
    }
}

/// A temporary folder that only this user can enter, since it gets copies of shaders and of settings.
/// Dropping it deletes the folder.
pub struct ScratchDir {
    folder: TempDir,
    #[cfg(unix)]
    _cleanup: Cleanup,
}

impl ScratchDir {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("shaderdump-try-").tempdir();
        let folder = folder.context("cannot make a temp folder")?;
        Ok(Self {
            #[cfg(unix)]
            _cleanup: Cleanup::of_folder(folder.path()),
            folder,
        })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the file `name`, with any folders that it needs, and returns its full path.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path(name);
        let context = || format!("cannot write {}", path.display());
        fs::create_dir_all(folder_of(&path)).with_context(context)?;
        fs::write(&path, bytes).with_context(context)?;
        Ok(path)
    }

    /// Runs `command`, whose files are in this folder, by [`CommandLine::run_contained`].
    pub fn run(
        &self,
        command: &CommandLine,
        environment: &Environment,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<(Ending, String)> {
        command.run_contained(environment, timeout, interrupt)
    }
}
