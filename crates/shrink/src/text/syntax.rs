//! Pairs the brackets of a text and finds its statements, even where the text is broken.
//!
//! A *group* is a pair of brackets with all that they hold. A *node* is a group or any other single
//! token, such as a bracket with no partner. So `f(a, b);` has the three nodes `f`, `(a, b)` and
//! `;`. A node is given by the index of its first token. Groups never cross, and none leaves a
//! preprocessor line.
//!
//! A *statement* is a run of nodes in a block or at the top level. A function is one, and so are a
//! member of a struct, a whole `if` with its `else`, a preprocessor line and a comment between
//! statements. Every token but the last is in a statement. Nothing here recurses, so any depth of
//! nesting will do.
//!
//! The layout asks the same functions where blocks and statements end, so the two always agree.

use super::token::{Bracket, Spacing, Token, TokenKind};
use std::iter::successors;
use std::ops::Range;

pub struct Brackets {
    /// For each token, the index of its partner, or its own index if it has none.
    partners: Vec<usize>,
}

impl Brackets {
    pub fn of(tokens: &[Token]) -> Self {
        let mut partners = Vec::from_iter(0..tokens.len());
        let mut open = Vec::<(usize, Bracket)>::new();
        for (at, token) in tokens.iter().enumerate() {
            match token.kind {
                TokenKind::Open(bracket) => open.push((at, bracket)),
                TokenKind::Close(bracket) => {
                    while open.pop_if(|(_, other)| *other < bracket).is_some() {}
                    if let Some((start, _)) = open.pop_if(|(_, other)| *other == bracket) {
                        partners.swap(start, at);
                    }
                }
                _ => {}
            }
        }
        Self { partners }
    }

    /// Whether a group opens at `at`.
    pub fn is_group(&self, at: usize) -> bool {
        self.partners[at] > at
    }

    pub fn is_paired(&self, at: usize) -> bool {
        self.partners[at] != at
    }

    /// Returns the index of the first token after `node`.
    pub fn after(&self, node: usize) -> usize {
        self.partners[node].max(node) + 1
    }

    /// Returns all tokens of `node`.
    pub fn whole(&self, node: usize) -> Range<usize> {
        node..self.after(node)
    }

    /// Returns the tokens between the brackets of `node`, of which a single token has none.
    pub fn inside(&self, node: usize) -> Range<usize> {
        node + 1..self.partners[node].max(node + 1)
    }

    /// Returns the nodes of `range`, without those inside groups.
    pub fn nodes(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let within = move |node: usize| (node < range.end).then_some(node);
        successors(within(range.start), move |node| within(self.after(*node)))
    }

    pub fn nodes_from_last(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let before =
            move |end: usize| (end > range.start).then(|| self.partners[end - 1].min(end - 1));
        successors(before(range.end), move |node| before(*node))
    }

    /// Splits `range` at the nodes for which `separates` is true, and leaves out the empty parts.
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

/// The two kinds of text, which differ in what ends a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// A semicolon or a block, as in C.
    Braced,
    /// The end of the line, as in assembly.
    Lines,
}

impl Syntax {
    /// Guesses the syntax. It counts the signs of C, which are semicolons and lines that end in a
    /// comma, against the lines that end in an operand, where C would go on.
    pub fn of(tokens: &[Token]) -> Self {
        let (mut braced, mut lines) = (0, 0);
        // The first and the latest token of the current line.
        let (mut first, mut last) = (None::<&Token>, None::<&Token>);
        for token in
            tokens.iter().filter(|token| !token.is_trivia() && token.kind != TokenKind::End)
        {
            // Assembly has a space before the semicolon that starts a comment.
            braced +=
                usize::from(token.kind == TokenKind::Semicolon && token.spacing == Spacing::Tight);
            if let (Some(start), Some(end), Spacing::NewLine) = (first, last, token.spacing) {
                let goes_on = start.is_any(&["@", "[", "layout"]) || token.is_any(&["{", "}"]);
                braced += usize::from(end.kind == TokenKind::Comma);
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

/// Whether commas separate what `block` holds, as in an enum or a struct of WGSL.
pub fn is_comma_separated(tokens: &[Token], brackets: &Brackets, block: usize) -> bool {
    let ends_statement = |token: &Token| token.kind == TokenKind::Semicolon || token.is("{");
    !brackets.nodes(brackets.inside(block)).any(|node| ends_statement(&tokens[node]))
}

/// Whether the statement goes on after `block`: with `else`, with the `while` of a `do`, with the
/// name of an instance or with a semicolon.
pub fn continues_after(tokens: &[Token], brackets: &Brackets, block: usize) -> bool {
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
    /// The statement in one of whose blocks this one stands.
    pub parent: Option<usize>,
    /// The top-level statement that holds this one, or else this one itself.
    pub outermost: usize,
    /// The nodes that are this statement's own blocks, such as the two of an `if` with an `else`.
    pub blocks: Vec<usize>,
    /// The index of the token that ends the block around this statement.
    pub scope_end: usize,
}

/// What is left to read of one block.
struct UnreadBlock {
    range: Range<usize>,
    parent: Option<usize>,
    by_commas: bool,
}

/// Returns the statements in the order of their first tokens, so a parent comes before its
/// children.
pub fn find_statements(tokens: &[Token], brackets: &Brackets, syntax: Syntax) -> Vec<Statement> {
    let mut statements = Vec::<Statement>::new();
    let mut unread =
        vec![UnreadBlock { range: 0..tokens.len() - 1, parent: None, by_commas: false }];
    while let Some(rest) = unread.pop() {
        let is_last = |node: &usize| match syntax {
            Syntax::Lines => tokens[brackets.after(*node)].spacing == Spacing::NewLine,
            Syntax::Braced => ends_statement(tokens, brackets, *node, &rest),
        };
        let mut nodes = brackets.nodes(rest.range.clone());
        let Some(last) = nodes.find(is_last).or_else(|| brackets.nodes(rest.range.clone()).last())
        else {
            continue;
        };
        let (range, scope_end) = (rest.range.start..brackets.after(last), rest.range.end);
        let nodes = brackets.nodes(range.clone());
        let blocks = Vec::from_iter(nodes.filter(|node| is_block(tokens, brackets, *node)));
        unread.push(UnreadBlock { range: range.end..scope_end, ..rest });
        unread.extend(blocks.iter().rev().map(|&block| UnreadBlock {
            range: brackets.inside(block),
            parent: Some(statements.len()),
            by_commas: is_comma_separated(tokens, brackets, block),
        }));
        let outermost = rest.parent.map_or(statements.len(), |parent| statements[parent].outermost);
        statements.push(Statement { range, parent: rest.parent, outermost, blocks, scope_end });
    }
    statements
}

/// Whether `node` is the last of the statement that starts `rest`, in [`Syntax::Braced`].
fn ends_statement(tokens: &[Token], brackets: &Brackets, node: usize, rest: &UnreadBlock) -> bool {
    let token = &tokens[node];
    match token.kind {
        TokenKind::Semicolon => !tokens[node + 1].is("else"),
        TokenKind::Comma => rest.by_commas,
        _ if is_block(tokens, brackets, node) => !continues_after(tokens, brackets, node),
        TokenKind::Open(Bracket::Curly) | TokenKind::Close(Bracket::Curly) => {
            !brackets.is_group(node)
        }
        _ => node == rest.range.start && (token.is_trivia() || token.opens(Bracket::Directive)),
    }
}
