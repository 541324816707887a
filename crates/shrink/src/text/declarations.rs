//! Edits that change a declaration and all its mentions at once, since neither can go alone.

use super::edit::{Edit, text_bytes};
use super::expressions::{Role, outer_slots};
use super::parse::{Draft, after_attributes};
use super::token::Bracket;
use std::mem::take;
use std::ops::Range;

/// The most tokens that are copied to more than one place.
const LONGEST_COPY: usize = 6;
/// The most bytes in those tokens. Copies of a long string could square the size of the text.
const MOST_COPIED_BYTES: usize = 256;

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
    let mut removals = Vec::from_iter(parameters.into_iter().map(Edit::delete));
    for arguments in calls {
        for (removal, argument) in removals.iter_mut().zip(arguments) {
            *removal = take(removal).and(Edit::delete(draft.with_comma(argument)));
        }
    }
    edits.extend(removals.into_iter().rev());
    edits
}

/// Puts what a declaration stands for in the place of its name, or makes it a plainer one.
pub fn inlinings(draft: &Draft, index: usize) -> Vec<Edit> {
    if !draft.names.is_in_use(index) {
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

/// The first outer slot of the statement at `index` that has `role`.
fn slot(draft: &Draft, index: usize, role: Role) -> Option<Range<usize>> {
    outer_slots(draft, index).into_iter().find(|slot| slot.role == role).map(|slot| slot.range)
}

/// What follows the name, if the statement at `index` is a `#define`.
fn macro_body(draft: &Draft, index: usize) -> Option<Range<usize>> {
    let line = &draft.statements[index].range;
    draft.tokens[line.start].opens(Bracket::Directive).then(|| line.start + 2..line.end - 1)
}

/// Deletes the statement at `index`, and writes `meaning` wherever it is mentioned.
fn substitute(draft: &Draft, index: usize, meaning: Range<usize>) -> Option<Edit> {
    let mentions = &draft.names.mentions[index];
    let meaning = &draft.tokens[meaning];
    let is_short = meaning.len() <= LONGEST_COPY && text_bytes(meaning) <= MOST_COPIED_BYTES;
    if mentions.len() > 1 && !is_short {
        return None;
    }
    let copies = mentions.iter().map(|place| Edit::replace(*place..place + 1, meaning));
    Some(Edit::delete(draft.statements[index].range.clone()).and(copies.collect()))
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
        let is_template = draft.tokens[array.start + 1].opens(Bracket::Angle);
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
    // Mentions are in the order of the text, so a block that holds these two holds all.
    let (first, last) = (*mentions.first()?, *mentions.last()?);
    let blocks = &draft.outermost_statement(first).blocks;
    let body = *blocks[..blocks.partition_point(|block| *block < first)].last()?;
    if !brackets.inside(body).contains(&last) {
        return None;
    }
    let opening = [&tokens[body..=body], &tokens[start..=start], &tokens[name..global.range.end]];
    Some(Edit::delete(global.range.clone()).and(Edit::replace(body..body + 1, &opening.concat())))
}
