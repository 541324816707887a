//! The tokens of the best text so far, with all that is known of their structure.

use super::brackets::Brackets;
use super::names::Names;
use super::outline::{Statement, outline};
use super::shape::Shape;
use super::token::{Kind, Token};
use std::ops::Range;

pub struct Draft {
    pub tokens: Vec<Token>,
    pub shape: Shape,
    pub brackets: Brackets,
    pub statements: Vec<Statement>,
    pub names: Names,
}

impl Draft {
    pub fn new(tokens: Vec<Token>, shape: Shape) -> Self {
        let brackets = Brackets::of(&tokens);
        let statements = outline(&tokens, &brackets, shape);
        let names = Names::of(&tokens, &brackets, &statements, shape);
        Self { tokens, shape, brackets, statements, names }
    }

    /// The places of all tokens but the empty last one, which no edit may remove.
    pub fn places(&self) -> Range<usize> {
        0..self.tokens.len() - 1
    }

    pub fn nodes(&self, range: Range<usize>) -> Vec<usize> {
        self.brackets.nodes(range).collect()
    }

    /// What stands between the commas in a group.
    pub fn elements(&self, group: usize) -> Vec<Range<usize>> {
        let is_comma = |node: usize| self.tokens[node].kind == Kind::Comma;
        self.brackets.split(self.brackets.inside(group), is_comma)
    }

    /// An element of a list, with the comma that has to go when it goes.
    pub fn with_comma(&self, element: Range<usize>) -> Range<usize> {
        let is_comma = |place: usize| self.tokens[place].kind == Kind::Comma;
        if is_comma(element.end) {
            element.start..element.end + 1
        } else {
            element.start - usize::from(is_comma(element.start - 1))..element.end
        }
    }

    pub fn is_binary_operator(&self, place: usize) -> bool {
        let token = &self.tokens[place];
        token.kind == Kind::Operator
            && !token.is_any(&[".", "::", "++", "--", "@"])
            && self.tokens[..place].last().is_some_and(Token::ends_operand)
    }

    /// The statement at the top that holds the token at `place`.
    pub fn outermost_statement(&self, place: usize) -> &Statement {
        let begun = self.statements.partition_point(|statement| statement.range.start <= place);
        &self.statements[self.statements[begun - 1].outermost]
    }

    /// The statements that stand directly in the blocks of the one at `index`.
    pub fn children(&self, index: usize) -> Vec<usize> {
        let (mut children, mut next) = (Vec::new(), index + 1);
        while let Some(child) = self.statements.get(next).filter(|s| s.parent == Some(index)) {
            children.push(next);
            next = self.statements.partition_point(|other| other.range.start < child.range.end);
        }
        children
    }
}
