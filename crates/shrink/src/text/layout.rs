//! Turns tokens into text that is laid out for reading.
//!
//! A statement gets a line, blocks are indented, and operators have their usual spaces. Within a
//! preprocessor line, and in text that goes by lines, a space may have a meaning, so there tokens
//! touch just where they did in the input. A token that still has its [`Token::gap`] gets that
//! white space.

use super::syntax::{Brackets, Syntax, continues_after, is_block, is_comma_separated};
use super::token::{Bracket, Spacing, Token, TokenKind, is_line_break};

const INDENT: usize = 4;
/// Without a limit, the size of deeply nested text would grow with the square of its depth.
const DEEPEST_INDENT: usize = 16;

/// What an open group holds, which decides where its lines break.
#[derive(Clone, Copy, PartialEq, Eq)]
enum GroupContent {
    Statements,
    Members,
    Expression,
    Directive,
}

impl GroupContent {
    fn is_block(self) -> bool {
        matches!(self, Self::Statements | Self::Members)
    }
}

pub fn render(tokens: &[Token], syntax: Syntax) -> Vec<u8> {
    let brackets = Brackets::of(tokens);
    let mut writer = Writer {
        tokens,
        brackets: &brackets,
        syntax,
        text: Vec::new(),
        open: Vec::new(),
        depth: 0,
        questions: 0,
        is_line_complete: false,
    };
    for at in 0..tokens.len() {
        writer.write(at);
    }
    writer.text
}

struct Writer<'a> {
    tokens: &'a [Token],
    brackets: &'a Brackets,
    syntax: Syntax,
    text: Vec<u8>,
    /// The groups around the next token, the outermost first.
    open: Vec<(usize, GroupContent)>,
    /// How many blocks are open.
    depth: usize,
    /// How many `?` wait for their `:`, which then gets a space before it.
    questions: usize,
    /// Whether the next token starts a new line.
    is_line_complete: bool,
}

impl Writer<'_> {
    fn inside(&self) -> GroupContent {
        self.open.last().map_or(GroupContent::Statements, |(_, inside)| *inside)
    }

    /// Writes the token at `at` with the white space before it.
    fn write(&mut self, at: usize) {
        let token = &self.tokens[at];
        let closes = matches!(token.kind, TokenKind::Close(_)) && self.brackets.is_paired(at);
        let closed = if closes { self.open.last().copied() } else { None };
        let block = closed.filter(|(_, inside)| inside.is_block());
        if let Some((start, _)) = block {
            self.depth -= 1;
            self.is_line_complete = start + 1 < at;
        }
        self.write_gap(at);
        self.text.extend_from_slice(&token.text);
        if closes {
            self.open.pop();
        }
        let is_in_block = self.inside().is_block();
        self.is_line_complete = match (token.kind, block) {
            (_, Some((start, _))) => !continues_after(self.tokens, self.brackets, start),
            (TokenKind::Comma, _) => self.inside() == GroupContent::Members,
            (TokenKind::Semicolon, _) => is_in_block,
            (TokenKind::Open(Bracket::Curly) | TokenKind::Close(Bracket::Curly), _) => {
                is_in_block && !self.brackets.is_paired(at)
            }
            (TokenKind::BlockComment, _) => {
                is_in_block && self.tokens[at + 1].spacing == Spacing::NewLine
            }
            _ => false,
        };
        match *token.text {
            [b'?'] => self.questions += 1,
            [b':'] => self.questions = self.questions.saturating_sub(1),
            [b';'] => self.questions = 0,
            _ => {}
        }
        if self.brackets.is_group(at) {
            self.enter(at);
        }
    }

    /// Notes that `group` has been opened.
    fn enter(&mut self, group: usize) {
        let inside = if self.inside() == GroupContent::Directive
            || self.tokens[group].opens(Bracket::Directive)
        {
            GroupContent::Directive
        } else if self.inside() == GroupContent::Expression
            || !is_block(self.tokens, self.brackets, group)
        {
            GroupContent::Expression
        } else {
            self.depth += 1;
            self.is_line_complete = true;
            let has_members = is_comma_separated(self.tokens, self.brackets, group);
            if has_members { GroupContent::Members } else { GroupContent::Statements }
        };
        self.open.push((group, inside));
    }

    fn write_gap(&mut self, at: usize) {
        let token = &self.tokens[at];
        let before =
            self.tokens[..at].last().filter(|token| token.kind != TokenKind::ByteOrderMark);
        // A preprocessor line and a line comment need their line breaks, whatever the gap says.
        let needs_new_line = before.is_some_and(|before| {
            before.closes(Bracket::Directive)
                || before.kind == TokenKind::LineComment && !token.closes(Bracket::Directive)
                || token.opens(Bracket::Directive) && !before.is_trivia()
        });
        if let Some(gap) = &token.gap {
            if needs_new_line
                && token.kind != TokenKind::End
                && !gap.iter().copied().any(is_line_break)
            {
                self.text.push(b'\n');
            }
            return self.text.extend_from_slice(gap);
        }
        let spacing = match before {
            None => Spacing::Tight,
            Some(_) if token.closes(Bracket::Directive) => Spacing::Tight,
            Some(_) if needs_new_line || token.kind == TokenKind::End => Spacing::NewLine,
            Some(_) if token.opens(Bracket::Directive) => Spacing::NewLine,
            Some(_) if self.inside() == GroupContent::Directive => {
                token.spacing.min(Spacing::Space)
            }
            Some(_) if self.syntax == Syntax::Lines => token.spacing,
            Some(_) if self.is_line_complete => Spacing::NewLine,
            Some(before) if self.touches(before, at) => Spacing::Tight,
            Some(_) => Spacing::Space,
        };
        match spacing {
            Spacing::Tight => {}
            Spacing::Space => self.text.push(b' '),
            Spacing::NewLine => {
                let depth = if token.opens(Bracket::Directive) { 0 } else { self.depth };
                self.text.push(b'\n');
                self.text.resize(self.text.len() + INDENT * depth.min(DEEPEST_INDENT), b' ');
            }
        }
    }

    /// Whether the token at `at` follows `before` with no space.
    fn touches(&self, before: &Token, at: usize) -> bool {
        let token = &self.tokens[at];
        let follows_operand = at >= 2 && self.tokens[at - 2].ends_operand();
        match (before.kind, token.kind) {
            _ if before.is_trivia() || token.is_trivia() => false,
            (_, TokenKind::Comma | TokenKind::Semicolon | TokenKind::Close(_))
            | (TokenKind::Open(_), _) => true,
            // Two operators that touch could be read as one.
            (TokenKind::Operator, TokenKind::Operator) => false,
            (TokenKind::Operator, TokenKind::Number) if before.is(".") => false,
            (TokenKind::Operator, _) if before.is_any(&[".", "::", "@", "!", "~"]) => true,
            (TokenKind::Operator, _) => {
                // A prefix operator touches its operand.
                let follows_increment = at >= 2 && self.tokens[at - 2].is_any(&["++", "--"]);
                before.is_any(&["-", "+", "*", "&", "++", "--"])
                    && !follows_operand
                    && !follows_increment
            }
            (_, TokenKind::Open(Bracket::Curly)) => false,
            (_, TokenKind::Open(_)) => before.ends_operand(),
            (_, TokenKind::Operator) if token.is(":") => self.questions == 0,
            (TokenKind::Number, _) => false,
            _ => token.is_any(&[".", "::", "++", "--"]) && before.ends_operand(),
        }
    }
}
