//! Aligns the steps of two compiles, and finds the first that differs in each sequence.
//!
//! This is the alignment behind [`compare`](super::compare). So it decides the answer of `diff`,
//! the causes that `stats A B` names, and the first difference in the report. The report's table of
//! steps has an alignment of its own, in [`side_by_side`](super::side_by_side).
//!
//! The shader's own steps are compared with each other, and each part's steps with those of the
//! part of the same name. A diff of the steps' names splits a sequence into matched steps, which
//! both sides ran, and stretches of unmatched ones:
//!
//! - Two matched steps differ if their IR does. An index holds the hash of every dump, so equal
//!   runs are compared without opening a file. Where a side has a digest in place of a dump, that
//!   is compared with the other side's digest or dump.
//! - An unmatched pass is a difference if it changed the IR, unless both sides leave the stretch
//!   with the same IR.
//!
//! An edit between two passes counts as a pass, if the other side looked for edits too.
//!
//! A pass that cannot be compared waits in `Aligner::pending`. If an equal IR follows, the pass is
//! bridged: whatever it did came to the same. If a difference follows, the pass is named as a place
//! where the difference may have begun.

use super::difference::{
    CompileComparison, DUMPED_ONLY_IN, Difference, DifferenceKind, NOT_RECORDED_IN,
    UncomparedReason,
};
use crate::diff::DumpComparer;
use crate::{Digest, DumpFile, Shader, Step, StepKind};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::BTreeSet;

/// What [`align`] finds.
pub(super) struct Alignment<'a> {
    /// The first difference in the shader's own steps. The differences in parts are in `found`.
    pub own: Option<Difference<'a>>,
    pub found: CompileComparison<'a>,
    /// The passes that were not compared, and that neither an equal IR nor a difference follows.
    pub unbridged: Vec<UncomparedPass<'a>>,
}

pub(super) struct UncomparedPass<'a> {
    pub step: &'a Step,
    /// Such a pass is no gap if it is bridged, so it is not yet in `gaps`.
    pub is_dumped_in_neither: bool,
}

/// Compares each sequence of two compiles. `is_partial` says of each side whether its record may
/// lack steps that ran.
pub(super) fn align<'a>(
    shaders: [&'a Shader; 2],
    is_partial: [bool; 2],
    comparer: &DumpComparer,
) -> Result<Alignment<'a>> {
    let (found, pending) = Default::default();
    let mut aligner = Aligner { shaders, comparer, is_partial, found, pending, last_equal: None };
    let own = aligner.compare_sequence(None)?;
    let mut unbridged = std::mem::take(&mut aligner.pending);
    let parts = shaders.iter().flat_map(|shader| &shader.parts).map(|part| &*part.name);
    for part in parts.collect::<BTreeSet<_>>() {
        let difference = aligner.compare_part(part)?;
        aligner.found.differences.extend(difference);
        unbridged.append(&mut aligner.pending);
    }
    Ok(Alignment { own, found: aligner.found, unbridged })
}

/// Whether `step` takes part in the alignment: it is a pass, or it shows a form of the shader.
pub(super) fn is_result(step: &Step) -> bool {
    step.is_pass_or_edit() || step.artifact().is_some() || step.digest.is_some()
}

/// A step of one side.
#[derive(Clone, Copy)]
struct SideStep<'a> {
    side: usize,
    shader: &'a Shader,
    /// The position of `step` in `shader.steps`.
    at: usize,
    step: &'a Step,
}

impl<'a> SideStep<'a> {
    /// The dump that shows the IR just before the step, if no pass since that dump is unseen.
    fn dump_at_start(self, extension: &str) -> Option<&'a DumpFile> {
        let Self { shader, at, .. } = self;
        let (_, file) = shader.dump_before(at, extension)?;
        (!shader.lacks_passes() && shader.unseen_before(at, extension).is_empty()).then_some(file)
    }

    /// The dump that shows the IR just after the step. For a pass that changed nothing, that is an
    /// earlier dump with this extension.
    fn dump_at_end(self, extension: &str) -> Option<&'a DumpFile> {
        if self.step.changed_nothing() {
            self.dump_at_start(extension)
        } else {
            self.step.printed()
        }
    }

    /// The hash of the IR just after the step, from its digest or else from a dump. A pass that
    /// changed nothing may have neither, and then has the digest of the step before.
    fn hash_at_end(self, extension: &str) -> Result<Option<Hash>> {
        let mut steps = [self.step].into_iter().chain(self.shader.steps_before(self.at));
        let latest =
            steps.find(|it| it.digest.is_some() || (is_result(it) && !it.changed_nothing()));
        if let Some(digest) = latest.and_then(|step| step.digest.as_ref())
            && (self.step.digest.is_some() || *digest.extension == *extension)
        {
            return Ok(Some(digest.hash));
        }
        self.dump_at_end(extension).map(|file| self.shader.digest(file)).transpose()
    }

    /// The result just before the step, if that is a digest of no pass. The IR before a first pass
    /// is recorded in this way.
    fn starting_digest(self) -> Option<(Self, &'a Digest)> {
        let mut before = self.shader.steps_before(self.at).enumerate();
        let (back, step) = before.find(|(_, step)| is_result(step))?;
        if step.is_pass_or_edit() {
            return None;
        }
        Some((Self { at: self.at - 1 - back, step, ..self }, step.digest.as_deref()?))
    }
}

struct Aligner<'a, 'c> {
    shaders: [&'a Shader; 2],
    comparer: &'c DumpComparer,
    is_partial: [bool; 2],
    found: CompileComparison<'a>,
    /// The passes of the current sequence that were not compared since its last equal IR.
    pending: Vec<UncomparedPass<'a>>,
    /// The position in A of the last of the shader's own steps whose IR was equal.
    last_equal: Option<usize>,
}

impl<'a> Aligner<'a, '_> {
    fn compare_part(&mut self, name: &'a str) -> Result<Option<Difference<'a>>> {
        let part_in_a = match self.shaders.map(|shader| shader.part(Some(name))) {
            [Some(in_a), Some(_)] => in_a,
            [_, None] => return Ok(self.part_only_in(0, name)),
            [None, _] => return Ok(self.part_only_in(1, name)),
        };
        let difference = self.compare_sequence(Some(name))?;
        // An equal IR of the whole shader after the part, such as the linked module, bridges the
        // part's passes too.
        if self.last_equal.is_some_and(|equal| part_in_a.follows <= equal) {
            self.bridge();
        }
        Ok(difference)
    }

    /// A part that only `side` has is a difference, unless the other side may not have recorded it.
    fn part_only_in(&mut self, side: usize, name: &'a str) -> Option<Difference<'a>> {
        let (other, id) = (1 - side, StepId::new("", None, Some(name)));
        // A saved failure holds only the part that failed.
        if self.is_partial[other] || self.shaders[other].saved().is_some() {
            self.found.add_gap(NOT_RECORDED_IN[other], id.title());
            return None;
        }
        Some(Difference {
            reason: [DifferenceKind::PartOnlyInA, DifferenceKind::PartOnlyInB][side],
            at: id,
            part: Some(name),
            dumps: [None, None],
            unseen: Vec::new(),
            side,
            position: 0,
        })
    }

    /// Finds the first difference among the steps of `part`, or of the shader itself.
    fn compare_sequence(&mut self, part: Option<&'a str>) -> Result<Option<Difference<'a>>> {
        let steps = [0, 1].map(|side| {
            let shader = self.shaders[side];
            let all = shader.sequence(part).map(|at| SideStep {
                side,
                shader,
                at,
                step: &shader.steps[at],
            });
            Vec::from_iter(all.filter(|it| is_result(it.step)))
        });
        // Steps are matched by name alone, since one more `dce` early on renumbers all later ones.
        // But where a record lacks steps, only the run number tells which `dce` is which.
        let by_run = self.is_partial.contains(&true);
        let key = |SideStep { step, .. }: &SideStep<'a>| match (step.kind, &step.digest) {
            // An edit is named after the next pass, which may be another on each side.
            (StepKind::Edit, _) if !by_run => (step.kind, "", None, None),
            // A side may have hashed only some kinds of IR.
            (_, Some(ir)) if step.is_ir_before_pass() => {
                (step.kind, &*step.name, None, Some(&ir.extension))
            }
            _ => (step.kind, &*step.name, by_run.then_some(step.run), None),
        };
        let keys = steps.each_ref().map(|steps| Vec::from_iter(steps.iter().map(key)));
        for op in capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]) {
            let (tag, in_a, in_b) = op.as_tag_tuple();
            let (in_a, in_b) = (&steps[0][in_a], &steps[1][in_b]);
            if tag == DiffTag::Equal {
                for (a, b) in in_a.iter().zip(in_b) {
                    if let Some(difference) = self.compare_matched([*a, *b])? {
                        return Ok(Some(difference));
                    }
                }
            } else if let Some(difference) = self.compare_unmatched([in_a, in_b])? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    /// Compares a step that both sides have.
    fn compare_matched(&mut self, steps: [SideStep<'a>; 2]) -> Result<Option<Difference<'a>>> {
        let [a, b] = steps.map(|it| it.step);
        // A pass that was only believed may have done whatever it did on the other side.
        if [a, b].iter().any(|step| step.believed) {
            let is_misreported = |step: &&Step| step.outcome == Some(Outcome::Misreported);
            if [a, b].iter().all(|step| step.changed_nothing() || is_misreported(step)) {
                let is_dumped_in_neither = [a, b].iter().any(is_misreported);
                self.pending.push(UncomparedPass { step: b, is_dumped_in_neither });
                return Ok(None);
            }
        }
        let dumps = match a.printed().or(b.printed()) {
            Some(dump) => steps.map(|it| it.dump_at_end(dump.extension())),
            None => [None, None],
        };
        // `None` if the IR of the two sides cannot be compared directly.
        let is_equal = self.is_equal(self.digests_agree(steps)?, dumps)?;
        let differs = match is_equal {
            Some(is_equal) => !is_equal,
            // Even so, the pass differs if it changed the IR on one side only.
            None if a.changed_nothing() => self.has_changed(steps[1])? == Some(true),
            None if b.changed_nothing() => self.has_changed(steps[0])? == Some(true),
            None => false,
        };
        if differs {
            let first = self.difference_at_start(steps)?.unwrap_or(steps[1]);
            return Ok(Some(self.difference(DifferenceKind::Differs, first, dumps)));
        }
        if is_equal.is_some() {
            self.bridge();
            if a.part.is_none() {
                self.last_equal = Some(steps[0].at);
            }
            return Ok(None);
        }

        let hashes_differ = matches!((&a.digest, &b.digest), (Some(a), Some(b)) if a != b);
        if a.changed_nothing() && b.changed_nothing() && !hashes_differ {
            return Ok(None);
        }
        match dumps {
            [Some(_), None] => self.pass_over(b, UncomparedReason::DumpedOnlyInA),
            [None, Some(_)] => self.pass_over(b, UncomparedReason::DumpedOnlyInB),
            // The result of a step that failed is its error, and `compiles` compares the errors.
            _ if [a.outcome, b.outcome] == [Some(Outcome::Failed); 2] => {}
            _ => self.pass_over(b, UncomparedReason::DumpedInNeither),
        }
        Ok(None)
    }

    /// Compares a stretch of steps that only one side has, or that each side has under other names.
    fn compare_unmatched(&mut self, steps: [&[SideStep<'a>]; 2]) -> Result<Option<Difference<'a>>> {
        let may_change_ir =
            |it: &&SideStep<'a>| it.step.is_pass_or_edit() && !it.step.changed_nothing();
        let ends_equal = match steps.map(|steps| steps.iter().rfind(may_change_ir)) {
            [Some(&a), Some(&b)] => {
                let dumps = [a.step.printed(), b.step.printed()];
                self.is_equal(self.digests_agree([a, b])?, dumps)? == Some(true)
            }
            _ => false,
        };
        for &it in steps.into_iter().flatten().filter(|it| !it.step.changed_nothing()) {
            let other = 1 - it.side;
            // An edit may move the IR in one run only, and is then recorded as the IR before a pass.
            let is_same_ir = |that: &SideStep<'_>| {
                that.step.is_ir_before_pass() && that.step.digest == it.step.digest
            };
            let is_shared_edit =
                it.step.kind == StepKind::Edit && steps[other].iter().any(is_same_ir);
            if it.step.is_ir_before_pass() || is_shared_edit {
                // The pass that follows is compared in any case.
            } else if self.is_partial[other] {
                self.pass_over(it.step, NOT_RECORDED_IN[other]);
            } else if it.step.kind == StepKind::Edit && !self.shaders[other].is_exact {
                self.pass_over(it.step, UncomparedReason::DumpedInNeither);
            } else if !it.step.is_pass_or_edit() {
                self.pass_over(it.step, DUMPED_ONLY_IN[it.side]);
            } else if !ends_equal && let Some(difference) = self.compare_lone_pass(it)? {
                return Ok(Some(difference));
            }
        }
        if ends_equal {
            self.bridge();
        }
        Ok(None)
    }

    /// A pass that only one side ran here is a difference, unless it left the IR as it was or left
    /// nothing to tell by.
    fn compare_lone_pass(&mut self, pass: SideStep<'a>) -> Result<Option<Difference<'a>>> {
        let SideStep { side, shader, step, .. } = pass;
        match self.has_changed(pass)? {
            Some(false) => return Ok(None),
            None if !step.shows_ir() => {
                self.pass_over(step, UncomparedReason::DumpedInNeither);
                return Ok(None);
            }
            Some(true) | None => {}
        }
        // The other side still holds the IR that this pass started from, or an earlier step would
        // have differed. Find its dump of that IR, to diff against.
        let mut dumps = [None, None];
        dumps[side] = step.printed();
        if let Some(before) = step.printed().and_then(|after| pass.dump_at_start(after.extension()))
        {
            let (other, hash) = (self.shaders[1 - side], shader.digest(before)?);
            dumps[1 - side] = other.files().find(|file| other.digest(file).ok() == Some(hash));
        }
        let is_same_pass =
            |it: &&Step| (it.kind, &it.name, &it.part) == (step.kind, &step.name, &step.part);
        let [in_a, in_b] = self.shaders.map(|it| it.steps.iter().filter(is_same_pass).count());
        let reason = if in_a == in_b {
            DifferenceKind::PassMoved
        } else {
            [DifferenceKind::PassOnlyInA, DifferenceKind::PassOnlyInB][side]
        };
        Ok(Some(self.difference(reason, pass, dumps)))
    }

    /// Whether the two sides hold the same IR, by their digests or else by their `dumps`. Returns
    /// `None` if neither tells.
    fn is_equal(
        &self,
        digests_agree: Option<bool>,
        dumps: [Option<&DumpFile>; 2],
    ) -> Result<Option<bool>> {
        match (digests_agree, dumps) {
            (None, [Some(a), Some(b)]) => {
                self.comparer.are_equal((self.shaders[0], a), (self.shaders[1], b)).map(Some)
            }
            _ => Ok(digests_agree),
        }
    }

    /// Whether the IR after two steps is the same, where at least one has a digest in place of a
    /// dump. Returns `None` if neither has a digest, or the hashes do not tell.
    fn digests_agree(&self, [a, b]: [SideStep<'a>; 2]) -> Result<Option<bool>> {
        let Some(digest) = a.step.digest.as_ref().or(b.step.digest.as_ref()) else {
            return Ok(None);
        };
        Ok(match (a.hash_at_end(&digest.extension)?, b.hash_at_end(&digest.extension)?) {
            (Some(a), Some(b)) => self.hashes_agree(a, b),
            _ => None,
        })
    }

    /// A hash cannot ignore ids. So when ids are ignored, two hashes can show only that two IRs are
    /// equal, and this returns `None` for different ones.
    fn hashes_agree(&self, a: Hash, b: Hash) -> Option<bool> {
        if a != b && self.comparer.view.ignored_ids.is_some() { None } else { Some(a == b) }
    }

    /// Whether `pass` changed the IR of its own side: by its dumps, else by its digests, else by
    /// what the pass reported. Returns `None` if none of those tells.
    fn has_changed(&self, pass: SideStep<'a>) -> Result<Option<bool>> {
        let SideStep { shader, at, step, .. } = pass;
        if let Some(after) = step.printed()
            && let Some(before) = pass.dump_at_start(after.extension())
        {
            return Ok(Some(!self.comparer.are_equal((shader, before), (shader, after))?));
        }
        let mut earlier = shader.steps_before(at).filter_map(|step| step.digest.as_deref());
        if let Some(after) = &step.digest
            && let Some(before) = earlier.find(|before| before.extension == after.extension)
            && let Some(is_equal) = self.hashes_agree(before.hash, after.hash)
        {
            return Ok(Some(!is_equal));
        }
        let is_change = step.kind == StepKind::Edit
            || matches!(step.outcome, Some(Outcome::Changed | Outcome::Misreported));
        Ok(is_change.then_some(true))
    }

    /// Checks whether two matched steps that differ already started from different IR.
    ///
    /// Where one side has digests and the other has dumps, the IR before the first pass has a
    /// different name on each side, so it was not matched. Returns the step with that digest if the
    /// difference is already there. If that cannot be told, adds the step to `pending`.
    fn difference_at_start(&mut self, steps: [SideStep<'a>; 2]) -> Result<Option<SideStep<'a>>> {
        let ([Some((start, digest)), None] | [None, Some((start, digest))]) =
            steps.map(SideStep::starting_digest)
        else {
            return Ok(None);
        };
        let other = steps[1 - start.side];
        if let Some(dump) = other.dump_at_start(&digest.extension) {
            if other.shader.digest(dump)? == digest.hash {
                return Ok(None);
            }
            // The first pass need not begin with the input as it came, so the input proves nothing.
            if !other.shader.input().is_some_and(|input| std::ptr::eq(input, dump)) {
                return Ok(Some(start));
            }
        }
        self.pending.push(UncomparedPass { step: start.step, is_dumped_in_neither: false });
        Ok(None)
    }

    /// Records that `step` could not be compared.
    fn pass_over(&mut self, step: &'a Step, reason: UncomparedReason) {
        if step.is_pass_or_edit() {
            let is_dumped_in_neither = reason == UncomparedReason::DumpedInNeither;
            self.pending.push(UncomparedPass { step, is_dumped_in_neither });
            if is_dumped_in_neither {
                return;
            }
        }
        self.found.add_gap(reason, step.title());
    }

    /// Clears `pending`, because an equal IR has followed those passes.
    fn bridge(&mut self) {
        self.found.bridged += self.pending.iter().filter(|pass| pass.is_dumped_in_neither).count();
        self.pending.clear();
    }

    /// Makes the difference at `first`, and moves `pending` into it.
    fn difference(
        &mut self,
        reason: DifferenceKind,
        first: SideStep<'a>,
        dumps: [Option<&'a DumpFile>; 2],
    ) -> Difference<'a> {
        Difference {
            reason,
            at: first.step.id(),
            part: first.step.part.as_deref(),
            dumps: [0, 1].map(|side| Some((self.shaders[side], dumps[side]?))),
            unseen: self.pending.drain(..).map(|pass| pass.step.title()).collect(),
            side: first.side,
            position: first.at,
        }
    }
}
