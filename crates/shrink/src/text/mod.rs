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
//! hands to the search. The passes are in `statements.rs`, `blocks.rs`, `declarations.rs`,
//! `expressions.rs` and `unstructured.rs`. [`run_coarsest_pass`] has their order, from the coarse
//! to the fine, and each success starts again with the coarsest.
//!
//! The invariants:
//!
//! - The predicate sees every change, even one to a comment or to white space. So a wrong guess
//!   costs tries, but cannot give a wrong result.
//! - Every edit lowers the [`Cost`](edit::Cost) of the tokens, so shrinking ends.
//! - Every candidate is laid out for reading as far as the predicate allows, so the best so far is
//!   always fit to show. Nothing is renamed, since errors quote names.
//! - Within a round, no edit is tried again after it was refused. The last round changes nothing,
//!   so every edit has been tried on the result, unless [`MOST_ROUNDS`] was reached.
//! - A try takes time in proportion to the text, and so may the work between two tries. Anything
//!   that is done for each token, statement or edit must therefore not walk the text again.
//!
//! In all these files, `at` is the index of a token, and `index` is the index of a statement.

mod blocks;
mod coarse;
mod declarations;
mod edit;
mod expressions;
mod layout;
mod lex;
mod parse;
mod reducer;
mod statements;
mod syntax;
mod token;
mod unstructured;

pub use coarse::is_too_large;

use crate::search::{Search, Stopped};
use layout::render;
use lex::{CommentRules, lex};
use parse::ParsedText;
use reducer::{Reducer, prune};
use std::cell::LazyCell;
use syntax::Syntax;
use token::Token;

/// Three or four rounds are usual. Shrinking would end without this limit. But a round tries every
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
    let rewrites = |index: usize| {
        let (lifts, trims) = (blocks::lifts(parsed, index), declarations::trims(parsed, index));
        let simplifications = expressions::simplifications(parsed, index, &constructors);
        lifts.into_iter().chain(trims).chain(simplifications)
    };
    let items_of_long_rows = |reducer: &Reducer| {
        unstructured::items_of_long_rows(reducer, &statements::in_reach(reducer))
    };
    Ok(reducer.try_new(blocks::deep_cuts(parsed).into_iter())?
        || prune(reducer, statements::unused)?
        || prune(reducer, blocks::whole_conditionals)?
        || reducer.try_new(blocks::conditional_branches(parsed))?
        || prune(reducer, unstructured::trivia)?
        || prune(reducer, unstructured::gaps)?
        || prune(reducer, items_of_long_rows)?
        || reducer.try_new(code().flat_map(rewrites))?
        || prune(reducer, statements::in_use)?
        || reducer.try_new(code().flat_map(|index| declarations::inlinings(parsed, index)))?
        || reducer.try_new(each().flat_map(|index| unstructured::short_runs(parsed, index)))?
        || reducer.try_new(code().flat_map(|index| expressions::abbreviations(parsed, index)))?)
}
