//! Pairs the lines of two dumps in order, by a strict likeness first and by looser ones in the
//! gaps.
//!
//! The first [`Tier`] diffs the two dumps as a whole. Each later one diffs only the gaps between
//! the pairs so far, so pairs never cross. Throughout, an array of two holds the old side and then
//! the new.

use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::HashMap;
use std::ops::Range;

/// One kind of likeness: two lines are alike if their keys are equal.
pub struct Tier<'a> {
    /// The key of each line.
    pub keys: &'a [Vec<u64>; 2],
    /// Whether to pair only lines whose key occurs once on each side of their gap. A strict key
    /// that repeats, such as that of a load, is as likely to pair the wrong two lines.
    pub only_unique: bool,
}

/// The indices of an old and a new line.
pub type Pair = [usize; 2];

/// Returns the lines of `gap` that `tier` pairs, in order.
fn pairs_in(gap: &[Range<usize>; 2], tier: &Tier<'_>) -> Vec<Pair> {
    let mut counts: HashMap<u64, [usize; 2]> = HashMap::new();
    for side in [0, 1] {
        for key in &tier.keys[side][gap[side].clone()] {
            counts.entry(*key).or_default()[side] += 1;
        }
    }
    let can_pair = |key: &u64| match counts[key] {
        [1, 1] => true,
        [old, new] => !tier.only_unique && old > 0 && new > 0,
    };
    let [(old_lines, old_keys), (new_lines, new_keys)]: [(Vec<usize>, Vec<u64>); 2] =
        [0, 1].map(|side| {
            gap[side]
                .clone()
                .map(|line| (line, tier.keys[side][line]))
                .filter(|(_, key)| can_pair(key))
                .unzip()
        });
    let mut pairs = Vec::new();
    // This implementation of Myers bounds its own work, and with no deadline its result is always
    // the same.
    for op in capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        if let DiffOp::Equal { old_index, new_index, len } = op {
            pairs.extend((0..len).map(|at| [old_lines[old_index + at], new_lines[new_index + at]]));
        }
    }
    pairs
}

/// Aligns two dumps that have `lengths` lines, and returns the pairs that each tier adds.
pub fn align(lengths: [usize; 2], tiers: &[Tier<'_>]) -> Vec<Vec<Pair>> {
    let mut gaps = vec![lengths.map(|length| 0..length)];
    let mut pairs_by_tier = Vec::new();
    for tier in tiers {
        let mut added = Vec::new();
        for gap in std::mem::take(&mut gaps) {
            let pairs = pairs_in(&gap, tier);
            let mut start = [gap[0].start, gap[1].start];
            for end in pairs.iter().chain([&[gap[0].end, gap[1].end]]) {
                if start[0] < end[0] && start[1] < end[1] {
                    gaps.push([start[0]..end[0], start[1]..end[1]]);
                }
                start = end.map(|line| line + 1);
            }
            added.extend(pairs);
        }
        pairs_by_tier.push(added);
    }
    pairs_by_tier
}
