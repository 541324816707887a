//! Id matching on real modules, compared with the SPIR-V tools.

use super::support::{SAMPLES, listing, modules, tool};
use super::{ID, changed_lines, changes, renumbered};
use crate::shared;
use crate::support::Scratch;
use std::fs;
use std::path::Path;

/// `None` if `spirv-opt` refuses the module. Its warnings go to stdout, so the result goes to a file.
pub fn optimised(scratch: &Scratch, options: &str, module: &Path) -> Option<Vec<u8>> {
    let result = scratch.path("optimised.spv");
    tool(&format!("spirv-opt {options} -o"), &[&result, module]).ok()?;
    Some(fs::read(result).unwrap())
}

#[test]
#[ignore = "needs spirv-opt and the shared modules"]
fn renumbering_a_real_module_changes_nothing() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let scratch = Scratch::new();
    let (mut random, mut compacted_ones) = (fastrand::Rng::with_seed(1), 0);
    for path in modules(SAMPLES) {
        let bytes = fs::read(&path).unwrap();
        let shuffled = renumbered(&bytes, &mut random).bytes();
        assert_eq!(changes(&bytes, shuffled), [""; 0], "{path:?}");
        // Unlike the shuffle, this does not rest on our own idea of which words are ids.
        if let Some(compacted) = optimised(&scratch, "--skip-validation --compact-ids", &path) {
            assert_eq!(changes(&bytes, &compacted), [""; 0], "{path:?}");
            compacted_ones += usize::from(compacted != bytes);
        }
    }
    assert!(compacted_ones > 300, "{compacted_ones}");
}

const PASSES: [&str; 8] = [
    "--eliminate-dead-code-aggressive",
    "--eliminate-local-single-block",
    "--ssa-rewrite",
    "--redundancy-elimination",
    "--merge-blocks",
    "--inline-entry-points-exhaustive",
    "--strip-debug",
    "-O",
];

/// Changed lines over all modules that one pass changes.
#[derive(Debug, Default)]
struct Totals {
    modules: usize,
    ours: usize,
    spirv_diff: usize,
    worst_ratio: f64,
    /// Our listings, matched as a text IR is.
    as_text: usize,
    /// The same texts with all ids masked, which hides every changed use.
    masked: usize,
    /// The same texts before the renumbering.
    not_renumbered: usize,
}

/// It takes every sixth sample. `EVERY_SAMPLE=1` takes all, for the figures in docs/spirv.md.
#[test]
#[ignore = "needs spirv-opt, spirv-diff and the shared modules"]
fn a_pass_and_a_renumbering_give_about_the_diff_of_spirv_diff() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(2));
    let step = if std::env::var_os("EVERY_SAMPLE").is_some() { 1 } else { 6 };
    let mut too_long = Vec::new();
    for pass in PASSES {
        let mut totals = Totals::default();
        for path in modules(SAMPLES).into_iter().step_by(step) {
            let old = fs::read(&path).unwrap();
            let passed = optimised(&scratch, pass, &path);
            let Some(passed) = passed.filter(|passed| *passed != old) else { continue };
            let new = renumbered(&passed, &mut random).bytes();
            scratch.write("new.spv", &new);
            let Ok(theirs) =
                tool("spirv-diff --no-header --no-color", &[&path, &scratch.path("new.spv")])
            else {
                continue;
            };
            let is_change = |line: &&[u8]| line.starts_with(b"+") || line.starts_with(b"-");
            let theirs = theirs.split(|byte| *byte == b'\n').filter(is_change).count();
            let ours = changes(&old, &new).len();
            if ours * 10 > theirs * 12 {
                too_long.push(format!("{pass} {path:?}: {ours} lines against {theirs}"));
            }
            let [old, passed, new] = [old, passed, new].map(|bytes| {
                let text = listing(&bytes);
                String::from_iter(text.split_inclusive('\n').skip(3).map(str::trim_start))
            });
            totals.modules += 1;
            totals.ours += ours;
            totals.spirv_diff += theirs;
            totals.worst_ratio = totals.worst_ratio.max(ours as f64 / theirs as f64);
            totals.as_text += changes(&old, &new).len();
            totals.masked +=
                changed_lines(&ID.replace_all(&old, "%"), &ID.replace_all(&new, "%")).len();
            totals.not_renumbered += changed_lines(&old, &passed).len();
        }
        println!("{pass}: {totals:.2?}");
        assert!(totals.modules > 0, "{pass} changed nothing");
        assert!(totals.as_text * 100 <= totals.not_renumbered * 105, "{pass} as text");
    }
    assert!(too_long.is_empty(), "{too_long:#?}");
}
