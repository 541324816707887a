//! Turns tokens into text that is laid out for reading.
//!
//! A statement gets a line, blocks are indented, and operators have their usual spaces. Within a
//! preprocessor line, and in text that goes by lines, a space may have a meaning, so there tokens
//! touch just where they did in the input. A token that still has its gap gets exactly that.

use super::syntax::{Brackets, Shape, goes_on_after, is_block, is_parted_by_commas};
use super::token::{Bracket, Kind, Spacing, Token, is_line_break};

const INDENT: usize = 4;
/// Without a limit, the size of deeply nested text would grow with the square of its depth.
const DEEPEST_INDENT: usize = 16;

/// What an open group holds, which decides where its lines break.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inside {
    Statements,
    Members,
    Expression,
    Directive,
}

impl Inside {
    fn is_block(self) -> bool {
        matches!(self, Self::Statements | Self::Members)
    }
}

pub fn render(tokens: &[Token], shape: Shape) -> Vec<u8> {
    let brackets = Brackets::of(tokens);
    let mut writer = Writer {
        tokens,
        brackets: &brackets,
        shape,
        text: Vec::new(),
        open: Vec::new(),
        depth: 0,
        questions: 0,
        is_line_complete: false,
    };
    (0..tokens.len()).for_each(|place| writer.write(place));
    writer.text
}

struct Writer<'a> {
    tokens: &'a [Token],
    brackets: &'a Brackets,
    shape: Shape,
    text: Vec<u8>,
    /// The groups around the next token, the outermost first.
    open: Vec<(usize, Inside)>,
    /// How many blocks are open.
    depth: usize,
    /// How many `?` wait for their `:`.
    questions: usize,
    /// Whether the next token starts a new line.
    is_line_complete: bool,
}

impl Writer<'_> {
    fn inside(&self) -> Inside {
        self.open.last().map_or(Inside::Statements, |(_, inside)| *inside)
    }

    fn write(&mut self, place: usize) {
        let token = &self.tokens[place];
        let closes = matches!(token.kind, Kind::Close(_)) && self.brackets.is_paired(place);
        let closed = if closes { self.open.last().copied() } else { None };
        let block = closed.filter(|(_, inside)| inside.is_block());
        if let Some((start, _)) = block {
            self.depth -= 1;
            self.is_line_complete = start + 1 < place;
        }
        self.write_gap(place);
        self.text.extend_from_slice(&token.text);
        if closes {
            self.open.pop();
        }
        let is_in_block = self.inside().is_block();
        self.is_line_complete = match (token.kind, block) {
            (_, Some((start, _))) => !goes_on_after(self.tokens, self.brackets, start),
            (Kind::Comma, _) => self.inside() == Inside::Members,
            (Kind::Semicolon, _) => is_in_block,
            (Kind::Open(Bracket::Curly) | Kind::Close(Bracket::Curly), _) => {
                is_in_block && !self.brackets.is_paired(place)
            }
            (Kind::BlockComment, _) => {
                is_in_block && self.tokens[place + 1].spacing == Spacing::NewLine
            }
            _ => false,
        };
        match *token.text {
            [b'?'] => self.questions += 1,
            [b':'] => self.questions = self.questions.saturating_sub(1),
            [b';'] => self.questions = 0,
            _ => {}
        }
        if self.brackets.is_group(place) {
            self.enter(place);
        }
    }

    fn enter(&mut self, group: usize) {
        let inside =
            if self.inside() == Inside::Directive || self.tokens[group].opens(Bracket::Directive) {
                Inside::Directive
            } else if self.inside() == Inside::Expression
                || !is_block(self.tokens, self.brackets, group)
            {
                Inside::Expression
            } else {
                self.depth += 1;
                self.is_line_complete = true;
                let has_members = is_parted_by_commas(self.tokens, self.brackets, group);
                if has_members { Inside::Members } else { Inside::Statements }
            };
        self.open.push((group, inside));
    }

    fn write_gap(&mut self, place: usize) {
        let token = &self.tokens[place];
        let before = self.tokens[..place].last().filter(|token| token.kind != Kind::ByteOrderMark);
        let needs_new_line = before.is_some_and(|before| {
            before.closes(Bracket::Directive)
                || before.kind == Kind::LineComment && !token.closes(Bracket::Directive)
                || token.opens(Bracket::Directive) && !before.is_remark()
        });
        if let Some(gap) = &token.gap {
            if needs_new_line && token.kind != Kind::End && !gap.iter().copied().any(is_line_break)
            {
                self.text.push(b'\n');
            }
            return self.text.extend_from_slice(gap);
        }
        let spacing = match before {
            None => Spacing::Tight,
            Some(_) if token.closes(Bracket::Directive) => Spacing::Tight,
            Some(_) if needs_new_line || token.kind == Kind::End => Spacing::NewLine,
            Some(_) if token.opens(Bracket::Directive) => Spacing::NewLine,
            Some(_) if self.inside() == Inside::Directive => token.spacing.min(Spacing::Space),
            Some(_) if self.shape == Shape::Lines => token.spacing,
            Some(_) if self.is_line_complete => Spacing::NewLine,
            Some(before) if self.touches(before, place) => Spacing::Tight,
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

    /// Whether the token at `place` follows `before` with no space.
    fn touches(&self, before: &Token, place: usize) -> bool {
        let token = &self.tokens[place];
        let follows_operand = place >= 2 && self.tokens[place - 2].ends_operand();
        match (before.kind, token.kind) {
            _ if before.is_remark() || token.is_remark() => false,
            (_, Kind::Comma | Kind::Semicolon | Kind::Close(_)) | (Kind::Open(_), _) => true,
            // Two operators that touch could be read as one.
            (Kind::Operator, Kind::Operator) => false,
            (Kind::Operator, Kind::Number) if before.is(".") => false,
            (Kind::Operator, _) if before.is_any(&[".", "::", "@", "!", "~"]) => true,
            (Kind::Operator, _) => {
                let follows_step = place >= 2 && self.tokens[place - 2].is_any(&["++", "--"]);
                before.is_any(&["-", "+", "*", "&", "++", "--"])
                    && !follows_operand
                    && !follows_step
            }
            (_, Kind::Open(Bracket::Curly)) => false,
            (_, Kind::Open(_)) => before.ends_operand(),
            (_, Kind::Operator) if token.is(":") => self.questions == 0,
            (Kind::Number, _) => false,
            _ => token.is_any(&[".", "::", "++", "--"]) && before.ends_operand(),
        }
    }
}
