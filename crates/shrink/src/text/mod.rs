//! Shrinks source text with no grammar: WGSL, GLSL, HLSL and Slang, and text that goes by lines.
//!
//! A parser would refuse the very inputs that matter, and each language would need its own.
//! Deleting lines or characters gets stuck on brackets and on names that are still in use. So this
//! reducer cuts the text into tokens once, and guesses brackets, statements and declarations from
//! what these languages share. For example, if a compiler fails on the unknown name `missing`:
//!
//! ```text
//! const scale = 2.0;                              fn main() {
//! fn main() {                                ->       _ = missing;
//!     if scale > 1.0 { x = scale * missing; }     }
//! }
//! ```
//!
//! The `if` is replaced by its body, and the product by one operand. Nothing then mentions `scale`,
//! so its declaration goes.
//!
//! A very large text is first cut down by `coarse.rs`.
//! `lex.rs` makes the tokens, and `parse.rs` their structure. A *pass* proposes
//! [`Edit`](edit::Edit)s to the tokens, which the [`Reducer`] lays out as text (`layout.rs`) and
//! hands to the search. The passes are in `statements.rs`, `blocks.rs`, `calls.rs`,
//! `declarations.rs`, `expressions.rs`, `optional.rs` and `unstructured.rs`. [`run_coarsest_pass`]
//! has their order, from the coarse to the fine, and each success starts again with the coarsest.
//! The fine passes stop once their tries no longer pay, by the rule in `allowance.rs`.
//!
//! The invariants:
//!
//! - The predicate sees every change, even one to a comment or to white space. So a wrong guess
//!   costs tries, but cannot give a wrong result.
//! - Every edit lowers the [`Cost`](edit::Cost) of the tokens, so shrinking ends.
//! - Every candidate is laid out for reading as far as the predicate allows, so the best so far is
//!   always fit to show. Nothing is renamed, since errors quote names.
//! - Within a round, no edit is tried again after it was refused. The last round changes nothing,
//!   so every deletion of a statement and every inlining has been tried on the result, unless
//!   [`MOST_ROUNDS`] was reached. The edits of the fine passes may not all have been.
//! - The result does not depend on the number of jobs, nor on how long a try takes.
//! - A try takes time in proportion to the text, and so may the work between two tries. Anything
//!   that is done for each token, statement or edit must therefore not walk the text again.
//!
//! In all these files, `at` is the index of a token, and `index` is the index of a statement.

mod allowance;
mod blocks;
mod calls;
mod coarse;
mod declarations;
mod edit;
mod expressions;
mod layout;
mod lex;
mod optional;
mod parse;
mod reducer;
mod statements;
mod syntax;
mod token;
mod unstructured;

pub use coarse::is_too_large;

use crate::search::{Search, Stopped};
use expressions::Literals;
use layout::render;
use lex::{CommentRules, lex};
use parse::ParsedText;
use reducer::{Reducer, prune};
use std::cell::LazyCell;
use syntax::Syntax;
use token::Token;

/// Two or three rounds are usual. Shrinking would end without this limit. But a round tries every
/// edit again, so a predicate that accepts one more in each round would make the tries grow with
/// the square of the input.
const MOST_ROUNDS: usize = 10;

/// Shrinks the best text of `search`, and lays it out for reading as far as the predicate allows.
pub fn shrink(search: &mut Search<'_>) -> Result<(), Stopped> {
    if !coarse::cut_down(search)? {
        return Ok(());
    }
    let parsed = first_layout(search)?;
    let mut reducer = Reducer::new(search, parsed);
    for _ in 0..MOST_ROUNDS {
        let before = reducer.search.best();
        reducer.forget_refusals();
        while run_coarsest_pass(&mut reducer)? {}
        unstructured::shorten(&mut reducer)?;
        if reducer.search.best() == before {
            break;
        }
    }
    Ok(())
}

/// Parses the input and tries to lay it out afresh, without its comments if possible. If every
/// layout is refused, the tokens keep the white space of the input.
fn first_layout(search: &mut Search<'_>) -> Result<ParsedText, Stopped> {
    let input = search.best();
    // Each way to read the comments, and whether to keep them.
    let readings = [
        (CommentRules::AsInWgsl, false),
        (CommentRules::AsInC, false),
        (CommentRules::AsInWgsl, true),
    ];
    let laid_out = readings.into_iter().map(|(comments, keeps_trivia)| {
        let mut tokens = lex(&input, comments);
        let syntax = Syntax::of(&tokens);
        if !keeps_trivia {
            tokens = unstructured::without_trivia(&tokens);
        }
        let tokens = Vec::from_iter(tokens.into_iter().map(|token| Token { gap: None, ..token }));
        let text = render(&tokens, syntax);
        ((tokens, syntax), text)
    });
    let (tokens, syntax) = search.try_in_order(laid_out)?.unwrap_or_else(|| {
        let tokens = lex(&input, CommentRules::AsInWgsl);
        let syntax = Syntax::of(&tokens);
        (tokens, syntax)
    });
    Ok(ParsedText::new(tokens, syntax))
}

/// Runs the coarsest pass that has something left to do, and returns whether there was one.
fn run_coarsest_pass(reducer: &mut Reducer) -> Result<bool, Stopped> {
    // A pass that returns `false` has changed nothing, so these values hold for all that are run.
    let (parsed, in_reach) = (reducer.parsed(), statements::in_reach(reducer));
    let parsed = &*parsed;
    let each = || in_reach.iter().copied();
    // The passes that know the syntax of C have no use in text that goes by lines.
    let braced: &[usize] = if parsed.syntax == Syntax::Braced { &in_reach } else { &[] };
    let code = || braced.iter().copied();
    let constructors = LazyCell::new(|| expressions::constructors(parsed));
    let rewrites = |index: usize, literals: Literals| {
        // The block of a definition is lifted only among the unstructured edits.
        let is_definition = blocks::is_definition(parsed, index);
        let lifts = if is_definition { Vec::new() } else { blocks::lifts(parsed, index) };
        let simplifications = expressions::simplifications(parsed, index, literals, &constructors);
        lifts.into_iter().chain(declarations::trims(parsed, index)).chain(simplifications)
    };
    let items_of_long_rows = |reducer: &Reducer| {
        unstructured::items_of_long_rows(reducer, &statements::in_reach(reducer))
    };
    Ok(reducer.try_new(blocks::deep_cuts(parsed).into_iter())?
        || prune(reducer, blocks::include_guards)?
        || prune(reducer, statements::unused)?
        || prune(reducer, blocks::whole_conditionals)?
        || reducer.try_new(blocks::conditional_branches(parsed))?
        || prune(reducer, unstructured::trivia)?
        || prune(reducer, unstructured::gaps)?
        || prune(reducer, items_of_long_rows)?
        || reducer.try_fine(code().flat_map(|index| rewrites(index, Literals::One)))?
        || prune(reducer, statements::in_use)?
        || reducer.try_new(code().filter_map(|index| calls::inlining(parsed, index)))?
        || reducer.try_new(code().flat_map(|index| declarations::inlinings(parsed, index)))?
        || reducer.try_fine(code().flat_map(|index| optional::deletions(parsed, index)))?
        || reducer.try_fine(code().flat_map(|index| rewrites(index, Literals::OfEachType)))?
        || reducer.try_fine(code().flat_map(|index| expressions::abbreviations(parsed, index)))?
        || reducer.try_unstructured(code().flat_map(|index| blocks::lifts(parsed, index)))?
        || reducer
            .try_unstructured(each().flat_map(|index| unstructured::short_runs(parsed, index)))?)
}
