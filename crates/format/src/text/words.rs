//! Wording that the library and the command share: counts, times, lists, and names as people type them.

use super::escape::excerpt;
use std::borrow::Cow;

/// `1 shader`, `2 shaders`, `2 passes`.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') || noun.ends_with("sh") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// `850 us`, `12.3 ms`, `1.50 s`.
pub fn duration(ns: u64) -> String {
    match ns {
        0..1_000_000 => format!("{:.0} us", ns as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} ms", ns as f64 / 1e6),
        _ => format!("{:.2} s", ns as f64 / 1e9),
    }
}

/// `a, b, c and 7 more`.
pub fn some_of(items: &[impl AsRef<str>], shown: usize) -> String {
    let some =
        Vec::from_iter(items.iter().take(shown).map(|item| excerpt(item.as_ref()))).join(", ");
    match items.len().saturating_sub(shown) {
        0 => some,
        more => format!("{some} and {more} more"),
    }
}

/// The start of an error's first line.
pub fn headline(error: &str) -> String {
    excerpt(error.trim().lines().next().unwrap_or_default()).into_owned()
}

/// What is kept of a line that is cut.
const WINDOW_BYTES: usize = 240;

/// The piece of `line` around one of its bytes.
pub fn around(line: &str, byte: usize) -> Cow<'_, str> {
    if line.len() <= WINDOW_BYTES {
        return line.into();
    }
    let boundary = |at: usize| (0..=at).rfind(|at| line.is_char_boundary(*at)).unwrap_or(0);
    let start = boundary(byte.saturating_sub(WINDOW_BYTES / 3).min(line.len() - WINDOW_BYTES));
    let end = boundary(line.len().min(start + WINDOW_BYTES + 3));
    let mark = |bytes| if bytes > 0 { format!("[{bytes} bytes cut]") } else { String::new() };
    format!("{}{}{}", mark(start), &line[start..end], mark(line.len() - end)).into()
}

/// The form in which names in settings are compared: `OptIR`, `opt-ir` and `OPT_IR` are one.
pub fn folded(name: &str) -> impl Iterator<Item = char> + '_ {
    name.chars().filter(|c| !matches!(c, '-' | '_')).map(|c| c.to_ascii_lowercase())
}

/// Whether two names are one, in the form of [`folded`].
pub fn same_name(a: &str, b: &str) -> bool {
    a == b || folded(a).eq(folded(b))
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The cut bounds the work, which is quadratic.
    let comparable = |name: &str| folded(name).take(128).collect::<Vec<char>>();
    let typed = comparable(typed);
    let distance = |candidate: &str| strsim::generic_levenshtein(&typed, &comparable(candidate));
    let (distance, name) = candidates.into_iter().map(|name| (distance(name), name)).min()?;
    (distance <= (typed.len() / 2).max(2)).then_some(name)
}
