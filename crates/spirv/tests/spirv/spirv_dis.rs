//! Compares the listings of real modules with those of `spirv-dis`.

use crate::shared;
use crate::support::{SAMPLES, Words, listing, modules, tool};
use regex::Regex;
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text(Vec<u8>),
}

/// The opcodes and operands of either tool's listing. Ours has C's escapes and adjacent strings,
/// and `spirv-dis` escapes only quotes and backslashes.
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

/// Whether two spellings are one float. `spirv-dis` gives nine digits or hex, with an exponent one
/// too high for infinities and NaNs.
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
        let is_constant = word(at - 2).ends_with("Constant");
        let width = if is_constant { floats.get(word(at - 1)) } else { None };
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
    if shared::lacks(&[SAMPLES, "cases"]) {
        return;
    }
    let version = String::from_utf8(tool("spirv-dis --version", &[]).unwrap()).unwrap();
    let year: u32 =
        Regex::new(r"20\d\d").unwrap().find(&version).unwrap().as_str().parse().unwrap();
    assert!(year >= 2026, "{version}");
    let folder = tempfile::tempdir().unwrap();
    let known = folder.path().join("known.spv");
    let unknown = Regex::new(r"OpCapability !(\d+)").unwrap();
    for path in [modules(SAMPLES), modules("cases")].concat() {
        let bytes = fs::read(&path).unwrap();
        let mut ours = listing(&bytes);
        let theirs = tool("spirv-dis --raw-id", &[&path]).or_else(|complaint| {
            // It refuses a whole module for a capability from the future. The rest must still
            // agree.
            assert!(complaint.contains("Invalid capability operand"), "{path:?}: {complaint}");
            let number: u32 = unknown.captures(&ours).unwrap()[1].parse().unwrap();
            let mut words = shaderdump_format::spirv::words(&bytes);
            *words.iter_mut().find(|word| **word == number).unwrap() = 0;
            ours = unknown.replace(&ours, "OpCapability Matrix").into_owned();
            fs::write(&known, Words(words).bytes()).unwrap();
            tool("spirv-dis --raw-id", &[&known])
        });
        assert_agrees(&path, &ours, &theirs.unwrap());
    }
}
