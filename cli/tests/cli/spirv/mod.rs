//! Listings of SPIR-V, and diffs that ignore ids.

mod commands;
mod listing;
mod matching;
pub mod peers;
#[path = "../../../../crates/spirv/tests/spirv/support.rs"]
pub mod support;
mod text_ids;

pub use support::Words;

use regex::Regex;
use shaderdump_spirv::Module;
use shaderdump_store::IdStyle;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use std::sync::LazyLock;

/// The same module with its ids shuffled over a wider range.
fn renumbered(bytes: &[u8], random: &mut fastrand::Rng) -> Words {
    let module = Module::read(bytes);
    let mut words = module.words.clone();
    words[3] = 2 * module.header.unwrap().bound;
    let mut numbers = Vec::from_iter(0..words[3]);
    random.shuffle(&mut numbers[1..]);
    for (word, id) in module.instructions.iter().flat_map(|instruction| instruction.ids()) {
        words[word] = numbers[id.0 as usize];
    }
    Words(words)
}

static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%\d+").unwrap());

/// The lines that a diff removes and adds, with their signs and without their indentation.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let diff = diff::unified(old, new, 0);
    let changed = diff.lines().filter(|line| line.starts_with(['+', '-']));
    changed.map(|line| format!("{}{}", &line[..1], line[1..].trim())).collect()
}

/// What `--ignore-ids` shows.
fn changes(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<String> {
    let view = DiffView { ignored_ids: Some(ID.clone()), style: IdStyle::Bare };
    let [old, new] =
        view.texts([old.as_ref(), new.as_ref()].map(|bytes| NamedBytes { name: "dump", bytes }));
    changed_lines(&old, &new)
}
