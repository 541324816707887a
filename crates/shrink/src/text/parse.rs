//! Holds the tokens of a text with their structure, and guesses which statement declares each name.
//!
//! A declaration starts with two or more words, as `let x`, `vec3 x` and `struct S` do, and
//! declares the last of them. A *mention* of a name means the latest declaration whose block is
//! still open, or else one at the top level. After a dot it means a member. The guesses only put
//! candidates in a good order: a declaration that seems to be in use is still tried, later.

use super::syntax::{Brackets, Statement, Syntax, find_statements};
use super::token::{Bracket, Spacing, Token, TokenKind};
use std::collections::HashMap;
use std::ops::Range;

/// The tokens of the best text so far, with all that is known of their structure.
pub struct ParsedText {
    pub tokens: Vec<Token>,
    pub syntax: Syntax,
    pub brackets: Brackets,
    pub statements: Vec<Statement>,
    pub names: NameTable,
    /// Whether the text has the `fn` of WGSL, whose types and `_ =` no other language has.
    pub is_wgsl: bool,
}

impl ParsedText {
    pub fn new(tokens: Vec<Token>, syntax: Syntax) -> Self {
        let brackets = Brackets::of(&tokens);
        let statements = find_statements(&tokens, &brackets, syntax);
        let names = NameTable::of(&tokens, &brackets, &statements, syntax);
        let is_wgsl = tokens.iter().any(|token| token.is("fn"));
        Self { tokens, syntax, brackets, statements, names, is_wgsl }
    }

    /// Returns the indices of all tokens but the empty last one, which no edit may remove.
    pub fn token_range(&self) -> Range<usize> {
        0..self.tokens.len() - 1
    }

    pub fn nodes(&self, range: Range<usize>) -> Vec<usize> {
        self.brackets.nodes(range).collect()
    }

    /// Returns what stands between the commas in `group`.
    pub fn elements(&self, group: usize) -> Vec<Range<usize>> {
        let is_comma = |node: usize| self.tokens[node].kind == TokenKind::Comma;
        self.brackets.split(self.brackets.inside(group), is_comma)
    }

    /// Widens an element of a list by the comma that has to go when the element goes.
    pub fn with_comma(&self, element: Range<usize>) -> Range<usize> {
        let is_comma = |at: usize| self.tokens[at].kind == TokenKind::Comma;
        if is_comma(element.end) {
            element.start..element.end + 1
        } else {
            element.start - usize::from(is_comma(element.start - 1))..element.end
        }
    }

    pub fn is_binary_operator(&self, at: usize) -> bool {
        let token = &self.tokens[at];
        token.kind == TokenKind::Operator
            && !token.is_any(&[".", "::", "++", "--", "@"])
            && self.tokens[..at].last().is_some_and(Token::ends_operand)
    }

    /// Returns the last statement that starts at or before the token at `at`.
    pub fn latest_statement(&self, at: usize) -> &Statement {
        let begun = self.statements.partition_point(|statement| statement.range.start <= at);
        &self.statements[begun - 1]
    }

    /// Returns the top-level statement that holds the token at `at`.
    pub fn outermost_statement(&self, at: usize) -> &Statement {
        &self.statements[self.latest_statement(at).outermost]
    }

    /// Returns the tokens between the braces, if the statement at `index` is a function or a method.
    /// One that is nested more deeply is left out, so that to read every body takes linear time.
    pub fn function_body(&self, index: usize) -> Option<Range<usize>> {
        let (statement, name) = (&self.statements[index], self.names.declared[index]?);
        let [block] = statement.blocks[..] else { return None };
        let is_shallow = statement.parent.is_none_or(|parent| parent == statement.outermost);
        let is_function = is_shallow && self.tokens[name + 1].opens(Bracket::Round);
        is_function.then(|| self.brackets.inside(block))
    }

    /// Whether the statement at `index` is a `#define F(x)`, and not a `#define F (x)`.
    pub fn is_function_like_macro(&self, index: usize) -> bool {
        let start = self.statements[index].range.start;
        matches!(&self.tokens[start..], [define, _, open, ..]
            if define.directive_name() == b"define" && open.is("(") && open.spacing == Spacing::Tight)
    }

    /// Returns the statements that stand directly in the blocks of the statement at `index`.
    pub fn children(&self, index: usize) -> Vec<usize> {
        let (mut children, mut next) = (Vec::new(), index + 1);
        while let Some(child) = self.statements.get(next).filter(|s| s.parent == Some(index)) {
            children.push(next);
            next = self.statements.partition_point(|other| other.range.start < child.range.end);
        }
        children
    }
}

/// The declarations of a text and their mentions.
pub struct NameTable {
    /// For each statement, the token with the name that it declares.
    pub declared: Vec<Option<usize>>,
    /// For each statement, the tokens outside it that mention that name, in the order of the text.
    pub mentions: Vec<Vec<usize>>,
    /// The mentions of all statements, in the order of the text.
    pub all_mentions: Vec<Mention>,
}

pub struct Mention {
    /// The token that mentions a name.
    pub at: usize,
    /// The statement that declares the name.
    pub declaration: usize,
}

type ByName<'a, T> = HashMap<&'a [u8], T>;

impl NameTable {
    pub fn of(
        tokens: &[Token],
        brackets: &Brackets,
        statements: &[Statement],
        syntax: Syntax,
    ) -> Self {
        let declared = Vec::from_iter(statements.iter().map(|statement| match syntax {
            Syntax::Braced => declared_in(tokens, brackets, statement.range.clone()),
            Syntax::Lines => assigned_in(tokens, statement.range.clone()),
        }));
        // First find what can be mentioned from anywhere in the text: globals and members.
        let mut declarers = vec![None; tokens.len()];
        let (mut globals, mut members) = (ByName::new(), ByName::new());
        for (index, statement) in statements.iter().enumerate() {
            let Some(name) = declared[index] else { continue };
            let has_members = |parent: &usize| {
                declared[*parent].is_some_and(|name| !tokens[name + 1].opens(Bracket::Round))
            };
            let text = &*tokens[name].text;
            declarers[name] = Some(index);
            if let Some(parent) = statement.parent.filter(has_members) {
                members.insert(text, index);
                // The members of a buffer block are in scope by themselves. To mention one keeps
                // the whole block.
                if !tokens[statements[parent].range.start].is("struct") {
                    globals.entry(text).or_insert(parent);
                }
            } else if statement.parent.is_none() || syntax == Syntax::Lines {
                globals.insert(text, index);
            }
        }

        // Then walk the tokens, with a stack of the declarations so far for each name.
        let (mut mentions, mut all_mentions) = (vec![Vec::new(); statements.len()], Vec::new());
        let mut in_scope = ByName::<Vec<usize>>::new();
        for (at, token) in tokens.iter().enumerate() {
            let follows = |text: &str| at > 0 && tokens[at - 1].is(text);
            if let Some(index) = declarers[at] {
                in_scope.entry(&token.text).or_default().push(index);
            } else if token.kind == TokenKind::Word
                || token.kind == TokenKind::Number && follows("%")
            {
                let target = if follows(".") {
                    members.get(&*token.text)
                } else {
                    let mut local = None;
                    if let Some(stack) = in_scope.get_mut(&*token.text) {
                        while stack.pop_if(|index| statements[*index].scope_end <= at).is_some() {}
                        local = stack.last();
                    }
                    local.or(globals.get(&*token.text))
                };
                if let Some(&index) = target
                    && !statements[index].range.contains(&at)
                {
                    all_mentions.push(Mention { at, declaration: index });
                    mentions[index].push(at);
                }
            }
        }
        Self { declared, mentions, all_mentions }
    }

    /// Whether anything outside the statement at `index` mentions it.
    pub fn is_in_use(&self, index: usize) -> bool {
        !self.mentions[index].is_empty()
    }

    /// Returns the statement that the token at `at` mentions.
    pub fn declaration_of(&self, at: usize) -> Option<usize> {
        let found = self.all_mentions.binary_search_by_key(&at, |mention| mention.at).ok()?;
        Some(self.all_mentions[found].declaration)
    }

    /// Whether any token in `range` mentions a declaration.
    pub fn has_mention_in(&self, range: &Range<usize>) -> bool {
        let next = self.all_mentions.partition_point(|mention| mention.at < range.start);
        self.all_mentions.get(next).is_some_and(|mention| mention.at < range.end)
    }
}

/// Returns the end of the `@name(..)`, `layout(..)` or `[..]` that starts at `node`, if one does.
pub fn attribute_end(tokens: &[Token], brackets: &Brackets, node: usize) -> Option<usize> {
    match &tokens[node..] {
        [sign, name, next, ..] if sign.is("@") && name.kind == TokenKind::Word => {
            Some(if next.opens(Bracket::Round) { brackets.after(node + 2) } else { node + 2 })
        }
        [word, next, ..] if word.is("layout") && next.is("(") => Some(brackets.after(node + 1)),
        [open, ..] if open.opens(Bracket::Square) => Some(brackets.after(node)),
        _ => None,
    }
}

/// Returns the first token of `range` after the attributes that it starts with.
pub fn after_attributes(tokens: &[Token], brackets: &Brackets, range: Range<usize>) -> usize {
    let mut start = range.start;
    while let Some(end) = attribute_end(tokens, brackets, start).filter(|end| *end <= range.end) {
        start = end;
    }
    start
}

/// Returns the token with the name that the statement or parameter in `range` declares.
pub fn declared_in(tokens: &[Token], brackets: &Brackets, range: Range<usize>) -> Option<usize> {
    if tokens[range.start].directive_name() == b"define" {
        return tokens[range.start + 1].is_name().then_some(range.start + 1);
    }
    let start = after_attributes(tokens, brackets, range.clone());
    let is_in_head = |node: &usize| tokens[*node].is_name() || tokens[*node].opens(Bracket::Angle);
    let head = brackets.nodes(start..range.end).take_while(is_in_head);
    let name = head.filter(|node| tokens[*node].is_name()).last()?;
    // A single word declares only as a member or a parameter of WGSL does: `x: f32`.
    if name == start {
        return tokens[name + 1].is(":").then_some(name);
    }
    // In `uniform Block { .. } instance;` it is the instance that others mention.
    let instance = brackets.after(name + 1);
    let has_instance =
        tokens[name + 1].is("{") && instance < range.end && tokens[instance].is_name();
    Some(if has_instance { instance } else { name })
}

/// Returns the token `x` of a line that starts with `x =` or `%x =`.
fn assigned_in(tokens: &[Token], range: Range<usize>) -> Option<usize> {
    let equals = range.skip(1).take(2).find(|at| tokens[*at].is("="))?;
    matches!(tokens[equals - 1].kind, TokenKind::Word | TokenKind::Number).then_some(equals - 1)
}
