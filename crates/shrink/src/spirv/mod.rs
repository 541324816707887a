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

mod analysis;
mod delete;
mod edit;
mod flow;
mod functions;
mod module;
mod sweep;
mod types;
mod values;

use crate::chunks::delete_chunks;
use crate::search::{Search, Stopped};
use module::Draft;
use shaderdump_spirv::{Header, Id};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use sweep::{Step, Sweeper};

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
    delete::OPTIONAL,
    values::BY_OPERANDS,
    values::BY_EARLIER_VALUES,
    values::PLAIN_CONSTANTS,
    types::NARROW_VARIABLES,
    delete::UNNEEDED,
    types::DROP_MEMBERS,
    types::UNWRAP,
    delete::UNNEEDED,
    delete::ANNOTATIONS,
    delete::INTERFACE,
    delete::PLAIN_MODELS,
    delete::SETTINGS,
];

/// These leave a module that may lack an entry point or half a function, but no definition.
const ILL_FORMED: &[Step] =
    &[functions::DROP_EVEN_THE_LAST, delete::UNEXPLAINED, delete::WITH_USERS];

/// A module with dangling ids often fails with the same message for another cause. That risk is not
/// worth taking for a result that can be read at a glance already.
const READABLE_INSTRUCTIONS: usize = 40;

/// Shrinks the best of `search`, which starts with the magic number in either byte order.
pub fn shrink(search: &mut Search<'_>, validity: Validity) -> Result<(), Stopped> {
    shrink_damage(search)?;
    let Some(draft) = Draft::read(&search.best()) else { return Ok(()) };
    let mut sweeper = Sweeper::new(search, draft);
    sweeper.exhaust(WELL_FORMED)?;
    if validity == Validity::Ignore {
        sweeper.exhaust(ILL_FORMED)?;
        if sweeper.draft().instructions.len() > READABLE_INSTRUCTIONS {
            sweeper.exhaust(&[delete::WITHOUT_USERS])?;
        }
    }
    let renumbered = renumberings(sweeper.draft());
    search.try_in_order(renumbered.iter().map(|draft| ((), draft.bytes())))?;
    Ok(())
}

const WORD_BYTES: usize = 4;

/// Deletes what it can of the tail, or of a cut header. The magic number stays. If the failure does
/// not need the damage, the module may be whole afterwards.
fn shrink_damage(search: &mut Search<'_>) -> Result<(), Stopped> {
    let module = search.best();
    let start = match Draft::read(&module) {
        Some(draft) => module.len() - draft.tail.len(),
        None => module.len().min(WORD_BYTES),
    };
    let (whole, tail) = module.split_at(start);
    let mut words = Vec::from_iter(tail.chunks(WORD_BYTES));
    // The bad word count is most often all that matters.
    if words.len() > 1 && search.try_one([whole, words[0]].concat())? {
        words.truncate(1);
    }
    while delete_chunks(search, &mut words, |words| [whole, &words.concat()].concat())? {}
    Ok(())
}

/// The ways to do so, the tidiest first.
fn renumberings(draft: &Draft) -> Vec<Draft> {
    let instructions = || draft.instructions.iter();
    let ids: HashSet<Id> = instructions().flat_map(|one| one.uses().chain(one.result)).collect();
    let is_legal = |id: &Id| (1..draft.header.bound).contains(&id.0);
    // An unexplained word may be an id. It cannot be rewritten, so that id must keep its number.
    let unexplained = instructions().flat_map(|one| one.possible_uses()).filter(is_legal);
    let mut fixed: HashSet<Id> = unexplained.collect();
    let mut candidates = vec![renumbered(draft, &fixed, is_legal)];
    // The failure may be about an id that is out of bounds, or about the number of any.
    fixed.extend(ids.iter().filter(|id| !is_legal(id)));
    candidates.push(renumbered(draft, &fixed, is_legal));
    fixed.extend(ids);
    candidates.push(renumbered(draft, &fixed, is_legal));
    candidates
}

fn renumbered(draft: &Draft, fixed: &HashSet<Id>, is_legal: impl Fn(&Id) -> bool) -> Draft {
    let defined = draft.instructions.iter().filter_map(|one| one.result);
    let used = draft.instructions.iter().flat_map(|one| one.uses());
    let mut free = (1..=u32::MAX).map(Id).filter(|id| !fixed.contains(id));
    let mut numbers = HashMap::new();
    for id in defined.chain(used).filter(|id| !fixed.contains(id)) {
        numbers.entry(id).or_insert_with(|| free.next().unwrap_or(id));
    }
    let highest = numbers.values().chain(fixed.iter().filter(|id| is_legal(id))).max();
    let number = |id: Id| numbers.get(&id).copied().unwrap_or(id);
    Draft {
        header: Header { bound: highest.map_or(1, |id| id.0 + 1), ..draft.header },
        instructions: draft.instructions.iter().map(|one| Rc::new(one.map_ids(number))).collect(),
        ..draft.clone()
    }
}
