//! How the time of `--ignore-ids` grows with the size of a module.
//!
//! cargo bench -p shaderdump-cli --bench ids

mod generated;

use generated::module;
use regex::Regex;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use std::time::Instant;

fn main() {
    let view = DiffView { ignored_ids: Regex::new(r"%\d+").ok(), ..DiffView::default() };
    println!("{:20} {:>12} {:>10} {:>14}", "", "instructions", "seconds", "changed lines");
    for (name, seed, dropped) in [("1 in 100 deleted", 1, 100), ("nothing in common", 2, u32::MAX)]
    {
        for size in [1_000, 10_000, 100_000] {
            let modules = [module(size, 1, u32::MAX), module(size, seed, dropped)];
            let start = Instant::now();
            let [old, new] =
                view.texts(modules.each_ref().map(|bytes| NamedBytes { name: "a.spv", bytes }));
            let seconds = start.elapsed().as_secs_f64();
            let diff = diff::unified(&old, &new, 0);
            let changed = diff.lines().filter(|line| line.starts_with(['+', '-'])).count();
            println!("{name:20} {size:12} {seconds:10.3} {changed:14}");
        }
    }
}
