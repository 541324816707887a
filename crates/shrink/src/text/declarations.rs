//! The passes that change a declaration and all its mentions at once, since neither can go alone.

use super::edit::{Edit, text_bytes};
use super::expressions::{SlotRole, outer_slots};
use super::parse::{ParsedText, after_attributes, declared_in};
use super::token::Bracket;
use std::collections::HashSet;
use std::mem::take;
use std::ops::Range;

/// The most tokens that are copied to more than one place.
const LONGEST_COPY: usize = 6;
/// The most bytes that are copied to more than one place. Copies of a long string could square the
/// size of the text.
const MOST_COPIED_BYTES: usize = 256;

/// Returns the edits that remove a part of the declaration at `index`: its attributes, its return
/// type with the body that needs it, or one parameter or member with the arguments that are given
/// for it. A parameter stays while the body mentions it.
pub fn trims(parsed: &ParsedText, index: usize) -> Vec<Edit> {
    let ParsedText { tokens, brackets, statements, names, .. } = parsed;
    let Some(name) = names.declared[index] else { return Vec::new() };
    let whole = statements[index].range.clone();
    let mut edits =
        vec![Edit::delete(whole.start..after_attributes(tokens, brackets, whole.clone()))];
    let arrow = brackets.nodes(whole).find(|node| tokens[*node].is("->"));
    if let Some(arrow) = arrow
        && let Some(&body) = statements[index].blocks.last()
        && arrow < body
    {
        edits.push(Edit::delete(arrow..body).and(Edit::delete(brackets.inside(body))));
    }
    let parameters = if tokens[name + 1].opens(Bracket::Round) {
        parsed.elements(name + 1).into_iter().map(|element| parsed.with_comma(element)).collect()
    } else {
        Vec::from_iter(parsed.children(index).iter().map(|child| statements[*child].range.clone()))
    };
    let calls = followers(parsed, index, Bracket::Round).map(|group| parsed.elements(group));
    let calls = Vec::from_iter(calls);
    if calls.is_empty() && !tokens[name + 1].opens(Bracket::Round) {
        return edits;
    }
    let mut removals = Vec::from_iter(parameters.iter().cloned().map(Edit::delete));
    for arguments in calls {
        for (removal, argument) in removals.iter_mut().zip(arguments) {
            *removal = take(removal).and(Edit::delete(parsed.with_comma(argument)));
        }
    }
    let body = &tokens[parsed.function_body(index).unwrap_or_default()];
    let in_body: HashSet<&[u8]> = body.iter().map(|token| &*token.text).collect();
    for (removal, parameter) in removals.into_iter().zip(parameters).rev() {
        let start = parameter.start + usize::from(tokens[parameter.start].is(","));
        let name = declared_in(tokens, brackets, start..parameter.end);
        if !name.is_some_and(|name| in_body.contains(&*tokens[name].text)) {
            edits.push(removal);
        }
    }
    edits
}

/// Returns the edits that put what the declaration at `index` stands for in the place of its name,
/// or that make the declaration plainer.
pub fn inlinings(parsed: &ParsedText, index: usize) -> Vec<Edit> {
    if !parsed.names.is_in_use(index) {
        return Vec::new();
    }
    let value = slot(parsed, index, SlotRole::Initialiser).or_else(|| macro_body(parsed, index));
    let inlined = value.and_then(|value| substitute(parsed, index, value));
    let plainer =
        [unwrap_struct(parsed, index), unwrap_array(parsed, index), localise(parsed, index)];
    inlined.into_iter().chain(plainer.into_iter().flatten()).collect()
}

/// Returns the groups of `bracket` that directly follow a mention of the statement at `index`, such
/// as the argument lists of its calls.
fn followers(parsed: &ParsedText, index: usize, bracket: Bracket) -> impl Iterator<Item = usize> {
    let next = parsed.names.mentions[index].iter().map(|mention| mention + 1);
    next.filter(move |node| parsed.tokens[*node].opens(bracket))
}

/// Returns the first outer slot of the statement at `index` that has `role`.
fn slot(parsed: &ParsedText, index: usize, role: SlotRole) -> Option<Range<usize>> {
    outer_slots(parsed, index).into_iter().find(|slot| slot.role == role).map(|slot| slot.range)
}

/// Returns what follows the name, if the declaration at `index` is a `#define` with no parameters.
fn macro_body(parsed: &ParsedText, index: usize) -> Option<Range<usize>> {
    let line = &parsed.statements[index].range;
    if !parsed.tokens[line.start].opens(Bracket::Directive) || parsed.is_function_like_macro(index)
    {
        return None;
    }
    Some(line.start + 2..line.end - 1)
}

/// Deletes the statement at `index`, and writes the tokens in `meaning` wherever it is mentioned.
/// Returns `None` if that would make several copies of something long.
fn substitute(parsed: &ParsedText, index: usize, meaning: Range<usize>) -> Option<Edit> {
    let mentions = &parsed.names.mentions[index];
    let meaning = &parsed.tokens[meaning];
    let is_short = meaning.len() <= LONGEST_COPY && text_bytes(meaning) <= MOST_COPIED_BYTES;
    if mentions.len() > 1 && !is_short {
        return None;
    }
    let copies = mentions.iter().map(|at| Edit::replace(*at..at + 1, meaning));
    Some(Edit::delete(parsed.statements[index].range.clone()).and(copies.collect()))
}

/// Replaces a struct that has one member with the type of that member.
fn unwrap_struct(parsed: &ParsedText, index: usize) -> Option<Edit> {
    let [member] = parsed.children(index)[..] else { return None };
    let (start, name) = (parsed.statements[member].range.start, parsed.names.declared[member]?);
    if !parsed.tokens[parsed.statements[index].range.start].is("struct") {
        return None;
    }
    // The type follows the name in `x: f32`, and comes before it in `float x`.
    let type_after_name = if start == name { slot(parsed, member, SlotRole::Type) } else { None };
    let member_type = type_after_name.unwrap_or(start..name);
    let accesses =
        parsed.names.mentions[member].iter().map(|name| Edit::delete(name - 1..name + 1));
    Some(substitute(parsed, index, member_type)?.and(accesses.collect()))
}

/// Replaces an array with one element, and deletes the index after each mention.
fn unwrap_array(parsed: &ParsedText, index: usize) -> Option<Edit> {
    let name = parsed.names.declared[index]?;
    let declaration = if parsed.tokens[name + 1].opens(Bracket::Square) {
        Edit::delete(parsed.brackets.whole(name + 1))
    } else {
        let array = slot(parsed, index, SlotRole::Type)?;
        if !parsed.tokens[array.start + 1].opens(Bracket::Angle) {
            return None;
        }
        let element = parsed.elements(array.start + 1).into_iter().next()?;
        Edit::narrow(array, element)
    };
    let indices =
        followers(parsed, index, Bracket::Square).map(|group| parsed.brackets.whole(group));
    Some(declaration.and(indices.map(Edit::delete).collect()))
}

/// Moves a global such as `var<storage> x: T;` into the one function that mentions it. There it
/// needs neither its attributes nor its address space.
fn localise(parsed: &ParsedText, index: usize) -> Option<Edit> {
    let ParsedText { tokens, brackets, statements, names, .. } = parsed;
    let (global, name, mentions) =
        (&statements[index], names.declared[index]?, &names.mentions[index]);
    let start = after_attributes(tokens, brackets, global.range.clone());
    let is_qualified = tokens[start + 1].opens(Bracket::Angle);
    if global.parent.is_some() || !global.blocks.is_empty() || !is_qualified {
        return None;
    }
    // Mentions are in the order of the text, so a block that holds the first and the last holds
    // all.
    let (first, last) = (*mentions.first()?, *mentions.last()?);
    let blocks = &parsed.outermost_statement(first).blocks;
    let body = *blocks[..blocks.partition_point(|block| *block < first)].last()?;
    if !brackets.inside(body).contains(&last) {
        return None;
    }
    let opening = [&tokens[body..=body], &tokens[start..=start], &tokens[name..global.range.end]];
    Some(Edit::delete(global.range.clone()).and(Edit::replace(body..body + 1, &opening.concat())))
}
