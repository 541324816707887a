//! Regular expressions that are written in the source.

use regex::Regex;

/// Builds `pattern`, which must be valid. A user's own pattern goes to `Regex::new`.
pub fn expression(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the expression is valid")
}
