//! Walks the [`Row`]s of two compiles, and finds the first that differs in each sequence.
//!
//! - Two matched steps differ if the IR after them does. An index holds the hash of every dump, so equal
//!   runs are compared without opening a file.
//! - A pass that only one side ran is a difference if it changed the IR, unless the other side gets to
//!   the same IR by passes of its own. An edit counts as a pass.
//!
//! Only an IR is evidence. What a pass reports is not, since many a pass reports a change to be safe.
//!
//! A step that cannot be compared waits in `Walk::pending`. If an equal IR follows, the step is bridged:
//! whatever it did came to the same. If a difference follows, the step is named as a place where the
//! difference may have begun.

use super::align::{Ir, Row, are_equal, is_broken_off, is_partial, is_result};
use super::difference::{
    CompileComparison, DUMPED_ONLY_IN, Difference, DifferenceKind, NOT_RECORDED_IN,
    UncomparedReason,
};
use crate::diff::DumpComparer;
use crate::{Shader, Status, Step};
use anyhow::Result;
use shaderdump::DumpType;
use shaderdump_format::StepId;
use shaderdump_format::index::Outcome;
use std::collections::{BTreeSet, HashSet};

/// What [`walk`] finds.
pub(super) struct Findings<'a> {
    /// The first difference in the shader's own steps. The differences in parts are in `found`.
    pub own: Option<Difference<'a>>,
    pub found: CompileComparison<'a>,
    /// The steps that were not compared, and that no equal IR follows.
    pub unbridged: Vec<Uncompared<'a>>,
}

pub(super) struct Uncompared<'a> {
    pub row: usize,
    pub step: &'a Step,
    /// `None` for a step that is no gap, but may yet be the cause of a difference.
    pub gap: Option<UncomparedReason>,
}

/// The titles of those of `steps` in which a difference may have begun.
pub(super) fn suspects<'u, 'a: 'u>(
    steps: impl IntoIterator<Item = &'u Uncompared<'a>> + Clone,
) -> Vec<String> {
    let reached =
        || steps.clone().into_iter().filter(|it| it.gap != Some(UncomparedReason::Unfinished));
    let titles = |is_it: fn(&Step) -> bool| {
        Vec::from_iter(reached().filter(|it| is_it(it.step)).map(|it| it.step.title()))
    };
    let passes = titles(Step::is_pass_or_edit);
    if passes.is_empty() { titles(Step::is_ir_before_pass) } else { passes }
}

/// A row, with its position among all rows.
type Numbered<'r, 'a> = (usize, &'r Row<'a>);

/// Compares each sequence of two compiles, whose alignment is `rows`.
pub(super) fn walk<'a>(
    shaders: [&'a Shader; 2],
    rows: &[Row<'a>],
    comparer: &DumpComparer,
) -> Result<Findings<'a>> {
    let (found, pending) = Default::default();
    let failing = shaders.map(Shader::failing_step);
    let mut walk = Walk { shaders, failing, comparer, found, pending, last_equal: None };
    let results =
        Vec::from_iter(rows.iter().enumerate().filter(|(_, row)| is_result(step_of(row))));
    let of_part = |part: Option<&str>| {
        let start = results.partition_point(|(_, row)| step_of(row).part.as_deref() < part);
        let end = results.partition_point(|(_, row)| step_of(row).part.as_deref() <= part);
        &results[start..end]
    };
    let own = walk.compare_sequence(of_part(None))?;
    let mut unbridged = std::mem::take(&mut walk.pending);
    let parts = shaders.iter().flat_map(|shader| &shader.parts).map(|part| &*part.name);
    for part in parts.collect::<BTreeSet<_>>() {
        let difference = walk.compare_part(part, of_part(Some(part)))?;
        walk.found.differences.extend(difference);
        unbridged.append(&mut walk.pending);
    }
    Ok(Findings { own, found: walk.found, unbridged })
}

fn step_of<'a>(row: &Row<'a>) -> &'a Step {
    row.latest().1.1
}

/// Whether `step` shows generated code. No later step can make up for not comparing that.
fn is_code(step: &Step) -> bool {
    let is_isa = |ty: &str| [DumpType::ISA_TEXT, DumpType::ISA_BC].iter().any(|it| it.name() == ty);
    match &step.file {
        Some(file) => is_isa(&file.dump_type),
        None => step.is_bare_digest() && !step.is_ir_before_pass(),
    }
}

struct Walk<'a, 'c> {
    shaders: [&'a Shader; 2],
    /// The position of the step in which each side failed.
    failing: [Option<usize>; 2],
    comparer: &'c DumpComparer,
    found: CompileComparison<'a>,
    /// The steps of the current sequence that were not compared since its last equal IR.
    pending: Vec<Uncompared<'a>>,
    /// The position in A of the last of the shader's own steps whose IR was equal.
    last_equal: Option<usize>,
}

impl<'a> Walk<'a, '_> {
    fn compare_part(
        &mut self,
        name: &'a str,
        rows: &[Numbered<'_, 'a>],
    ) -> Result<Option<Difference<'a>>> {
        let row = rows.first().map(|(at, _)| *at);
        let part_in_a = match self.shaders.map(|shader| shader.part(Some(name))) {
            [Some(in_a), Some(_)] => in_a,
            [_, None] => return Ok(self.part_only_in(0, name, row)),
            [None, _] => return Ok(self.part_only_in(1, name, row)),
        };
        let difference = self.compare_sequence(rows)?;
        // An equal IR of the whole shader after the part, such as the linked module, bridges the
        // part's passes too. The parts of a log go on after such an IR, and have its text among their own.
        if !self.shaders[0].is_imported
            && self.last_equal.is_some_and(|equal| part_in_a.follows <= equal)
        {
            self.bridge();
        }
        Ok(difference)
    }

    /// A part that only `side` has is a difference, unless the other side may not have recorded it, or
    /// may have stopped before it.
    fn part_only_in(
        &mut self,
        side: usize,
        name: &'a str,
        row: Option<usize>,
    ) -> Option<Difference<'a>> {
        let (other, id) = (self.shaders[1 - side], StepId::new("", None, Some(name)));
        // A saved failure holds only the part that failed.
        if is_partial(other, self.shaders[side]) || other.saved().is_some() {
            self.found.add_gap(NOT_RECORDED_IN[1 - side], id.title());
            return None;
        }
        if other.status != Status::Ok {
            self.found.add_gap(UncomparedReason::Unfinished, id.title());
            return None;
        }
        let reason = [DifferenceKind::PartOnlyInA, DifferenceKind::PartOnlyInB][side];
        Some(Difference { part: Some(name), row, ..Difference::new(reason, id) })
    }

    /// Finds the first difference among the rows of one part, or of the shader itself.
    fn compare_sequence(&mut self, rows: &[Numbered<'_, 'a>]) -> Result<Option<Difference<'a>>> {
        for stretch in rows.chunk_by(|a, b| !a.1.is_matched() && !b.1.is_matched()) {
            let difference = match stretch[0].1.steps {
                [Some(a), Some(b)] => self.compare_matched(stretch[0], [a.1, b.1])?,
                _ => self.compare_unmatched(stretch)?,
            };
            if difference.is_some() {
                return Ok(difference);
            }
        }
        Ok(None)
    }

    /// Compares a step that both sides have.
    fn compare_matched(
        &mut self,
        (at, row): Numbered<'_, 'a>,
        steps @ [_, b]: [&'a Step; 2],
    ) -> Result<Option<Difference<'a>>> {
        let shows_ir = steps.map(Step::shows_ir);
        let is_equal = if shows_ir == [false; 2] { None } else { row.is_same(self.comparer)? };
        let has_stopped = |side: usize| {
            is_broken_off(steps[side]) || row.steps[side].map(|it| it.0) == self.failing[side]
        };
        let gap = match (is_equal, shows_ir) {
            (Some(false), _) => return Ok(Some(self.difference(DifferenceKind::Differs, at, row))),
            (Some(true), [true, true]) if b.fragment().is_none() => {
                self.bridge();
                if b.part.is_none() {
                    self.last_equal = row.steps[0].map(|(position, _)| position);
                }
                return Ok(None);
            }
            (Some(true), _) => None,
            // The result of a step that failed is its error, and `compiles` compares the errors.
            (None, [false, false]) if has_stopped(0) && has_stopped(1) => return Ok(None),
            _ if steps.into_iter().any(|step| is_broken_off(step) && !step.shows_ir()) => {
                Some(UncomparedReason::Unfinished)
            }
            (None, [true, true]) => Some(UncomparedReason::DumpedInNeither),
            _ if row.keeps_ir == [true; 2] => None,
            (None, [false, false]) => Some(UncomparedReason::DumpedInNeither),
            (None, [in_a, _]) => Some(DUMPED_ONLY_IN[usize::from(!in_a)]),
        };
        if gap.is_some() || steps.into_iter().any(Step::is_unchecked) {
            self.pass_over(at, b, gap);
        }
        Ok(None)
    }

    /// Compares a stretch of steps that only one side has, or that each side has under other names.
    fn compare_unmatched(&mut self, rows: &[Numbered<'_, 'a>]) -> Result<Option<Difference<'a>>> {
        let is_change = |row: &Row<'_>| {
            row.keeps_ir != [true; 2] && row.excuse.is_none() && step_of(row).is_pass_or_edit()
        };
        let changes = [0, 1].map(|side| {
            Vec::from_iter(rows.iter().filter(|(_, row)| row.latest().0 == side && is_change(row)))
        });
        // Each side's changes count for nothing up to the last IR that the other side gets to as well.
        let agreed_until = [0, 1].map(|side| {
            let hash = |row: &Row<'_>, side: usize| row.irs[side]?.hash;
            let of_other = changes[1 - side].iter().filter_map(|(_, row)| hash(row, 1 - side));
            let of_other = HashSet::<_>::from_iter(of_other);
            let is_shared =
                |row: &Row<'_>| hash(row, side).is_some_and(|it| of_other.contains(&it));
            changes[side].iter().rfind(|(_, row)| is_shared(row)).map(|(at, _)| *at)
        });
        let mut ends_equal = false;
        for &(at, row) in rows {
            let (side, (_, step)) = row.latest();
            // Whether the two sides leave the stretch with the same IR in this row's language.
            let is_equal_at_end = || {
                let is_of_pass = |it: &Row<'_>| is_change(it) || step_of(it).is_ir_before_pass();
                let last =
                    rows.iter().rfind(|(_, it)| it.language == row.language && is_of_pass(it));
                last.map_or(row, |(_, last)| last).is_same(self.comparer)
            };
            if row.keeps_ir[side] {
                if step.is_unchecked() && row.excuse.is_none() {
                    self.pass_over(at, step, None);
                }
            } else if step.is_ir_before_pass() {
                // The pass that follows is compared in any case.
                if row.excuse != Some(UncomparedReason::Unfinished)
                    && is_equal_at_end()? != Some(true)
                {
                    self.pass_over(at, step, None);
                }
            } else if row.excuse.is_some() {
                // `compiles` compares the inputs by their hashes.
                if !step.is_input() {
                    self.pass_over(at, step, row.excuse);
                }
            } else if Some(at) > agreed_until[side] {
                let is_equal = is_equal_at_end()?;
                let own_irs = [row.ir_before, row.irs[side]];
                if is_equal == Some(true) {
                    ends_equal = true;
                } else if are_equal(own_irs, self.comparer)? == Some(true) {
                    // The pass reported a change, and made none.
                } else if (is_equal == Some(false) && step.shows_ir())
                    || (step.fragment().is_some() && step.outcome == Some(Outcome::Changed))
                {
                    return Ok(Some(self.difference(self.kind_of_lone(side, step), at, row)));
                } else {
                    self.pass_over(at, step, Some(UncomparedReason::DumpedInNeither));
                }
            } else if Some(at) == agreed_until[side] && side == 0 {
                self.bridge();
            }
        }
        if ends_equal {
            self.bridge();
        }
        Ok(None)
    }

    /// Tells a pass that only `side` ran from one that the other side ran at another place.
    fn kind_of_lone(&self, side: usize, pass: &Step) -> DifferenceKind {
        let is_same =
            |it: &&Step| (it.kind, &it.name, &it.part) == (pass.kind, &pass.name, &pass.part);
        let [in_a, in_b] = self.shaders.map(|it| it.steps.iter().filter(is_same).count());
        if in_a == in_b {
            return DifferenceKind::PassMoved;
        }
        [DifferenceKind::PassOnlyInA, DifferenceKind::PassOnlyInB][side]
    }

    /// Records that `step` could not be compared.
    fn pass_over(&mut self, row: usize, step: &'a Step, gap: Option<UncomparedReason>) {
        match gap {
            Some(reason) if is_code(step) => self.found.add_gap(reason, step.title()),
            _ => self.pending.push(Uncompared { row, step, gap }),
        }
    }

    /// Clears `pending`, because an equal IR has followed those steps.
    fn bridge(&mut self) {
        let is_counted = |it: &Uncompared<'_>| {
            it.gap.is_some() && it.step.is_pass_or_edit() && !it.step.is_elsewhere()
        };
        self.found.bridged += self.pending.drain(..).filter(is_counted).count();
    }

    /// Makes the difference at `row`, which may have begun in the steps that are pending.
    fn difference(&self, reason: DifferenceKind, at: usize, row: &Row<'a>) -> Difference<'a> {
        let step = step_of(row);
        // A side that has only the hash of its IR may find the text in any dump with that hash.
        let dump = |ir: Ir<'a>| {
            let mut all = self.shaders.into_iter().flat_map(|it| it.files().map(move |f| (it, f)));
            ir.file().or_else(|| all.find(|(_, file)| file.digest == ir.hash))
        };
        Difference {
            part: step.part.as_deref(),
            dumps: row.irs.map(|ir| dump(ir?)),
            unseen: suspects(&self.pending),
            or_just_before: self.shaders.iter().any(|it| it.may_be_just_before(step)),
            row: Some(at),
            ..Difference::new(reason, step.id())
        }
    }
}
