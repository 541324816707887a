//! Tells the brackets of `array<vec2<f32>, 4>` from the operators of `a < b` and `a >> b`.
//!
//! A `<` after a name opens a template if a `>` follows inside the same brackets, with nothing
//! between them that a template cannot hold. A wrong guess costs some tries and some spaces.

use super::token::{Bracket, Kind, Spacing, Token};

/// A `<` that waits for its `>`.
struct Pending {
    place: usize,
    /// How many round and square brackets were open.
    depth: isize,
}

pub fn mark_templates(tokens: Vec<Token>) -> Vec<Token> {
    let mut marked = Vec::<Token>::with_capacity(tokens.len());
    let (mut pending, mut depth) = (Vec::<Pending>::new(), 0);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        match token.kind {
            Kind::Open(Bracket::Round | Bracket::Square) => depth += 1,
            Kind::Close(Bracket::Round | Bracket::Square) => {
                give_up(&mut pending, depth);
                depth -= 1;
            }
            Kind::Open(_) | Kind::Close(_) | Kind::Semicolon => pending.clear(),
            Kind::Operator if token.is("<") => {
                let is_spaced = |token: &Token| token.spacing != Spacing::Tight;
                let looks_like_less = is_spaced(&token) && tokens.peek().is_some_and(is_spaced);
                if marked.last().is_some_and(Token::is_name) && !looks_like_less {
                    pending.push(Pending { place: marked.len(), depth });
                }
            }
            Kind::Operator if token.is_any(&["&&", "||", "?", "=", "==", "!="]) => {
                give_up(&mut pending, depth);
            }
            Kind::Operator if closes_templates(&token, &marked, &pending, depth) => {
                let closed = token.text.iter().filter(|byte| **byte == b'>').count();
                for open in pending.split_off(pending.len() - closed) {
                    marked[open.place].kind = Kind::Open(Bracket::Angle);
                    let (kind, text) = (Kind::Close(Bracket::Angle), token.text[..1].into());
                    marked.push(Token { kind, text, ..token.clone() });
                    let (text, gap) = (token.text[1..].into(), Some([].into()));
                    token = Token { text, gap, spacing: Spacing::Tight, ..token };
                }
                if token.text.is_empty() {
                    continue;
                }
            }
            _ => {}
        }
        marked.push(token);
    }
    marked
}

/// Takes each `<` that waits at `depth` or deeper for an operator.
fn give_up(pending: &mut Vec<Pending>, depth: isize) {
    while pending.pop_if(|open| open.depth >= depth).is_some() {}
}

/// Whether each `>` in `token` has a template to close.
fn closes_templates(token: &Token, marked: &[Token], pending: &[Pending], depth: isize) -> bool {
    let (wanted, assigns) = match *token.text {
        [b'>'] => (1, false),
        [b'>', b'>'] => (2, false),
        [b'>', b'='] => (1, true),
        [b'>', b'>', b'='] => (2, true),
        _ => return false,
    };
    let Some(outermost) = pending.iter().rev().nth(wanted - 1) else { return false };
    let is_declared_type = outermost.place >= 2 && marked[outermost.place - 2].is(":");
    outermost.depth == depth && (!assigns || is_declared_type)
}
