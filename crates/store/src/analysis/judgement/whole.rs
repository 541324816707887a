//! All that is judged of one change.

use super::fates::Fates;
use super::quality::{Quality, qualities};
use crate::analysis::Pair;
use crate::analysis::compiles::compare;
use crate::analysis::differ::Differ;
use crate::analysis::totals::{MetricChange, TimeChange, metric_changes, time_changes, total_ns};
use crate::{Sides, Status};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;

pub struct Judgement<'a> {
    pub fates: Fates<'a>,
    /// How many shaders ended well on both sides, and how many others there are.
    pub shaders: [usize; 2],
    /// How many of the former have another input in B.
    pub edited: usize,
    /// In how many of them a dump or a digest differs.
    pub differing: usize,
    pub metrics: BTreeMap<&'a str, MetricChange<'a>>,
    pub qualities: BTreeMap<&'a str, Quality<'a>>,
    pub total_ns: [u64; 2],
    pub times: Vec<TimeChange<'a>>,
}

impl<'a> Judgement<'a> {
    /// `higher_is_better` names metrics beyond those that the compilers declared.
    pub fn of(sides: &Sides, all: &[Pair<'a>], higher_is_better: &[String]) -> Result<Self> {
        let pairs = Vec::from_iter(all.iter().filter_map(|pair| match *pair {
            Pair::Both(a, b) if a.status == Status::Ok && b.status == Status::Ok => Some((a, b)),
            _ => None,
        }));
        let qualities = qualities(&pairs, higher_is_better)?;
        for metric in higher_is_better {
            ensure!(
                qualities.contains_key(&**metric),
                "there is no metric `{metric}` for --higher-is-better"
            );
        }
        let differs = |(a, b): &&(_, _)| {
            compare([*a, *b], [false; 2], &Differ::default())
                .is_ok_and(|it| !it.differences.is_empty())
        };
        Ok(Self {
            fates: Fates::of(all, sides.coverage()),
            shaders: [pairs.len(), all.len() - pairs.len()],
            edited: pairs.iter().filter(|(a, b)| a.hash != b.hash).count(),
            differing: pairs.iter().filter(differs).count(),
            metrics: metric_changes(&pairs),
            qualities,
            total_ns: [total_ns(pairs.iter().map(|p| p.0)), total_ns(pairs.iter().map(|p| p.1))],
            times: time_changes(&pairs),
        })
    }
}
