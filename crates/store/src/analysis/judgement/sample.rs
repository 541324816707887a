//! What a list of numbers says of their mean.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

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
