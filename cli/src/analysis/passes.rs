//! The first pass or dump at which two compiles of a shader part.
//!
//! The indexes hold a hash of every dump, so equal runs are compared without opening one.

use crate::analysis::{Listing, diff};
use crate::store::{DumpFile, Run, Shader, Step, StepKind};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;
use shaderdump::format::index::Outcome;
use similar::{Algorithm, DiffTag, capture_diff_slices};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The results of a pass, or two dumps, differ.
    Differs,
    /// A pass that changes the IR is in one run only.
    PassOnlyInA,
    PassOnlyInB,
    /// All dumps agree, but the compiles do not end alike.
    EndsDifferently,
}

pub struct Difference<'a> {
    pub reason: Reason,
    /// `name:N` of a pass, a dump's label, or the stage of a failure.
    pub at: String,
    /// The IR of each run at that point, where it was dumped.
    pub files: [Option<&'a DumpFile>; 2],
}

pub struct Comparer<'a> {
    pub runs: [&'a Run; 2],
    /// What an id looks like, if renumbered ones are to be ignored.
    pub ids: Option<Regex>,
}

/// A step, and its place among its shader's steps.
type Placed<'a> = (usize, &'a Step);

fn results(shader: &Shader) -> Vec<Placed<'_>> {
    let is_result = |step: &Step| step.kind == StepKind::Pass || step.artifact().is_some();
    shader.steps.iter().enumerate().filter(|(_, step)| is_result(step)).collect()
}

impl<'a> Comparer<'a> {
    /// A dump of run A (side 0) or B, as it is compared.
    pub fn text(&self, side: usize, file: &DumpFile) -> Result<String> {
        let text = Listing::read(self.runs[side], file)?.text;
        Ok(self.ids.as_ref().map(|ids| diff::renumber(&text, ids)).unwrap_or(text))
    }

    fn equal(&self, a: (usize, &DumpFile), b: (usize, &DumpFile)) -> Result<bool> {
        Ok(a.1.digest == b.1.digest
            || (self.ids.is_some() && self.text(a.0, a.1)? == self.text(b.0, b.1)?))
    }

    pub fn first_difference(&self, a: &'a Shader, b: &'a Shader) -> Result<Option<Difference<'a>>> {
        let steps = [results(a), results(b)];
        // By name, not by run: one more `dce` early on renumbers all later ones.
        let keys = steps
            .each_ref()
            .map(|steps| Vec::from_iter(steps.iter().map(|(_, step)| (step.kind, &*step.name))));
        for op in capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]) {
            let (tag, in_a, in_b) = op.as_tag_tuple();
            let (in_a, in_b) = (&steps[0][in_a], &steps[1][in_b]);
            let found = match tag {
                DiffTag::Equal => {
                    first(in_a.iter().zip(in_b).map(|(x, y)| self.shared_step([a, b], [*x, *y])))?
                }
                _ => self.unshared_steps([a, b], [in_a, in_b])?,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(Self::ending(a, b))
    }

    fn shared_step(
        &self,
        shaders: [&'a Shader; 2],
        steps: [Placed<'a>; 2],
    ) -> Result<Option<Difference<'a>>> {
        let [(_, a), (_, b)] = steps;
        let extension = a.file.as_ref().or(b.file.as_ref()).map(DumpFile::extension);
        // After a pass that changed nothing, the IR is still what was dumped last.
        let files = [0, 1].map(|side| {
            let (at, step) = steps[side];
            let earlier = || {
                Some(shaders[side].dump_before(at, extension?)?.1)
                    .filter(|_| step.changed_nothing())
            };
            step.file.as_ref().or_else(earlier)
        });
        let changed = |step: &Step| step.outcome == Some(Outcome::Changed);
        let differs = match files {
            [Some(a), Some(b)] => !self.equal((0, a), (1, b))?,
            _ => (a.changed_nothing() && changed(b)) || (b.changed_nothing() && changed(a)),
        };
        Ok(differs.then(|| Difference { reason: Reason::Differs, at: b.title(), files }))
    }

    /// Steps that only one run has, or that each has under another name.
    fn unshared_steps(
        &self,
        shaders: [&'a Shader; 2],
        steps: [&[Placed<'a>]; 2],
    ) -> Result<Option<Difference<'a>>> {
        let last = steps.map(|steps| {
            steps
                .iter()
                .rev()
                .find_map(|(_, step)| step.file.as_ref().filter(|_| step.kind == StepKind::Pass))
        });
        if let [Some(a), Some(b)] = last
            && self.equal((0, a), (1, b))?
        {
            return Ok(None);
        }
        let sides =
            [0, 1].into_iter().flat_map(|side| steps[side].iter().map(move |step| (side, *step)));
        first(sides.filter(|(_, (_, step))| step.kind == StepKind::Pass).map(
            |(side, (at, step))| {
                let before = step
                    .file
                    .as_ref()
                    .and_then(|file| shaders[side].dump_before(at, file.extension()))
                    .map(|(_, file)| file);
                let changes = match (&step.file, before) {
                    (Some(after), Some(before)) => !self.equal((side, before), (side, after))?,
                    (after, _) => after.is_some() || step.outcome == Some(Outcome::Changed),
                };
                // The other run holds the same IR as `before`, or they would have parted earlier.
                let twin = before.and_then(|before| {
                    shaders[1 - side].files().find(|file| file.digest == before.digest)
                });
                let (reason, files) = match side {
                    0 => (Reason::PassOnlyInA, [step.file.as_ref(), twin]),
                    _ => (Reason::PassOnlyInB, [twin, step.file.as_ref()]),
                };
                Ok(changes.then(|| Difference { reason, at: step.title(), files }))
            },
        ))
    }

    fn ending(a: &Shader, b: &Shader) -> Option<Difference<'a>> {
        let summary = |shader: &Shader| {
            (
                shader.status,
                shader.failure.as_ref().map(|failed| (failed.place(), failed.error.clone())),
            )
        };
        let at = b
            .failure
            .as_ref()
            .or(a.failure.as_ref())
            .map_or("the end".to_owned(), |failed| failed.place());
        (summary(a) != summary(b)).then_some(Difference {
            reason: Reason::EndsDifferently,
            at,
            files: [None, None],
        })
    }
}

fn first<T>(mut results: impl Iterator<Item = Result<Option<T>>>) -> Result<Option<T>> {
    results.find_map(Result::transpose).transpose()
}
