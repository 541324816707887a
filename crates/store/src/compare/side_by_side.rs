//! The steps of two compiles beside each other, each with whether the IR is the same at that point.
//!
//! A side's IR at a step is that of its last dump or digest, but only while every pass since then is
//! known to have changed nothing. Otherwise the rung says that it cannot tell.

use crate::compare::difference::{Difference, DifferenceKind};
use crate::{Shader, Step, StepKind};
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::collections::HashMap;

/// A step, and its place in the list that was given for its side.
pub type Placed<'a> = (usize, &'a Step);

pub struct Row<'a> {
    pub steps: [Option<Placed<'a>>; 2],
    /// The steps whose dumps show the IR of each side.
    pub states: [Option<Placed<'a>>; 2],
    pub is_same: Option<bool>,
}

#[derive(Clone, Copy)]
struct State<'a> {
    dump: Option<Placed<'a>>,
    hash: Option<Hash>,
}

fn language(step: &Step) -> Option<&str> {
    let digested = step.digest.as_ref().map(|digest| &*digest.extension);
    step.printed().map(|file| file.extension()).or(digested)
}

/// The IR of one side in each part and language, as far as it is known.
#[derive(Default)]
struct States<'a>(HashMap<Option<&'a str>, HashMap<&'a str, State<'a>>>);

impl<'a> States<'a> {
    fn take(&mut self, shader: &Shader, (at, step): Placed<'a>) {
        let known = self.0.entry(step.part.as_deref()).or_default();
        let Some(language) = language(step) else {
            return known.retain(|_, _| !step.is_unseen());
        };
        let dumped = step.printed().and_then(|file| shader.digest(file).ok());
        let hash = dumped.or(step.digest.as_ref().map(|digest| digest.hash));
        let earlier = known.get(language).filter(|earlier| earlier.hash == hash);
        let dump = step.printed().map(|_| (at, step)).or(earlier.and_then(|earlier| earlier.dump));
        known.insert(language, State { dump, hash });
    }
}

/// A stage that has no result of its own would only part the passes.
fn is_rung(step: &Step) -> bool {
    step.kind != StepKind::Stage || step.file.is_some() || step.outcome == Some(Outcome::Failed)
}

fn aligned<'a>(steps: [&[&'a Step]; 2]) -> Vec<[Option<Placed<'a>>; 2]> {
    let [a, b] = steps.map(|steps| {
        Vec::from_iter(steps.iter().copied().enumerate().filter(|(_, step)| is_rung(step)))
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
                // A stage that ended B belongs before all that A went on to do.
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

/// `steps` are those of each shader that are to be shown, in their order.
pub fn rows<'a>(shaders: [Option<&Shader>; 2], steps: [&[&'a Step]; 2]) -> Vec<Row<'a>> {
    let (mut sides, mut current) = ([States::default(), States::default()], None);
    let rung = |steps: [Option<Placed<'a>>; 2]| {
        for ((states, shader), step) in sides.iter_mut().zip(shaders).zip(steps) {
            shader.zip(step).into_iter().for_each(|(shader, step)| states.take(shader, step));
        }
        let present = || steps.iter().flatten().map(|(_, step)| *step);
        current = present().find_map(language).or(current);
        let part = present().find_map(|step| step.part.as_deref());
        let [a, b] = [0, 1].map(|side| sides[side].0.get(&part)?.get(current?).copied());
        let is_same = a.and_then(|a| a.hash).zip(b.and_then(|b| b.hash)).map(|(a, b)| a == b);
        Row { steps, states: [a, b].map(|state| state?.dump), is_same }
    };
    aligned(steps).into_iter().map(rung).collect()
}

/// The rung at which a difference shows.
pub fn row_of(
    difference: &Difference<'_>,
    shaders: [Option<&Shader>; 2],
    rows: &[Row<'_>],
) -> Option<usize> {
    let (side, at) = difference.place;
    let is_it = |step: &Step| match difference.reason {
        DifferenceKind::EndsDifferently => step.title() == difference.at.title(),
        DifferenceKind::PartOnlyInA | DifferenceKind::PartOnlyInB => {
            step.part.as_deref() == difference.part
        }
        _ => shaders[side].is_some_and(|shader| std::ptr::eq(step, &shader.steps[at])),
    };
    rows.iter().position(|rung| rung.steps.iter().flatten().any(|(_, step)| is_it(step)))
}
