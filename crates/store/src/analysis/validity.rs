//! Finds where a shader's IR turned invalid, from a checker's opinions of its dumps.
//!
//! An IR may be invalid between two passes on purpose, so of several such turns the last is blamed.
//! A pass is blamed alone only if nothing else can have changed the IR since the last valid dump.

use crate::{DumpFile, Shader, Step, StepKind};
use serde::Serialize;
use shaderdump_format::hash::Hash;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Validity {
    Valid,
    /// With what the checker said.
    Invalid(Arc<str>),
    /// With why there is none.
    Unknown(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InvalidAt {
    /// The dump after a pass is invalid, and the one before it is valid.
    InPass,
    /// The same for a dump that is of no pass, such as the generated code.
    BetweenPasses,
    /// No dump before the invalid one is valid.
    BeforeFirstDump,
}

#[derive(Clone, Debug, Serialize)]
pub struct InvalidIr {
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub turn: InvalidAt,
    /// The pass as `name:N@part`, or the dump's label.
    pub step: String,
    pub file: String,
    /// The last valid dump before it.
    pub valid_file: Option<String>,
    /// What else ran since then, and may be the real cause.
    pub suspects: Vec<String>,
    pub valid_again_after: Option<String>,
    pub message: Arc<str>,
}

/// What is known of one shader's dumps.
#[derive(Default)]
pub struct ValidityReport {
    /// At most one for the shader itself, and one for each part.
    pub findings: Vec<InvalidIr>,
    /// Why an invalid IR may have been missed.
    pub gaps: Vec<String>,
}

/// The dumps of `shader` that a checker of this kind of IR is asked about, in order.
pub fn dumps<'a>(shader: &'a Shader, extension: &'a str) -> impl Iterator<Item = &'a DumpFile> {
    shader.steps.iter().filter_map(move |step| dump_of(step, extension))
}

fn dump_of<'a>(step: &'a Step, extension: &str) -> Option<&'a DumpFile> {
    step.printed().filter(|file| file.extension() == extension)
}

/// Whether `step`, which has no valid dump, may have changed the IR that `valid` showed.
fn is_suspect(step: &Step, valid: &Step) -> bool {
    match step.kind {
        StepKind::Pass => !step.changed_nothing(),
        StepKind::Override => true,
        // A stage changes no IR, but it may build one from the input.
        StepKind::Stage => valid.is_input(),
        _ => false,
    }
}

/// `opinions` are of its [`dumps`], and are used up.
pub fn find_invalid(
    shader: &Shader,
    extension: &str,
    opinions: &mut impl Iterator<Item = Validity>,
) -> ValidityReport {
    let mut review = ValidityReport::default();
    for sequence in shader.steps.chunk_by(|a, b| a.part == b.part) {
        let mut finding: Option<InvalidIr> = None;
        // The last dump that has an opinion, and whether that is "valid".
        let mut last: Option<(usize, &DumpFile, bool)> = None;
        for (at, step) in sequence.iter().enumerate() {
            let Some(file) = dump_of(step, extension) else { continue };
            let Some(opinion) = opinions.next() else { break };
            let is_valid = opinion == Validity::Valid;
            match (opinion, last) {
                (Validity::Unknown(why), _) => {
                    review.gaps.push(format!("{} of {}: {why}", step.title(), shader.title()));
                    continue;
                }
                (Validity::Valid, Some((_, _, false))) => {
                    finding
                        .iter_mut()
                        .for_each(|found| found.valid_again_after = Some(step.title()));
                }
                (Validity::Invalid(message), None | Some((_, _, true))) => {
                    let since =
                        last.map(|(valid, ..)| (&sequence[valid], &sequence[valid + 1..at]));
                    let suspects = since.into_iter().flat_map(|(valid, between)| {
                        between.iter().filter(move |step| is_suspect(step, valid)).map(Step::title)
                    });
                    finding = Some(InvalidIr {
                        name: shader.name.clone(),
                        hash: shader.hash,
                        variant: shader.variant.clone(),
                        turn: match last {
                            None => InvalidAt::BeforeFirstDump,
                            Some(_) if step.kind == StepKind::Pass => InvalidAt::InPass,
                            Some(_) => InvalidAt::BetweenPasses,
                        },
                        step: step.title(),
                        file: file.path.to_string(),
                        valid_file: last.map(|(_, file, _)| file.path.to_string()),
                        suspects: suspects.collect(),
                        valid_again_after: None,
                        message,
                    });
                }
                _ => {}
            }
            last = Some((at, file, is_valid));
        }
        let unseen =
            last.and_then(|(at, ..)| sequence[at + 1..].iter().find(|step| step.is_unseen()));
        if let Some(pass) = unseen.filter(|_| last.is_some_and(|(.., is_valid)| is_valid)) {
            review.gaps.push(format!(
                "{} of {} came after the last dump, and left none",
                pass.title(),
                shader.title()
            ));
        }
        review.findings.extend(finding);
    }
    review
}
