//! A token, and the keywords and operators that shading languages agree on.

use std::rc::Rc;

/// The kinds of bracket, from the weakest to the strongest. A closing bracket leaves the weaker
/// ones that are still open without a partner, so in `{ ( }` the braces are a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bracket {
    /// Around the arguments of a template.
    Angle,
    Square,
    Round,
    Curly,
    /// A preprocessor line. It opens with `#` and its name, and closes with an empty token.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    /// A string, a character, or the `<file>` of an `#include`.
    Quoted,
    Operator,
    Comma,
    Semicolon,
    Open(Bracket),
    Close(Bracket),
    LineComment,
    BlockComment,
    ByteOrderMark,
    /// The empty last token, which carries the white space at the end of the text.
    End,
}

/// The kind of white space that the input had before a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    Tight,
    Space,
    NewLine,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub text: Rc<[u8]>,
    pub spacing: Spacing,
    /// The exact white space before the token, for as long as the failure may depend on it. With
    /// `None` the layout chooses the white space.
    pub gap: Option<Rc<[u8]>>,
    /// Identifies the token while other tokens come and go.
    pub id: usize,
    /// Whether the token comes from the input, and not from an edit.
    pub is_original: bool,
}

const CONTROL_WORDS: [&str; 14] = [
    "break",
    "case",
    "continue",
    "continuing",
    "default",
    "discard",
    "do",
    "else",
    "for",
    "if",
    "loop",
    "return",
    "switch",
    "while",
];

const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn opens(&self, bracket: Bracket) -> bool {
        self.kind == TokenKind::Open(bracket)
    }

    pub fn closes(&self, bracket: Bracket) -> bool {
        self.kind == TokenKind::Close(bracket)
    }

    /// Whether this is a comment or a byte order mark, which a compiler is meant to ignore.
    pub fn is_trivia(&self) -> bool {
        matches!(
            self.kind,
            TokenKind::LineComment | TokenKind::BlockComment | TokenKind::ByteOrderMark
        )
    }

    pub fn is_control_word(&self) -> bool {
        self.kind == TokenKind::Word && self.is_any(&CONTROL_WORDS)
    }

    /// Whether this may name a variable, a function or a type.
    pub fn is_name(&self) -> bool {
        self.kind == TokenKind::Word && !self.is_control_word()
    }

    pub fn is_assignment(&self) -> bool {
        self.kind == TokenKind::Operator && self.is_any(&ASSIGNMENTS)
    }

    /// Whether an operand can end with this token, so that an operator after it is not a prefix.
    pub fn ends_operand(&self) -> bool {
        match self.kind {
            TokenKind::Number | TokenKind::Quoted => true,
            TokenKind::Close(bracket) => bracket < Bracket::Curly,
            _ => self.is_name(),
        }
    }

    /// Returns the `define` of `# define`, or nothing for a token that opens no preprocessor line.
    pub fn directive_name(&self) -> &[u8] {
        if self.opens(Bracket::Directive) { self.text[1..].trim_ascii_start() } else { &[] }
    }
}

pub fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
