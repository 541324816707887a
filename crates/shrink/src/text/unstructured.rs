//! The passes that pay no regard to meaning. They delete runs of neighbouring nodes, comments,
//! white space that had to stay at first, and the characters inside comments and strings.
//!
//! A *row* is a sequence of nodes side by side: those of a statement, or those in one group.

use super::edit::{Edit, EditKey};
use super::layout::render;
use super::parse::ParsedText;
use super::reducer::{Reducer, Removal};
use super::syntax::is_block;
use super::token::{Bracket, Token, TokenKind};
use crate::chunks::delete_chunks;
use crate::search::Stopped;
use std::iter::once;
use std::ops::Range;
use std::rc::Rc;

/// The most nodes in a run that is tried wherever it could start.
const LONGEST_RUN: usize = 3;
/// A row with more nodes than this is a table, or text of some other kind.
const LONGEST_ORDINARY_ROW: usize = 32;
/// A separator splits a row into items only if those have at most this many nodes on average.
const LONGEST_USUAL_ITEM: usize = 8;

/// Returns the rows of the statement at `index`: its own, and those in groups other than blocks.
///
/// The statement's semicolon is in no row. A compiler that stops at the first error would let the
/// semicolon go, and the result would have a second error.
pub fn rows(parsed: &ParsedText, index: usize) -> Vec<Range<usize>> {
    let statement = &parsed.statements[index];
    let nodes = parsed.brackets.nodes(statement.range.clone());
    let own = nodes.filter(|node| statement.blocks.binary_search(node).is_err());
    let groups = own.flat_map(|node| parsed.brackets.whole(node));
    let insides = groups.map(|at| parsed.brackets.inside(at)).filter(|row| !row.is_empty());
    let Range { start, end } = statement.range;
    let semicolon = usize::from(parsed.tokens[end - 1].kind == TokenKind::Semicolon);
    once(start..end - semicolon).chain(insides).collect()
}

/// Lists the items of the long rows in `statements`. An item starts at each comma, or else at each
/// binary operator, or else at each `else` and dot, or else at each node.
pub fn items_of_long_rows(reducer: &Reducer, statements: &[usize]) -> Vec<Removal> {
    let parsed = reducer.parsed();
    let mut removals = Vec::new();
    for row in statements.iter().flat_map(|index| rows(&parsed, *index)) {
        let nodes = parsed.nodes(row.clone());
        if nodes.len() <= LONGEST_ORDINARY_ROW {
            continue;
        }
        let starts = |starts_item: &dyn Fn(usize) -> bool| {
            let found = Vec::from_iter(nodes.iter().copied().filter(|node| starts_item(*node)));
            (found.len() * LONGEST_USUAL_ITEM >= nodes.len()).then_some(found)
        };
        let starts = starts(&|node| parsed.tokens[node].kind == TokenKind::Comma)
            .or_else(|| starts(&|node| parsed.is_binary_operator(node)))
            .or_else(|| starts(&|node| parsed.tokens[node].is_any(&["else", "."])))
            .unwrap_or(nodes);
        let mut end = row.end;
        for start in starts.into_iter().rev() {
            let key = EditKey::of(("item", parsed.tokens[start].id));
            removals.push(Removal { key, edit: Edit::delete(start..end), needs_earlier: false });
            end = start;
        }
    }
    removals
}

/// Returns the edits to the statement at `index` that delete a short run of nodes, a whole row, or
/// just the brackets of a group.
pub fn short_runs(parsed: &ParsedText, index: usize) -> impl Iterator<Item = Edit> {
    let ParsedText { tokens, brackets, .. } = parsed;
    rows(parsed, index).into_iter().flat_map(move |row| {
        let nodes = parsed.nodes(row.clone());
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

/// The longest repeat of one character in ordinary text, such as a line of dashes in a comment.
const LONGEST_ORDINARY_REPEAT: usize = 128;

/// Lists the `edit` of each token that `is_wanted`, the last token first.
fn removals(
    reducer: &Reducer,
    is_wanted: fn(&Token) -> bool,
    edit: fn(usize) -> Edit,
) -> Vec<Removal> {
    let tokens = &reducer.parsed().tokens;
    let wanted = (0..tokens.len()).rev().filter(|at| is_wanted(&tokens[*at]));
    wanted.map(|at| Removal::of(edit(at), tokens)).collect()
}

/// Lists the comments, and the byte order mark.
pub fn trivia(reducer: &Reducer) -> Vec<Removal> {
    removals(reducer, Token::is_trivia, |at| Edit::delete(at..at + 1))
}

/// Lists the white space that is still as it was in the input.
pub fn gaps(reducer: &Reducer) -> Vec<Removal> {
    removals(reducer, |token| token.gap.is_some(), Edit::drop_gap)
}

/// Deletes characters from gaps, and from between the delimiters of comments and strings.
pub fn shorten(reducer: &mut Reducer) -> Result<(), Stopped> {
    for at in (0..reducer.parsed().tokens.len()).rev() {
        let Token { kind, text, gap, .. } = reducer.parsed().tokens[at].clone();
        let delimiters = match kind {
            TokenKind::Quoted => Some((1, 1)),
            TokenKind::BlockComment if text.len() >= 4 && text.ends_with(b"*/") => Some((2, 2)),
            TokenKind::BlockComment | TokenKind::LineComment => Some((2, 0)),
            _ => None,
        };
        if let Some((opening, closing)) = delimiters {
            let (opening, rest) = text.split_at(opening);
            let (content, closing) = rest.split_at(rest.len() - closing);
            delete_characters(reducer, content, |tokens, content| {
                tokens[at].text = [opening, &content, closing].concat().into();
            })?;
        }
        if let Some(gap) = gap {
            delete_characters(reducer, &gap, |tokens, gap| tokens[at].gap = Some(Rc::from(gap)))?;
        }
    }
    Ok(())
}

/// Deletes what it can of `content`. `put` writes what is left of `content` into the tokens.
fn delete_characters(
    reducer: &mut Reducer,
    content: &[u8],
    put: impl Fn(&mut [Token], Vec<u8>),
) -> Result<(), Stopped> {
    let parsed = reducer.parsed();
    let tokens_with = |units: &[&[u8]]| {
        let mut tokens = parsed.tokens.clone();
        put(&mut tokens, units.concat());
        tokens
    };
    let mut units = units(content);
    if delete_chunks(reducer.search, &mut units, |left| render(&tokens_with(left), parsed.syntax))?
    {
        reducer.adopt(tokens_with(&units));
    }
    Ok(())
}

/// Cuts `text` into the parts that stay or go whole. Most are single characters.
///
/// In a long repeat of one character, each deletion leaves the same text, and to render them all
/// would take quadratic time. So such a repeat is cut into parts that double in length.
fn units(mut text: &[u8]) -> Vec<&[u8]> {
    let mut units = Vec::new();
    for repeat in characters(text).chunk_by(|one, other| one == other) {
        let mut done = 0;
        while done < repeat.len() {
            let is_long = repeat.len() > LONGEST_ORDINARY_REPEAT;
            let count = if is_long { done.clamp(1, repeat.len() - done) } else { 1 };
            let (unit, rest) = text.split_at(count * repeat[0].len());
            units.push(unit);
            text = rest;
            done += count;
        }
    }
    units
}

/// Cuts `text` into characters. A byte that is not part of any UTF-8 character is a character by
/// itself, as in Latin-1.
fn characters(text: &[u8]) -> Vec<&[u8]> {
    let of_chunk = text.utf8_chunks().flat_map(|chunk| {
        chunk.valid().split_inclusive(|_| true).map(str::as_bytes).chain(chunk.invalid().chunks(1))
    });
    of_chunk.collect()
}

pub fn without_trivia(tokens: &[Token]) -> Vec<Token> {
    let trivia = (0..tokens.len()).filter(|at| tokens[*at].is_trivia());
    Edit::from_iter(trivia.map(|at| Edit::delete(at..at + 1))).apply(tokens, &mut 0)
}
