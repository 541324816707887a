//! Deletes runs of neighbouring nodes, with no regard to what they mean.

use super::edit::{Edit, Key};
use super::layout::render;
use super::parse::Draft;
use super::reducer::{Piece, Trials};
use super::syntax::is_block;
use super::token::{Bracket, Kind, Token};
use crate::chunks::delete_chunks;
use crate::search::Stopped;
use std::iter::once;
use std::ops::Range;
use std::rc::Rc;

/// The most nodes in a run that is tried wherever it could start.
const LONGEST_RUN: usize = 3;
/// A row with more nodes than this is a table, or text of some other kind.
const LONGEST_ORDINARY_ROW: usize = 32;
/// A separator parts a row only if the items have at most this many nodes on average.
const LONGEST_USUAL_ITEM: usize = 8;

/// The rows of nodes in the statement at `index`: its own, and those in groups other than blocks.
///
/// Its semicolon is in none. A compiler that stops at the first error would let that go, and the
/// result would have a second error.
fn rows(draft: &Draft, index: usize) -> Vec<Range<usize>> {
    let statement = &draft.statements[index];
    let nodes = draft.brackets.nodes(statement.range.clone());
    let own = nodes.filter(|node| statement.blocks.binary_search(node).is_err());
    let groups = own.flat_map(|node| draft.brackets.whole(node));
    let insides = groups.map(|place| draft.brackets.inside(place)).filter(|row| !row.is_empty());
    let Range { start, end } = statement.range;
    let semicolon = usize::from(draft.tokens[end - 1].kind == Kind::Semicolon);
    once(start..end - semicolon).chain(insides).collect()
}

/// The items of the long rows in `statements`: what commas part, or else operators, or else nodes.
pub fn items_of_long_rows(trials: &Trials, statements: &[usize]) -> Vec<Piece> {
    let draft = trials.draft();
    let mut pieces = Vec::new();
    for row in statements.iter().flat_map(|index| rows(&draft, *index)) {
        let nodes = draft.nodes(row.clone());
        if nodes.len() <= LONGEST_ORDINARY_ROW {
            continue;
        }
        let starts = |starts_item: &dyn Fn(usize) -> bool| {
            let found = Vec::from_iter(nodes.iter().copied().filter(|node| starts_item(*node)));
            (found.len() * LONGEST_USUAL_ITEM >= nodes.len()).then_some(found)
        };
        let starts = starts(&|node| draft.tokens[node].kind == Kind::Comma)
            .or_else(|| starts(&|node| draft.is_binary_operator(node)))
            .or_else(|| starts(&|node| draft.tokens[node].is_any(&["else", "."])))
            .unwrap_or(nodes);
        let mut end = row.end;
        for start in starts.into_iter().rev() {
            let key = Key::of(("item", draft.tokens[start].id));
            pieces.push(Piece { key, removal: Edit::delete(start..end), waits: false });
            end = start;
        }
    }
    pieces
}

/// Deletes a short run of nodes, all that a group holds, or just its brackets.
pub fn short_runs(draft: &Draft, index: usize) -> impl Iterator<Item = Edit> {
    let Draft { tokens, brackets, .. } = draft;
    rows(draft, index).into_iter().flat_map(move |row| {
        let nodes = draft.nodes(row.clone());
        let mut edits = vec![Edit::delete(row)];
        for (position, &last) in nodes.iter().enumerate().rev() {
            let firsts = &nodes[(position + 1).saturating_sub(LONGEST_RUN)..=position];
            edits.extend(firsts.iter().map(|first| Edit::delete(*first..brackets.after(last))));
            let is_bare =
                !is_block(tokens, brackets, last) && !tokens[last].opens(Bracket::Directive);
            if brackets.is_group(last) && is_bare {
                edits.push(Edit::narrow(brackets.whole(last), brackets.inside(last)));
            }
        }
        edits
    })
}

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
