//! How a compile went wrong, and when two failures are the same.
//!
//! A reducer keeps any input that fails "in the same way". If that test is too loose, the search
//! drifts to another bug, most often to a syntax error or to another assert. If it is too strict,
//! nothing can be removed, because ids, line numbers and runs of a pass all change as an input shrinks.
//! These two errors must count as one:
//!
//! ```text
//! in lower:3   shaders/blur.sl:57: value %112 has no type
//! in lower:1   small.sl:2: value %4 has no type
//! ```
//!
//! So [`SymptomMatcher`] applies these rules:
//!
//! - Some step must be open in both, and both must come after the same pass. Only the name of a stage
//!   or pass counts, and never its run or its part.
//! - Two errors must have the same chain of messages, under a [`MessageMask`].
//! - Two crashes or hangs must end the process in the same way, with the same messages.
//! - The user's `--match` replaces the comparison of messages, and nothing else.
//! - An error is never the same as a crash or a hang.
//! - A stock compiler has no steps. It must end in the same way, with the same first error, and with no error
//!   that the original lacks.
//!
//! A saved symptom may lack its signal, its message or its pass, and what it lacks matches anything. It
//! may also be of another build, whose lines have moved. Neither holds once `reduce` has seen the
//! symptom itself, so [`SymptomMatcher::make_exact`] compares all of those as well.

use super::message::{MessageMask, compiler_position};
use crate::process::Ending;
use crate::stock::{SavedBuild, errors_in, last_line};
use crate::term::fitted;
use regex::Regex;
use serde::Serialize;
use shaderdump_format::pipeline::is_vulkan_call;
use shaderdump_format::records::{Death, FailureKind};
use shaderdump_format::stage_file::{AFTER, EXITING, UNKNOWN_STEP};
use shaderdump_store::analysis::crash_message::crash_messages;
use shaderdump_store::{InFlight, InFlightState, OpenSteps, Shader, StepError};
use std::fmt;

/// Part of the error that the library saves for every panic, if the host has not installed its hook.
const NO_PANIC_MESSAGE: &str = "shaderdump::install_panic_hook";

/// Where a compile went wrong.
#[derive(Clone, Debug, Default)]
struct Place {
    /// The names of the steps that were open, on any thread.
    stages: Vec<String>,
    /// The name of the pass that had just ended.
    after: Option<String>,
    /// The words that follow "fails".
    phrase: String,
    /// The title of the step, if that is known to be one run of a pass.
    pass: Option<String>,
}

impl Place {
    fn of(open: &OpenSteps<'_>) -> Self {
        let is_pass = open.is_certain() && open.steps[0].run.is_some();
        Self {
            stages: open.steps.iter().map(|step| step.name.to_owned()).collect(),
            after: open.after.map(|pass| pass.name.to_owned()),
            phrase: open.phrase(),
            pass: is_pass.then(|| open.words()),
        }
    }

    fn shares_a_stage_with(&self, other: &Self) -> bool {
        self.stages.iter().any(|stage| stage == UNKNOWN_STEP || other.stages.contains(stage))
    }
}

#[derive(Clone, Debug)]
enum SymptomKind {
    /// An error or a panic.
    Error {
        error: String,
        /// The `file:line` in the compiler. Only a failure's folder has that.
        location: Option<String>,
        is_panic: bool,
        /// If `error` lacks the message of a panic, the panics that the command printed in a try.
        printed: Option<Vec<String>>,
    },
    CrashOrHang {
        /// `None` if nobody saw how the process ended.
        ending: Option<Ending>,
        /// The process ran its exit handlers, so an exit code is its own and hides no signal.
        has_exited: bool,
        /// Failed asserts and the like.
        messages: Vec<String>,
        /// The end of what the command printed in a try.
        output: String,
    },
    /// A stock compiler, or the checker of what that wrote, did not exit with 0.
    Process { ending: Ending, is_checker: bool, errors: Vec<String>, output: String },
}

#[derive(Clone, Debug)]
pub struct Symptom {
    place: Place,
    kind: SymptomKind,
}

/// One thing in which two symptoms were found to agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Compared {
    Stage,
    Signal,
    ExitCode,
    /// The user's `--check` refuses both.
    Checker,
    TimeOut,
    Message,
    /// What a debugger said of the stack.
    CrashSite,
}

impl Compared {
    /// Says how little was compared, if two different crashes could agree in all of it.
    pub fn weakness(compared: &[Self]) -> Option<&'static str> {
        match compared {
            [Self::Stage] => Some("only the stage was compared"),
            [Self::Stage, Self::Signal] => Some("only the signal and the stage were compared"),
            [Self::Signal] => Some("only the signal was compared"),
            [Self::ExitCode] => Some("only the exit code was compared"),
            _ => None,
        }
    }
}

impl Symptom {
    /// For a stock compiler or a checker that has printed `output`, and has not ended well.
    pub fn of_process(ending: Ending, output: String, is_checker: bool) -> Self {
        let (ending, mut errors) = (ending.through_a_shell(), errors_in(&output));
        // What a checker prints besides may be the values that it compared, which change.
        if errors.is_empty() && !ending.is_death() && !is_checker {
            errors.extend(last_line(&output));
        }
        let place = Place { stages: vec![String::new()], ..Place::default() };
        Self { place, kind: SymptomKind::Process { ending, is_checker, errors, output } }
    }

    /// `failed` is one of the errors of `shader`. `output` is what the command printed, if it ran in a try.
    pub(super) fn of_error(shader: &Shader, failed: &StepError, output: &str) -> Self {
        let recorded = shader.saved().and_then(|saved| {
            let first = &saved.record;
            let later = first.later_errors.iter();
            let later = later.map(|it| (it.step(), &it.errors, &it.location, it.kind));
            let mut all = [(first.step(), &first.errors, &first.location, first.kind)]
                .into_iter()
                .chain(later);
            all.find(|(step, errors, ..)| {
                *step == failed.step.borrowed() && errors.join(": ") == failed.error
            })
        });
        let kind = SymptomKind::Error {
            error: failed.error.clone(),
            location: recorded.map(|(_, _, location, _)| location.clone()),
            is_panic: recorded.is_some_and(|(.., kind)| kind == FailureKind::Panic),
            printed: failed.error.contains(NO_PANIC_MESSAGE).then(|| crash_messages(output)),
        };
        Self { place: Place::of(&failed.steps()), kind }
    }

    /// `output` is what the command printed, if it ran in a try.
    pub(super) fn of_unfinished(compile: &InFlight, ending: Option<Ending>, output: &str) -> Self {
        let mut messages = Vec::from_iter(compile.record.crash_message.clone());
        // A process that hangs has printed nothing that ended it.
        if ending != Some(Ending::TimedOut) {
            messages.extend(crash_messages(output));
        }
        // The library notes a panic that aborts, unless another thread writes over that.
        if !compile.detail.is_empty()
            && !compile.detail.starts_with(AFTER)
            && (compile.detail != EXITING || !ending.is_some_and(Ending::is_death))
            && !compile.step_may_have_ended
            && compile.elsewhere.is_empty()
        {
            messages.push(compile.detail.clone());
        }
        let ending = ending.map(Ending::through_a_shell);
        let kind = SymptomKind::CrashOrHang {
            ending,
            has_exited: false,
            messages,
            output: output.to_owned(),
        };
        Self { place: Place::of(&compile.open_steps()), kind }
    }

    /// The symptom of a saved failure, or of the files that a crash left.
    pub fn of_record(shader: &Shader) -> Option<Self> {
        if let Some(saved) = SavedBuild::of(shader) {
            return Some(Self::of_process(
                saved.record.ending,
                saved.output().unwrap_or_default(),
                false,
            ));
        }
        let Some(compile) = shader.in_flight() else {
            return shader.failure.as_deref().map(|failed| Self::of_error(shader, failed, ""));
        };
        let ending = match compile.record.death {
            Some(Death::Signal(signal)) => Some(Ending::Signal(signal)),
            Some(Death::TimedOut) => Some(Ending::TimedOut),
            // A compile whose process still runs is taken to hang.
            None if compile.state == InFlightState::Running => Some(Ending::TimedOut),
            Some(Death::Exited) | None => None,
        };
        Some(Self::of_unfinished(compile, ending, ""))
    }

    /// Whether the process may have been ended from outside, as by a time limit that `run` did not set.
    pub(super) fn may_be_a_kill(&self) -> bool {
        // `SIGQUIT`, `SIGKILL`, `SIGALRM` and `SIGXCPU`, and the exit code of `timeout`.
        let is_kill =
            |ending| matches!(ending, Ending::Signal(3 | 9 | 14 | 24) | Ending::Exit(124));
        match &self.kind {
            SymptomKind::Error { .. } => false,
            SymptomKind::CrashOrHang { ending, messages, .. } => {
                ending.map_or(messages.iter().all(|it| it == EXITING), is_kill)
            }
            SymptomKind::Process { ending, .. } => is_kill(*ending),
        }
    }

    pub(super) fn note_exit(&mut self) {
        if let SymptomKind::CrashOrHang { has_exited, .. } = &mut self.kind {
            *has_exited = true;
        }
    }

    /// Takes `folder` out of every text. Each try has another scratch folder, which must not make two
    /// symptoms differ.
    pub(super) fn remove_folder(&mut self, folder: &str) {
        let texts = match &mut self.kind {
            SymptomKind::Error { error, printed, .. } => {
                printed.iter_mut().flatten().chain([error]).collect::<Vec<_>>()
            }
            SymptomKind::CrashOrHang { messages, output, .. }
            | SymptomKind::Process { errors: messages, output, .. } => {
                messages.iter_mut().chain([output]).collect()
            }
        };
        for text in texts {
            *text = text.replace(folder, "");
        }
    }

    /// The run of a pass in which the compile went wrong, if it was in one.
    pub fn pass(&self) -> Option<&str> {
        self.place.pass.as_deref()
    }

    /// The name of the pass that had just ended.
    pub fn after(&self) -> Option<&str> {
        self.place.after.as_deref()
    }

    /// The same symptom, as if it had come after the pass that `other` came after.
    pub fn moved_after(&self, other: &Self) -> Self {
        let place = Place { after: other.place.after.clone(), ..self.place.clone() };
        Self { place, kind: self.kind.clone() }
    }

    /// Whether the compiler is a Vulkan driver.
    pub fn is_in_driver(&self) -> bool {
        self.place.stages.iter().any(|stage| is_vulkan_call(stage))
    }

    /// Whether both are errors or both are crashes, in one stage, whatever their messages.
    pub fn is_of_same_kind_and_stage(&self, other: &Self) -> bool {
        self.is_crash_or_hang() == other.is_crash_or_hang()
            && self.place.shares_a_stage_with(&other.place)
    }

    pub fn is_crash_or_hang(&self) -> bool {
        match self.kind {
            SymptomKind::Error { .. } => false,
            SymptomKind::CrashOrHang { .. } => true,
            SymptomKind::Process { ending, is_checker, .. } => ending.is_death() && !is_checker,
        }
    }

    /// How the process ended, unless the symptom is an error that the library recorded.
    pub fn ending(&self) -> Option<Ending> {
        match self.kind {
            SymptomKind::Error { .. } => None,
            SymptomKind::CrashOrHang { ending, .. } => ending,
            SymptomKind::Process { ending, .. } => Some(ending),
        }
    }

    pub fn is_of_checker(&self) -> bool {
        matches!(self.kind, SymptomKind::Process { is_checker: true, .. })
    }

    pub fn is_hang(&self) -> bool {
        self.ending() == Some(Ending::TimedOut)
    }

    pub fn is_panic(&self) -> bool {
        matches!(self.kind, SymptomKind::Error { is_panic: true, .. })
    }

    /// What a match of `seen` with this symptom rests on.
    pub fn compared_with(&self, seen: &Self) -> Vec<Compared> {
        use SymptomKind::{CrashOrHang, Error, Process};
        if let Process { ending, is_checker, errors, output } = &self.kind {
            let how = match ending {
                _ if *is_checker => Compared::Checker,
                Ending::Exit(_) => Compared::ExitCode,
                Ending::Signal(_) => Compared::Signal,
                Ending::TimedOut => Compared::TimeOut,
            };
            // An error that came before a crash says nothing of where the crash is.
            let messages = if self.is_crash_or_hang() { &crash_messages(output) } else { errors };
            return [how].into_iter().chain(messages.first().map(|_| Compared::Message)).collect();
        }
        let (CrashOrHang { ending, messages, .. }, CrashOrHang { ending: new_ending, .. }) =
            (&self.kind, &seen.kind)
        else {
            return match &self.kind {
                Error { printed: Some(printed), .. } if printed.is_empty() => vec![Compared::Stage],
                _ => vec![Compared::Stage, Compared::Message],
            };
        };
        let mut compared = vec![Compared::Stage];
        match (ending, new_ending) {
            (Some(Ending::Signal(_)), Some(Ending::Signal(_))) => compared.push(Compared::Signal),
            (Some(Ending::TimedOut), _) => compared.push(Compared::TimeOut),
            _ => {}
        }
        if !messages.is_empty() {
            compared.push(Compared::Message);
        }
        compared
    }
}

/// Continues a sentence about a shader: `fails in parse: no such type`, `dies of signal 11 in dce:2`.
impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = &self.place.phrase;
        let message = match &self.kind {
            SymptomKind::Error { error, printed, .. } => {
                write!(f, "fails {place}")?;
                printed.iter().flatten().chain([error]).next()
            }
            SymptomKind::CrashOrHang { ending, messages, .. } => {
                match ending {
                    Some(ending) => write!(f, "{ending} {place}")?,
                    None => write!(f, "crashes or hangs {place}")?,
                }
                messages.first()
            }
            SymptomKind::Process { ending, is_checker, errors, .. } => {
                if *is_checker {
                    f.write_str("compiles, and the checker ")?;
                }
                write!(f, "{ending}")?;
                errors.first()
            }
        };
        match message {
            Some(message) => write!(f, ": {}", fitted(message)),
            None => Ok(()),
        }
    }
}

/// Compares the symptoms of one input, and of the smaller inputs that are made from it.
pub struct SymptomMatcher {
    mask: MessageMask,
    /// The user's `--match`.
    pattern: Option<Regex>,
    is_exact: bool,
}

impl SymptomMatcher {
    pub(super) fn new(mask: MessageMask, pattern: Option<Regex>) -> Self {
        Self { mask, pattern, is_exact: false }
    }

    /// From now on, the expected symptom is one that this very build showed in a try.
    pub fn make_exact(&mut self) {
        self.is_exact = true;
    }

    /// Whether `seen` is the same failure as `expected`. With nothing `expected`, as for a plain
    /// file, any symptom will do that fits `pattern`.
    pub fn matches(&self, expected: Option<&Symptom>, seen: &Symptom) -> bool {
        let fits_pattern = self.pattern.as_ref().is_none_or(|pattern| match &seen.kind {
            SymptomKind::Error { error, printed, .. } => {
                printed.iter().flatten().chain([error]).any(|text| pattern.is_match(text))
            }
            SymptomKind::CrashOrHang { messages, output, .. }
            | SymptomKind::Process { errors: messages, output, .. } => {
                messages.iter().chain([output]).any(|text| pattern.is_match(text))
            }
        });
        let Some(expected) = expected else { return fits_pattern };
        fits_pattern
            && self.is_same_place(expected, seen)
            && self.is_same_ending(&expected.kind, &seen.kind)
            && (self.pattern.is_some() || self.has_same_messages(&expected.kind, &seen.kind))
    }

    fn is_same_place(&self, expected: &Symptom, seen: &Symptom) -> bool {
        let is_after_same_pass = match (expected.after(), seen.after()) {
            (Some(was), Some(now)) => was == now,
            (None, None) => true,
            // The files of a crash name no pass while another thread is in a step.
            _ if expected.is_crash_or_hang() => true,
            (Some(_), None) => false,
            (None, Some(_)) => !self.is_exact,
        };
        is_after_same_pass && expected.is_of_same_kind_and_stage(seen)
    }

    fn is_same_ending(&self, expected: &SymptomKind, seen: &SymptomKind) -> bool {
        use SymptomKind::{CrashOrHang, Process};
        if let (
            Process { ending, is_checker, .. },
            Process { ending: now, is_checker: is_now, .. },
        ) = (expected, seen)
        {
            return (ending, is_checker) == (now, is_now);
        }
        let (CrashOrHang { ending: was, .. }, CrashOrHang { ending: now, has_exited, .. }) =
            (expected, seen)
        else {
            return true;
        };
        match (was, now) {
            (None, _) => true,
            // A wrapper such as `make` hides the signal that ended the compiler.
            (Some(Ending::Signal(_)), Some(Ending::Exit(_))) => !self.is_exact && !has_exited,
            _ => was == now,
        }
    }

    fn has_same_messages(&self, expected: &SymptomKind, seen: &SymptomKind) -> bool {
        use SymptomKind::{CrashOrHang, Error, Process};
        match (expected, seen) {
            (Process { errors, .. }, Process { errors: now, .. }) => {
                let first = &errors[..errors.len().min(1)];
                // A saved output may have had its two streams in another order.
                let now_first = if self.is_exact { &now[..now.len().min(1)] } else { now };
                self.are_among(first, now_first) && (!self.is_exact || self.are_among(now, errors))
            }
            (Error { printed: Some(was), .. }, Error { printed: Some(now), .. }) => {
                self.are_among(was, now)
            }
            (Error { error, location, .. }, Error { error: now, location: now_at, .. }) => {
                self.mask.are_same(error, now)
                    && (!self.is_exact || location.is_none() || location == now_at)
            }
            (CrashOrHang { messages, .. }, CrashOrHang { messages: now, .. }) => {
                self.are_among(messages, now) && (!self.is_exact || self.are_among(now, messages))
            }
            _ => false,
        }
    }

    fn are_among(&self, messages: &[String], others: &[String]) -> bool {
        let are_same = |a: &str, b: &str| {
            self.mask.are_same(a, b)
                && (!self.is_exact || compiler_position(a) == compiler_position(b))
        };
        messages.iter().all(|message| others.iter().any(|other| are_same(message, other)))
    }
}
