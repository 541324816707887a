//! Aligns the steps of two compiles, and finds the first that differs in each sequence.
//!
//! The shader's own steps are compared with each other, and each part's with those of the part of the
//! same name. The indexes hold a hash of every dump, so equal runs are compared without opening one.
//!
//! Where a side has a digest in place of a dump, that is compared with the other's digest or dump.
//!
//! A pass that neither side dumped is no gap if a later dump is equal. Whatever that pass did, it
//! came to the same.

use crate::compare::difference::{
    Compared, DUMPED_ONLY_IN, Difference, DifferenceKind, NOT_RECORDED_IN, UncomparedReason,
};
use crate::diff::DumpComparer;
use crate::{Digest, DumpFile, Shader, Step, StepKind};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::index::Outcome;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::BTreeSet;

/// A step, and its place among its shader's steps.
type Placed<'a> = (usize, &'a Step);

struct Comparer<'a, 'd> {
    shaders: [&'a Shader; 2],
    differ: &'d DumpComparer,
    is_partial: [bool; 2],
    found: Compared<'a>,
    /// The passes of this sequence that were not compared since its last equal dump, and whether
    /// neither side dumped them.
    unseen: Vec<(&'a Step, bool)>,
    /// The place in A of the last of the shader's own dumps that was equal.
    last_equal: Option<usize>,
}

pub(crate) struct Aligned<'a> {
    /// The first difference in the shader's own steps. Those in its parts are in `found`.
    pub own: Option<Difference<'a>>,
    pub found: Compared<'a>,
    /// The passes that were not compared and have no equal dump after them, and whether neither side
    /// dumped them.
    pub left_unseen: Vec<(&'a Step, bool)>,
}

/// `is_partial` says of each side that its record may lack steps that ran.
pub(crate) fn align<'a>(
    shaders: [&'a Shader; 2],
    is_partial: [bool; 2],
    differ: &DumpComparer,
) -> Result<Aligned<'a>> {
    let (found, unseen) = Default::default();
    let mut comparer = Comparer { shaders, differ, is_partial, found, unseen, last_equal: None };
    let own = comparer.sequence(None)?;
    let mut left_unseen = std::mem::take(&mut comparer.unseen);
    let parts = shaders.iter().flat_map(|shader| &shader.parts).map(|part| &*part.name);
    for part in parts.collect::<BTreeSet<_>>() {
        let difference = comparer.part(part)?;
        comparer.found.differences.extend(difference);
        left_unseen.append(&mut comparer.unseen);
    }
    Ok(Aligned { own, found: comparer.found, left_unseen })
}

pub(crate) fn is_result(step: &Step) -> bool {
    step.kind == StepKind::Pass || step.artifact().is_some() || step.digest.is_some()
}

impl<'a> Comparer<'a, '_> {
    fn part(&mut self, name: &'a str) -> Result<Option<Difference<'a>>> {
        let parts = self.shaders.map(|shader| shader.part(Some(name)));
        if let Some(side) = (0..2).find(|side| parts[1 - side].is_none()) {
            // A saved failure holds only the part that failed.
            if self.is_partial[1 - side] || self.shaders[1 - side].saved().is_some() {
                let gap = self.found.gaps.entry(NOT_RECORDED_IN[1 - side]).or_default();
                gap.push(StepId::new("", None, Some(name)).title());
                return Ok(None);
            }
            let reason = [DifferenceKind::PartOnlyInA, DifferenceKind::PartOnlyInB][side];
            let (at, part) = (StepId::new("", None, Some(name)), Some(name));
            let (dumps, unseen, place) = ([None, None], Vec::new(), (side, 0));
            return Ok(Some(Difference { reason, at, part, dumps, unseen, place }));
        }
        let difference = self.sequence(Some(name))?;
        // What the shader makes of its parts vouches for them.
        if parts[0].zip(self.last_equal).is_some_and(|(part, equal)| part.follows <= equal) {
            self.bridge();
        }
        Ok(difference)
    }

    /// The first difference among the steps of one part, or of the shader itself.
    fn sequence(&mut self, part: Option<&'a str>) -> Result<Option<Difference<'a>>> {
        let steps = self.shaders.map(|shader| {
            let placed = shader.sequence(part).map(|at| (at, &shader.steps[at]));
            Vec::from_iter(placed.filter(|(_, step)| is_result(step)))
        });
        // By name alone if that can be, since one more `dce` early on renumbers all later ones.
        let by_run = self.is_partial.contains(&true);
        let key = |(_, step): &Placed<'a>| (step.kind, &*step.name, by_run.then_some(step.run));
        let keys = steps.each_ref().map(|steps| Vec::from_iter(steps.iter().map(key)));
        for op in capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]) {
            let (tag, in_a, in_b) = op.as_tag_tuple();
            let (in_a, in_b) = (&steps[0][in_a], &steps[1][in_b]);
            let found = match tag {
                DiffTag::Equal => first(in_a.iter().zip(in_b).map(|(a, b)| self.shared([*a, *b])))?,
                _ => self.unshared([in_a, in_b])?,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// An equal dump has come after the passes that were not compared.
    fn bridge(&mut self) {
        self.found.bridged += self.unseen.drain(..).filter(|(_, in_neither)| *in_neither).count();
    }

    fn pass_over(&mut self, step: &'a Step, gap: UncomparedReason) {
        if step.kind == StepKind::Pass {
            self.unseen.push((step, gap == UncomparedReason::DumpedInNeither));
        }
        if step.kind != StepKind::Pass || gap != UncomparedReason::DumpedInNeither {
            self.found.gaps.entry(gap).or_default().push(step.title());
        }
    }

    fn difference(
        &mut self,
        reason: DifferenceKind,
        (side, (at, step)): (usize, Placed<'a>),
        files: [Option<&'a DumpFile>; 2],
    ) -> Option<Difference<'a>> {
        Some(Difference {
            reason,
            at: step.id(),
            part: step.part.as_deref(),
            dumps: [0, 1].map(|side| Some((self.shaders[side], files[side]?))),
            unseen: self.unseen.drain(..).map(|(step, _)| step.title()).collect(),
            place: (side, at),
        })
    }

    /// The dump that shows the IR just before a step, if no pass since then went undumped.
    fn start_of(&self, side: usize, at: usize, extension: &str) -> Option<&'a DumpFile> {
        let shader = self.shaders[side];
        let (_, file) = shader.dump_before(at, extension)?;
        (!shader.lacks_passes() && shader.unseen_before(at, extension).is_empty()).then_some(file)
    }

    /// Whether a pass changed the IR: by its dumps, or else by its own word. `None` if neither tells.
    fn has_changed(&self, side: usize, (at, step): Placed<'a>) -> Result<Option<bool>> {
        let (shader, after) = (self.shaders[side], step.printed());
        let before = after.and_then(|after| self.start_of(side, at, after.extension()));
        let earlier = |digest: &Digest| {
            let mut earlier = shader.steps_before(at).filter_map(|step| step.digest.as_deref());
            earlier
                .find(|earlier| earlier.extension == digest.extension)
                .map(|earlier| earlier != digest)
                .filter(|differs| !differs || self.differ.view.ignored_ids.is_none())
        };
        Ok(match before.zip(after) {
            Some((before, after)) => {
                Some(!self.differ.are_equal((shader, before), (shader, after))?)
            }
            None => step
                .digest
                .as_deref()
                .and_then(earlier)
                .or((step.outcome == Some(Outcome::Changed)).then_some(true)),
        })
    }

    /// Whether the IR after two steps has one hash, where a digest stands in for a dump on some side.
    /// A hash cannot ignore ids, so under that option it shows only that two are equal.
    fn digests_agree(&self, steps: [Placed<'a>; 2]) -> Result<Option<bool>> {
        let Some(Digest { extension, .. }) =
            steps.iter().find_map(|(_, step)| step.digest.as_deref())
        else {
            return Ok(None);
        };
        let hash = |side: usize| {
            let (at, step) = steps[side];
            let start = || self.start_of(side, at, extension).filter(|_| step.changed_nothing());
            let dumped =
                || step.printed().or_else(start).map(|file| self.shaders[side].digest(file));
            step.digest.as_ref().map(|digest| Ok(digest.hash)).or_else(dumped).transpose()
        };
        let agree = hash(0)?.zip(hash(1)?).map(|(a, b)| a == b);
        Ok(agree.filter(|agree| *agree || self.differ.view.ignored_ids.is_none()))
    }

    /// Where one side has digests and the other dumps, the IR before the first pass goes by two names
    /// and was passed over. Gives the step with its digest if the two differ there already.
    fn earlier_digest(&mut self, steps: [Placed<'a>; 2]) -> Result<Option<(usize, Placed<'a>)>> {
        let first_digest = |side: usize| {
            let (shader, (at, _)) = (self.shaders[side], steps[side]);
            let (back, step) = shader.steps_before(at).enumerate().find(|(_, it)| is_result(it))?;
            let digest = step.digest.as_deref().filter(|_| step.kind != StepKind::Pass)?;
            Some((side, (at - 1 - back, step), digest))
        };
        let ([Some((side, placed, digest)), None] | [None, Some((side, placed, digest))]) =
            [0, 1].map(first_digest)
        else {
            return Ok(None);
        };
        let other = self.shaders[1 - side];
        let Some(start) = self.start_of(1 - side, steps[1 - side].0, &digest.extension) else {
            self.unseen.push((placed.1, false));
            return Ok(None);
        };
        if other.digest(start)? == digest.hash {
            return Ok(None);
        }
        // The first pass need not begin with the input as it came.
        if other.input().is_some_and(|input| std::ptr::eq(input, start)) {
            self.unseen.push((placed.1, false));
            return Ok(None);
        }
        Ok(Some((side, placed)))
    }

    fn shared(&mut self, steps: [Placed<'a>; 2]) -> Result<Option<Difference<'a>>> {
        let [(at, a), (_, b)] = steps;
        let extension = || a.printed().or(b.printed()).map(DumpFile::extension);
        let files = [0, 1].map(|side| match steps[side] {
            (at, step) if step.changed_nothing() => self.start_of(side, at, extension()?),
            (_, step) => step.printed(),
        });
        let both = |test: fn(&Step) -> bool| test(a) && test(b);
        let by_digests = self.digests_agree(steps)?;
        let hashes_differ = a.digest.as_ref().zip(b.digest.as_ref()).is_some_and(|(a, b)| a != b);
        let differs = match files {
            _ if by_digests.is_some() => by_digests == Some(false),
            [Some(x), Some(y)] => {
                !self.differ.are_equal((self.shaders[0], x), (self.shaders[1], y))?
            }
            _ if a.changed_nothing() => self.has_changed(1, steps[1])? == Some(true),
            _ if b.changed_nothing() => self.has_changed(0, steps[0])? == Some(true),
            _ => false,
        };
        match files {
            _ if differs => {
                let blamed = self.earlier_digest(steps)?.unwrap_or((1, steps[1]));
                return Ok(self.difference(DifferenceKind::Differs, blamed, files));
            }
            _ if by_digests.is_some() || files.iter().all(Option::is_some) => {
                self.bridge();
                self.last_equal = if a.part.is_none() { Some(at) } else { self.last_equal };
            }
            _ if both(Step::changed_nothing) && !hashes_differ => {}
            [Some(_), None] => self.pass_over(b, UncomparedReason::DumpedOnlyInA),
            [None, Some(_)] => self.pass_over(b, UncomparedReason::DumpedOnlyInB),
            // Their result is their error, which is compared at the end.
            _ if both(|step| step.outcome == Some(Outcome::Failed)) => {}
            _ => self.pass_over(b, UncomparedReason::DumpedInNeither),
        }
        Ok(None)
    }

    /// Steps that only one side has, or that each has under another name.
    fn unshared(&mut self, steps: [&[Placed<'a>]; 2]) -> Result<Option<Difference<'a>>> {
        let is_pass = |step: &Step| step.kind == StepKind::Pass;
        let last = steps.map(|steps| {
            steps.iter().rfind(|(_, step)| is_pass(step) && !step.changed_nothing()).copied()
        });
        let by_digests =
            last[0].zip(last[1]).map_or(Ok(None), |(a, b)| self.digests_agree([a, b]))?;
        let come_to_the_same = match last.map(|last| last?.1.printed()) {
            _ if by_digests.is_some() => by_digests == Some(true),
            [Some(a), Some(b)] => {
                self.differ.are_equal((self.shaders[0], a), (self.shaders[1], b))?
            }
            _ => false,
        };
        for (side, steps) in steps.into_iter().enumerate() {
            for &(at, step) in steps.iter().filter(|(_, step)| !step.changed_nothing()) {
                if self.is_partial[1 - side] {
                    self.pass_over(step, NOT_RECORDED_IN[1 - side]);
                } else if !is_pass(step) {
                    self.pass_over(step, DUMPED_ONLY_IN[side]);
                } else if !come_to_the_same && let Some(found) = self.lone_pass(side, (at, step))? {
                    return Ok(Some(found));
                }
            }
        }
        if come_to_the_same {
            self.bridge();
        }
        Ok(None)
    }

    /// A pass that only one side ran is a difference if it changed the IR.
    fn lone_pass(&mut self, side: usize, (at, step): Placed<'a>) -> Result<Option<Difference<'a>>> {
        let (shader, after) = (self.shaders[side], step.printed());
        match self.has_changed(side, (at, step))? {
            Some(false) => return Ok(None),
            None if !step.shows_ir() => {
                self.pass_over(step, UncomparedReason::DumpedInNeither);
                return Ok(None);
            }
            Some(true) | None => {}
        }
        let before = after.and_then(|after| self.start_of(side, at, after.extension()));
        // The other side holds the same IR as `before`, or they would have parted earlier.
        let (other, wanted) =
            (self.shaders[1 - side], before.map(|f| shader.digest(f)).transpose()?);
        let twin =
            wanted.and_then(|wanted| other.files().find(|f| other.digest(f).ok() == Some(wanted)));
        let is_it = |pass: &&Step| (&pass.name, &pass.part) == (&step.name, &step.part);
        let [in_a, in_b] = self.shaders.map(|shader| shader.passes().filter(is_it).count());
        let alone = [DifferenceKind::PassOnlyInA, DifferenceKind::PassOnlyInB][side];
        let reason = if in_a == in_b { DifferenceKind::PassMoved } else { alone };
        let files = if side == 0 { [after, twin] } else { [twin, after] };
        Ok(self.difference(reason, (side, (at, step)), files))
    }
}

fn first<T>(mut results: impl Iterator<Item = Result<Option<T>>>) -> Result<Option<T>> {
    results.find_map(Result::transpose).transpose()
}
