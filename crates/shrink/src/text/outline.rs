//! Finds the statements of a text, and which holds which.
//!
//! A statement is a run of nodes in a block or at the top. A function is one, and so are a member
//! of a struct, a whole `if` with its `else`, a preprocessor line and a comment between statements.
//! Every token but the last is in one. Nothing here recurses, so any depth of nesting will do.

use super::brackets::Brackets;
use super::shape::{Shape, goes_on_after, is_block, is_parted_by_commas};
use super::token::{Bracket, Kind, Spacing, Token};
use std::ops::Range;

pub struct Statement {
    pub range: Range<usize>,
    pub parent: Option<usize>,
    /// The statement at the top that holds it, or else itself.
    pub outermost: usize,
    /// The nodes of its own blocks.
    pub blocks: Vec<usize>,
    /// Where the block ends that it is in.
    pub scope_end: usize,
}

/// What is left to read of one block.
struct Unread {
    range: Range<usize>,
    parent: Option<usize>,
    by_commas: bool,
}

/// The statements in the order of their first tokens.
pub fn outline(tokens: &[Token], brackets: &Brackets, shape: Shape) -> Vec<Statement> {
    let mut statements = Vec::<Statement>::new();
    let mut unread = vec![Unread { range: 0..tokens.len() - 1, parent: None, by_commas: false }];
    while let Some(rest) = unread.pop() {
        let is_last = |node: &usize| match shape {
            Shape::Lines => tokens[brackets.after(*node)].spacing == Spacing::NewLine,
            Shape::Braced => ends_statement(tokens, brackets, *node, &rest),
        };
        let mut nodes = brackets.nodes(rest.range.clone());
        let Some(last) = nodes.find(is_last).or_else(|| brackets.nodes(rest.range.clone()).last())
        else {
            continue;
        };
        let (range, scope_end) = (rest.range.start..brackets.after(last), rest.range.end);
        let nodes = brackets.nodes(range.clone());
        let blocks = Vec::from_iter(nodes.filter(|node| is_block(tokens, brackets, *node)));
        unread.push(Unread { range: range.end..scope_end, ..rest });
        unread.extend(blocks.iter().rev().map(|&block| Unread {
            range: brackets.inside(block),
            parent: Some(statements.len()),
            by_commas: is_parted_by_commas(tokens, brackets, block),
        }));
        let outermost = rest.parent.map_or(statements.len(), |parent| statements[parent].outermost);
        statements.push(Statement { range, parent: rest.parent, outermost, blocks, scope_end });
    }
    statements
}

fn ends_statement(tokens: &[Token], brackets: &Brackets, node: usize, rest: &Unread) -> bool {
    let token = &tokens[node];
    match token.kind {
        Kind::Semicolon => !tokens[node + 1].is("else"),
        Kind::Comma => rest.by_commas,
        _ if is_block(tokens, brackets, node) => !goes_on_after(tokens, brackets, node),
        Kind::Open(Bracket::Curly) | Kind::Close(Bracket::Curly) => !brackets.is_group(node),
        _ => node == rest.range.start && (token.is_remark() || token.opens(Bracket::Directive)),
    }
}
