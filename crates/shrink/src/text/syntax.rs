//! Pairs brackets, also where some are missing.
//!
//! A *node* is a pair of brackets with all that they hold, or any other single token. A bracket
//! with no partner is such a single token. Pairs never cross, and none leaves a preprocessor line.
//! A node is named by the place of its first token.

use super::token::{Bracket, Kind, Spacing, Token};
use std::iter::successors;
use std::ops::Range;

pub struct Brackets {
    /// For each token, the place of its partner, or else its own.
    partners: Vec<usize>,
}

impl Brackets {
    pub fn of(tokens: &[Token]) -> Self {
        let mut partners = Vec::from_iter(0..tokens.len());
        let mut open = Vec::<(usize, Bracket)>::new();
        for (place, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::Open(bracket) => open.push((place, bracket)),
                Kind::Close(bracket) => {
                    while open.pop_if(|(_, other)| *other < bracket).is_some() {}
                    if let Some((start, _)) = open.pop_if(|(_, other)| *other == bracket) {
                        partners.swap(start, place);
                    }
                }
                _ => {}
            }
        }
        Self { partners }
    }

    /// Whether a pair opens at `place`.
    pub fn is_group(&self, place: usize) -> bool {
        self.partners[place] > place
    }

    pub fn is_paired(&self, place: usize) -> bool {
        self.partners[place] != place
    }

    /// The place of the first token after `node`.
    pub fn after(&self, node: usize) -> usize {
        self.partners[node].max(node) + 1
    }

    pub fn whole(&self, node: usize) -> Range<usize> {
        node..self.after(node)
    }

    /// What stands between the brackets of `node`. It is empty for a single token.
    pub fn inside(&self, node: usize) -> Range<usize> {
        node + 1..self.partners[node].max(node + 1)
    }

    pub fn nodes(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let within = move |node: usize| (node < range.end).then_some(node);
        successors(within(range.start), move |node| within(self.after(*node)))
    }

    pub fn nodes_from_last(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let before =
            move |end: usize| (end > range.start).then(|| self.partners[end - 1].min(end - 1));
        successors(before(range.end), move |node| before(*node))
    }

    /// The stretches of `range` between the nodes that separate, but for the empty ones.
    pub fn split(
        &self,
        range: Range<usize>,
        separates: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), range.start);
        for node in self.nodes(range.clone()).filter(|node| separates(*node)) {
            parts.push(start..node);
            start = self.after(node);
        }
        parts.push(start..range.end);
        parts.retain(|part| !part.is_empty());
        parts
    }
}

/// What ends a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A semicolon or a block, as in C.
    Braced,
    /// The end of the line, as in assembly.
    Lines,
}

impl Shape {
    /// Weighs the signs of C against the lines that end where C would go on.
    pub fn of(tokens: &[Token]) -> Self {
        let (mut braced, mut lines) = (0, 0);
        let (mut first, mut last) = (None::<&Token>, None::<&Token>);
        for token in tokens.iter().filter(|token| !token.is_remark() && token.kind != Kind::End) {
            // Assembly has a space before the semicolon that starts a comment.
            braced += usize::from(token.kind == Kind::Semicolon && token.spacing == Spacing::Tight);
            if let (Some(start), Some(end), Spacing::NewLine) = (first, last, token.spacing) {
                let goes_on = start.is_any(&["@", "[", "layout"]) || token.is_any(&["{", "}"]);
                braced += usize::from(end.kind == Kind::Comma);
                lines += usize::from(end.ends_operand() && !goes_on);
                first = None;
            }
            (first, last) = (first.or(Some(token)), Some(token));
        }
        if lines > 2 * braced { Self::Lines } else { Self::Braced }
    }
}

/// Whether a block of statements or members opens at `node`, and not a list of initial values.
pub fn is_block(tokens: &[Token], brackets: &Brackets, node: usize) -> bool {
    tokens[node].opens(Bracket::Curly)
        && brackets.is_group(node)
        && !(node > 0 && tokens[node - 1].is("="))
}

/// Whether commas part what `block` holds, as in an enum or a struct of WGSL.
pub fn is_parted_by_commas(tokens: &[Token], brackets: &Brackets, block: usize) -> bool {
    let ends_statement = |token: &Token| token.kind == Kind::Semicolon || token.is("{");
    !brackets.nodes(brackets.inside(block)).any(|node| ends_statement(&tokens[node]))
}

/// Whether the statement goes on after `block`: with `else`, with the `while` of a `do`, with the
/// name of an instance or with a semicolon.
pub fn goes_on_after(tokens: &[Token], brackets: &Brackets, block: usize) -> bool {
    match &tokens[brackets.after(block)..] {
        [next, ..] if next.is_any(&["else", ";", ","]) => true,
        [next, ..] if next.is("while") => block > 0 && tokens[block - 1].is("do"),
        [name, next, ..] if name.is_name() && next.is_any(&[";", "["]) => {
            let heads_members = |head: &Token| head.is_name() && !head.is_any(&["true", "false"]);
            block >= 2 && tokens[block - 2..block].iter().all(heads_members)
        }
        _ => false,
    }
}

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
