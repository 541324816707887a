//! Ten of Vello's shaders, each with another error planted in it.

use crate::workshop::{Workshop, number};
use crate::{vello, verdict};
use std::collections::BTreeSet;

/// A shader, and a piece of it whose last occurrence is replaced.
const PLANTS: [(&str, &str, &str); 10] = [
    ("backdrop_dyn", "workgroupBarrier();", "workgroupBarrier(1u);"),
    ("binning", "countOneBits(", "countOnebits("),
    ("clip_leaf", "local_id.x", "local_id.w"),
    ("clip_reduce", "let ", "const "),
    ("coarse", "config.width_in_tiles", "config.width_in_tile"),
    ("draw_leaf", "bitcast<f32>(", "bitcast<bool>("),
    ("draw_reduce", "workgroupBarrier();", "discard;"),
    ("fine_area", "clamp(", "cross("),
    ("fine_msaa8", "workgroupBarrier();", "return 1u;"),
    ("flatten", "atomicMax(&", "atomicMax("),
];

fn median(mut numbers: Vec<usize>) -> f64 {
    numbers.sort_unstable();
    (numbers[(numbers.len() - 1) / 2] + numbers[numbers.len() / 2]) as f64 / 2.0
}

pub fn report() {
    let (shaders, mut errors) = (vello::shaders(), BTreeSet::new());
    let (mut sizes, mut runs) = (Vec::new(), Vec::new());
    println!("\n{:14} {:>8} {:>6} {:>6}", "bytes", "before", "after", "runs");
    for (name, from, to) in PLANTS {
        let (_, source) = shaders.iter().find(|(other, _)| *other == name).expect("a shader");
        let (before, after) = source.rsplit_once(from).expect("a place for the error");
        let workshop = Workshop::new();
        workshop.compile(&workshop.write("planted.wgsl", &[before, to, after].concat()));
        let result = workshop.reduce_with_compiler(&workshop.path("failures"), "ours.wgsl");
        let [before, after, tries] =
            [&result["before"]["bytes"], &result["after"]["bytes"], &result["runs"]].map(number);
        let error = result["symptom"].as_str().expect("an error").to_owned();
        println!("{name:14} {before:8} {after:6} {tries:6}  {error:.110}");
        assert!(errors.insert(error), "each error is another");
        sizes.push(after);
        runs.push(tries);
    }
    let (largest, most) = (sizes.iter().max().copied(), runs.iter().max().copied());
    let with_worst = |median: f64, worst: Option<usize>| {
        format!("{median} (the worst is {})", worst.unwrap_or(0))
    };
    let (size, runs) = (median(sizes), median(runs));
    verdict("bytes left, the median", with_worst(size, largest), "at most 120", size <= 120.0);
    verdict("runs, the median", with_worst(runs, most), "at most 1,000", runs <= 1000.0);
}
