//! Shrinks what has no structure: comments, strings, and white space that had to stay.

use crate::chunks::delete_chunks;
use crate::search::Stopped;
use crate::text::edit::Edit;
use crate::text::layout::render;
use crate::text::prune::Piece;
use crate::text::token::{Kind, Token};
use crate::text::trials::Trials;
use std::rc::Rc;

/// A line of dashes in a comment is no longer than this.
const LONGEST_ORDINARY_REPEAT: usize = 128;

/// A piece for each token that `removal` gives an edit for, the last first.
fn pieces(trials: &Trials, removal: impl Fn(usize, &Token) -> Option<Edit>) -> Vec<Piece> {
    let draft = trials.draft();
    let removals = draft.tokens.iter().enumerate().rev().filter_map(|(place, t)| removal(place, t));
    removals.map(|removal| Piece::of(removal, &draft.tokens)).collect()
}

/// The comments, and the byte order mark.
pub fn remarks(trials: &Trials) -> Vec<Piece> {
    pieces(trials, |place, token| token.is_remark().then(|| Edit::delete(place..place + 1)))
}

/// The white space that is still as it was in the input.
pub fn gaps(trials: &Trials) -> Vec<Piece> {
    pieces(trials, |place, token| token.gap.as_ref().map(|_| Edit::drop_gap(place)))
}

/// Deletes characters from gaps, and from between the delimiters of comments and strings.
pub fn shorten(trials: &mut Trials) -> Result<(), Stopped> {
    for place in (0..trials.draft().tokens.len()).rev() {
        let Token { kind, text, gap, .. } = trials.draft().tokens[place].clone();
        let delimiters = match kind {
            Kind::Quoted => Some((1, 1)),
            Kind::BlockComment if text.len() >= 4 && text.ends_with(b"*/") => Some((2, 2)),
            Kind::BlockComment | Kind::LineComment => Some((2, 0)),
            _ => None,
        };
        if let Some((opening, closing)) = delimiters {
            let (opening, rest) = text.split_at(opening);
            let (content, closing) = rest.split_at(rest.len() - closing);
            delete_characters(trials, content, |tokens, content| {
                tokens[place].text = [opening, &content, closing].concat().into();
            })?;
        }
        if let Some(gap) = gap {
            delete_characters(trials, &gap, |tokens, gap| tokens[place].gap = Some(Rc::from(gap)))?;
        }
    }
    Ok(())
}

/// `put` writes what is left of `content` into the tokens.
fn delete_characters(
    trials: &mut Trials,
    content: &[u8],
    put: impl Fn(&mut [Token], Vec<u8>),
) -> Result<(), Stopped> {
    let draft = trials.draft();
    let tokens_with = |units: &[&[u8]]| {
        let mut tokens = draft.tokens.clone();
        put(&mut tokens, units.concat());
        tokens
    };
    let mut units = units(content);
    if delete_chunks(trials.search, &mut units, |left| render(&tokens_with(left), draft.shape))? {
        trials.adopt(tokens_with(&units));
    }
    Ok(())
}

/// The parts of `text` that stay or go whole. Most are single characters.
///
/// In a long repeat of one character, each deletion leaves the same text, and to render them all
/// would take quadratic time. So that is cut into parts that double in length.
fn units(mut text: &[u8]) -> Vec<&[u8]> {
    let mut units = Vec::new();
    for repeat in characters(text).chunk_by(|one, other| one == other) {
        let mut done = 0;
        while done < repeat.len() {
            let is_long = repeat.len() > LONGEST_ORDINARY_REPEAT;
            let count = if is_long { done.clamp(1, repeat.len() - done) } else { 1 };
            units.extend(text.split_off(..count * repeat[0].len()));
            done += count;
        }
    }
    units
}

/// A byte that is not part of any UTF-8 character is a character by itself, as in Latin-1.
fn characters(text: &[u8]) -> Vec<&[u8]> {
    let of_chunk = text.utf8_chunks().flat_map(|chunk| {
        chunk.valid().split_inclusive(|_| true).map(str::as_bytes).chain(chunk.invalid().chunks(1))
    });
    of_chunk.collect()
}

pub fn without_remarks(tokens: &[Token]) -> Vec<Token> {
    let remarks = (0..tokens.len()).filter(|place| tokens[*place].is_remark());
    Edit::from_iter(remarks.map(|place| Edit::delete(place..place + 1))).apply(tokens, &mut 0)
}
