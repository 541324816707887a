//! Cuts any bytes into tokens. The gaps and texts of the tokens, joined, are the input again.
//!
//! All bytes outside ASCII count as letters, so no character is split, whatever the encoding.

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

/// A quote that is never closed is a token by itself.
const STRAY_QUOTE: (Kind, usize) = (Kind::Operator, 1);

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
        left_to_search: input.len(),
    };
    if input.starts_with(BYTE_ORDER_MARK) {
        lexer.take(0, Spacing::Tight, Kind::ByteOrderMark, BYTE_ORDER_MARK.len());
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
    /// How many bytes were left where the search for a closing quote last gave up. No quote opens
    /// before that point, since to search again from each would take quadratic time.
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
                self.take(0, Spacing::Tight, Kind::Close(Bracket::Directive), 0);
                self.is_in_directive = false;
            }
            let (kind, length) = self.measure_token(&self.rest[gap..], starts_line);
            self.take(gap, spacing, kind, length);
            // A comment may stand before the `#` of a preprocessor line.
            starts_line &= self.tokens.last().is_some_and(Token::is_remark);
            self.is_in_directive |= kind == Kind::Open(Bracket::Directive);
            if is_at_end {
                return;
            }
        }
    }

    /// Moves `gap` bytes of white space and `length` bytes of text into a token.
    fn take(&mut self, gap: usize, spacing: Spacing, kind: Kind, length: usize) {
        let (gap, rest) = self.rest.split_at(gap);
        let (text, rest) = rest.split_at(length);
        self.rest = rest;
        let (text, gap) = (Rc::from(text), Some(Rc::from(gap)));
        // Ids are given at the end, since marking templates splits some tokens.
        self.tokens.push(Token { kind, text, spacing, gap, id: 0, is_original: true });
    }

    fn measure_token(&mut self, text: &[u8], starts_line: bool) -> (Kind, usize) {
        let follows_include = self.tokens.last().is_some_and(|t| t.directive_name() == b"include");
        match text {
            [] => (Kind::End, 0),
            [b'/', b'/', ..] => (Kind::LineComment, self.measure_line_comment(text)),
            [b'/', b'*', ..] => (Kind::BlockComment, self.measure_block_comment(text)),
            [b'#', rest @ ..] if starts_line => {
                let blanks = count(rest, |byte| matches!(byte, b' ' | b'\t'));
                let name = count(&rest[blanks..], is_letter);
                (Kind::Open(Bracket::Directive), if name == 0 { 1 } else { 1 + blanks + name })
            }
            [b'<', ..] if follows_include => self.measure_string(text, b'>'),
            [b'"', ..] => self.measure_string(text, b'"'),
            // A longer stretch between apostrophes is more likely prose than a character.
            [b'\'', ..] => measure_quoted(&text[..text.len().min(6)], b'\'')
                .map_or(STRAY_QUOTE, |length| (Kind::Quoted, length)),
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

    fn measure_string(&mut self, text: &[u8], closing: u8) -> (Kind, usize) {
        if text.len() <= self.left_to_search {
            match measure_quoted(text, closing) {
                Ok(length) => return (Kind::Quoted, length),
                Err(searched) => self.left_to_search = text.len().saturating_sub(searched),
            }
        }
        STRAY_QUOTE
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

/// The length with both quotes. If the line ends first, the error says how far the search went.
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

/// A `<` that waits for its `>`.
struct Pending {
    place: usize,
    /// How many round and square brackets were open.
    depth: isize,
}

fn mark_templates(tokens: Vec<Token>) -> Vec<Token> {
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
