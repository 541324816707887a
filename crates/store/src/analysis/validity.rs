//! Finds the step at which a shader's IR turned invalid, from what a checker said of each dump.
//!
//! `shaderdump check` runs a validator such as `spirv-val` on the [`dumps`] of a shader, and hands
//! the results to [`find_invalid`]. An IR may be invalid between two passes on purpose, so if it
//! turns invalid several times, the last time is reported. A pass is blamed alone only if nothing
//! else can have changed the IR since the last valid dump. Otherwise the other steps are listed as
//! `suspects`.

use crate::{DumpFile, Shader, Step, StepKind};
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::some_of;
use std::collections::HashSet;
use std::sync::Arc;

/// What the checker said of one dump.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Validity {
    Valid,
    /// Holds the checker's message.
    Invalid(Arc<str>),
    /// Holds the reason why the checker gave no answer.
    Unknown(Arc<str>),
}

/// Where the IR turned invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InvalidAt {
    /// The dump after a pass or an edit is invalid, and the one before it is valid.
    InPass,
    /// The invalid dump follows a valid one, but belongs to no pass. The generated code is one such
    /// dump.
    BetweenPasses,
    /// No dump before the invalid one is valid.
    BeforeFirstDump,
}

/// The point at which one sequence of steps turned invalid.
#[derive(Clone, Debug, Serialize)]
pub struct InvalidIr {
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub turn: InvalidAt,
    /// The pass as `name:N@part`, or the dump's label.
    pub step: String,
    pub file: String,
    /// The last valid dump before `file`.
    pub valid_file: Option<String>,
    /// The other steps that ran since `valid_file`, and may be the real cause.
    pub suspects: Vec<String>,
    /// See [`Shader::may_be_just_before`].
    pub or_just_before: bool,
    /// The step after which the IR was valid again, if there is one.
    pub valid_again_after: Option<String>,
    pub message: Arc<str>,
}

impl InvalidIr {
    /// Whether the IR turned invalid at `step`, and nowhere earlier.
    pub fn is_certain(&self) -> bool {
        self.suspects.is_empty() && !self.or_just_before
    }
}

/// What the checker's answers show about one shader.
#[derive(Default)]
pub struct ValidityReport {
    /// At most one for the shader itself, and one for each part.
    pub findings: Vec<InvalidIr>,
    /// Why an invalid IR may have been missed.
    pub gaps: Vec<String>,
}

/// The dumps of `shader` that have this extension, in the order in which [`find_invalid`] expects
/// their results.
pub fn dumps<'a>(shader: &'a Shader, extension: &'a str) -> impl Iterator<Item = &'a DumpFile> {
    whole_steps(shader).iter().filter_map(move |step| dump_of(step, extension))
}

/// The steps whose dumps a checker can read. A function that a log prints by itself lacks the declarations that it uses.
pub fn whole_steps(shader: &Shader) -> &[Step] {
    let is_whole = |step: &Step| !shader.is_imported || step.part.is_none();
    &shader.steps[..shader.steps.partition_point(is_whole)]
}

fn dump_of<'a>(step: &'a Step, extension: &str) -> Option<&'a DumpFile> {
    step.printed().filter(|file| file.extension() == extension)
}

/// Whether `step`, which has no valid dump, may have changed the IR that `valid` showed.
fn is_suspect(step: &Step, valid: &Step) -> bool {
    match step.kind {
        StepKind::Pass | StepKind::Edit => !step.changed_nothing() || step.is_unchecked(),
        StepKind::Override => true,
        // A stage changes no IR, but it may build one from the input.
        StepKind::Stage => valid.is_input(),
        StepKind::Dump => valid.file.as_ref().is_some_and(|file| step.contradicts(file)),
        _ => false,
    }
}

/// Finds where `shader` turned invalid. Takes one item from `results` for each of its [`dumps`].
pub fn find_invalid(
    shader: &Shader,
    extension: &str,
    results: &mut impl Iterator<Item = Validity>,
) -> ValidityReport {
    let mut report = ValidityReport::default();
    let (whole, functions) = shader.steps.split_at(whole_steps(shader).len());
    // A later pass may mend what one of these broke. A print of the module gives its place in the log to its functions.
    let printed =
        HashSet::<_>::from_iter(whole.iter().filter(|it| it.shows_ir()).map(|it| &it.location));
    let is_unprinted = |step: &&Step| {
        step.kind == StepKind::Pass && !step.changed_nothing() && !printed.contains(&step.location)
    };
    let unprinted = Vec::from_iter(functions.iter().filter(is_unprinted).map(Step::title));
    if !unprinted.is_empty() {
        let (passes, title) = (some_of(&unprinted, 3), shader.title());
        report.gaps.push(format!("{passes} of {title}, for lack of a print of the whole module"));
    }
    for sequence in whole.chunk_by(|a, b| a.part == b.part) {
        let mut finding: Option<InvalidIr> = None;
        // The last dump that the checker answered for, with its position, if that dump is valid.
        let mut last_valid: Option<(usize, &DumpFile)> = None;
        for (at, step) in sequence.iter().enumerate() {
            let Some(file) = dump_of(step, extension) else { continue };
            let Some(result) = results.next() else { break };
            match result {
                Validity::Unknown(why) => {
                    report.gaps.push(format!("{} of {}: {why}", step.title(), shader.title()));
                }
                Validity::Valid => {
                    if let (Some(finding), None) = (&mut finding, last_valid) {
                        finding.valid_again_after = Some(step.title());
                    }
                    last_valid = Some((at, file));
                }
                // The IR was invalid already.
                Validity::Invalid(_) if finding.is_some() && last_valid.is_none() => {}
                Validity::Invalid(message) => {
                    let mut found = InvalidIr {
                        name: shader.name.clone(),
                        hash: shader.hash,
                        variant: shader.variant.clone(),
                        turn: InvalidAt::BeforeFirstDump,
                        step: step.title(),
                        file: file.path.to_string(),
                        valid_file: None,
                        suspects: Vec::new(),
                        or_just_before: last_valid.is_some() && shader.may_be_just_before(step),
                        valid_again_after: None,
                        message,
                    };
                    if let Some((valid_at, valid_file)) = last_valid.take() {
                        let is_pass = step.is_pass_or_edit();
                        found.turn =
                            if is_pass { InvalidAt::InPass } else { InvalidAt::BetweenPasses };
                        found.valid_file = Some(valid_file.path.to_string());
                        let between = sequence[valid_at + 1..at].iter();
                        let suspects = between.filter(|step| is_suspect(step, &sequence[valid_at]));
                        found.suspects = suspects.map(Step::title).collect();
                    }
                    finding = Some(found);
                }
            }
        }
        if last_valid.is_none()
            && finding.is_none()
            && sequence.iter().all(|step| step.printed().is_none() || !step.is_pass_or_edit())
            && let Some(pass) = sequence.iter().find(|step| step.is_unseen())
        {
            report.gaps.push(format!("{} of {} left no dump", pass.title(), shader.title()));
        }
        if let Some((valid_at, _)) = last_valid
            && let Some(pass) = sequence[valid_at + 1..].iter().find(|step| step.is_unseen())
        {
            report.gaps.push(format!(
                "{} of {} came after the last dump, and left none",
                pass.title(),
                shader.title()
            ));
        }
        report.findings.extend(finding);
    }
    report
}
