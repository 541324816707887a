//! Cuts any bytes into tokens. The gaps and texts of the tokens, joined, are the input again.
//!
//! All bytes outside ASCII count as letters, so no character is split, whatever the encoding.

use super::templates::mark_templates;
use super::token::{Bracket, Kind, Spacing, Token, is_line_break};
use std::rc::Rc;

/// Languages differ in where a comment ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comments {
    /// Block comments nest.
    AsInWgsl,
    /// A backslash continues a line comment.
    AsInC,
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The longest come first.
const OPERATORS: [&str; 26] = [
    "<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "++", "--", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->", "=>", "::", "##",
];

pub fn lex(input: &[u8], comments: Comments) -> Vec<Token> {
    let mut lexer = Lexer {
        rest: input,
        comments,
        tokens: Vec::new(),
        is_in_directive: false,
        has_stray_quote: false,
    };
    if input.starts_with(BYTE_ORDER_MARK) {
        lexer.take(0, Kind::ByteOrderMark, BYTE_ORDER_MARK.len());
    }
    lexer.take_all();
    let mut tokens = mark_templates(lexer.tokens);
    for (id, token) in tokens.iter_mut().enumerate() {
        token.id = id;
    }
    tokens
}

/// The tokens of a few words that an edit puts in.
pub fn phrase(text: &[u8]) -> Vec<Token> {
    let mut tokens = lex(text, Comments::AsInC);
    tokens.pop();
    tokens
}

struct Lexer<'a> {
    rest: &'a [u8],
    comments: Comments,
    tokens: Vec<Token>,
    is_in_directive: bool,
    /// Whether a quote on this line was not closed. To look again for each later one is quadratic.
    has_stray_quote: bool,
}

impl Lexer<'_> {
    fn take_all(&mut self) {
        let mut starts_line = true;
        loop {
            let (gap, spacing) = measure_gap(self.rest);
            let is_at_end = gap == self.rest.len();
            starts_line |= spacing == Spacing::NewLine;
            self.has_stray_quote &= !starts_line;
            if self.is_in_directive && (starts_line || is_at_end) {
                self.take(0, Kind::Close(Bracket::Directive), 0);
                self.is_in_directive = false;
            }
            let (kind, length) = self.measure_token(&self.rest[gap..], starts_line);
            let token = self.take(gap, kind, length);
            token.spacing = spacing;
            starts_line &= token.is_remark();
            self.is_in_directive |= kind == Kind::Open(Bracket::Directive);
            if is_at_end {
                return;
            }
        }
    }

    fn take(&mut self, gap: usize, kind: Kind, length: usize) -> &mut Token {
        let (gap, rest) = self.rest.split_at(gap);
        let (text, rest) = rest.split_at(length);
        self.rest = rest;
        let (text, gap, place) = (Rc::from(text), Some(Rc::from(gap)), self.tokens.len());
        let spacing = Spacing::Tight;
        self.tokens.push(Token { kind, text, spacing, gap, id: place, is_original: true });
        &mut self.tokens[place]
    }

    fn measure_token(&mut self, text: &[u8], starts_line: bool) -> (Kind, usize) {
        let follows_include = self.tokens.last().is_some_and(|t| t.directive_name() == b"include");
        let quoted =
            |length: Option<usize>| length.map_or((Kind::Operator, 1), |n| (Kind::Quoted, n));
        match text {
            [] => (Kind::End, 0),
            [b'/', b'/', ..] => (Kind::LineComment, self.measure_line_comment(text)),
            [b'/', b'*', ..] => (Kind::BlockComment, self.measure_block_comment(text)),
            [b'#', rest @ ..] if starts_line => {
                let blanks = count(rest, |byte| matches!(byte, b' ' | b'\t'));
                let name = count(&rest[blanks..], is_letter);
                (Kind::Open(Bracket::Directive), if name == 0 { 1 } else { 1 + blanks + name })
            }
            [b'<', ..] if follows_include => quoted(measure_quoted(text, b'>')),
            [b'"', ..] if !self.has_stray_quote => {
                let length = measure_quoted(text, b'"');
                self.has_stray_quote = length.is_none();
                quoted(length)
            }
            // A longer stretch between apostrophes is more likely prose than a character.
            [b'\'', ..] => quoted(measure_quoted(&text[..text.len().min(6)], b'\'')),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, measure_number(text)),
            [first, ..] if is_letter(*first) => (Kind::Word, count(text, is_letter)),
            [b',', ..] => (Kind::Comma, 1),
            [b';', ..] => (Kind::Semicolon, 1),
            [b'(', ..] => (Kind::Open(Bracket::Round), 1),
            [b')', ..] => (Kind::Close(Bracket::Round), 1),
            [b'[', ..] => (Kind::Open(Bracket::Square), 1),
            [b']', ..] => (Kind::Close(Bracket::Square), 1),
            [b'{', ..] => (Kind::Open(Bracket::Curly), 1),
            [b'}', ..] => (Kind::Close(Bracket::Curly), 1),
            _ => {
                let known = OPERATORS.iter().find(|known| text.starts_with(known.as_bytes()));
                (Kind::Operator, known.map_or(1, |known| known.len()))
            }
        }
    }

    fn measure_line_comment(&self, text: &[u8]) -> usize {
        let mut length = 0;
        while length < text.len() && !is_line_break(text[length]) {
            let continues = self.comments == Comments::AsInC;
            length += if continues { measure_continuation(&text[length..]).max(1) } else { 1 };
        }
        length
    }

    fn measure_block_comment(&mut self, text: &[u8]) -> usize {
        let (mut length, mut depth) = (2, 1);
        while depth > 0 && length < text.len() {
            (length, depth) = match text[length..] {
                [b'*', b'/', ..] => (length + 2, depth - 1),
                [b'/', b'*', ..] if self.comments == Comments::AsInWgsl => (length + 2, depth + 1),
                _ => (length + 1, depth),
            };
        }
        if depth > 0 && self.comments == Comments::AsInWgsl {
            // A comment that never ends suggests that comments do not nest here.
            self.comments = Comments::AsInC;
            return self.measure_block_comment(text);
        }
        length
    }
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

fn count(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|byte| belongs(**byte)).count()
}

/// The length of the backslash and line break that `text` starts with, or 0.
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

/// `None` if the line ends before the closing quote.
fn measure_quoted(text: &[u8], closing: u8) -> Option<usize> {
    let mut length = 1;
    loop {
        match *text.get(length)? {
            byte if byte == closing => return Some(length + 1),
            byte if is_line_break(byte) => return None,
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
