//! Counts, times and lists in words.

use shaderdump_format::text::excerpt;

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

/// `1.50 s` or `2h 5m 7s`: for how long something has gone on.
pub fn age(ns: u64) -> String {
    match ns / 1_000_000_000 {
        0..60 => duration(ns),
        seconds => humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string(),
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
