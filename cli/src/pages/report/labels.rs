//! Text from files, made fit for the page.

use crate::term;
use shaderdump_store::analysis::facts::Fact;

/// One endless name or error must not take the room of every shader.
const MAX_LABEL_CHARS: usize = 400;
const MAX_MESSAGE_CHARS: usize = 8000;

fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

/// A name, on one line and with its control characters visible.
pub fn label(text: &str) -> String {
    cut(&term::one_line(text), MAX_LABEL_CHARS)
}

/// A message, with its control characters visible.
pub fn clipped(text: &str) -> String {
    cut(&term::block(text), MAX_MESSAGE_CHARS)
}

pub fn shown_facts(facts: &[Fact]) -> Vec<Fact> {
    facts.iter().map(|(name, value)| (*name, clipped(value))).collect()
}
