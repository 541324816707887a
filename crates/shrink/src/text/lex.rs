//! Cuts any bytes into tokens. The gaps and texts of the tokens, joined, are the input again.
//!
//! All bytes outside ASCII count as letters, so no character is split, whatever the encoding. Each
//! `measure_` function looks at the start of a text, and says how long the thing there is.

use super::token::{Bracket, Spacing, Token, TokenKind, is_line_break};
use std::collections::HashMap;
use std::rc::Rc;

/// The rules for where a comment ends, in which the languages differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommentRules {
    /// Block comments nest.
    AsInWgsl,
    /// A backslash continues a line comment.
    AsInC,
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A quote that is never closed is a token by itself.
const STRAY_QUOTE: (TokenKind, usize) = (TokenKind::Operator, 1);

/// The operators of more than one byte. The longest come first, since the first match is taken.
const OPERATORS: [&str; 26] = [
    "<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "++", "--", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->", "=>", "::", "##",
];

/// Returns the tokens of `input`. The last one is always [`TokenKind::End`].
pub fn lex(input: &[u8], comments: CommentRules) -> Vec<Token> {
    let mut lexer = Lexer {
        rest: input,
        comments,
        tokens: Vec::new(),
        texts: HashMap::new(),
        is_in_directive: false,
        left_to_search: input.len(),
    };
    if input.starts_with(BYTE_ORDER_MARK) {
        lexer.take(0, Spacing::Tight, TokenKind::ByteOrderMark, BYTE_ORDER_MARK.len());
    }
    lexer.take_all();
    let mut tokens = mark_templates(lexer.tokens);
    for (id, token) in tokens.iter_mut().enumerate() {
        token.id = id;
    }
    tokens
}

/// Returns the tokens of a few words for an edit to put in, with no [`TokenKind::End`].
pub fn lex_snippet(text: &[u8]) -> Vec<Token> {
    let mut tokens = lex(text, CommentRules::AsInC);
    tokens.pop();
    tokens
}

struct Lexer<'a> {
    rest: &'a [u8],
    comments: CommentRules,
    tokens: Vec<Token>,
    /// Equal texts and gaps share their memory, which would otherwise be most of a token's size.
    texts: HashMap<&'a [u8], Rc<[u8]>>,
    is_in_directive: bool,
    /// How many bytes of the input were left where the search for a closing quote last gave up. No
    /// string opens before that point, since to search again from each quote would take quadratic
    /// time.
    left_to_search: usize,
}

impl Lexer<'_> {
    fn take_all(&mut self) {
        let mut starts_line = true;
        loop {
            let (gap, spacing) = measure_gap(self.rest);
            let is_at_end = gap == self.rest.len();
            starts_line |= spacing == Spacing::NewLine;
            if self.is_in_directive && (starts_line || is_at_end) {
                self.take(0, Spacing::Tight, TokenKind::Close(Bracket::Directive), 0);
                self.is_in_directive = false;
            }
            let (kind, length) = self.measure_token(&self.rest[gap..], starts_line);
            self.take(gap, spacing, kind, length);
            // A comment may stand before the `#` of a preprocessor line.
            starts_line &= self.tokens.last().is_some_and(Token::is_trivia);
            self.is_in_directive |= kind == TokenKind::Open(Bracket::Directive);
            if is_at_end {
                return;
            }
        }
    }

    /// Moves `gap` bytes of white space and `length` bytes of text into a token.
    fn take(&mut self, gap: usize, spacing: Spacing, kind: TokenKind, length: usize) {
        let (gap, rest) = self.rest.split_at(gap);
        let (text, rest) = rest.split_at(length);
        self.rest = rest;
        let [text, gap] = [text, gap]
            .map(|bytes| self.texts.entry(bytes).or_insert_with(|| bytes.into()).clone());
        let gap = Some(gap);
        // Ids are given at the end, since marking templates splits some tokens.
        self.tokens.push(Token { kind, text, spacing, gap, id: 0, is_original: true });
    }

    fn measure_token(&mut self, text: &[u8], starts_line: bool) -> (TokenKind, usize) {
        let follows_include = self.tokens.last().is_some_and(|t| t.directive_name() == b"include");
        match text {
            [] => (TokenKind::End, 0),
            [b'/', b'/', ..] => (TokenKind::LineComment, self.measure_line_comment(text)),
            [b'/', b'*', ..] => (TokenKind::BlockComment, self.measure_block_comment(text)),
            [b'#', rest @ ..] if starts_line => {
                let blanks = count(rest, |byte| matches!(byte, b' ' | b'\t'));
                let name = count(&rest[blanks..], is_letter);
                (TokenKind::Open(Bracket::Directive), if name == 0 { 1 } else { 1 + blanks + name })
            }
            [b'<', ..] if follows_include => self.measure_string(text, b'>'),
            [b'"', ..] => self.measure_string(text, b'"'),
            // A longer stretch between apostrophes is more likely prose than a character.
            [b'\'', ..] => measure_quoted(&text[..text.len().min(6)], b'\'')
                .map_or(STRAY_QUOTE, |length| (TokenKind::Quoted, length)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                (TokenKind::Number, measure_number(text))
            }
            [first, ..] if is_letter(*first) => (TokenKind::Word, count(text, is_letter)),
            [b',', ..] => (TokenKind::Comma, 1),
            [b';', ..] => (TokenKind::Semicolon, 1),
            [b'(', ..] => (TokenKind::Open(Bracket::Round), 1),
            [b')', ..] => (TokenKind::Close(Bracket::Round), 1),
            [b'[', ..] => (TokenKind::Open(Bracket::Square), 1),
            [b']', ..] => (TokenKind::Close(Bracket::Square), 1),
            [b'{', ..] => (TokenKind::Open(Bracket::Curly), 1),
            [b'}', ..] => (TokenKind::Close(Bracket::Curly), 1),
            _ => {
                let known = OPERATORS.iter().find(|known| text.starts_with(known.as_bytes()));
                (TokenKind::Operator, known.map_or(1, |known| known.len()))
            }
        }
    }

    fn measure_string(&mut self, text: &[u8], closing: u8) -> (TokenKind, usize) {
        if text.len() <= self.left_to_search {
            match measure_quoted(text, closing) {
                Ok(length) => return (TokenKind::Quoted, length),
                Err(searched) => self.left_to_search = text.len().saturating_sub(searched),
            }
        }
        STRAY_QUOTE
    }

    fn measure_line_comment(&self, text: &[u8]) -> usize {
        let mut length = 0;
        while length < text.len() && !is_line_break(text[length]) {
            let continues = self.comments == CommentRules::AsInC;
            length += if continues { measure_continuation(&text[length..]).max(1) } else { 1 };
        }
        length
    }

    fn measure_block_comment(&mut self, text: &[u8]) -> usize {
        let (mut length, mut depth) = (2, 1);
        while depth > 0 && length < text.len() {
            (length, depth) = match text[length..] {
                [b'*', b'/', ..] => (length + 2, depth - 1),
                [b'/', b'*', ..] if self.comments == CommentRules::AsInWgsl => {
                    (length + 2, depth + 1)
                }
                _ => (length + 1, depth),
            };
        }
        if depth > 0 && self.comments == CommentRules::AsInWgsl {
            // A comment that never ends suggests that comments do not nest here.
            self.comments = CommentRules::AsInC;
            return self.measure_block_comment(text);
        }
        length
    }
}

pub fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

fn count(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|byte| belongs(**byte)).count()
}

/// Returns the length of the backslash and line break that `text` starts with, or 0.
fn measure_continuation(text: &[u8]) -> usize {
    match text {
        [b'\\', b'\r', b'\n', ..] => 3,
        [b'\\', b'\r' | b'\n', ..] => 2,
        _ => 0,
    }
}

fn measure_gap(text: &[u8]) -> (usize, Spacing) {
    let (mut length, mut spacing) = (0, Spacing::Tight);
    loop {
        let (step, seen) = match text[length..] {
            [b'\n' | b'\r', ..] => (1, Spacing::NewLine),
            [b' ' | b'\t' | 0x0b | 0x0c, ..] => (1, Spacing::Space),
            _ => (measure_continuation(&text[length..]), Spacing::Tight),
        };
        if step == 0 {
            return (length, spacing);
        }
        (length, spacing) = (length + step, spacing.max(seen));
    }
}

/// Returns the length with both quotes. If the line ends first, the error is how far the search
/// went.
fn measure_quoted(text: &[u8], closing: u8) -> Result<usize, usize> {
    let mut length = 1;
    loop {
        match *text.get(length).ok_or(length)? {
            byte if byte == closing => return Ok(length + 1),
            byte if is_line_break(byte) => return Err(length),
            b'\\' => length += measure_continuation(&text[length..]).max(2),
            _ => length += 1,
        }
    }
}

fn measure_number(text: &[u8]) -> usize {
    let is_hexadecimal = matches!(text, [b'0', b'x' | b'X', ..]);
    let exponent = if is_hexadecimal { b'p' } else { b'e' };
    let continues = |pair: &&[u8]| match pair[1] {
        b'+' | b'-' => pair[0].to_ascii_lowercase() == exponent,
        byte => byte == b'.' || is_letter(byte),
    };
    1 + text.windows(2).take_while(continues).count()
}

/// A `<` that may open a template, and waits for its `>`.
struct PendingAngle {
    at: usize,
    /// How many round and square brackets were open at the `<`.
    depth: isize,
}

/// Tells the brackets of `array<vec2<f32>, 4>` from the operators of `a < b` and `a >> b`, and
/// gives the brackets the kind [`Bracket::Angle`].
///
/// A `<` after a name opens a template if a `>` follows inside the same brackets, with nothing
/// between them that a template cannot hold. A wrong guess costs some tries and some spaces.
fn mark_templates(tokens: Vec<Token>) -> Vec<Token> {
    let mut marked = Vec::<Token>::with_capacity(tokens.len());
    let (mut pending, mut depth) = (Vec::<PendingAngle>::new(), 0);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        match token.kind {
            TokenKind::Open(Bracket::Round | Bracket::Square) => depth += 1,
            TokenKind::Close(Bracket::Round | Bracket::Square) => {
                give_up(&mut pending, depth);
                depth -= 1;
            }
            TokenKind::Open(_) | TokenKind::Close(_) | TokenKind::Semicolon => pending.clear(),
            TokenKind::Operator if token.is("<") => {
                let is_spaced = |token: &Token| token.spacing != Spacing::Tight;
                let looks_like_less = is_spaced(&token) && tokens.peek().is_some_and(is_spaced);
                if marked.last().is_some_and(Token::is_name) && !looks_like_less {
                    pending.push(PendingAngle { at: marked.len(), depth });
                }
            }
            TokenKind::Operator if token.is_any(&["&&", "||", "?", "=", "==", "!="]) => {
                give_up(&mut pending, depth);
            }
            TokenKind::Operator if closes_templates(&token, &marked, &pending, depth) => {
                // Each `>` of a `>>` or a `>=` is split off as a token of its own.
                let closed = token.text.iter().filter(|byte| **byte == b'>').count();
                for open in pending.split_off(pending.len() - closed) {
                    marked[open.at].kind = TokenKind::Open(Bracket::Angle);
                    let (kind, text) = (TokenKind::Close(Bracket::Angle), token.text[..1].into());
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

/// Decides that each pending `<` at `depth` or deeper is an operator after all.
fn give_up(pending: &mut Vec<PendingAngle>, depth: isize) {
    while pending.pop_if(|open| open.depth >= depth).is_some() {}
}

/// Whether each `>` in `token` has a template to close. A `>=` closes one only after the type of a
/// declaration, as in `x: vec2<f32>= y`.
fn closes_templates(
    token: &Token,
    marked: &[Token],
    pending: &[PendingAngle],
    depth: isize,
) -> bool {
    let (wanted, assigns) = match *token.text {
        [b'>'] => (1, false),
        [b'>', b'>'] => (2, false),
        [b'>', b'='] => (1, true),
        [b'>', b'>', b'='] => (2, true),
        _ => return false,
    };
    let Some(outermost) = pending.iter().rev().nth(wanted - 1) else { return false };
    let is_declared_type = outermost.at >= 2 && marked[outermost.at - 2].is(":");
    outermost.depth == depth && (!assigns || is_declared_type)
}
