//! What `shaderdump run --quiet` adds to a compile that succeeds.

use crate::SHADERDUMP;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 200;
const COMPILE: &str = "/usr/bin/spirv-opt --ccp in.spv -o out.spv";

/// `folder` holds an `in.spv`.
pub fn report(folder: &Path) {
    let launched = format!("{SHADERDUMP} run --quiet --dir dumps -- {COMPILE}");
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (line, times) in [COMPILE, &launched].into_iter().zip(&mut times) {
            let (words, start) = (Vec::from_iter(line.split(' ')), Instant::now());
            let output = Command::new(words[0]).args(&words[1..]).current_dir(folder).output();
            assert!(output.expect("the command runs").status.success());
            times.push(start.elapsed());
        }
    }
    let [plain, launched] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1e3
    });
    let (added, ratio) = (launched - plain, launched / plain);
    println!(
        "the launcher adds {added:.1} ms to a compile of {plain:.1} ms: {ratio:.2}x (at most 5 ms)"
    );
}
