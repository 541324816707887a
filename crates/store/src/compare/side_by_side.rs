//! Lays the steps of two compiles side by side, and says at each row whether their IR is the same.
//!
//! Only the HTML report uses this alignment, for the table of steps of one shader. It goes on to
//! the end of both compiles, and compares hashes exactly. Whether and where two compiles differ is
//! decided by the other alignment, in `passes`, which stops at the first difference and can ignore
//! ids. The two may pair steps differently, so [`row_of`] looks up the row of a `Difference`.
//!
//! A side's IR at a row is that of its last dump or digest, but only while every pass since then is
//! known to have changed nothing. Otherwise the row says that it cannot tell.

use crate::compare::difference::{Difference, DifferenceKind};
use crate::{Shader, Step, StepKind};
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::HashMap;

/// A step, with its position in the list that was given for its side.
pub type Placed<'a> = (usize, &'a Step);

/// One row of the table.
pub struct Row<'a> {
    /// The step of A and the step of B. At least one is there.
    pub steps: [Option<Placed<'a>>; 2],
    /// For each side, the step whose dump shows the IR at this row.
    pub states: [Option<Placed<'a>>; 2],
    /// `None` if the IR of either side is not known at this row.
    pub is_same: Option<bool>,
}

/// What is known of one side's IR.
#[derive(Clone, Copy)]
struct KnownIr<'a> {
    dump: Option<Placed<'a>>,
    hash: Option<Hash>,
}

/// The extension of the dump or the digest of `step`, which tells one form of the IR from another.
fn language(step: &Step) -> Option<&str> {
    let digested = step.digest.as_ref().map(|digest| &*digest.extension);
    step.printed().map(|file| file.extension()).or(digested)
}

/// The current IR of one side, by part and then by language.
#[derive(Default)]
struct CurrentIr<'a>(HashMap<Option<&'a str>, HashMap<&'a str, KnownIr<'a>>>);

impl<'a> CurrentIr<'a> {
    /// Moves past one step of `shader`.
    fn advance(&mut self, shader: &Shader, (at, step): Placed<'a>) {
        let known = self.0.entry(step.part.as_deref()).or_default();
        let Some(language) = language(step) else {
            if step.is_unseen() {
                known.clear();
            }
            return;
        };
        let dumped = step.printed().and_then(|file| shader.digest(file).ok());
        let hash = dumped.or(step.digest.as_ref().map(|digest| digest.hash));
        let dump = match known.get(language) {
            _ if step.printed().is_some() => Some((at, step)),
            // The step has only a digest, but an earlier dump has the same hash.
            Some(earlier) if earlier.hash == hash => earlier.dump,
            _ => None,
        };
        known.insert(language, KnownIr { dump, hash });
    }

    fn get(&self, part: Option<&'a str>, language: &str) -> Option<KnownIr<'a>> {
        self.0.get(&part)?.get(language).copied()
    }
}

/// A stage that has no file and did not fail gets no row, since it would only separate the passes.
fn has_row(step: &Step) -> bool {
    step.kind != StepKind::Stage || step.file.is_some() || step.outcome == Some(Outcome::Failed)
}

/// Pairs the steps of the two sides by part, kind and name.
fn aligned<'a>(steps: [&[&'a Step]; 2]) -> Vec<[Option<Placed<'a>>; 2]> {
    let [a, b] = steps.map(|steps| {
        Vec::from_iter(steps.iter().copied().enumerate().filter(|(_, step)| has_row(step)))
    });
    let [keys_a, keys_b] = [&a, &b].map(|steps| {
        Vec::from_iter(steps.iter().map(|(_, step)| (&step.part, step.kind, &step.name)))
    });
    let mut pairs = Vec::new();
    for op in capture_diff_slices(Algorithm::Myers, &keys_a, &keys_b) {
        let (tag, in_a, in_b) = op.as_tag_tuple();
        let (in_a, in_b) = (a[in_a].iter().copied().map(Some), b[in_b].iter().copied().map(Some));
        match tag {
            DiffTag::Equal => pairs.extend(in_a.zip(in_b).map(|(a, b)| [a, b])),
            _ => {
                let mut lone =
                    Vec::from_iter(in_a.map(|a| [a, None]).chain(in_b.map(|b| [None, b])));
                // If B's only step here is the one that failed, show it before all that A went on
                // to do.
                if matches!(b[op.new_range()], [(_, step)] if step.outcome == Some(Outcome::Failed))
                {
                    lone.rotate_right(1);
                }
                pairs.append(&mut lone);
            }
        }
    }
    pairs
}

/// Builds the table. `steps` holds, for each of the `shaders`, the steps to show in their order.
pub fn rows<'a>(shaders: [Option<&Shader>; 2], steps: [&[&'a Step]; 2]) -> Vec<Row<'a>> {
    let mut sides = [CurrentIr::default(), CurrentIr::default()];
    let (mut rows, mut last_language) = (Vec::new(), None);
    for steps in aligned(steps) {
        for side in 0..2 {
            if let (Some(shader), Some(step)) = (shaders[side], steps[side]) {
                sides[side].advance(shader, step);
            }
        }
        let present = || steps.iter().flatten().map(|(_, step)| *step);
        last_language = present().find_map(language).or(last_language);
        let part = present().find_map(|step| step.part.as_deref());
        let known = sides.each_ref().map(|side| side.get(part, last_language?));
        let is_same = match known.map(|ir| ir?.hash) {
            [Some(a), Some(b)] => Some(a == b),
            _ => None,
        };
        rows.push(Row { steps, states: known.map(|ir| ir?.dump), is_same });
    }
    rows
}

/// The position in `rows` of the row at which `difference` shows.
pub fn row_of(
    difference: &Difference<'_>,
    shaders: [Option<&Shader>; 2],
    rows: &[Row<'_>],
) -> Option<usize> {
    let (side, at) = (difference.side, difference.position);
    let is_it = |step: &Step| match difference.reason {
        DifferenceKind::EndsDifferently => step.title() == difference.at.title(),
        DifferenceKind::PartOnlyInA | DifferenceKind::PartOnlyInB => {
            step.part.as_deref() == difference.part
        }
        _ => shaders[side].is_some_and(|shader| std::ptr::eq(step, &shader.steps[at])),
    };
    rows.iter().position(|row| row.steps.iter().flatten().any(|(_, step)| is_it(step)))
}
