//! MLIR's aliases, such as `#map = affine_map<..>`, which only a print of the whole module has.

use regex::{Captures, Regex};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Aliases may be defined in terms of each other, so their text could double with each.
const MAX_ALIAS_BYTES: usize = 4096;

static ALIAS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[#!][A-Za-z_][\w$.]*").expect("the expression is valid"));

pub struct MlirAliases(HashMap<String, String>);

impl MlirAliases {
    /// The aliases that the print `text` defines.
    pub fn of(text: &[u8]) -> Self {
        let mut aliases = Self(HashMap::new());
        let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|at| at + 1));
        for rest in
            starts.map(|at| &text[at..]).filter(|it| matches!(it.first(), Some(b'#' | b'!')))
        {
            let line =
                String::from_utf8_lossy(rest.split(|byte| *byte == b'\n').next().unwrap_or(rest));
            let Some((name, value)) = line.split_once(" = ") else { continue };
            // A location is used as `loc(#loc3)`, and defined as `loc("a.mlir":1:2)`.
            let value =
                value.strip_prefix("loc(").and_then(|it| it.strip_suffix(')')).unwrap_or(value);
            let value = aliases.expand(value);
            if value.len() <= MAX_ALIAS_BYTES {
                aliases.0.insert(name.to_owned(), value);
            }
        }
        aliases
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `text` with the value of each alias in place of its name.
    pub fn expand(&self, text: &str) -> String {
        let value = |found: &Captures<'_>| {
            self.0.get(&found[0]).map_or(&found[0], String::as_str).to_owned()
        };
        ALIAS.replace_all(text, value).into_owned()
    }
}
