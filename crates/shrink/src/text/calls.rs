//! The pass that inlines a function or a function-like macro at all its calls, and removes it.
//!
//! ```text
//! float half_of(float x) { return x / 2; }
//! void store(float x) { data[0] = x; }         ->    void main() { { data[0] = (a + b) / 2; } }
//! void main() { store(half_of(a + b)); }
//! ```
//!
//! Arguments take the place of parameters. What else happens depends on the call:
//!
//! - A call that is a whole statement becomes a block with the body, in which `return x;` is `x;`.
//! - Any other call becomes the value of the last `return`. The statements before that `return` go
//!   before the statement with the call, which is only done if there is no other call.
//! - In the body of a method, the other members get the object of the call, as in `light.power`.
//!
//! Nothing is renamed, and an argument may be evaluated more or less often than before. So the
//! meaning can change, which is for the predicate to judge. No edit is made that puts in more bytes
//! than it takes out, and that is all that limits the size of a body and the number of its calls.

use super::edit::{Edit, text_bytes};
use super::lex::lex_snippet;
use super::parse::{ParsedText, declared_in};
use super::token::{Bracket, Token, TokenKind};
use std::collections::HashMap;
use std::ops::Range;

/// The most tokens in a call. To copy the arguments of each of many nested calls would take
/// quadratic time.
const LONGEST_CALL: usize = 64;

/// A function or a macro.
struct Callee<'a> {
    parsed: &'a ParsedText,
    /// The struct that has this function as a method.
    owner: Option<usize>,
    /// The position of each parameter, by its name.
    parameters: HashMap<&'a [u8], usize>,
    body: Range<usize>,
    /// The statement `return x;`, if the body ends with one.
    last_return: Option<Range<usize>>,
    is_macro: bool,
}

struct Call {
    /// All tokens of the call, from its object to its closing bracket.
    range: Range<usize>,
    /// The `a.b.` of `a.b.f()`, which is empty in the call of a plain function.
    object: Range<usize>,
    arguments: Vec<Range<usize>>,
}

/// Returns the edit that inlines the statement at `index`, if that is a function or a function-like
/// macro, and all its mentions are calls.
pub fn inlining(parsed: &ParsedText, index: usize) -> Option<Edit> {
    let ParsedText { tokens, statements, names, .. } = parsed;
    let callee = Callee::of(parsed, index)?;
    let calls: Vec<Call> =
        names.mentions[index].iter().map(|at| Call::of(parsed, *at)).collect::<Option<_>>()?;
    let is_nested = calls.windows(2).any(|pair| pair[1].range.start < pair[0].range.end);
    if calls.is_empty() || is_nested {
        return None;
    }
    let definition = statements[index].range.clone();
    let call_bytes: usize = calls.iter().map(|call| text_bytes(&tokens[call.range.clone()])).sum();
    let mut bytes_left = text_bytes(&tokens[definition.clone()]) + call_bytes;
    let mut edit = Edit::delete(definition);
    for call in &calls {
        let inlined = if callee.is_macro {
            Edit::replace(call.range.clone(), &callee.copy(callee.body.clone(), call, false)?)
        } else if call.is_statement(tokens) {
            callee.inline_as_block(call)?
        } else {
            callee.inline_as_value(call, calls.len() == 1)?
        };
        bytes_left = bytes_left.checked_sub(inlined.added_bytes())?;
        edit = edit.and(inlined);
    }
    Some(edit)
}

impl<'a> Callee<'a> {
    fn of(parsed: &'a ParsedText, index: usize) -> Option<Self> {
        let ParsedText { tokens, brackets, statements, names, .. } = parsed;
        let (statement, name) = (&statements[index], names.declared[index]?);
        let is_macro = parsed.is_function_like_macro(index);
        let body = if is_macro {
            brackets.after(name + 1)..statement.range.end - 1
        } else {
            parsed.function_body(index)?
        };
        let mut parameters = HashMap::new();
        for (position, parameter) in parsed.elements(name + 1).into_iter().enumerate() {
            let name = if is_macro {
                Some(parameter.start)
            } else {
                declared_in(tokens, brackets, parameter)
            };
            parameters.extend(name.map(|name| (&*tokens[name].text, position)));
        }
        let last = parsed.children(index).pop().map(|child| statements[child].range.clone());
        let last_return = last.filter(|last| {
            last.len() > 2 && tokens[last.start].is("return") && tokens[last.end - 1].is(";")
        });
        Some(Self { parsed, owner: statement.parent, parameters, body, last_return, is_macro })
    }

    /// Replaces `call` and its semicolon with the body. The braces keep the body's names apart from
    /// those of the caller, and another pass removes them where they are not needed.
    fn inline_as_block(&self, call: &Call) -> Option<Edit> {
        let body = self.copy(self.body.clone(), call, true)?;
        let block = [lex_snippet(b"{"), body, lex_snippet(b"}")].concat();
        Some(Edit::replace(call.range.start..call.range.end + 1, &block))
    }

    /// Replaces `call` with the returned value, and puts the rest of the body before the statement
    /// that holds `call`.
    fn inline_as_value(&self, call: &Call, is_only_call: bool) -> Option<Edit> {
        let tokens = &self.parsed.tokens;
        let last_return = self.last_return.as_ref()?;
        let value = last_return.start + 1..last_return.end - 1;
        let mut copy = self.copy(value.clone(), call, false)?;
        if needs_brackets(self.parsed, value, call.range.clone()) {
            copy = bracketed(&copy);
        }
        let edit = Edit::replace(call.range.clone(), &copy);
        let rest = self.body.start..last_return.start;
        if rest.is_empty() {
            return Some(edit);
        }
        let caller = self.parsed.latest_statement(call.range.start);
        if !is_only_call || caller.parent.is_none() || !caller.range.contains(&call.range.start) {
            return None;
        }
        // An edit cannot only insert, so it replaces the token before the statement too.
        let before = caller.range.start - 1..caller.range.start;
        let moved = [&tokens[before.clone()], &self.copy(rest, call, false)?].concat();
        Some(edit.and(Edit::replace(before, &moved)))
    }

    /// Returns the tokens in `part` of the body as they read at `call`, or `None` if `call` lacks an
    /// argument that they need. With `discards_values`, each `return x` only evaluates `x`.
    fn copy(&self, part: Range<usize>, call: &Call, discards_values: bool) -> Option<Vec<Token>> {
        let ParsedText { tokens, statements, names, .. } = self.parsed;
        let mut copy = Vec::new();
        for at in part {
            let (token, follows_dot) = (&tokens[at], tokens[at - 1].is("."));
            if follows_dot {
                copy.push(token.clone());
            } else if let Some(position) = self.parameters.get(&*token.text) {
                let argument = call.arguments.get(*position)?;
                let start = copy.len();
                if !self.is_macro && needs_brackets(self.parsed, argument.clone(), at..at + 1) {
                    copy.extend(bracketed(&tokens[argument.clone()]));
                } else {
                    copy.extend_from_slice(&tokens[argument.clone()]);
                }
                // In a preprocessor line, this is what keeps two words apart.
                copy[start].spacing = token.spacing;
            } else if discards_values && token.is("return") && !tokens[at + 1].is(";") {
                copy.extend(lex_snippet(if self.parsed.is_wgsl { b"_ =" } else { b"" }));
            } else {
                let declaration = names.declaration_of(at);
                if declaration.is_some_and(|index| statements[index].parent == self.owner) {
                    copy.extend_from_slice(&tokens[call.object.clone()]);
                }
                copy.push(token.clone());
            }
        }
        Some(copy)
    }
}

impl Call {
    /// Returns the call whose name is at `name`. Its object, if it has one, must be a name or a
    /// chain of members.
    fn of(parsed: &ParsedText, name: usize) -> Option<Self> {
        let ParsedText { tokens, brackets, .. } = parsed;
        let arguments = name + 1;
        if !tokens[arguments].opens(Bracket::Round) || !brackets.is_group(arguments) {
            return None;
        }
        let mut start = name;
        while start >= 2 && tokens[start - 1].is(".") {
            if !tokens[start - 2].is_name() {
                return None;
            }
            start -= 2;
        }
        let range = start..brackets.after(arguments);
        if range.len() > LONGEST_CALL {
            return None;
        }
        Some(Self { range, object: start..name, arguments: parsed.elements(arguments) })
    }

    /// Whether nothing uses the value of this call.
    fn is_statement(&self, tokens: &[Token]) -> bool {
        let starts_statement = tokens[..self.range.start].last().is_some_and(|before| {
            before.is_any(&[";", "{", "}", ")", "else"]) || before.closes(Bracket::Directive)
        });
        starts_statement && tokens[self.range.end].is(";")
    }
}

/// Whether the operators of `expression` could bind differently once it stands in `place`.
fn needs_brackets(parsed: &ParsedText, expression: Range<usize>, place: Range<usize>) -> bool {
    let ParsedText { tokens, brackets, .. } = parsed;
    let has_operator = brackets
        .nodes(expression)
        .any(|node| tokens[node].kind == TokenKind::Operator && !tokens[node].is_any(&[".", "::"]));
    let binds = |token: &Token| token.kind == TokenKind::Operator && !token.is_assignment();
    let (before, after) = (tokens[..place.start].last(), &tokens[place.end]);
    has_operator && (before.is_some_and(binds) || binds(after) || after.is("["))
}

fn bracketed(tokens: &[Token]) -> Vec<Token> {
    [&lex_snippet(b"("), tokens, &lex_snippet(b")")].concat()
}
