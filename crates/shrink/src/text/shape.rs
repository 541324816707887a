//! Where statements and blocks end. The outline and the layout agree, because both ask here.

use super::brackets::Brackets;
use super::token::{Bracket, Kind, Spacing, Token};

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
