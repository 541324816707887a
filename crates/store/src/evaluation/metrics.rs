//! For each metric, the shaders that a change helped and hurt, and whether it helped on the whole.
//!
//! A smaller total does not show that a change is good. One huge shader may have lost 500
//! instructions while forty small ones gained 5 each: the total falls by 300, and nearly every
//! shader is worse.
//!
//! So [`MetricTrend`] follows Mesa's shader-db, and rests on two 95% confidence intervals over the
//! shaders whose value moved. One is of the mean change, on which large shaders weigh most. The
//! other is of the mean relative change, on which small shaders weigh most. The change has helped
//! or hurt only if both intervals lie on the same side of zero, which in the example they do not.
//!
//! One outlier widens an interval until it holds zero, even if every shader moves the same way. So
//! the counts decide too: if the shaders agree on a direction, and both means lie on that side, that
//! is the trend. In the example the mean change lies on the other side.
//!
//! Two cases differ. Fewer than four shaders give no interval, and so no trend. A change from zero
//! has no relative size, so if fewer than four others are left, the first interval decides alone.

use crate::Shader;
use crate::compare::compare;
use crate::diff::DumpComparer;
use anyhow::Result;
use serde::Serialize;

use shaderdump_format::hash::Hash;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Whether a metric got better or worse over the corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricTrend {
    Unchanged,
    Helped,
    Hurt,
    /// Neither the intervals nor the counts show a direction.
    Inconclusive,
    /// Too few shaders are affected for an interval.
    TooFew,
    /// No shader has the metric on both sides.
    NotCompared,
}

/// One shader's change in one metric.
#[derive(Serialize)]
pub struct ShaderDelta<'a> {
    pub name: &'a str,
    pub variant: Option<&'a str>,
    pub hash: Hash,
    pub a: f64,
    pub b: f64,
    #[serde(skip)]
    pub title: String,
    /// The compile in B.
    #[serde(skip)]
    pub shader: &'a Shader,
    /// The shader's position among the pairs.
    #[serde(skip)]
    pair: usize,
}

impl ShaderDelta<'_> {
    fn change(&self) -> f64 {
        self.b - self.a
    }

    /// The relative change. `None` for a change from zero.
    pub fn percent(&self) -> Option<f64> {
        (self.a != 0.0).then(|| self.change() / self.a.abs() * 100.0)
    }
}

/// The shaders that a change helped, or those that it hurt.
#[derive(Serialize)]
pub struct DeltaGroup<'a> {
    /// The largest relative change first.
    pub shaders: Vec<ShaderDelta<'a>>,
    /// The spread of the absolute changes.
    pub change: Option<Spread>,
    /// The spread of the absolute relative changes.
    pub percent: Option<Spread>,
}

impl<'a> DeltaGroup<'a> {
    fn of(mut shaders: Vec<ShaderDelta<'a>>) -> Self {
        let size = |moved: &ShaderDelta<'_>| {
            (moved.percent().map_or(f64::INFINITY, f64::abs), moved.change().abs())
        };
        shaders.sort_by(|a, b| size(b).partial_cmp(&size(a)).unwrap_or(std::cmp::Ordering::Equal));
        let changes = Vec::from_iter(shaders.iter().map(|moved| moved.change().abs()));
        let percents =
            Vec::from_iter(shaders.iter().filter_map(ShaderDelta::percent).map(f64::abs));
        Self { shaders, change: Spread::of(&changes), percent: Spread::of(&percents) }
    }
}

/// A step at which compiles first differ, with the hurt shaders that first differ there.
#[derive(Serialize)]
pub struct Cause {
    /// The pass as `name:N`, or a dump's label. `None` if no dump and no digest shows a difference.
    pub pass: Option<String>,
    /// False if passes just before `pass` were not compared, or if threads raced.
    pub is_certain: bool,
    /// The sum of the changes of `shaders`.
    pub change: f64,
    pub shaders: Vec<String>,
    /// The positions of `shaders` in [`MetricQuality::hurt`].
    #[serde(skip)]
    pub members: Vec<usize>,
}

impl Cause {
    /// `pass` in words, with its doubt.
    pub fn place(&self) -> String {
        match &self.pass {
            Some(pass) if self.is_certain => pass.clone(),
            Some(pass) => format!("{pass} or earlier"),
            None => "(no difference is on record)".to_owned(),
        }
    }
}

/// What a change did to one metric.
#[derive(Serialize)]
pub struct MetricQuality<'a> {
    pub higher_is_better: bool,
    /// How many shaders have the metric on both sides.
    pub shared: usize,
    /// How many shaders have the metric on one side only.
    pub one_sided: usize,
    /// The sums in A and in B, over the `shared` shaders.
    pub total: [f64; 2],
    /// The sums in A and in B, over the shaders whose value moved.
    pub affected: [f64; 2],
    pub helped: DeltaGroup<'a>,
    pub hurt: DeltaGroup<'a>,
    pub mean_change: Option<Interval>,
    pub mean_percent: Option<Interval>,
    pub verdict: MetricTrend,
    /// The hurt shaders by the first pass that differs, the largest group first.
    pub causes: Vec<Cause>,
}

/// Where the two compiles of a shader first differ. See the same fields of [`Cause`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FirstDifference {
    pass: Option<String>,
    is_certain: bool,
}

impl FirstDifference {
    fn of(a: &Shader, b: &Shader) -> Result<Self> {
        let compared = compare([a, b], &DumpComparer::default())?;
        let Some(first) = compared.differences.first() else {
            return Ok(Self { pass: None, is_certain: false });
        };
        // One pass does the same harm in parts of any name, so drop the part, unless that is all.
        let mut step = first.at;
        if !step.name.is_empty() {
            step.part = None;
        }
        let is_certain = first.is_certain() && !a.raced && !b.raced;
        Ok(Self { pass: Some(step.title()), is_certain })
    }
}

/// Finds the causes of hurt shaders. It compares each pair at most once, however many metrics the
/// pair is hurt in.
struct CauseFinder<'a, 'p> {
    pairs: &'p [(&'a Shader, &'a Shader)],
    known: HashMap<usize, FirstDifference>,
}

impl CauseFinder<'_, '_> {
    fn first_difference(&mut self, pair: usize) -> Result<FirstDifference> {
        let (a, b) = self.pairs[pair];
        Ok(match self.known.entry(pair) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(FirstDifference::of(a, b)?).clone(),
        })
    }

    fn causes(&mut self, hurt: &[ShaderDelta<'_>]) -> Result<Vec<Cause>> {
        let mut by_place = BTreeMap::<FirstDifference, Vec<usize>>::new();
        for (at, moved) in hurt.iter().enumerate() {
            by_place.entry(self.first_difference(moved.pair)?).or_default().push(at);
        }
        let mut causes = Vec::from_iter(by_place.into_iter().map(
            |(FirstDifference { pass, is_certain }, members)| Cause {
                pass,
                is_certain,
                change: members.iter().map(|&at| hurt[at].change()).sum(),
                shaders: members.iter().map(|&at| hurt[at].title.clone()).collect(),
                members,
            },
        ));
        causes.sort_by_key(|cause| Reverse(cause.shaders.len()));
        Ok(causes)
    }
}

/// Whether the shaders agree that the metric rose, or that it fell: all of them do, or so many that
/// the sign test rules out chance. `None` if they do not agree.
fn agreed_direction(affected: &[ShaderDelta<'_>]) -> Option<bool> {
    let rose = affected.iter().filter(|moved| moved.change() > 0.0).count();
    let minority = rose.min(affected.len() - rose);
    let chance = 2.0 * Binomial::new(0.5, affected.len() as u64).ok()?.cdf(minority as u64);
    (minority == 0 || chance < 1.0 - CONFIDENCE).then_some(rose > minority)
}

/// `intervals` are those of the mean change and of the mean relative change.
fn trend(
    affected: &[ShaderDelta<'_>],
    intervals: [Option<Interval>; 2],
    higher_is_better: bool,
) -> MetricTrend {
    let [Some(change), percent] = intervals else {
        return if affected.is_empty() { MetricTrend::Unchanged } else { MetricTrend::TooFew };
    };
    let agreed = agreed_direction(affected);
    let direction = |of: Interval| {
        of.is_positive().or(agreed.filter(|rose| of.mean_is_positive() == Some(*rose)))
    };
    // Changes from zero have no relative size, so `percent` may be missing when `change` is not.
    match direction(change) {
        Some(rose) if percent.is_none_or(|percent| direction(percent) == Some(rose)) => {
            if rose == higher_is_better { MetricTrend::Helped } else { MetricTrend::Hurt }
        }
        _ => MetricTrend::Inconclusive,
    }
}

fn quality<'a>(
    metric: &str,
    higher_is_better: bool,
    finder: &mut CauseFinder<'a, '_>,
) -> Result<MetricQuality<'a>> {
    let (mut total, mut shared, mut one_sided, mut affected) = ([0.0; 2], 0, 0, Vec::new());
    for (pair, (in_a, in_b)) in finder.pairs.iter().enumerate() {
        let values = [in_a, in_b].map(|shader| shader.metrics.get(metric).copied());
        let [Some(a), Some(b)] = values else {
            one_sided += usize::from(values != [None; 2]);
            continue;
        };
        total = [total[0] + a, total[1] + b];
        shared += 1;
        if a != b {
            let (name, variant, hash) = (&in_b.name, in_b.variant.as_deref(), in_b.hash);
            let (title, shader) = (in_b.title(), *in_b);
            affected.push(ShaderDelta { name, variant, hash, a, b, title, shader, pair });
        }
    }
    let mean_change = Interval::of(&Vec::from_iter(affected.iter().map(ShaderDelta::change)));
    let mean_percent =
        Interval::of(&Vec::from_iter(affected.iter().filter_map(ShaderDelta::percent)));
    let verdict = match shared {
        0 => MetricTrend::NotCompared,
        _ => trend(&affected, [mean_change, mean_percent], higher_is_better),
    };
    let sums = affected.iter().fold([0.0; 2], |[a, b], moved| [a + moved.a, b + moved.b]);
    let (helped, hurt) =
        affected.into_iter().partition(|moved| (moved.b > moved.a) == higher_is_better);
    let (helped, hurt) = (DeltaGroup::of(helped), DeltaGroup::of(hurt));
    let causes = finder.causes(&hurt.shaders)?;
    Ok(MetricQuality {
        higher_is_better,
        shared,
        one_sided,
        total,
        affected: sums,
        helped,
        hurt,
        mean_change,
        mean_percent,
        verdict,
        causes,
    })
}

/// Evaluates each metric over `pairs`, which all ended well on both sides. More of a metric is
/// better if either compiler declared so, or if `higher_is_better` names it.
pub(super) fn qualities<'a>(
    pairs: &[(&'a Shader, &'a Shader)],
    higher_is_better: &[String],
) -> Result<BTreeMap<&'a str, MetricQuality<'a>>> {
    let shaders = || pairs.iter().flat_map(|(a, b)| [*a, *b]);
    let declared = shaders().flat_map(|shader| &shader.higher_is_better).map(|name| &**name);
    let higher = BTreeSet::from_iter(declared.chain(higher_is_better.iter().map(String::as_str)));
    let metrics =
        BTreeSet::from_iter(shaders().flat_map(|shader| shader.metrics.keys()).map(|name| &**name));
    let mut finder = CauseFinder { pairs, known: HashMap::new() };
    let mut qualities = BTreeMap::new();
    for metric in metrics {
        qualities.insert(metric, quality(metric, higher.contains(metric), &mut finder)?);
    }
    Ok(qualities)
}

/// Fewer numbers than this give an interval too wide to mean anything.
const MIN_FOR_INTERVAL: usize = 4;
const CONFIDENCE: f64 = 0.95;

/// The range and the middle of a list of numbers.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub median: f64,
}

impl Spread {
    fn of(numbers: &[f64]) -> Option<Self> {
        (!numbers.is_empty()).then(|| Self {
            min: Statistics::min(numbers),
            max: Statistics::max(numbers),
            mean: numbers.mean(),
            median: Data::new(numbers.to_vec()).median(),
        })
    }
}

/// The 95% confidence interval of a mean, by Student's t.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    fn of(numbers: &[f64]) -> Option<Self> {
        if numbers.len() < MIN_FOR_INTERVAL {
            return None;
        }
        let count = numbers.len() as f64;
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.5 + CONFIDENCE / 2.0);
        let (mean, margin) = (numbers.mean(), t * numbers.std_dev() / count.sqrt());
        Some(Self { low: mean - margin, high: mean + margin })
    }

    /// Whether the mean is above zero. `None` if the interval holds zero.
    fn is_positive(self) -> Option<bool> {
        (self.low > 0.0 || self.high < 0.0).then_some(self.low > 0.0)
    }

    /// Whether the mean of the numbers themselves is above zero. `None` if it is zero.
    fn mean_is_positive(self) -> Option<bool> {
        let mean = self.low.midpoint(self.high);
        // Changes that cancel out leave a rounding error.
        (mean.abs() > (self.high - self.low) * 1e-9).then_some(mean > 0.0)
    }
}
