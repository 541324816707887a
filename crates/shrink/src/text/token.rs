//! A token, and the little that shading languages agree on.

use std::rc::Rc;

/// In the order of their strength: a closing bracket gives up on weaker ones that are still open.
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
pub enum Kind {
    Word,
    Number,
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

/// What the input had before a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    Tight,
    Space,
    NewLine,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: Rc<[u8]>,
    pub spacing: Spacing,
    /// The very white space before it, for as long as the failure may depend on that.
    pub gap: Option<Rc<[u8]>>,
    /// Stays the same while other tokens come and go.
    pub id: usize,
    /// Whether it comes from the input, and not from an edit.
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
        self.kind == Kind::Open(bracket)
    }

    pub fn closes(&self, bracket: Bracket) -> bool {
        self.kind == Kind::Close(bracket)
    }

    /// Whether a compiler is meant to ignore it.
    pub fn is_remark(&self) -> bool {
        matches!(self.kind, Kind::LineComment | Kind::BlockComment | Kind::ByteOrderMark)
    }

    pub fn is_control_word(&self) -> bool {
        self.kind == Kind::Word && self.is_any(&CONTROL_WORDS)
    }

    /// Whether it may name a variable, a function or a type.
    pub fn is_name(&self) -> bool {
        self.kind == Kind::Word && !self.is_control_word()
    }

    pub fn is_assignment(&self) -> bool {
        self.kind == Kind::Operator && self.is_any(&ASSIGNMENTS)
    }

    /// Whether an operator after it has something on its left.
    pub fn ends_operand(&self) -> bool {
        match self.kind {
            Kind::Number | Kind::Quoted => true,
            Kind::Close(bracket) => bracket < Bracket::Curly,
            _ => self.is_name(),
        }
    }

    /// The `define` of `# define`. It is empty for any token that opens no preprocessor line.
    pub fn directive_name(&self) -> &[u8] {
        if self.opens(Bracket::Directive) { self.text[1..].trim_ascii_start() } else { &[] }
    }
}

pub fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
