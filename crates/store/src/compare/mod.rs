//! Compares two runs or failure folders, A and B, and finds where each shader first differs.
//!
//! The question behind `shaderdump diff` is "which pass made this shader come out differently?".
//! Diffing the final outputs does not answer it, and neither does diffing dumps by position: one
//! side may run a pass that the other does not, and either side may have dumped only some passes,
//! kept only hashes, been cut short or crashed.
//!
//! The work has three levels:
//!
//! 1. [`pair_shaders`] decides which shader of A is which shader of B.
//! 2. [`compare`] takes one pair. [`align`] lays its steps side by side, and `passes` walks them in
//!    order until two results differ. `compiles` adds what concerns the whole compile, such as its end.
//! 3. [`Comparison`] counts the pairs, and gives the [`Equivalence`] of the two sides.
//!
//! For example, with hashes of the IR after each pass:
//!
//! ```text
//!       inline   cse          fold         dce
//! A     7f       not dumped   not dumped   c4
//! B     7f       not dumped   not dumped   91
//! ```
//!
//! The first difference is at `dce:1`, and its `unseen` names `cse:1` and `fold:1`, in which it may
//! have begun. Had both hashes of `dce` been equal, the compiles would be the same: whatever those
//! two passes did, they came to the same IR. Such passes are counted as `bridged`. Had `dce` not
//! been dumped either, the shader would be undecided.
//!
//! The invariant is that "the same" is never a guess. Whatever could not be compared, and is not
//! bridged, is kept with an [`UncomparedReason`], and one such entry rules out
//! [`Equivalence::Same`].

mod align;
mod compiles;
mod difference;
mod passes;
mod printing;

pub use align::{Ir, Row, align};
pub use compiles::compare;
pub use difference::{CompileComparison, Difference, DifferenceKind, UncomparedReason};

use crate::analysis::groups::messages_differ;
use crate::compare::difference::NOT_RECORDED_IN;
use crate::diff::DumpComparer;
use crate::{Coverage, Job, JobEnding, JobPair, Shader, Status, select};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::Hash;

/// Whether two sides compiled their shaders alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Equivalence {
    Same,
    Different,
    /// No difference was found, but not everything could be compared.
    CannotTell,
}

/// A shader whose two compiles differ.
pub struct DifferingShader<'a> {
    pub shaders: [&'a Shader; 2],
    /// The difference that is most likely the cause.
    pub first: Difference<'a>,
    /// The first difference in each other sequence that has one.
    pub others: Vec<Difference<'a>>,
}

/// A shader in which no difference was found, and of which something was not compared.
pub struct UndecidedShader<'a> {
    pub shader: &'a Shader,
    /// The titles of the steps that were not compared.
    pub gaps: BTreeMap<UncomparedReason, Vec<String>>,
}

/// The results of comparing each pair of shaders.
#[derive(Default)]
pub struct Comparison<'a> {
    pub same: usize,
    pub different: Vec<DifferingShader<'a>>,
    /// The shaders that only A has, and those that only B has.
    pub alone: [Vec<&'a Shader>; 2],
    pub undecided: Vec<UndecidedShader<'a>>,
    /// How many passes of the `same` shaders could not be compared. An equal dump follows each.
    pub bridged: usize,
    /// In how many pairs a side ran passes on several threads without parts.
    pub raced: usize,
    /// No side was cut short, and all records could be read.
    are_whole: bool,
    /// How the two jobs ended, unless only some of their shaders are compared.
    endings: Option<[JobEnding; 2]>,
    /// Both commands died, with different messages.
    die_differently: bool,
}

/// Pairs the shaders of the two sides, and keeps the pairs in which `lists` chooses either shader.
/// With no list, keeps all.
pub fn chosen_pairs<'a>(sides: &'a JobPair, lists: &[String]) -> Result<Vec<Pair<'a>>> {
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
    /// Compares `pairs`, and with `are_all` also how the jobs ended. It is an error if a side has no
    /// dump and no digest at all, unless there is a difference even so.
    pub fn of(
        sides: &JobPair,
        pairs: impl Iterator<Item = Pair<'a>>,
        are_all: bool,
        comparer: &DumpComparer,
    ) -> Result<Self> {
        let endings = are_all.then_some(sides.endings);
        let [a, b] = sides.jobs.each_ref().map(Job::crash_message);
        let die_differently = are_all && messages_differ(a, b);
        let mut all =
            Self { are_whole: sides.are_whole(), endings, die_differently, ..Self::default() };
        for pair in pairs {
            let shaders = match pair {
                Pair::Both(a, b) => [a, b],
                Pair::OnlyA(shader) | Pair::OnlyB(shader) => {
                    let side = usize::from(matches!(pair, Pair::OnlyB(_)));
                    all.add_alone(sides, shader, side);
                    continue;
                }
            };
            all.raced += usize::from(shaders.iter().any(|shader| shader.raced));
            let compared = compare(shaders, comparer)?;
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
        for side in &sides.jobs {
            let mut steps = side.shaders.iter().flat_map(|shader| &shader.steps);
            ensure!(
                steps.any(|step| step.artifact().is_some() || step.digest.is_some())
                    || all.verdict() == Equivalence::Different,
                "{} has no dumps to compare; run it with DUMP=all, or with the flag pass_digests",
                side.path.display()
            );
        }
        Ok(all)
    }

    /// Adds a shader that only `side` has. The other side may have compiled it without recording that.
    fn add_alone(&mut self, sides: &JobPair, shader: &'a Shader, side: usize) {
        let is_difference = match sides.coverage(shader)[1 - side] {
            Coverage::Whole | Coverage::Stopped => true,
            // The shader went wrong here, and not there.
            Coverage::OnlyFailures => shader.status != Status::Ok,
            Coverage::Open => false,
        };
        if is_difference {
            self.alone[side].push(shader);
        } else {
            let gaps = BTreeMap::from([(NOT_RECORDED_IN[1 - side], vec!["the shader".to_owned()])]);
            self.undecided.push(UndecidedShader { shader, gaps });
        }
    }

    pub fn end_differently(&self) -> bool {
        self.die_differently || self.endings.is_some_and(|[a, b]| a.differs_from(b))
    }

    /// Whether one job died or may have, and the other is not known to have done the same.
    pub fn may_end_differently(&self) -> bool {
        self.endings.is_some_and(|[a, b]| a.may_have_died() != b.may_have_died())
    }

    pub fn verdict(&self) -> Equivalence {
        let has_alone = self.alone.iter().any(|alone| !alone.is_empty());
        if !self.different.is_empty() || has_alone || self.end_differently() {
            Equivalence::Different
        } else if self.undecided.is_empty() && self.are_whole && !self.may_end_differently() {
            Equivalence::Same
        } else {
            Equivalence::CannotTell
        }
    }
}

/// One shader, on the sides that have it.
#[derive(Clone, Copy)]
pub enum Pair<'a> {
    Both(&'a Shader, &'a Shader),
    OnlyA(&'a Shader),
    OnlyB(&'a Shader),
}

impl<'a> Pair<'a> {
    /// The shader as it is in A, or in B if only B has it.
    pub fn shader(self) -> &'a Shader {
        let (Self::Both(shader, _) | Self::OnlyA(shader) | Self::OnlyB(shader)) = self;
        shader
    }

    /// The shader as it is in B, or in A if only A has it.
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

/// Moves shaders with equal keys from `a` and `b` into `pairs`, in order. It leaves the others, and those
/// of `a` that have no key.
fn pair_by<'a, K: Hash + Eq>(
    a: &mut Vec<&'a Shader>,
    b: &mut Vec<&'a Shader>,
    pairs: &mut Vec<Pair<'a>>,
    key: impl Fn(&'a Shader) -> Option<K>,
) {
    let mut waiting = HashMap::<Option<K>, VecDeque<&Shader>>::new();
    for shader in b.drain(..) {
        waiting.entry(key(shader)).or_default().push_back(shader);
    }
    for shader in std::mem::take(a) {
        match key(shader).and_then(|key| waiting.get_mut(&Some(key))?.pop_front()) {
            Some(partner) => pairs.push(Pair::Both(shader, partner)),
            None => a.push(shader),
        }
    }
    b.extend(waiting.into_values().flatten());
    // A `HashMap` gives its values in any order, and the next round must not depend on that.
    b.sort_by_key(|shader| (shader.hash, shader.id, shader.folder()));
}

fn is_named_after_log(shader: &Shader) -> bool {
    let place = shader.steps.first().and_then(|step| step.location.as_deref()?.rsplit_once(':'));
    place
        .is_some_and(|(log, _)| std::path::Path::new(log).file_stem() == Some(shader.name.as_ref()))
}

/// Decides which shader of `a` is which of `b`.
///
/// Shaders are paired by name and input. Those that are left are paired by input alone, as they
/// were renamed, and then by name and variant, as they were edited. Among repeated compiles of one
/// shader, those with the same options are paired first, since a parallel build starts them in any
/// order, and then those with the same error.
///
/// For a shader that has no input, its first IR takes the input's place. Where that does not match,
/// such shaders are paired in the order of their compiles. To pair them by their errors would hide that
/// one was fixed and another broke.
pub fn pair_shaders<'a>(a: &'a [Shader], b: &'a [Shader]) -> Vec<Pair<'a>> {
    let are_sole = a.len() == 1 && b.len() == 1;
    let (a, b, mut pairs) = (&mut Vec::from_iter(a), &mut Vec::from_iter(b), Vec::new());
    let error = |shader: &'a Shader| shader.failure.as_ref().map(|failed| &failed.error);
    let content = |it: &Shader| if it.has_no_input() { it.first_ir() } else { Some(it.hash) };
    pair_by(a, b, &mut pairs, |it| Some((&it.name, it.hash, content(it)?, it.options?, error(it))));
    pair_by(a, b, &mut pairs, |it| Some((&it.name, it.hash, content(it)?, it.options?)));
    pair_by(a, b, &mut pairs, |it| Some((&it.name, it.hash, content(it)?, error(it))));
    pair_by(a, b, &mut pairs, |it| Some((&it.name, it.hash, content(it)?)));
    // Saved failures have no order.
    pair_by(a, b, &mut pairs, |it| it.saved().map(|_| (&it.name, it.hash, error(it))));
    pair_by(a, b, &mut pairs, |it| Some((&it.name, it.hash)));
    pair_by(a, b, &mut pairs, |it| Some((it.hash, it.first_ir())));
    pair_by(a, b, &mut pairs, |it| Some((&it.name, &it.variant)));
    // A module that has no name is called after its log, and two logs to compare have different names.
    pair_by(a, b, &mut pairs, |it| {
        (it.is_imported && (are_sole || is_named_after_log(it))).then_some(())
    });
    pairs.extend(a.drain(..).map(Pair::OnlyA).chain(b.drain(..).map(Pair::OnlyB)));
    pairs.sort_by_key(|pair| (&pair.shader().name, pair.shader().hash));
    pairs
}
