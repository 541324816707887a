//! Cuts a text down until its tokens fit in memory.
//!
//! A token and all that is known of it take over a hundred bytes, so a generated source of 10 MB would
//! take a gigabyte. This pass holds only the text. It looks at each half of it, then at each quarter and
//! so on, and tries to delete the whole statements or list items that lie in that window.
//!
//! It counts brackets even in comments and strings. As everywhere, a wrong guess only costs a try.

use super::lex::is_letter;
use crate::search::{Search, Stopped};
use std::collections::BTreeMap;
use std::ops::Range;

const MOST_TOKENS: usize = 1 << 20;
/// The characters of a comment or a string are held one by one too, if they have to shrink.
const MOST_BYTES: usize = 4 << 20;
/// The text is cut into at most this many windows, which bounds the tries on a text that cannot shrink.
const MOST_WINDOWS: usize = 256;

/// Whether `text` is too large to be shrunk by its tokens.
pub fn is_too_large(text: &[u8]) -> bool {
    let starts_token =
        |pair: &&[u8]| !(pair[1].is_ascii_whitespace() || is_letter(pair[0]) && is_letter(pair[1]));
    text.len() > MOST_BYTES || text.windows(2).filter(starts_token).count() > MOST_TOKENS
}

/// Deletes from the best text until it is no longer too large. Returns whether that came about.
pub fn cut_down(search: &mut Search<'_>) -> Result<bool, Stopped> {
    let mut size = search.best().len().div_ceil(2);
    // The windows go from the end to the start, so that uses go before their declarations.
    let mut end = search.best().len();
    while is_too_large(&search.best()) {
        let text = search.best();
        if size < text.len() / MOST_WINDOWS {
            return Ok(false);
        }
        let windows = (1..=end).rev().step_by(size).map(|end| end.saturating_sub(size)..end);
        let candidates = windows.map(|window| {
            let deleted = whole_pieces(&text, window);
            (deleted.start, [&text[..deleted.start], &text[deleted.end..]].concat())
        });
        match search.try_in_order(candidates.filter(|(_, rest)| rest.len() < text.len()))? {
            Some(start) => end = start,
            None => (size, end) = (size / 2, text.len()),
        }
    }
    Ok(true)
}

/// The kinds of place at which a piece of text ends, from the safest to cut at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PieceEnd {
    LastStatementOfLine,
    Statement,
    ListItem,
    Line,
}

/// Returns the part of `window` to delete. That is the outermost run of whole pieces that fills half of
/// the window, or else all its whole characters.
fn whole_pieces(text: &[u8], window: Range<usize>) -> Range<usize> {
    // From the first to the last end of each kind, at each depth of brackets.
    let mut runs = BTreeMap::<(isize, PieceEnd), Range<usize>>::new();
    let mut depth = 0;
    for at in window.clone() {
        match text[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        let kind = match text[at..] {
            [b';' | b'}', b'\n' | b'\r', ..] => PieceEnd::LastStatementOfLine,
            [b';' | b'}', ..] => PieceEnd::Statement,
            [b',', ..] => PieceEnd::ListItem,
            [b'\n', ..] => PieceEnd::Line,
            _ => continue,
        };
        // Clamping keeps `runs` small, whatever the nesting.
        runs.entry((depth.clamp(-1000, 1000), kind)).or_insert(at + 1..at + 1).end = at + 1;
    }
    runs.into_values().find(|run| 2 * run.len() >= window.len()).unwrap_or_else(|| {
        let continues_character = |at: &usize| text.get(*at).is_some_and(|byte| byte >> 6 == 0b10);
        let [start, end] = [window.start, window.end]
            .map(|edge| edge + (edge..edge + 3).take_while(continues_character).count());
        start..end.max(start)
    })
}

#[cfg(test)]
mod tests {
    use super::{MOST_BYTES, cut_down, is_too_large, whole_pieces};
    use crate::search::Search;

    #[test]
    fn whole_functions_statements_items_lines_or_characters_go() {
        for (window, deleted) in [
            ("x; }\nf() {\n a;\n}\ng() {\n b;\n}\nh() { c;", "\nf() {\n a;\n}\ng() {\n b;\n}"),
            ("x); f(a, b); if (c) { d; } g(e,", " f(a, b); if (c) { d; }"),
            ("1), v(2, 3), v(4, 5), v(6", " v(2, 3), v(4, 5),"),
            ("d r1\nmov r2\nmov r3\nmo", "mov r2\nmov r3\n"),
        ] {
            assert_eq!(&window[whole_pieces(window.as_bytes(), 0..window.len())], deleted);
        }
        assert_eq!(whole_pieces("éééé".as_bytes(), 1..5), 2..6);
    }

    #[test]
    fn a_large_text_is_cut_down_around_what_matters() {
        let half = "void f() {\n    g(1, 2);\n}\n".repeat(MOST_BYTES / 40);
        let text = format!("{half}boom;\n{half}");
        let count = |text: &[u8], byte| memchr::memchr_iter(byte, text).count();
        let mut accepts =
            |text: &[u8]| count(text, b'm') == 1 && count(text, b'{') == count(text, b'}');
        let mut search = Search::on_this_thread(text.as_bytes(), &mut accepts);
        assert!(is_too_large(text.as_bytes()) && cut_down(&mut search).unwrap());
        assert!(!is_too_large(&search.best()));
    }
}
