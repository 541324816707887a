//! Real modules, judged by the SPIR-V tools. They are read from `shared`, beside the checkout.

use super::{ID, changed_lines, changes, listing, renumbered};
use crate::support::Scratch;
use regex::Regex;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const SAMPLES: &str = "data/vulkan-samples";

pub fn modules(folder: &str) -> Vec<PathBuf> {
    let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(folder)];
    let mut found = Vec::new();
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
        for path in entries.map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "spv") {
                found.push(path);
            }
        }
    }
    assert!(!found.is_empty(), "no modules in {folder}");
    found.sort();
    found
}

/// What the tool prints, or its complaint.
pub fn tool(line: &str, files: &[&Path]) -> Result<Vec<u8>, String> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).args(files).output().unwrap();
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

/// `None` if `spirv-opt` refuses the module. Its warnings go to stdout, so the result goes to a file.
pub fn optimised(scratch: &Scratch, options: &str, module: &Path) -> Option<Vec<u8>> {
    let result = scratch.path("optimised.spv");
    tool(&format!("spirv-opt {options} -o"), &[&result, module]).ok()?;
    Some(fs::read(result).unwrap())
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text(Vec<u8>),
}

/// The opcodes and operands of either tool's listing. Ours has C's escapes and adjacent strings, and
/// `spirv-dis` escapes only quotes and backslashes.
fn tokens(listing: &[u8]) -> Vec<Token> {
    use regex::bytes::{Captures, Regex};
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"((?:[^"\\]|\\.)*)"|;[^\n]*|\S+"#).unwrap());
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\(?:x(..)|u\{(\w+)\}|(.))").unwrap());
    let hex = |digits: &[u8]| u32::from_str_radix(str::from_utf8(digits).unwrap(), 16).unwrap();
    let unescape = |found: &Captures<'_>| match (found.get(1), found.get(2), &found[0][1..]) {
        (Some(byte), ..) => vec![hex(byte.as_bytes()) as u8],
        (_, Some(code), _) => {
            char::from_u32(hex(code.as_bytes())).unwrap().to_string().into_bytes()
        }
        (.., b"n") => vec![b'\n'],
        (.., b"r") => vec![b'\r'],
        (.., other) => other.to_vec(),
    };
    let mut tokens = Vec::new();
    for found in TOKEN.captures_iter(listing).filter(|found| found[0][0] != b';') {
        let text = found.get(1).map(|text| ESCAPE.replace_all(text.as_bytes(), unescape));
        match (text, tokens.last_mut()) {
            (Some(text), Some(Token::Text(before))) => before.extend(&*text),
            (Some(text), _) => tokens.push(Token::Text(text.into_owned())),
            (None, _) => tokens.push(Token::Word(String::from_utf8_lossy(&found[0]).into_owned())),
        }
    }
    tokens
}

/// Whether two spellings are one float. `spirv-dis` gives nine digits or hex, with an exponent one too
/// high for infinities and NaNs.
fn is_same_float(ours: &str, theirs: &str, width: u32) -> bool {
    static HEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^0x(\w)\.?(\w*)p(.+)$").unwrap());
    if ours.starts_with('-') != theirs.starts_with('-') {
        return false;
    }
    let [ours, theirs] = [ours, theirs].map(|number| number.trim_start_matches('-'));
    let value = HEX.captures(theirs).map_or_else(
        || theirs.parse::<f64>().unwrap(),
        |hex| {
            let digits = u64::from_str_radix(&format!("{}{}", &hex[1], &hex[2]), 16).unwrap();
            digits as f64 * 2_f64.powi(hex[3].parse::<i32>().unwrap() - 4 * hex[2].len() as i32)
        },
    );
    let payload = ours.strip_prefix("nan(0x").map(|rest| rest.trim_end_matches(')'));
    match (payload.or((ours == "inf").then_some("0")), width) {
        (Some(payload), 32) => {
            let fraction = f64::from(u32::from_str_radix(payload, 16).unwrap()) / 2_f64.powi(23);
            value == (1.0 + fraction) * 2_f64.powi(128)
        }
        (_, 64) => ours.parse() == Ok(value),
        _ => ours.parse() == Ok(value as f32),
    }
}

#[track_caller]
fn assert_agrees(path: &Path, ours: &str, theirs: &[u8]) {
    let (ours, theirs) = (tokens(ours.as_bytes()), tokens(theirs));
    let word = |at: usize| match &theirs[at] {
        Token::Word(word) => word.as_str(),
        Token::Text(_) => "",
    };
    let floats: HashMap<&str, u32> = (2..theirs.len())
        .filter(|at| word(*at) == "OpTypeFloat")
        .map(|at| (word(at - 2), word(at + 1).parse().unwrap()))
        .collect();
    for (at, token) in
        ours.iter().enumerate().take(theirs.len()).filter(|(at, token)| **token != theirs[*at])
    {
        let width = floats.get(word(at - 1)).filter(|_| word(at - 2).ends_with("Constant"));
        let agrees = matches!((token, width), (Token::Word(ours), Some(width)) if is_same_float(ours, word(at), *width));
        assert!(
            agrees,
            "{path:?}: {token:?} in place of the last of {:?}",
            &theirs[at.saturating_sub(5)..=at]
        );
    }
    assert_eq!(ours.len(), theirs.len(), "{path:?}");
}

#[test]
#[ignore = "needs spirv-dis and the shared modules"]
fn listings_agree_with_spirv_dis() {
    let version = String::from_utf8(tool("spirv-dis --version", &[]).unwrap()).unwrap();
    let year: u32 =
        Regex::new(r"20\d\d").unwrap().find(&version).unwrap().as_str().parse().unwrap();
    assert!(year >= 2026, "{version}");
    let scratch = Scratch::new();
    let unknown = Regex::new(r"OpCapability !(\d+)").unwrap();
    for path in [modules(SAMPLES), modules("cases")].concat() {
        let bytes = fs::read(&path).unwrap();
        let mut ours = listing(&bytes);
        let theirs = tool("spirv-dis --raw-id", &[&path]).or_else(|complaint| {
            // It refuses a whole module for a capability from the future. The rest must still agree.
            assert!(complaint.contains("Invalid capability operand"), "{path:?}: {complaint}");
            let number: u32 = unknown.captures(&ours).unwrap()[1].parse().unwrap();
            let mut words = shaderdump_format::spirv::words(&bytes);
            *words.iter_mut().find(|word| **word == number).unwrap() = 0;
            ours = unknown.replace(&ours, "OpCapability Matrix").into_owned();
            scratch.write("known.spv", super::Words(words).bytes());
            tool("spirv-dis --raw-id", &[&scratch.path("known.spv")])
        });
        assert_agrees(&path, &ours, &theirs.unwrap());
    }
}

#[test]
#[ignore = "needs spirv-opt and the shared modules"]
fn renumbering_a_real_module_changes_nothing() {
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
