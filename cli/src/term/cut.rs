//! Lines too long for a terminal. Each cut says how much is missing.

use std::borrow::Cow;

const MAX_LINE_BYTES: usize = 2000;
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

/// `text`, or only its start if it is very long.
pub fn fitted(text: &str) -> Cow<'_, str> {
    if text.len() > MAX_LINE_BYTES { around(text, 0) } else { text.into() }
}

/// Cuts the long lines of a unified diff, each down to where it first differs from the line that it
/// replaces.
pub fn cut_long_lines(diff: &str) -> Cow<'_, str> {
    if diff.lines().all(|line| line.len() <= MAX_LINE_BYTES) {
        return diff.into();
    }
    let lines = Vec::from_iter(diff.lines().filter_map(|line| line.split_at_checked(1)));
    let is_change = |sign: &str| matches!(sign, "-" | "+");
    let mut cut = String::new();
    for change in lines.chunk_by(|a, b| is_change(a.0) && is_change(b.0)) {
        let (old, new) = change.split_at(change.partition_point(|(sign, _)| *sign == "-"));
        for (side, facing) in [(old, new), (new, old)] {
            for (at, (sign, line)) in side.iter().enumerate() {
                let other = facing.get(at).map_or("", |(_, other)| other);
                let shared = line.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
                let is_long = line.len().max(other.len()) > MAX_LINE_BYTES;
                let line = if is_long { around(line, shared) } else { Cow::from(*line) };
                cut.extend([sign, &*line, "\n"]);
            }
        }
    }
    (cut + "... long lines are cut to their first change; --full shows them whole\n").into()
}
