//! Diffs two dumps for tests, as `--ignore-ids` does.
//!
//! The tests of the command include this file by its path.

use regex::Regex;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use std::sync::LazyLock;

pub static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%\d+").unwrap());

/// The lines that a diff removes and adds, with their signs and without their indentation.
pub fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let diff = diff::unified(old, new, 0);
    let changed = diff.lines().filter(|line| line.starts_with(['+', '-']));
    changed.map(|line| format!("{}{}", &line[..1], line[1..].trim())).collect()
}

/// What `--ignore-ids` shows.
pub fn changes(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<String> {
    let view = DiffView { ignored_ids: Some(ID.clone()), ..DiffView::default() };
    let [old, new] =
        view.texts([old.as_ref(), new.as_ref()].map(|bytes| NamedBytes { name: "dump", bytes }));
    changed_lines(&old, &new)
}
