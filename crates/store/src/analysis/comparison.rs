//! Two runs or failure folders compared, shader by shader, and the verdict on the whole.

use super::compiles::compare;
use super::differ::Differ;
use super::findings::{Difference, Gap, NOT_RECORDED_IN};
use super::pairing::{Pair, pair_shaders};
use crate::{Collection, Shader, Sides, select};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Different,
    /// No difference was found, but not all was compared.
    CannotTell,
}

pub struct Different<'a> {
    pub shaders: [&'a Shader; 2],
    pub first: Difference<'a>,
    /// The first in each of its other parts, or in its own steps.
    pub others: Vec<Difference<'a>>,
}

/// A shader in which no difference was found, and of which something was not compared.
pub struct Undecided<'a> {
    pub shader: &'a Shader,
    /// The titles of the steps that were not compared.
    pub gaps: BTreeMap<Gap, Vec<String>>,
}

#[derive(Default)]
pub struct Comparison<'a> {
    pub same: usize,
    pub different: Vec<Different<'a>>,
    /// The shaders that only A has, and those that only B has.
    pub alone: [Vec<&'a Shader>; 2],
    pub undecided: Vec<Undecided<'a>>,
    /// How many passes of the equal shaders neither side dumped. A later dump vouches for each.
    pub bridged: usize,
    /// How many of the shaders on both sides ran passes on several threads without parts.
    pub raced: usize,
    /// No side was cut short, and all records could be read.
    are_whole: bool,
}

/// The pairs of which `lists` choose either shader.
pub fn chosen_pairs<'a>(sides: &'a Sides, lists: &[String]) -> Result<Vec<Pair<'a>>> {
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
        sides: &Sides,
        pairs: impl Iterator<Item = Pair<'a>>,
        differ: &Differ,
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
                all.different.push(Different { shaders, first, others: differences.collect() });
            } else if compared.gaps.is_empty() {
                all.same += 1;
                all.bridged += compared.bridged;
            } else {
                all.undecided.push(Undecided { shader: shaders[0], gaps: compared.gaps });
            }
        }
        Ok(all)
    }

    /// A shader is not missing from a side that never came to it.
    fn add_alone(&mut self, shader: &'a Shader, side: usize, is_other_cut: bool) {
        if is_other_cut {
            let gaps = BTreeMap::from([(NOT_RECORDED_IN[1 - side], vec!["the shader".to_owned()])]);
            self.undecided.push(Undecided { shader, gaps });
        } else {
            self.alone[side].push(shader);
        }
    }

    pub fn verdict(&self) -> Verdict {
        if !self.different.is_empty() || self.alone.iter().any(|alone| !alone.is_empty()) {
            Verdict::Different
        } else if self.undecided.is_empty() && self.are_whole {
            Verdict::Same
        } else {
            Verdict::CannotTell
        }
    }
}
