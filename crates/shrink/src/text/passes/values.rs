//! Expressions and types that mention no declaration, to stand in for those that do.
//!
//! Nothing here knows the type of a slot, so the likely ones are tried in turn.

use super::slots::Role;
use crate::text::draft::Draft;
use crate::text::lex::phrase;
use crate::text::token::{Bracket, Token};
use regex::bytes::Regex;
use std::sync::LazyLock;

const MOST_CONSTRUCTORS: usize = 5;

static VECTOR_OR_MATRIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^([biud]?vec|d?mat|float|half|u?int|bool)[234](x[234])?[fhiu]?$")
        .expect("the expression is valid")
});

pub fn literals(role: Role) -> impl Iterator<Item = Vec<Token>> {
    let texts: &[&str] = match role {
        // Zero is refused as a divisor and as a size.
        Role::Initialiser | Role::Value => &["1", "1u", "1.0", "true"],
        Role::Condition => &["true"],
        Role::Index => &["0"],
        Role::Type => &["u32", "f32"],
        Role::Base | Role::Target | Role::Effect => &[],
    };
    texts.iter().map(|text| phrase(text.as_bytes()))
}

/// A value of each of the last few vector and matrix types that the text names.
pub fn constructors(draft: &Draft) -> Vec<Vec<Token>> {
    let mut texts = Vec::<Vec<u8>>::new();
    for name in draft.places().rev() {
        let token = &draft.tokens[name];
        if texts.len() < MOST_CONSTRUCTORS && VECTOR_OR_MATRIX.is_match(&token.text) {
            let text = match &draft.tokens[name + 1..] {
                [open, scalar, close, ..] if open.opens(Bracket::Angle) && close.is(">") => {
                    [&*token.text, b"<", &scalar.text, b">()"].concat()
                }
                _ => [&*token.text, b"(1)"].concat(),
            };
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
    }
    texts.iter().map(|text| phrase(text)).collect()
}
