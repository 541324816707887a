//! Whether a change may pass, for a CI job.

use super::fates::Fates;
use super::quality::Quality;
use serde::Serialize;
use shaderdump_format::text::{counted, some_of};
use std::collections::BTreeMap;
use std::str::FromStr;

/// Sums of fractions are not exact, so a total that sits on its limit must not fail by rounding.
const ROUNDING: f64 = 1e-9;

/// By how much a metric's total may get worse.
#[derive(Clone, Debug)]
pub struct Limit {
    metric: String,
    percent: f64,
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (metric, share) = typed.rsplit_once('=')?;
            let percent: f64 = share.trim().strip_suffix('%')?.trim().parse().ok()?;
            (percent.is_finite() && percent >= 0.0)
                .then(|| Self { metric: metric.trim().to_owned(), percent })
        };
        parse().ok_or("expected a metric and a share, such as instructions=5% or spills=0.5%")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Passed,
    Failed,
    CannotTell,
}

#[derive(Default, Serialize)]
pub struct Gate {
    pub breaches: Vec<String>,
    /// Why a breach may have been missed.
    pub doubts: Vec<String>,
}

impl Gate {
    pub fn check_fates(&mut self, fates: &Fates<'_>) {
        for (list, what) in [
            (&fates.newly_failing, "newly failing"),
            (&fates.newly_crashing, "newly crashing"),
            (&fates.missing, "missing"),
        ] {
            self.breaches
                .extend((!list.is_empty()).then(|| counted(list.len(), &format!("{what} shader"))));
        }
    }

    pub fn check_limit(
        &mut self,
        Limit { metric, percent }: &Limit,
        qualities: &BTreeMap<&str, Quality<'_>>,
    ) {
        let Some(quality) = qualities.get(&**metric) else {
            let known = Vec::from_iter(qualities.keys());
            let known = if known.is_empty() { "none".to_owned() } else { some_of(&known, 8) };
            return self
                .doubts
                .push(format!("there is no metric `{metric}`; the runs have {known}"));
        };
        let [a, b] = quality.total;
        let loss = if quality.higher_is_better { a - b } else { b - a };
        if loss > a.abs() * (percent / 100.0 + ROUNDING) {
            let how = if a == 0.0 {
                "from zero".to_owned()
            } else {
                format!("by {:.2}%", loss / a.abs() * 100.0)
            };
            self.breaches.push(format!("{metric} got worse {how}, over its limit of {percent}%"));
        }
        if quality.one_sided > 0 {
            self.doubts.push(format!(
                "{metric} is on one side only for {}",
                counted(quality.one_sided, "shader")
            ));
        }
    }

    pub fn ruling(&self) -> Ruling {
        match (self.breaches.is_empty(), self.doubts.is_empty()) {
            (false, _) => Ruling::Failed,
            (true, false) => Ruling::CannotTell,
            (true, true) => Ruling::Passed,
        }
    }
}
