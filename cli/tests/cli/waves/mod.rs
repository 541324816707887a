//! `shaderdump waves`. The fixtures named `current` and `older.json` hold the same three waves.

mod page;
mod reading;
mod real;
mod showing;

use crate::support::Scratch;
use serde_json::Value;

const TEXT: &str = include_str!("../../../../crates/waves/tests/fixtures/current.txt");
const JSON: &str = include_str!("../../../../crates/waves/tests/fixtures/current.json");
const OLDER_JSON: &str = include_str!("../../../../crates/waves/tests/fixtures/older.json");
const COLUMNS: &str = include_str!("../../../../crates/waves/tests/fixtures/columns.txt");
const OLDER_BITS: &str = include_str!("../../../../crates/waves/tests/fixtures/older_bits.txt");

const HALTED: &str = "se0.sa1.wgp2.simd0.wave0";
const RUNNING: &str = "se0.sa1.wgp2.simd0.wave1";
const FAULTED: &str = "se0.sa1.wgp2.simd0.wave2";

/// `a` holds `capture`.
fn holding(capture: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a", capture);
    scratch
}

/// From `a` to `b`, wave 0 is stuck, 1 has gone, 2 has moved and 5 is new.
fn two_captures() -> Scratch {
    let scratch = holding(TEXT);
    scratch.write("b", TEXT.replace("wave1", "wave5").replace("0000100c", "00001010"));
    scratch
}

#[track_caller]
fn json(scratch: &Scratch, arguments: &[&str]) -> Value {
    scratch.shaderdump(&[&["waves", "--json"], arguments].concat()).expect(0, &[]).json()
}

/// One key of every item of a list.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
