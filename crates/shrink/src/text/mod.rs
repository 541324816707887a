//! Shrinks source text with no grammar: WGSL, GLSL, HLSL and Slang, and text that goes by lines.
//!
//! The text is cut into tokens once. From then on a candidate is an edit to those tokens, laid out
//! for reading, so the best so far is always fit to show. Brackets, statements and declarations are
//! guessed from what these languages share. A wrong guess costs tries but cannot give a wrong
//! result, since the judge sees every change, even one to a comment or to white space.
//!
//! The passes run from the coarse to the fine, and each success starts again with the coarsest.
//! First whole statements go. In those that must stay, blocks are lifted and expressions are
//! replaced, which frees the declarations that they mentioned. Then short runs of tokens go. No
//! name is ever changed, since errors quote them.
//!
//! Within a round, no edit is tried again after it was refused. The last round changes nothing, so
//! every edit has been judged against the result, unless the limit on rounds was reached.
//!
//! A try takes time in proportion to the text, and so may the work between two tries. Anything
//! that is done for each token, statement or edit must therefore not walk the text again.

mod blocks;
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

use crate::search::{Search, Stopped};
use layout::render;
use lex::{Comments, lex};
use parse::Draft;
use reducer::{Trials, prune};
use std::cell::LazyCell;
use syntax::Shape;
use token::Token;

/// Three or four are usual. The search would end without this limit, since each change lowers the
/// [`edit::Weight`]. But a round tries every edit again, so a judge that lets one more go in each
/// round would make the tries grow with the square of the input.
const MOST_ROUNDS: usize = 10;

/// Shrinks the best text of `search`, and lays it out for reading as far as the judge allows.
pub fn shrink(search: &mut Search<'_>) -> Result<(), Stopped> {
    let draft = first_draft(search)?;
    let mut trials = Trials::new(search, draft);
    for _ in 0..MOST_ROUNDS {
        let before = trials.search.best();
        trials.forget_refusals();
        while step(&mut trials)? {}
        unstructured::shorten(&mut trials)?;
        if trials.search.best() == before {
            break;
        }
    }
    Ok(())
}

/// The text laid out afresh, without its comments if possible, or else just as it is.
fn first_draft(search: &mut Search<'_>) -> Result<Draft, Stopped> {
    let input = search.best();
    let readings =
        [(Comments::AsInWgsl, false), (Comments::AsInC, false), (Comments::AsInWgsl, true)];
    let laid_out = readings.into_iter().map(|(comments, keeps_remarks)| {
        let mut tokens = lex(&input, comments);
        let shape = Shape::of(&tokens);
        if !keeps_remarks {
            tokens = unstructured::without_remarks(&tokens);
        }
        let tokens = Vec::from_iter(tokens.into_iter().map(|token| Token { gap: None, ..token }));
        let text = render(&tokens, shape);
        ((tokens, shape), text)
    });
    let (tokens, shape) = search.try_in_order(laid_out)?.unwrap_or_else(|| {
        let tokens = lex(&input, Comments::AsInWgsl);
        let shape = Shape::of(&tokens);
        (tokens, shape)
    });
    Ok(Draft::new(tokens, shape))
}

/// Runs the coarsest pass that has something left to try. Gives whether there was one.
fn step(trials: &mut Trials) -> Result<bool, Stopped> {
    // A pass that gives `false` has changed nothing, so these hold for all that are run.
    let (draft, in_reach) = (trials.draft(), statements::in_reach(trials));
    let draft = &*draft;
    let each = || in_reach.iter().copied();
    let code = || each().filter(|_| draft.shape == Shape::Braced);
    let constructors = LazyCell::new(|| expressions::constructors(draft));
    let rewrites = |index: usize| {
        let (lifts, trims) = (blocks::lifts(draft, index), declarations::trims(draft, index));
        let simplifications = expressions::simplifications(draft, index, &constructors);
        lifts.into_iter().chain(trims).chain(simplifications)
    };
    Ok(trials.try_new(blocks::cuts(draft).into_iter())?
        || prune(trials, statements::unused)?
        || prune(trials, blocks::whole)?
        || trials.try_new(blocks::branches(draft))?
        || prune(trials, unstructured::remarks)?
        || prune(trials, unstructured::gaps)?
        || prune(trials, |trials| {
            unstructured::items_of_long_rows(trials, &statements::in_reach(trials))
        })?
        || trials.try_new(code().flat_map(rewrites))?
        || prune(trials, statements::in_use)?
        || trials.try_new(code().flat_map(|index| declarations::inlinings(draft, index)))?
        || trials.try_new(each().flat_map(|index| unstructured::short_runs(draft, index)))?
        || trials.try_new(code().flat_map(|index| expressions::abbreviations(draft, index)))?)
}
