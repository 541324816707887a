//! How a compile went wrong, and when two failures are the same.
//!
//! A reducer keeps any input that fails "in the same way". If that test is too loose, the search
//! drifts to another bug, most often to a syntax error. If it is too strict, nothing can be removed,
//! because ids, line numbers and runs of a pass all change as an input shrinks. These two errors must
//! count as one:
//!
//! ```text
//! in lower:3   shaders/blur.sl:57: value %112 has no type
//! in lower:1   small.sl:2: value %4 has no type
//! ```
//!
//! So [`SymptomMatcher`] applies these rules:
//!
//! - Only the name of a stage or pass counts, and never its run or its part.
//! - Two errors are the same if they are in one stage, and their whole chains of messages are equal
//!   once numbers, folders and the input's own name are masked. The user's `--match` replaces the
//!   comparison of messages, but never that of stages.
//! - Two crashes or hangs are the same if some step was open in both, and the process ended in the
//!   same way. A saved crash whose ending nobody saw matches any ending.
//! - An error is never the same as a crash or a hang.

use crate::process::Ending;
use crate::term::fitted;
use anyhow::Result;
use regex::Regex;
use shaderdump_format::records::Death;
use shaderdump_store::analysis::groups::NUMBER;
use shaderdump_store::{InFlight, InFlightState, OpenSteps, Shader, StepError};
use std::cmp::Reverse;
use std::fmt;
use std::sync::LazyLock;

/// A longer name is in no error message, and would only bloat the expression that masks names.
const MAX_MASKED_NAME_BYTES: usize = 1024;

/// Matches a path to a file that has an extension. The group `file` is what follows the folders.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[^\s'"`(\[<]*[/\\](?<file>[\w~+.-]+\.[A-Za-z])"#)
        .expect("the expression is valid")
});

/// Where a compile went wrong, as people are shown it. It is never compared.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The words that follow "fails".
    phrase: String,
    /// The title of the step, if that is known to be one run of a pass.
    pass: Option<String>,
}

impl Place {
    fn of(open: &OpenSteps<'_>) -> Self {
        let is_pass = open.is_certain() && open.steps[0].run.is_some();
        Self { phrase: open.phrase(), pass: is_pass.then(|| open.words()) }
    }
}

#[derive(Clone, Debug)]
pub enum Symptom {
    /// An error or a panic.
    Error {
        /// The name of the stage or pass.
        stage: String,
        place: Place,
        error: String,
    },
    CrashOrHang {
        /// The names of the steps that were open, on any thread.
        stages: Vec<String>,
        place: Place,
        /// `None` if nobody saw how the process ended.
        ending: Option<Ending>,
    },
}

impl Symptom {
    pub(super) fn of_error(failed: &StepError) -> Self {
        Self::Error {
            stage: failed.step.name.clone(),
            place: Place::of(&failed.steps()),
            error: failed.error.clone(),
        }
    }

    pub(super) fn of_unfinished(compile: &InFlight, ending: Option<Ending>) -> Self {
        let open = compile.open_steps();
        Self::CrashOrHang {
            stages: open.in_any_run().steps.iter().map(|step| step.title()).collect(),
            place: Place::of(&open),
            ending: ending.map(Ending::through_a_shell),
        }
    }

    /// The symptom of a saved failure, or of the files that a crash left.
    pub fn of_record(shader: &Shader) -> Option<Self> {
        let Some(compile) = shader.in_flight() else {
            return shader.failure.as_deref().map(Self::of_error);
        };
        let ending = match compile.record.death {
            Some(Death::Signal(signal)) => Some(Ending::Signal(signal)),
            Some(Death::TimedOut) => Some(Ending::TimedOut),
            // A compile whose process still runs is taken to hang.
            None if compile.state == InFlightState::Running => Some(Ending::TimedOut),
            None => None,
        };
        Some(Self::of_unfinished(compile, ending))
    }

    /// The run of a pass in which the compile went wrong, if it was in one.
    pub fn pass(&self) -> Option<&str> {
        let (Self::Error { place, .. } | Self::CrashOrHang { place, .. }) = self;
        place.pass.as_deref()
    }

    /// Whether both symptoms are errors in one stage, whatever their messages.
    pub fn is_error_in_same_stage(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Error { stage: a, .. }, Self::Error { stage: b, .. }) if a == b)
    }

    pub fn is_hang(&self) -> bool {
        matches!(self, Self::CrashOrHang { ending: Some(Ending::TimedOut), .. })
    }
}

/// Continues a sentence about a shader: `fails in parse: no such type`, `dies of signal 11 in dce:2`.
impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Error { place, .. } | Self::CrashOrHang { place, .. }) = self;
        let place = &place.phrase;
        match self {
            Self::Error { error, .. } => write!(f, "fails {place}: {}", fitted(error)),
            Self::CrashOrHang { ending: Some(ending), .. } => write!(f, "{ending} {place}"),
            Self::CrashOrHang { ending: None, .. } => write!(f, "crashes or hangs {place}"),
        }
    }
}

/// Compares the symptoms of one input, and of the smaller inputs that are made from it.
pub struct SymptomMatcher {
    /// Matches any of the input's names, as a whole word.
    name: Regex,
    /// The folder in the shader's name. It may hold spaces, at which [`PATH`] would stop.
    folder: String,
    /// The user's `--match`.
    pattern: Option<Regex>,
}

impl SymptomMatcher {
    /// `names` are the names that the input may have in an error, without any folder.
    pub(super) fn new(folder: &str, names: &[&str], pattern: Option<Regex>) -> Result<Self> {
        let mut names = names.to_vec();
        names.retain(|name| (1..=MAX_MASKED_NAME_BYTES).contains(&name.len()));
        // The first alternative that fits wins, so `a.sl` must come before `a`.
        names.sort_by_key(|name| Reverse(name.len()));
        let name = Regex::new(&Vec::from_iter(names.into_iter().map(whole_word)).join("|"))?;
        Ok(Self { name, folder: folder.to_owned(), pattern })
    }

    /// Whether `seen` is the same failure as `expected`. With nothing `expected`, as for a plain
    /// file, any symptom will do that fits `pattern`.
    pub fn matches(&self, expected: Option<&Symptom>, seen: &Symptom) -> bool {
        use Symptom::{CrashOrHang, Error};
        match (expected, seen) {
            (None, Error { error, .. }) => {
                self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(error))
            }
            (None, CrashOrHang { .. }) => self.pattern.is_none(),
            (
                Some(Error { stage, error, .. }),
                Error { stage: new_stage, error: new_error, .. },
            ) => stage == new_stage && self.is_same_message(error, new_error),
            (
                Some(CrashOrHang { stages, ending, .. }),
                CrashOrHang { stages: new_stages, ending: new_ending, .. },
            ) => {
                stages.iter().any(|stage| new_stages.contains(stage))
                    && (ending.is_none() || ending == new_ending)
            }
            _ => false,
        }
    }

    fn is_same_message(&self, expected: &str, seen: &str) -> bool {
        match &self.pattern {
            Some(pattern) => pattern.is_match(seen),
            None => self.masked(expected) == self.masked(seen),
        }
    }

    /// A shader's name may be a number, so names and numbers get the same mask.
    fn masked(&self, error: &str) -> String {
        let error = error.replace(&self.folder, "");
        let error = PATH.replace_all(&error, "$file");
        let error = self.name.replace_all(&error, "0");
        NUMBER.replace_all(&error, "0").into_owned()
    }
}

/// An expression that matches `name`, but not inside a longer word.
fn whole_word(name: &str) -> String {
    let start = if name.starts_with(char::is_alphanumeric) { r"\b" } else { "" };
    let end = if name.ends_with(char::is_alphanumeric) { r"\b" } else { "" };
    format!("{start}{}{end}", regex::escape(name))
}
