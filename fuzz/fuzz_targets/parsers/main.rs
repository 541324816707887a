//! Every parser of ours in one binary, which keeps the build short. `FUZZ_TARGET` chooses one.
#![no_main]

mod command;
mod dumps;
mod library;
mod logs;
mod waves;

use std::path::PathBuf;
use std::sync::LazyLock;

type Target = fn(&[u8]);

const TARGETS: &[(&str, Target)] = &[
    ("values", library::values),
    ("config", library::config),
    ("filters", library::filters),
    ("index", command::index),
    ("disassembly", dumps::disassembly),
    ("spirv_lines", dumps::spirv_lines),
    ("spirv_ids", dumps::spirv_ids),
    ("text_ids", dumps::text_ids),
    ("source_map", command::source_map),
    ("directives", command::directives),
    ("locate", command::locate),
    ("waves", waves::captures),
    ("logs", logs::log),
    ("igc", logs::igc),
    ("text_ir", logs::text_ir),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let names: Vec<_> = TARGETS.iter().map(|(name, _)| name).collect();
    let found = TARGETS.iter().find(|(known, _)| *known == name);
    found.unwrap_or_else(|| panic!("set FUZZ_TARGET to one of {names:?}")).1
});

/// The only folder that a target writes in.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("FUZZ_SCRATCH").expect("set FUZZ_SCRATCH to an empty folder").into()
});

fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = SCRATCH.join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
