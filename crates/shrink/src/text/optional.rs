//! The pass that deletes the parts of a statement that the grammars allow to be left out.
//!
//! In `[shader("compute")] static float f(inout uint x: INDEX)` those are the attribute, its
//! argument, `static`, the parameter, `inout` and `: INDEX`. The short runs of `unstructured.rs`
//! would find most of them too, but among many more candidates that cannot be parsed.

use super::edit::Edit;
use super::parse::{ParsedText, attribute_end};
use super::token::{Bracket, TokenKind};
use super::unstructured::rows;
use std::ops::Range;

/// Returns the edits that delete an optional part of the statement at `index`, outside its blocks.
/// Of a list that may be all elements, all but the first, any one, or the comma after the last.
pub fn deletions(parsed: &ParsedText, index: usize) -> Vec<Edit> {
    let ParsedText { tokens, brackets, statements, .. } = parsed;
    let (whole, mut edits) = (&statements[index].range, Vec::new());
    if tokens[whole.start].opens(Bracket::Directive) {
        return edits;
    }
    for row in rows(parsed, index) {
        let is_header = row.start > whole.start + 1 && tokens[row.start - 2].is_control_word();
        if is_header && tokens[row.start - 2].is("for") {
            let clauses = brackets.split(row, |node| tokens[node].kind == TokenKind::Semicolon);
            edits.extend(clauses.into_iter().rev().map(Edit::delete));
            continue;
        }
        let elements = brackets.split(row.clone(), |node| tokens[node].kind == TokenKind::Comma);
        if row.start > whole.start && !is_header {
            edits.push(Edit::delete(row.clone()));
        }
        if let [first, _, _, ..] = &elements[..] {
            edits.push(Edit::narrow(row, first.clone()));
        }
        for element in elements.iter().rev() {
            if elements.len() > 1 {
                edits.push(Edit::delete(parsed.with_comma(element.clone())));
            }
            edits.extend(prefixes(parsed, element.clone()).into_iter().map(Edit::delete));
            edits.extend(inner_parts(parsed, element.clone()));
        }
    }
    if tokens[whole.end - 1].is(",") && tokens[whole.end].is("}") {
        edits.push(Edit::delete(whole.end - 1..whole.end));
    }
    edits
}

/// Returns the attributes that `element` starts with, and then its qualifiers. Those are the words
/// before the last two, which are a type and a name.
fn prefixes(parsed: &ParsedText, element: Range<usize>) -> Vec<Range<usize>> {
    let ParsedText { tokens, brackets, .. } = parsed;
    let (mut found, mut start) = (Vec::new(), element.start);
    while let Some(end) = attribute_end(tokens, brackets, start).filter(|end| *end <= element.end) {
        found.push(start..end);
        start = end;
    }
    let words = (start..element.end).take_while(|at| tokens[*at].is_name()).count();
    // The name of `const Buffer<T> x` is not among the words.
    let needed = if tokens[start + words].opens(Bracket::Angle) { 1 } else { 2 };
    found.extend((start..start + words.saturating_sub(needed)).map(|at| at..at + 1));
    found
}

/// Returns the edits to `element` that delete a label, the header of a statement, a `return`, a
/// `: type`, an initialiser, the arguments of a template, or brackets that only group.
fn inner_parts(parsed: &ParsedText, element: Range<usize>) -> Vec<Edit> {
    let ParsedText { tokens, brackets, .. } = parsed;
    let nodes = parsed.nodes(element.clone());
    let mut edits = Vec::new();
    // A label ends after the next colon, and a type at the next `=` or block.
    let (mut label_end, mut type_end) = (None, element.end);
    for &node in nodes.iter().rev() {
        let token = &tokens[node];
        let before = tokens[..node].last();
        if token.is_any(&["case", "default"]) {
            edits.extend(label_end.map(|end| Edit::delete(node..end)));
        } else if token.is_any(&["if", "while", "for"]) && tokens[node + 1].opens(Bracket::Round) {
            edits.push(Edit::delete(node..brackets.after(node + 1)));
        } else if token.is("return") || token.opens(Bracket::Angle) {
            edits.push(Edit::delete(brackets.whole(node)));
        } else if token.is(":") {
            edits.push(Edit::delete(node..type_end));
            label_end = Some(node + 1);
        } else if token.is("=") {
            edits.push(Edit::delete(node..element.end));
            type_end = node;
        } else if token.opens(Bracket::Curly) {
            type_end = node;
        } else if token.opens(Bracket::Round)
            && !before.is_some_and(|t| t.ends_operand() || t.is_control_word() && !t.is("return"))
        {
            edits.push(Edit::narrow(brackets.whole(node), brackets.inside(node)));
        }
    }
    edits
}
