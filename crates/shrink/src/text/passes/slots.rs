//! Finds the stretches of a statement that hold an expression or a type.

use crate::text::draft::Draft;
use crate::text::names::declared_in;
use crate::text::token::{Bracket, Kind};
use std::ops::Range;

/// What a slot is for, which decides what else could stand in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What a declaration starts as.
    Initialiser,
    Value,
    Condition,
    Index,
    /// What a member or an element is taken from.
    Base,
    /// What is assigned to.
    Target,
    /// An expression that is a statement.
    Effect,
    Type,
}

pub struct Slot {
    pub range: Range<usize>,
    pub role: Role,
    /// Whether it is known to be a single operand. To search each link of a chain such as
    /// `a[0][0][0]` for operators would take quadratic time.
    is_operand: bool,
}

impl Slot {
    fn new(range: Range<usize>, role: Role) -> Self {
        Self { range, role, is_operand: false }
    }

    fn operand(range: Range<usize>, role: Role) -> Self {
        Self { range, role, is_operand: true }
    }
}

/// The outermost slots of the statement at `index`, outside its blocks.
pub fn outer_slots(draft: &Draft, index: usize) -> Vec<Slot> {
    let Draft { tokens, brackets, .. } = draft;
    let statement = &draft.statements[index];
    let ends_clause = |node: usize| {
        matches!(tokens[node].kind, Kind::Semicolon | Kind::Comma)
            || tokens[node].is("else")
            || statement.blocks.binary_search(&node).is_ok()
    };
    let (mut slots, mut clauses) =
        (Vec::new(), brackets.split(statement.range.clone(), ends_clause));
    while let Some(clause) = clauses.pop() {
        let (first, second) = (clause.start, clause.start + 1);
        let mut add = |range: Range<usize>, role: Role| slots.push(Slot::new(range, role));
        if tokens[first].is_control_word() {
            let is_test = tokens[first].is_any(&["if", "while"]);
            let role = if is_test { Role::Condition } else { Role::Value };
            let rest = brackets.after(second).min(clause.end)..clause.end;
            let has_header = tokens[second].opens(Bracket::Round)
                && (rest.is_empty() || tokens[rest.start].kind == Kind::Word);
            if !has_header {
                add(second..clause.end, role);
                continue;
            } else if tokens[first].is("for") {
                clauses.extend(brackets.split(brackets.inside(second), ends_clause));
            } else {
                add(brackets.inside(second), role);
            }
            clauses.extend((!rest.is_empty()).then_some(rest));
            continue;
        }
        let equals = brackets.nodes(clause.clone()).find(|node| tokens[*node].is_assignment());
        let left = first..equals.unwrap_or(clause.end);
        let right = equals.map_or(clause.end, |equals| equals + 1)..clause.end;
        if let Some(name) = declared_in(tokens, brackets, clause.clone()) {
            add(right, Role::Initialiser);
            let mut head = brackets.nodes(left.clone());
            if let Some(mark) = head.find(|node| tokens[*node].is_any(&[":", "->"])) {
                add(mark + 1..left.end, Role::Type);
            }
            if name + 1 < left.end && tokens[name + 1].opens(Bracket::Round) {
                clauses.extend(draft.elements(name + 1));
            }
        } else if !tokens[first].opens(Bracket::Directive) {
            add(right, Role::Value);
            add(left, if equals.is_some() { Role::Target } else { Role::Effect });
        }
    }
    slots.retain(|slot| !slot.range.is_empty());
    slots
}

/// The slots directly within `slot`: its operands, or else its base, arguments and indices.
pub fn inner_slots(draft: &Draft, slot: &Slot) -> Vec<Slot> {
    let Draft { tokens, brackets, .. } = draft;
    let (start, end) = (slot.range.start, slot.range.end);
    if !slot.is_operand {
        let operands =
            brackets.split(start..end, |node| node > start && draft.is_binary_operator(node));
        if operands.len() > 1 {
            return operands.into_iter().map(|range| Slot::operand(range, Role::Value)).collect();
        }
    }
    let within = |group: usize, role: Role| {
        draft.elements(group).into_iter().map(move |range| Slot::new(range, role))
    };
    let base = |end: usize| Slot::operand(start..end, Role::Base);
    let last_nodes = Vec::from_iter(brackets.nodes_from_last(start..end).take(3));
    match last_nodes[..] {
        [_, _, ..] if tokens[start].kind == Kind::Operator => {
            vec![Slot::operand(start + 1..end, slot.role)]
        }
        [_, dot, _, ..] if tokens[dot].is(".") => vec![base(dot)],
        [last, _, ..] if tokens[last].opens(Bracket::Square) => {
            within(last, Role::Index).chain([base(last)]).collect()
        }
        [last, ..] if tokens[last].opens(Bracket::Angle) => within(last, Role::Type).collect(),
        [last, ..] => within(last, Role::Value).collect(),
        [] => Vec::new(),
    }
}
