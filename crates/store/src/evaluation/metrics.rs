//! For each metric, the shaders that a change helped and hurt, and a verdict on the whole.
//!
//! The verdict follows Mesa's shader-db. It rests on two confidence intervals over the affected
//! shaders: one of the mean change, which large shaders weigh on, and one of the mean relative change,
//! which small ones do. Only if both lie on one side of zero has the change helped or hurt.

use crate::Shader;
use crate::compare::compare;
use crate::diff::DumpComparer;
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::INPUT_LABEL;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricTrend {
    Unchanged,
    Helped,
    Hurt,
    /// An interval holds zero, or the two disagree.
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
    /// Its place among the pairs.
    #[serde(skip)]
    pair: usize,
}

impl ShaderDelta<'_> {
    fn change(&self) -> f64 {
        self.b - self.a
    }

    /// `None` for a change from zero.
    pub fn percent(&self) -> Option<f64> {
        (self.a != 0.0).then(|| self.change() / self.a.abs() * 100.0)
    }
}

/// The shaders that moved in one direction.
#[derive(Serialize)]
pub struct DeltaGroup<'a> {
    /// The largest relative change first.
    pub shaders: Vec<ShaderDelta<'a>>,
    /// Of the sizes of their changes.
    pub change: Option<Spread>,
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

/// Where two compiles part, with the shaders that got worse from there.
#[derive(Serialize)]
pub struct Cause {
    /// The pass as `name:N`, or a dump's label. `None` if no dump and no digest shows it.
    pub pass: Option<String>,
    /// False if passes just before it were not compared, or if threads raced.
    pub is_certain: bool,
    /// The sum of their changes.
    pub change: f64,
    pub shaders: Vec<String>,
}

#[derive(Serialize)]
pub struct MetricQuality<'a> {
    pub higher_is_better: bool,
    /// How many shaders have the metric on both sides, and how many on one only.
    pub shared: usize,
    pub one_sided: usize,
    /// In A and in B, over the shared shaders and over those that moved.
    pub total: [f64; 2],
    pub affected: [f64; 2],
    pub helped: DeltaGroup<'a>,
    pub hurt: DeltaGroup<'a>,
    pub mean_change: Option<Interval>,
    pub mean_percent: Option<Interval>,
    pub verdict: MetricTrend,
    /// The hurt shaders by the first pass that differs, the largest group first.
    pub causes: Vec<Cause>,
}

type Place = (Option<String>, bool);

/// Compares each pair at most once, however many metrics it is hurt in.
struct Tracer<'a, 'p> {
    pairs: &'p [(&'a Shader, &'a Shader)],
    known: HashMap<usize, Place>,
}

impl Tracer<'_, '_> {
    fn first_difference(&mut self, pair: usize) -> Result<Place> {
        let unknown = match self.known.entry(pair) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(unknown) => unknown,
        };
        let (a, b) = self.pairs[pair];
        if a.hash != b.hash {
            return Ok(unknown.insert((Some(INPUT_LABEL.to_owned()), true)).clone());
        }
        let place = compare([a, b], [false; 2], &DumpComparer::default())?.differences.first().map(
            |first| {
                // One pass does the same harm in parts of any name.
                let StepId { name, run, .. } = first.at;
                let pass = if name.is_empty() {
                    first.at.title()
                } else {
                    StepId::new(name, run, None).title()
                };
                (Some(pass), first.unseen.is_empty() && !a.raced && !b.raced)
            },
        );
        Ok(unknown.insert(place.unwrap_or((None, false))).clone())
    }

    fn causes(&mut self, hurt: &[ShaderDelta<'_>]) -> Result<Vec<Cause>> {
        let mut by_place = BTreeMap::<Place, Vec<&ShaderDelta<'_>>>::new();
        for moved in hurt {
            by_place.entry(self.first_difference(moved.pair)?).or_default().push(moved);
        }
        let mut causes =
            Vec::from_iter(by_place.into_iter().map(|((pass, is_certain), members)| Cause {
                pass,
                is_certain,
                change: members.iter().map(|moved| moved.change()).sum(),
                shaders: members.iter().map(|moved| moved.title.clone()).collect(),
            }));
        causes.sort_by_key(|cause| Reverse(cause.shaders.len()));
        Ok(causes)
    }
}

fn verdict(
    affected: usize,
    intervals: [Option<Interval>; 2],
    higher_is_better: bool,
) -> MetricTrend {
    let [Some(change), percent] = intervals else {
        return if affected == 0 { MetricTrend::Unchanged } else { MetricTrend::TooFew };
    };
    // Changes from zero have no relative size, so with mostly those the first interval decides.
    match change.is_positive() {
        Some(rose) if percent.is_none_or(|percent| percent.is_positive() == Some(rose)) => {
            if rose == higher_is_better { MetricTrend::Helped } else { MetricTrend::Hurt }
        }
        _ => MetricTrend::Inconclusive,
    }
}

fn quality<'a>(
    metric: &str,
    higher_is_better: bool,
    tracer: &mut Tracer<'a, '_>,
) -> Result<MetricQuality<'a>> {
    let (mut total, mut shared, mut one_sided, mut affected) = ([0.0; 2], 0, 0, Vec::new());
    for (pair, (in_a, in_b)) in tracer.pairs.iter().enumerate() {
        let values = [in_a, in_b].map(|shader| shader.metrics.get(metric).copied());
        let [Some(a), Some(b)] = values else {
            one_sided += usize::from(values != [None; 2]);
            continue;
        };
        (total, shared) = ([total[0] + a, total[1] + b], shared + 1);
        if a != b {
            let (name, variant, hash) = (&in_b.name, in_b.variant.as_deref(), in_b.hash);
            affected.push(ShaderDelta { name, variant, hash, a, b, title: in_b.title(), pair });
        }
    }
    let mean_change = Interval::of(&Vec::from_iter(affected.iter().map(ShaderDelta::change)));
    let mean_percent =
        Interval::of(&Vec::from_iter(affected.iter().filter_map(ShaderDelta::percent)));
    let verdict = match shared {
        0 => MetricTrend::NotCompared,
        _ => verdict(affected.len(), [mean_change, mean_percent], higher_is_better),
    };
    let sums = affected.iter().fold([0.0; 2], |[a, b], moved| [a + moved.a, b + moved.b]);
    let (helped, hurt) =
        affected.into_iter().partition(|moved| (moved.b > moved.a) == higher_is_better);
    let (helped, hurt) = (DeltaGroup::of(helped), DeltaGroup::of(hurt));
    let causes = tracer.causes(&hurt.shaders)?;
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

/// `pairs` ended well on both sides. A metric is better when higher if either compiler said so, or
/// if it is among `higher_is_better`.
pub fn qualities<'a>(
    pairs: &[(&'a Shader, &'a Shader)],
    higher_is_better: &[String],
) -> Result<BTreeMap<&'a str, MetricQuality<'a>>> {
    let shaders = || pairs.iter().flat_map(|(a, b)| [*a, *b]);
    let declared = shaders().flat_map(|shader| &shader.higher_is_better).map(|name| &**name);
    let higher = BTreeSet::from_iter(declared.chain(higher_is_better.iter().map(String::as_str)));
    let metrics =
        BTreeSet::from_iter(shaders().flat_map(|shader| shader.metrics.keys()).map(|name| &**name));
    let mut tracer = Tracer { pairs, known: HashMap::new() };
    metrics
        .into_iter()
        .map(|metric| Ok((metric, quality(metric, higher.contains(metric), &mut tracer)?)))
        .collect()
}

// What a list of numbers says of their mean.

/// Fewer numbers give an interval too wide to mean anything.
const MIN_FOR_INTERVAL: usize = 4;
const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub median: f64,
}

impl Spread {
    pub fn of(numbers: &[f64]) -> Option<Self> {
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
    pub fn of(numbers: &[f64]) -> Option<Self> {
        let count = Some(numbers.len()).filter(|count| *count >= MIN_FOR_INTERVAL)? as f64;
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.5 + CONFIDENCE / 2.0);
        let (mean, margin) = (numbers.mean(), t * numbers.std_dev() / count.sqrt());
        Some(Self { low: mean - margin, high: mean + margin })
    }

    /// Whether the mean is above zero. `None` if the interval holds zero.
    pub fn is_positive(self) -> Option<bool> {
        (self.low > 0.0 || self.high < 0.0).then_some(self.low > 0.0)
    }
}
