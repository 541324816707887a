//! The tokens of the best text so far, with all that is known of their structure.

use super::syntax::{Brackets, Shape, Statement, outline};
use super::token::{Bracket, Kind, Token};
use std::collections::HashMap;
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

pub struct Names {
    /// For each statement, the place of the name that it declares.
    pub declared: Vec<Option<usize>>,
    /// For each statement, the places outside it that mention it.
    pub mentions: Vec<Vec<usize>>,
    /// The place of each mention and the statement that it means, in the order of the text.
    pub targets: Vec<(usize, usize)>,
}

type ByName<'a, T> = HashMap<&'a [u8], T>;

impl Names {
    pub fn of(tokens: &[Token], brackets: &Brackets, outline: &[Statement], shape: Shape) -> Self {
        let declared = Vec::from_iter(outline.iter().map(|statement| match shape {
            Shape::Braced => declared_in(tokens, brackets, statement.range.clone()),
            Shape::Lines => assigned_in(tokens, statement.range.clone()),
        }));
        let mut declarers = vec![None; tokens.len()];
        let (mut globals, mut members) = (ByName::new(), ByName::new());
        for (index, statement) in outline.iter().enumerate() {
            let Some(name) = declared[index] else { continue };
            let has_members = |parent: &usize| {
                declared[*parent].is_some_and(|name| !tokens[name + 1].opens(Bracket::Round))
            };
            let text = &*tokens[name].text;
            declarers[name] = Some(index);
            if let Some(parent) = statement.parent.filter(has_members) {
                members.insert(text, index);
                // The members of a buffer are in scope by themselves.
                if !tokens[outline[parent].range.start].is("struct") {
                    globals.entry(text).or_insert(parent);
                }
            } else if statement.parent.is_none() || shape == Shape::Lines {
                globals.insert(text, index);
            }
        }

        let (mut mentions, mut targets) = (vec![Vec::new(); outline.len()], Vec::new());
        let mut in_scope = ByName::<Vec<usize>>::new();
        for (place, token) in tokens.iter().enumerate() {
            let follows = |text: &str| place > 0 && tokens[place - 1].is(text);
            if let Some(index) = declarers[place] {
                in_scope.entry(&token.text).or_default().push(index);
            } else if token.kind == Kind::Word || token.kind == Kind::Number && follows("%") {
                let target = if follows(".") {
                    members.get(&*token.text)
                } else {
                    let local = in_scope.get_mut(&*token.text).and_then(|found| {
                        while found.pop_if(|index| outline[*index].scope_end <= place).is_some() {}
                        found.last()
                    });
                    local.or(globals.get(&*token.text))
                };
                if let Some(&index) =
                    target.filter(|index| !outline[**index].range.contains(&place))
                {
                    targets.push((place, index));
                    mentions[index].push(place);
                }
            }
        }
        Self { declared, mentions, targets }
    }

    /// Whether anything outside the statement at `index` mentions it.
    pub fn is_in_use(&self, index: usize) -> bool {
        !self.mentions[index].is_empty()
    }

    pub fn has_mention_in(&self, range: &Range<usize>) -> bool {
        let next = self.targets.partition_point(|(place, _)| *place < range.start);
        self.targets.get(next).is_some_and(|(place, _)| *place < range.end)
    }
}

/// The end of the attribute that starts at `node`, if one does.
pub fn attribute_end(tokens: &[Token], brackets: &Brackets, node: usize) -> Option<usize> {
    match &tokens[node..] {
        [at, name, next, ..] if at.is("@") && name.kind == Kind::Word => {
            Some(if next.opens(Bracket::Round) { brackets.after(node + 2) } else { node + 2 })
        }
        [word, next, ..] if word.is("layout") && next.is("(") => Some(brackets.after(node + 1)),
        [open, ..] if open.opens(Bracket::Square) => Some(brackets.after(node)),
        _ => None,
    }
}

/// Where `range` goes on after the attributes that it starts with.
pub fn after_attributes(tokens: &[Token], brackets: &Brackets, range: Range<usize>) -> usize {
    let mut start = range.start;
    while let Some(end) = attribute_end(tokens, brackets, start).filter(|end| *end <= range.end) {
        start = end;
    }
    start
}

/// The place of the name that a statement or a parameter declares.
pub fn declared_in(tokens: &[Token], brackets: &Brackets, range: Range<usize>) -> Option<usize> {
    if tokens[range.start].directive_name() == b"define" {
        return tokens[range.start + 1].is_name().then_some(range.start + 1);
    }
    let start = after_attributes(tokens, brackets, range.clone());
    let is_in_head = |node: &usize| tokens[*node].is_name() || tokens[*node].opens(Bracket::Angle);
    let head = brackets.nodes(start..range.end).take_while(is_in_head);
    let name = head.filter(|node| tokens[*node].is_name()).last()?;
    if name == start {
        return tokens[name + 1].is(":").then_some(name);
    }
    // In `uniform Block { .. } instance;` it is the instance that others mention.
    let instance = brackets.after(name + 1);
    let has_instance =
        tokens[name + 1].is("{") && instance < range.end && tokens[instance].is_name();
    Some(if has_instance { instance } else { name })
}

/// The place of the `x` in a line that starts with `x =` or `%x =`.
fn assigned_in(tokens: &[Token], range: Range<usize>) -> Option<usize> {
    let equals = range.skip(1).take(2).find(|place| tokens[*place].is("="))?;
    matches!(tokens[equals - 1].kind, Kind::Word | Kind::Number).then_some(equals - 1)
}
