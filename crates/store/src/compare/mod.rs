//! Two runs or failure folders compared, shader by shader, and the verdict on the whole.

mod compiles;
mod difference;
mod passes;
pub mod side_by_side;

pub use compiles::compare;
pub use difference::{Difference, DifferenceKind, UncomparedReason};

use crate::compare::difference::NOT_RECORDED_IN;
use crate::diff::DumpComparer;
use crate::{Collection, CollectionPair, Shader, select};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Equivalence {
    Same,
    Different,
    /// No difference was found, but not all was compared.
    CannotTell,
}

pub struct DifferingShader<'a> {
    pub shaders: [&'a Shader; 2],
    pub first: Difference<'a>,
    /// The first in each of its other parts, or in its own steps.
    pub others: Vec<Difference<'a>>,
}

/// A shader in which no difference was found, and of which something was not compared.
pub struct UndecidedShader<'a> {
    pub shader: &'a Shader,
    /// The titles of the steps that were not compared.
    pub gaps: BTreeMap<UncomparedReason, Vec<String>>,
}

#[derive(Default)]
pub struct Comparison<'a> {
    pub same: usize,
    pub different: Vec<DifferingShader<'a>>,
    /// The shaders that only A has, and those that only B has.
    pub alone: [Vec<&'a Shader>; 2],
    pub undecided: Vec<UndecidedShader<'a>>,
    /// How many passes of the equal shaders neither side dumped. A later dump vouches for each.
    pub bridged: usize,
    /// How many of the shaders on both sides ran passes on several threads without parts.
    pub raced: usize,
    /// No side was cut short, and all records could be read.
    are_whole: bool,
}

/// The pairs of which `lists` choose either shader.
pub fn chosen_pairs<'a>(sides: &'a CollectionPair, lists: &[String]) -> Result<Vec<Pair<'a>>> {
    let [a, b] = sides.shaders();
    let mut pairs = pair_shaders(a, b);
    if !lists.is_empty() {
        let chosen = select::shaders(a.iter().chain(b), lists).context("in A and B")?;
        let chosen =
            HashSet::<*const Shader>::from_iter(chosen.into_iter().map(std::ptr::from_ref));
        let is_chosen = |shader: &Shader| chosen.contains(&std::ptr::from_ref(shader));
        pairs.retain(|pair| pair.sides().into_iter().flatten().any(is_chosen));
    }
    Ok(pairs)
}

impl<'a> Comparison<'a> {
    pub fn of(
        sides: &CollectionPair,
        pairs: impl Iterator<Item = Pair<'a>>,
        differ: &DumpComparer,
    ) -> Result<Self> {
        for side in &sides.collections {
            let mut steps = side.shaders().iter().flat_map(|shader| &shader.steps);
            ensure!(
                steps.any(|step| step.artifact().is_some() || step.digest.is_some()),
                "{} has no dumps to compare; run it with DUMP=all, or with the flag pass_digests",
                side.path().display()
            );
        }
        let is_cut = sides.collections.each_ref().map(Collection::is_cut);
        let mut all = Self { are_whole: sides.are_whole(), ..Self::default() };
        for pair in pairs {
            let shaders = match pair {
                Pair::Both(a, b) => [a, b],
                Pair::OnlyA(shader) | Pair::OnlyB(shader) => {
                    let side = usize::from(matches!(pair, Pair::OnlyB(_)));
                    all.add_alone(shader, side, is_cut[1 - side]);
                    continue;
                }
            };
            all.raced += usize::from(shaders.iter().any(|shader| shader.raced));
            let compared = compare(shaders, is_cut, differ)?;
            let mut differences = compared.differences.into_iter();
            if let Some(first) = differences.next() {
                all.different.push(DifferingShader {
                    shaders,
                    first,
                    others: differences.collect(),
                });
            } else if compared.gaps.is_empty() {
                all.same += 1;
                all.bridged += compared.bridged;
            } else {
                all.undecided.push(UndecidedShader { shader: shaders[0], gaps: compared.gaps });
            }
        }
        Ok(all)
    }

    /// A shader is not missing from a side that never came to it.
    fn add_alone(&mut self, shader: &'a Shader, side: usize, is_other_cut: bool) {
        if is_other_cut {
            let gaps = BTreeMap::from([(NOT_RECORDED_IN[1 - side], vec!["the shader".to_owned()])]);
            self.undecided.push(UndecidedShader { shader, gaps });
        } else {
            self.alone[side].push(shader);
        }
    }

    pub fn verdict(&self) -> Equivalence {
        if !self.different.is_empty() || self.alone.iter().any(|alone| !alone.is_empty()) {
            Equivalence::Different
        } else if self.undecided.is_empty() && self.are_whole {
            Equivalence::Same
        } else {
            Equivalence::CannotTell
        }
    }
}

// Which shader of one run is which of another.

#[derive(Clone, Copy)]
pub enum Pair<'a> {
    Both(&'a Shader, &'a Shader),
    OnlyA(&'a Shader),
    OnlyB(&'a Shader),
}

impl<'a> Pair<'a> {
    pub fn shader(self) -> &'a Shader {
        let (Self::Both(shader, _) | Self::OnlyA(shader) | Self::OnlyB(shader)) = self;
        shader
    }

    /// As it is in B, if B has it.
    pub fn latest(self) -> &'a Shader {
        let (Self::Both(_, shader) | Self::OnlyA(shader) | Self::OnlyB(shader)) = self;
        shader
    }

    pub fn sides(self) -> [Option<&'a Shader>; 2] {
        match self {
            Self::Both(a, b) => [Some(a), Some(b)],
            Self::OnlyA(a) => [Some(a), None],
            Self::OnlyB(b) => [None, Some(b)],
        }
    }
}

/// Pairs off the shaders with equal keys, in order, and leaves the others in `a` and `b`.
fn pair_by<'a, K: Hash + Eq>(
    a: &mut Vec<&'a Shader>,
    b: &mut Vec<&'a Shader>,
    pairs: &mut Vec<Pair<'a>>,
    key: fn(&'a Shader) -> K,
) {
    let mut waiting = HashMap::<K, VecDeque<&Shader>>::new();
    b.drain(..).for_each(|shader| waiting.entry(key(shader)).or_default().push_back(shader));
    a.retain(|&shader| {
        let partner = waiting.get_mut(&key(shader)).and_then(VecDeque::pop_front);
        pairs.extend(partner.map(|partner| Pair::Both(shader, partner)));
        partner.is_none()
    });
    b.extend(waiting.into_values().flatten());
    b.sort_by_key(|shader| (shader.hash, shader.id, shader.folder()));
}

/// By name and input; what is left by input alone (it was renamed), then by name (it was edited).
///
/// Among repeated compiles of one shader, those that ended alike are paired first.
pub fn pair_shaders<'a>(a: &'a [Shader], b: &'a [Shader]) -> Vec<Pair<'a>> {
    let (mut a, mut b, mut pairs) = (Vec::from_iter(a), Vec::from_iter(b), Vec::new());
    pair_by(&mut a, &mut b, &mut pairs, |shader| {
        (&shader.name, shader.hash, shader.failure.as_ref().map(|failed| &failed.error))
    });
    pair_by(&mut a, &mut b, &mut pairs, |shader| (&shader.name, shader.hash));
    pair_by(&mut a, &mut b, &mut pairs, |shader| shader.hash);
    pair_by(&mut a, &mut b, &mut pairs, |shader| (&shader.name, &shader.variant));
    pairs.extend(a.into_iter().map(Pair::OnlyA).chain(b.into_iter().map(Pair::OnlyB)));
    pairs.sort_by_key(|pair| (&pair.shader().name, pair.shader().hash));
    pairs
}
