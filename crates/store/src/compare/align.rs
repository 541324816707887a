//! Lays the steps of two compiles side by side. This is the one alignment behind `diff`, `stats A B`
//! and the report.
//!
//! The shader's own steps are aligned with each other, and each part's steps with those of the part of
//! the same name. Here B has one more `dce`, which changed nothing, and then crashed in `fold`:
//!
//! ```text
//! A             B               IR of A   IR of B
//!               dce:1           7f        7f
//! dce:1         dce:2           c4        c4
//! fold:1        fold:1          91        ?
//! schedule:1                    0e        ?         B never got here
//! ```
//!
//! Each [`Row`] has the IR of both sides after its steps. A side's IR is that of its last dump or
//! digest, but only while everything since is known to have left it alone. A step that only one side
//! has is a step that only that side ran, unless the row has an [`excuse`](Row::excuse).
//!
//! Aligning opens no file. `passes` walks the rows to the first one that differs.

use super::difference::{DUMPED_ONLY_IN, NOT_RECORDED_IN, UncomparedReason};
use crate::diff::{Dump, DumpComparer};
use crate::{Shader, Status, Step, StepKind};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{CHOSEN_PASSES, FRAGMENT, Outcome};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// A step, with its position in the `steps` of its shader.
pub type Placed<'a> = (usize, &'a Step);

/// The IR of one side at some point.
#[derive(Clone, Copy)]
pub struct Ir<'a> {
    shader: &'a Shader,
    /// The step whose dump shows this IR. `None` if there is only a digest.
    pub dump: Option<Placed<'a>>,
    /// `None` for a dump of a saved failure, which must be read to get its hash.
    pub(super) hash: Option<Hash>,
}

impl<'a> Ir<'a> {
    pub(super) fn file(self) -> Option<Dump<'a>> {
        let (_, step) = self.dump?;
        Some((self.shader, step.printed().or(step.fragment())?))
    }
}

/// Whether two IRs are the same. Returns `None` if that cannot be told.
pub(super) fn are_equal(irs: [Option<Ir<'_>>; 2], comparer: &DumpComparer) -> Result<Option<bool>> {
    let [Some(a), Some(b)] = irs else { return Ok(None) };
    if let (Some(a), Some(b)) = (a.file(), b.file()) {
        return comparer.are_equal(a, b).map(Some);
    }
    let hash = |ir: Ir<'_>| match ir.file() {
        Some((shader, file)) => shader.digest(file).map(Some),
        None => Ok(ir.hash),
    };
    let is_equal = hash(a)? == hash(b)?;
    // A hash can ignore nothing, so it can then show only that two IRs are equal.
    Ok((is_equal || comparer.view.is_exact()).then_some(is_equal))
}

/// A step of A beside the same step of B, or a step that only one side has.
pub struct Row<'a> {
    pub steps: [Option<Placed<'a>>; 2],
    /// The IR of each side after the row, where that is known.
    pub irs: [Option<Ir<'a>>; 2],
    /// The IR that the [`latest`](Self::latest) step began with.
    pub(super) ir_before: Option<Ir<'a>>,
    /// The extension of those IRs, which tells one form of the shader from another.
    pub(super) language: Option<&'a str>,
    /// For each side, whether it has no step here, or one that is taken to have left the IR alone.
    pub(super) keeps_ir: [bool; 2],
    /// For a step of one side: why the other side may lack it, though it ran the same code.
    pub(super) excuse: Option<UncomparedReason>,
}

impl<'a> Row<'a> {
    /// The step of B if there is one, or else that of A, with its side.
    pub fn latest(&self) -> (usize, Placed<'a>) {
        let side = usize::from(self.steps[1].is_some());
        (side, self.steps[side].expect("a row has a step"))
    }

    pub(super) fn is_matched(&self) -> bool {
        self.steps.iter().all(Option::is_some)
    }

    /// The side that has no IR here because its compile had stopped.
    pub fn stopped_side(&self) -> Option<usize> {
        (0..2).find(|&side| match self.steps[side] {
            Some((_, step)) => {
                is_broken_off(step) && !step.shows_ir() && step.kind == StepKind::Pass
            }
            None => self.excuse == Some(UncomparedReason::Unfinished),
        })
    }

    /// Whether both sides hold the same IR after this row. Returns `None` if that cannot be told.
    pub fn is_same(&self, comparer: &DumpComparer) -> Result<Option<bool>> {
        are_equal(self.irs, comparer)
    }
}

/// Whether `step` is a pass, or shows a form of the shader.
pub(super) fn is_result(step: &Step) -> bool {
    step.is_pass_or_edit() || step.artifact().is_some() || step.digest.is_some()
}

/// Whether `step` is a stage or a pass that the compile did not get out of in the normal way.
pub(super) fn is_broken_off(step: &Step) -> bool {
    step.is_timed() && matches!(step.outcome, None | Some(Outcome::Failed | Outcome::Left))
}

/// The extension and the hash of the IR that `step` shows. Dumps of a saved failure have no hash.
fn shown_by(step: &Step) -> Option<(&str, Option<Hash>)> {
    match (&step.digest, step.printed()) {
        (Some(digest), _) => Some((&digest.extension, Some(digest.hash))),
        (None, file) => file.map(|file| (file.extension(), file.digest)),
    }
}

/// Whether the record of `shader` may lack steps that ran, of which `other` has a record.
pub(super) fn is_partial(shader: &Shader, other: &Shader) -> bool {
    // A run goes on recording after an error, and a saved failure stops there.
    let stops_early = shader.saved().is_some() && other.saved().is_none();
    shader.may_go_on() || stops_early || has_only_some_passes(shader)
}

fn has_only_some_passes(shader: &Shader) -> bool {
    shader.lacks_passes() || shader.print_options.contains(CHOSEN_PASSES)
}

/// Aligns two compiles. For a shader that one side lacks, each row has a step of the other side.
pub fn align<'a>(shaders: [Option<&'a Shader>; 2]) -> Vec<Row<'a>> {
    let parts = shaders.iter().flatten().flat_map(|shader| &shader.parts);
    let parts = BTreeSet::from_iter(parts.map(|part| Some(&*part.name)).chain([None]));
    let mut rows = Vec::new();
    for part in parts {
        let steps = shaders.map(|shader| shader.map(|it| sequence(it, part)).unwrap_or_default());
        let mut sides = shaders.map(|shader| shader.map(Side::new));
        let Some(both) = shaders[0].zip(shaders[1]).map(<[_; 2]>::from) else {
            let pairs = pair_steps(&steps, false);
            rows.extend(pairs.into_iter().map(|pair| next_row(&mut sides, pair, None)));
            continue;
        };
        let is_partial = [is_partial(both[0], both[1]), is_partial(both[1], both[0])];
        let pairs = pair_steps(&steps, both.into_iter().any(has_only_some_passes));
        let unsure = [0, 1].map(|side| rows_near_stop(both, side, part, &pairs));
        for (at, &pair) in pairs.iter().enumerate() {
            let excuse = match pair {
                [Some((_, step)), None] | [None, Some((_, step))] => {
                    let lacking = usize::from(pair[0].is_some());
                    if is_partial[lacking] || unsure[lacking].contains(&at) {
                        Some(NOT_RECORDED_IN[lacking])
                    } else if at >= unsure[lacking].end {
                        Some(UncomparedReason::Unfinished)
                    } else if step.kind == StepKind::Edit && !both[lacking].is_exact {
                        Some(UncomparedReason::DumpedInNeither)
                    } else if step.is_pass_or_edit() {
                        None
                    } else {
                        Some(DUMPED_ONLY_IN[1 - lacking])
                    }
                }
                _ => None,
            };
            rows.push(next_row(&mut sides, pair, excuse));
        }
    }
    rows
}

/// The steps of `part` that get a row.
fn sequence<'a>(shader: &'a Shader, part: Option<&str>) -> Vec<Placed<'a>> {
    let has_row = |step: &Step| {
        step.is_timed()
            || is_result(step)
            || step.file.as_ref().is_some_and(|it| it.is_attachment())
    };
    let all = shader.sequence(part).map(|at| (at, &shader.steps[at]));
    all.filter(|(_, step)| has_row(step)).collect()
}

type StepPair<'a> = [Option<Placed<'a>>; 2];

/// Decides which step of A is which step of B.
///
/// Steps are matched without their run numbers, since one more `dce` early on renumbers all later ones. But where
/// a record lacks some steps, only the run number tells which `dce` is which, and that is what `by_run` says.
fn pair_steps<'a>(steps: &[Vec<Placed<'a>>; 2], by_run: bool) -> Vec<StepPair<'a>> {
    let name = |&(_, step): &Placed<'a>| match (step.kind, shown_by(step)) {
        // An edit is named after the next pass, which may be another on each side.
        (StepKind::Edit, _) if !by_run => (step.kind, "", None, None),
        // A side may have recorded only some forms under one label.
        (StepKind::Dump, Some((language, _))) => (step.kind, &*step.name, None, Some(language)),
        _ => (step.kind, &*step.name, by_run.then_some(step.run), None),
    };
    let [a, b] = steps.each_ref().map(|steps| Vec::from_iter(steps.iter().map(name)));
    if a == b {
        return steps[0].iter().zip(&steps[1]).map(|(a, b)| [Some(*a), Some(*b)]).collect();
    }
    // Passes that turned the same IR into the same other IR belong together, whatever their names. So they
    // are matched first, and the names decide between them.
    let [hashed_a, hashed_b] = [0, 1].map(|side| {
        let mut last = HashMap::new();
        let change = |&(_, step): &Placed<'a>| {
            let (language, after) = shown_by(step)?;
            let before = last.insert(language, after)?;
            (step.is_pass_or_edit() && before != after).then_some((before?, after?))
        };
        // `Err(side)` equals nothing of the other side.
        Vec::from_iter(steps[side].iter().map(change).map(|change| change.ok_or(side)))
    });
    let (mut matched, mut next) = (Vec::new(), [0, 0]);
    for anchor in matches(&hashed_a, &hashed_b).into_iter().chain([[a.len(), b.len()]]) {
        let between = matches(&a[next[0]..anchor[0]], &b[next[1]..anchor[1]]);
        matched.extend(between.into_iter().map(|[i, j]| [next[0] + i, next[1] + j]));
        matched.push(anchor);
        next = anchor.map(|at| at + 1);
    }

    let (mut pairs, mut next) = (Vec::new(), [0, 0]);
    for [i, j] in matched {
        let (only_a, only_b) = (&steps[0][next[0]..i], &steps[1][next[1]..j]);
        let start = pairs.len();
        pairs.extend(only_a.iter().map(|a| [Some(*a), None]));
        pairs.extend(only_b.iter().map(|b| [None, Some(*b)]));
        // If B stopped here, show that before all that A went on to do.
        if only_b.last().is_some_and(|(_, step)| is_broken_off(step)) {
            pairs[start..].rotate_right(only_b.len());
        }
        pairs.extend(steps[0].get(i).map(|a| [Some(*a), Some(steps[1][j])]));
        next = [i + 1, j + 1];
    }
    pairs
}

/// The positions of a longest common subsequence of `a` and `b`. Each match is as early as it can be,
/// since a compile that stopped in its second `dce` was not in the other side's last one.
fn matches<K: std::hash::Hash + Ord>(a: &[K], b: &[K]) -> Vec<[usize; 2]> {
    let (mut found, mut next) = (Vec::new(), [0, 0]);
    let first_of = |keys: &[K], within: Range<usize>| {
        within.clone().find(|&at| keys[at] == keys[within.end]).unwrap_or(within.end)
    };
    for op in capture_diff_slices(Algorithm::Myers, a, b) {
        if let (DiffTag::Equal, in_a, in_b) = op.as_tag_tuple() {
            for (i, j) in in_a.zip(in_b) {
                let earliest = [first_of(a, next[0]..i), first_of(b, next[1]..j)];
                found.push(earliest);
                next = earliest.map(|at| at + 1);
            }
        }
    }
    found
}

/// Places the point at which `side` stopped among the `pairs` of `part`. The side got past the pairs before
/// the range, and never got to those after it. For those within it, that cannot be told.
fn rows_near_stop(
    shaders: [&Shader; 2],
    side: usize,
    part: Option<&str>,
    pairs: &[StepPair<'_>],
) -> Range<usize> {
    let (shader, other) = (shaders[side], shaders[1 - side]);
    let finished = |shader: &Shader| shader.part(part).map_or(0, |part| part.finished);
    if shader.status == Status::Ok || finished(shader) >= finished(other).max(1) {
        return pairs.len()..pairs.len();
    }
    let has_done = |pair: &StepPair<'_>| {
        pair[side]
            .is_some_and(|(_, step)| (step.is_timed() || is_result(step)) && !is_broken_off(step))
    };
    let done = pairs.iter().rposition(has_done).map_or(0, |at| at + 1);
    // The other side's steps up to the one in which this side stopped, apart from those within it.
    let stop = pairs[done..].iter().position(|pair| pair[side].is_some()).map(|at| done + at);
    if let Some(stop) = stop
        && let Some((_, partner)) = pairs[stop][1 - side]
    {
        let is_before = |pair: &StepPair<'_>| {
            pair[1 - side].is_some_and(|(_, step)| {
                (step.is_timed() || step.is_pass_or_edit()) && step.depth <= partner.depth
            })
        };
        let end = pairs[..stop].iter().rposition(is_before).map_or(done, |at| done.max(at + 1));
        // The pass may be an added one that only has the name of its partner.
        let is_guess = partner.kind == StepKind::Pass && !is_broken_off(partner);
        return if is_guess { done..end } else { end..end };
    }
    // The shader's own steps up to the last part that this side began.
    let begun = shader.parts.iter().filter_map(|it| other.part(Some(&it.name)));
    let follows = if part.is_none() { begun.map(|it| it.follows).max() } else { None };
    let is_before = |pair: &StepPair<'_>| pair[1 - side].is_some_and(|(at, _)| Some(at) < follows);
    let end = pairs.iter().rposition(is_before).map_or(done, |at| done.max(at + 1));
    end..end
}

/// What is known of one side, on the way through a sequence.
struct Side<'a> {
    shader: &'a Shader,
    /// Whether a pass that was only believed counts as one that changed nothing. That needs the IR of
    /// other passes: with none at all, the user has not asked to believe anything.
    believes: bool,
    /// The current IR in each language.
    known: Vec<(&'a str, Ir<'a>)>,
    /// The language of the last step that showed an IR.
    language: Option<&'a str>,
}

impl<'a> Side<'a> {
    fn new(shader: &'a Shader) -> Self {
        let is_of_pass = |step: &Step| step.is_pass_or_edit() || step.is_ir_before_pass();
        let believes = shader.steps.iter().any(|step| step.shows_ir() && is_of_pass(step));
        Self { shader, believes, known: Vec::new(), language: None }
    }

    fn ir(&self, language: Option<&str>) -> Option<Ir<'a>> {
        self.known.iter().find(|known| Some(known.0) == language).map(|known| known.1)
    }

    fn keeps_ir(&self, step: &Step) -> bool {
        !is_result(step) || (step.changed_nothing() && (self.believes || !step.believed))
    }

    /// Moves past `step`.
    fn advance(&mut self, (at, step): Placed<'a>) {
        let Some((language, hash)) = shown_by(step) else {
            if !self.keeps_ir(step) {
                self.known.clear();
            }
            return;
        };
        if step.fragment().is_some() && !step.changed_nothing() {
            self.known.clear();
        }
        let dump = match self.ir(Some(language)) {
            _ if step.printed().or(step.fragment()).is_some() => Some((at, step)),
            // The step has only a digest, but an earlier dump has the same hash.
            Some(earlier) if earlier.hash == hash => earlier.dump,
            _ => None,
        };
        self.known.retain(|known| known.0 != language);
        self.known.push((language, Ir { shader: self.shader, dump, hash }));
        if language != FRAGMENT {
            self.language = Some(language);
        }
    }
}

/// Moves both sides past `steps`.
fn next_row<'a>(
    sides: &mut [Option<Side<'a>>; 2],
    steps: StepPair<'a>,
    excuse: Option<UncomparedReason>,
) -> Row<'a> {
    let shown = steps.map(|step| shown_by(step?.1));
    let language = shown[0].or(shown[1]).map(|(language, _)| language);
    let language = language.or(sides.iter().flatten().find_map(|side| side.language));
    let (irs, ir_before, keeps_ir) = ([None; 2], None, [true; 2]);
    let mut row = Row { steps, irs, ir_before, language, keeps_ir, excuse };
    for (at, side) in sides.iter_mut().enumerate() {
        let Some(side) = side else { continue };
        let other = steps[1 - at].map(|(_, step)| step);
        // The next fragment may be of another loop.
        side.known.retain(|known| known.0 != FRAGMENT);
        match (steps[at], other) {
            (Some((position, step)), _) => {
                (row.ir_before, row.keeps_ir[at]) = (side.ir(language), side.keeps_ir(step));
                side.advance((position, step));
                // A pass that was only believed may have done what it did on the other side.
                if step.believed && other.is_some_and(|it| it.outcome == Some(Outcome::Misreported))
                {
                    side.known.clear();
                }
            }
            // This side may have made the same change, and have no record of it.
            (None, Some(other)) if excuse.is_some() && is_result(other) => {
                let is_as_known = shown[1 - at]
                    .zip(side.ir(language))
                    .is_some_and(|((_, hash), ir)| hash.is_some() && hash == ir.hash);
                if excuse == Some(UncomparedReason::Unfinished) {
                    side.known.clear();
                } else if !is_as_known && !other.changed_nothing() {
                    side.known
                        .retain(|known| !other.is_pass_or_edit() && Some(known.0) != language);
                }
            }
            _ => {}
        }
        // A step that printed another language says nothing of this one.
        if shown[at].is_none_or(|(own, _)| Some(own) == language) {
            row.irs[at] = side.ir(language);
        }
        // The passes that followed the input are not on record.
        if side.shader.lacks_passes() && steps[at].is_some_and(|(_, step)| step.is_input()) {
            side.known.clear();
        }
    }
    row
}
