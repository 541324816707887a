//! Shrinks a SPIR-V module by its structure, whether it is valid or not.
//!
//! The module is held as a list of instructions, the draft. A step names the sites at which it could
//! make the draft simpler, and a sweep tries them: all at once, then by halves. The steps run in
//! rounds, the boldest first, until a round gains nothing.
//!
//! A step changes as little as it can. It takes the users of what it removes along, or gives them a
//! constant, but it leaves behind what is merely unused now, since that may be the very cause of the
//! failure. The next deletion clears it away, mostly in one try. No step writes `OpUndef` or adds a
//! capability, because either can bring about the same message for another cause.
//!
//! The steps aim at valid modules, but know only the plainest rules. The judge has the last word.
//! Steps that break the form of a module on purpose come last, and only if validity is ignored.

mod damage;
mod draft;
mod edit;
mod instruction;
mod outline;
mod renumber;
mod steps;
mod sweep;

use crate::search::{Search, Stopped};
use draft::Draft;
use steps::{Step, delete, flow, functions, operands, types, values};
use sweep::Sweeper;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    /// The input is valid, and the judge refuses what is not.
    Keep,
    /// The input is invalid, or nothing can tell.
    Ignore,
}

/// One round. A sweep with no sites takes no try, so deletion follows whatever may leave it work.
const WELL_FORMED: &[Step] = &[
    delete::DEBUG_INFORMATION,
    functions::DROP_ENTRY_POINTS,
    functions::DROP,
    flow::FLATTEN,
    flow::SKIP_CONSTRUCTS,
    functions::INLINE,
    functions::RETURN_NOTHING,
    delete::UNNEEDED,
    flow::UNROLL_LOOPS,
    flow::DROP_CASES,
    flow::TAKE_ONE_WAY,
    flow::DROP_UNREACHABLE,
    flow::MERGE_BLOCKS,
    flow::BYPASS_EMPTY_BLOCKS,
    functions::INLINE,
    values::BY_CONSTANTS,
    delete::UNNEEDED,
    functions::DROP_PARAMETERS,
    functions::MAKE_ENTRY_POINT,
    operands::OPTIONAL,
    values::BY_OPERANDS,
    values::BY_EARLIER_VALUES,
    values::PLAIN_CONSTANTS,
    types::NARROW_VARIABLES,
    delete::UNNEEDED,
    types::DROP_MEMBERS,
    types::UNWRAP,
    delete::UNNEEDED,
    delete::ANNOTATIONS,
    operands::INTERFACE,
    operands::PLAIN_MODELS,
    delete::SETTINGS,
];

/// These leave a module that may lack an entry point or half a function, but no definition.
const ILL_FORMED: &[Step] =
    &[functions::DROP_EVEN_THE_LAST, operands::UNEXPLAINED, delete::WITH_USERS];

/// A module with dangling ids often fails with the same message for another cause. That risk is not
/// worth taking for a result that can be read at a glance already.
const READABLE_INSTRUCTIONS: usize = 40;

/// Shrinks the best of `search`, which starts with the magic number in either byte order.
pub fn shrink(search: &mut Search<'_>, validity: Validity) -> Result<(), Stopped> {
    damage::shrink(search)?;
    let Some(draft) = Draft::read(&search.best()) else { return Ok(()) };
    let mut sweeper = Sweeper::new(search, draft);
    sweeper.exhaust(WELL_FORMED)?;
    if validity == Validity::Ignore {
        sweeper.exhaust(ILL_FORMED)?;
        if sweeper.draft().instructions.len() > READABLE_INSTRUCTIONS {
            sweeper.exhaust(&[delete::WITHOUT_USERS])?;
        }
    }
    let renumbered = renumber::candidates(sweeper.draft());
    search.try_in_order(renumbered.iter().map(|draft| ((), draft.bytes())))?;
    Ok(())
}
