//! How a compile went wrong, and when two such ways are the same.
//!
//! Two errors are the same if they have one stage and one chain of errors, once numbers, folders
//! and the input's own name are masked. Ids, offsets and runs of a pass all move as an input shrinks, and a
//! path differs between machines. Less than the whole chain would let a search drift to other bugs.

use crate::process::Ending;
use crate::term::fitted;
use anyhow::Result;
use regex::Regex;
use shaderdump_format::StepId;
use shaderdump_format::records::Death;
use shaderdump_store::analysis::groups::NUMBER;
use shaderdump_store::{InFlight, InFlightState, Shader, StepError};
use std::cmp::Reverse;
use std::fmt;
use std::sync::LazyLock;

/// A longer name is in no error message, and would only bloat the expression that masks it.
const MAX_MASKED_NAME_BYTES: usize = 1024;

/// The folders before the name of a file with an extension.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[^\s'"`(\[<]*[/\\](?<file>[\w~+.-]+\.[A-Za-z])"#)
        .expect("the expression is valid")
});

#[derive(Clone, Debug)]
pub enum Symptom {
    Error {
        stage: String,
        /// With its run and part, for people.
        place: String,
        error: String,
    },
    /// A crash or a hang.
    Stop {
        /// The names of the steps that were open, on any thread.
        stages: Vec<String>,
        place: String,
        /// `None` if nobody saw how the process ended.
        ending: Option<Ending>,
    },
}

impl Symptom {
    pub fn of_error(failed: &StepError) -> Self {
        Self::Error {
            stage: failed.step.name.clone(),
            place: failed.place(),
            error: failed.error.clone(),
        }
    }

    pub fn of_stop(compile: &InFlight, ending: Option<Ending>) -> Self {
        let whereabouts = compile.open_steps();
        let stages = whereabouts.in_any_run().steps.iter().map(|step| step.title()).collect();
        Self::Stop {
            stages,
            place: whereabouts.words(),
            ending: ending.map(Ending::through_a_shell),
        }
    }

    /// That of a saved failure, or of what a compile that did not end has left.
    pub fn of_record(shader: &Shader) -> Option<Self> {
        let Some(compile) = shader.in_flight() else {
            return shader.failure.as_deref().map(Self::of_error);
        };
        let ending = match compile.record.death {
            Some(Death::Signal(signal)) => Some(Ending::Signal(signal)),
            Some(Death::TimedOut) => Some(Ending::TimedOut),
            None => (compile.state == InFlightState::Running).then_some(Ending::TimedOut),
        };
        Some(Self::of_stop(compile, ending))
    }

    /// The run of a pass, if it is in one.
    pub fn pass(&self) -> Option<&str> {
        let (Self::Error { place, .. } | Self::Stop { place, .. }) = self;
        StepId::parse(place).run.map(|_| place.as_str())
    }

    /// Whether both are errors of one stage, whatever they say.
    pub fn is_error_beside(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Error { stage: a, .. }, Self::Error { stage: b, .. }) if a == b)
    }

    pub fn is_hang(&self) -> bool {
        matches!(self, Self::Stop { ending: Some(Ending::TimedOut), .. })
    }
}

/// Follows a shader's name: `fails in parse: no such type` or `dies of signal 11 in dce:2`.
impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error { place, error, .. } => write!(f, "fails in {place}: {}", fitted(error)),
            Self::Stop { place, ending: Some(ending), .. } => write!(f, "{ending} in {place}"),
            Self::Stop { place, ending: None, .. } => write!(f, "crashes or hangs in {place}"),
        }
    }
}

/// Compares the symptoms of one input.
pub struct SymptomMatcher {
    /// Finds the input's name as a whole word.
    name: Regex,
    /// The folder in the shader's name, which may hold spaces.
    folder: String,
    /// Stands in for the comparison of errors.
    pattern: Option<Regex>,
}

impl SymptomMatcher {
    /// `names` are those that the input may have in an error, without any folder.
    pub fn new(folder: &str, names: &[&str], pattern: Option<Regex>) -> Result<Self> {
        let edge = |c: Option<char>| if c.is_some_and(char::is_alphanumeric) { r"\b" } else { "" };
        let as_word = |name: &str| {
            format!(
                "{}{}{}",
                edge(name.chars().next()),
                regex::escape(name),
                edge(name.chars().last())
            )
        };
        let fits = |name: &&str| (1..=MAX_MASKED_NAME_BYTES).contains(&name.len());
        let mut names = Vec::from_iter(names.iter().copied().filter(fits));
        names.sort_by_key(|name| Reverse(name.len()));
        let name = Regex::new(&Vec::from_iter(names.into_iter().map(as_word)).join("|"))?;
        Ok(Self { name, folder: folder.to_owned(), pattern })
    }

    /// A name may be a number, so both get one mask.
    fn masked(&self, error: &str) -> String {
        let error = FOLDERS.replace_all(&error.replace(&self.folder, ""), "$file").into_owned();
        NUMBER.replace_all(&self.name.replace_all(&error, "0"), "0").into_owned()
    }

    /// With nothing `expected`, any symptom will do that fits the pattern.
    pub fn holds(&self, expected: Option<&Symptom>, seen: &Symptom) -> bool {
        use Symptom::{Error, Stop};
        match (expected, seen) {
            (None, Error { error, .. }) => {
                self.pattern.as_ref().is_none_or(|it| it.is_match(error))
            }
            (None, Stop { .. }) => self.pattern.is_none(),
            (Some(Error { stage, error, .. }), Error { stage: now, error: says, .. }) => {
                let is_alike = || self.masked(error) == self.masked(says);
                stage == now && self.pattern.as_ref().map_or_else(is_alike, |it| it.is_match(says))
            }
            (Some(Stop { stages, ending, .. }), Stop { stages: now, ending: ends, .. }) => {
                stages.iter().any(|stage| now.contains(stage))
                    && (ending.is_none() || ending == ends)
            }
            _ => false,
        }
    }
}
