//! Edits that change a declaration and all its mentions at once, since neither can go alone.

use super::slots::{Role, outer_slots};
use crate::experiment::shrink::text::draft::Draft;
use crate::experiment::shrink::text::edit::Edit;
use crate::experiment::shrink::text::names::after_attributes;
use crate::experiment::shrink::text::token::{Bracket, Kind};
use std::ops::Range;

/// The most tokens that are copied to more than one place.
const LONGEST_COPY: usize = 6;

/// Removes attributes, a return type with the body that needs it, and each parameter or member with
/// the arguments that are given for it.
pub fn trims(draft: &Draft, index: usize) -> Vec<Edit> {
    let Draft { tokens, brackets, statements, names, .. } = draft;
    let Some(name) = names.declared[index] else { return Vec::new() };
    let whole = statements[index].range.clone();
    let mut edits =
        vec![Edit::delete(whole.start..after_attributes(tokens, brackets, whole.clone()))];
    let arrow = brackets.nodes(whole).find(|node| tokens[*node].is("->"));
    if let Some((arrow, &body)) =
        arrow.zip(statements[index].blocks.last()).filter(|(arrow, body)| arrow < *body)
    {
        edits.push(Edit::delete(arrow..body).and(Edit::delete(brackets.inside(body))));
    }
    let parameters = if tokens[name + 1].opens(Bracket::Round) {
        draft.elements(name + 1).into_iter().map(|element| draft.with_comma(element)).collect()
    } else {
        Vec::from_iter(draft.children(index).iter().map(|child| statements[*child].range.clone()))
    };
    let calls = followers(draft, index, Bracket::Round).map(|group| draft.elements(group));
    let calls = Vec::from_iter(calls);
    if calls.is_empty() && !tokens[name + 1].opens(Bracket::Round) {
        return edits;
    }
    for (position, parameter) in parameters.into_iter().enumerate().rev() {
        let arguments = calls.iter().filter_map(|arguments| arguments.get(position));
        let removals = arguments.map(|argument| Edit::delete(draft.with_comma(argument.clone())));
        edits.push(Edit::delete(parameter).and(removals.collect()));
    }
    edits
}

/// Puts what a declaration stands for in the place of its name, or makes it a plainer one.
pub fn inlinings(draft: &Draft, index: usize) -> Vec<Edit> {
    if draft.names.mentions[index].is_empty() {
        return Vec::new();
    }
    let value = slot(draft, index, Role::Initialiser).or_else(|| macro_body(draft, index));
    let inlined = value.and_then(|value| substitute(draft, index, value));
    let plainer = [unwrap_struct(draft, index), unwrap_array(draft, index), localise(draft, index)];
    inlined.into_iter().chain(plainer.into_iter().flatten()).collect()
}

/// The groups that directly follow a mention of the statement at `index`.
fn followers(draft: &Draft, index: usize, bracket: Bracket) -> impl Iterator<Item = usize> {
    let next = draft.names.mentions[index].iter().map(|mention| mention + 1);
    next.filter(move |node| draft.tokens[*node].opens(bracket))
}

fn slot(draft: &Draft, index: usize, role: Role) -> Option<Range<usize>> {
    outer_slots(draft, index).into_iter().find(|slot| slot.role == role).map(|slot| slot.range)
}

fn macro_body(draft: &Draft, index: usize) -> Option<Range<usize>> {
    let line = &draft.statements[index].range;
    draft.tokens[line.start].opens(Bracket::Directive).then(|| line.start + 2..line.end - 1)
}

/// Deletes the statement at `index`, and writes `meaning` wherever it is mentioned.
fn substitute(draft: &Draft, index: usize, meaning: Range<usize>) -> Option<Edit> {
    let mentions = &draft.names.mentions[index];
    if mentions.len() > 1 && meaning.len() > LONGEST_COPY {
        return None;
    }
    let write = |place: &usize| Edit::replace(*place..place + 1, &draft.tokens[meaning.clone()]);
    Some(
        Edit::delete(draft.statements[index].range.clone())
            .and(mentions.iter().map(write).collect()),
    )
}

/// Replaces a struct that has one member with the type of that member.
fn unwrap_struct(draft: &Draft, index: usize) -> Option<Edit> {
    let [member] = draft.children(index)[..] else { return None };
    let (start, name) = (draft.statements[member].range.start, draft.names.declared[member]?);
    if !draft.tokens[draft.statements[index].range.start].is("struct") {
        return None;
    }
    let member_type =
        slot(draft, member, Role::Type).filter(|_| start == name).unwrap_or(start..name);
    let accesses = draft.names.mentions[member].iter().map(|name| Edit::delete(name - 1..name + 1));
    Some(substitute(draft, index, member_type)?.and(accesses.collect()))
}

/// Replaces an array with one element.
fn unwrap_array(draft: &Draft, index: usize) -> Option<Edit> {
    let name = draft.names.declared[index]?;
    let declaration = if draft.tokens[name + 1].opens(Bracket::Square) {
        Edit::delete(draft.brackets.whole(name + 1))
    } else {
        let array = slot(draft, index, Role::Type)?;
        let is_template = draft.tokens[array.start + 1].kind == Kind::Open(Bracket::Angle);
        let element = draft.elements(array.start + 1).into_iter().next().filter(|_| is_template)?;
        Edit::narrow(array, element)
    };
    let indices = followers(draft, index, Bracket::Square).map(|group| draft.brackets.whole(group));
    Some(declaration.and(indices.map(Edit::delete).collect()))
}

/// Moves a global variable into the one function that mentions it. There it needs neither its
/// attributes nor its address space.
fn localise(draft: &Draft, index: usize) -> Option<Edit> {
    let Draft { tokens, brackets, statements, names, .. } = draft;
    let (global, name, mentions) =
        (&statements[index], names.declared[index]?, &names.mentions[index]);
    let start = after_attributes(tokens, brackets, global.range.clone());
    let is_qualified = tokens[start + 1].opens(Bracket::Angle);
    if global.parent.is_some() || !global.blocks.is_empty() || !is_qualified {
        return None;
    }
    let holds_all =
        |body: &&usize| mentions.iter().all(|place| brackets.inside(**body).contains(place));
    let user = statements.iter().find(|statement| statement.range.contains(&mentions[0]))?;
    let body = *user.blocks.iter().find(holds_all)?;
    let opening = [&tokens[body..=body], &tokens[start..=start], &tokens[name..global.range.end]];
    Some(Edit::delete(global.range.clone()).and(Edit::replace(body..body + 1, &opening.concat())))
}
