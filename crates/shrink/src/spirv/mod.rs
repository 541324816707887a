//! Shrinks a SPIR-V module by its structure, whether it is valid or not.
//!
//! Deleting bytes or even whole instructions at random gets nowhere, since nearly every result has
//! a dangling id or half a function, and the compiler refuses it for that. So this reducer makes
//! changes that keep a module in one piece. For example, if a compiler fails on `OpDot`:
//!
//! ```text
//! %7 = OpLoad %vec4 %in            %3 = OpConstantNull %vec4
//! %8 = OpFMul %vec4 %7 %7     ->   %9 = OpDot %float %3 %3
//! %9 = OpDot %float %8 %7
//!      OpStore %out %9
//! ```
//!
//! The `OpStore` is simply deleted. The `OpLoad` and the `OpFMul` have a user that stays, so that
//! user gets a constant. A later deletion removes `%in` and `%out`.
//!
//! The module is held as a list of instructions (`module.rs`). A [`Reduction`] names the *sites* at
//! which it could make the module simpler, from what `analysis.rs` knows of it. A *sweep* tries
//! those sites, all at once and then by halves (`sweep.rs`). Each try is made by an editor, which
//! repairs the users of what was removed (`edit.rs`). If the module must stay defined, `rules.rs`
//! and `vulkan.rs` then check it. The other files hold the reductions. They run in rounds, the
//! boldest first, until a round gains nothing.
//!
//! The invariants:
//!
//! - A sweep tries only a module of lower [`Cost`](module::Cost), so shrinking ends.
//! - A reduction changes as little as it can. It leaves behind what has merely become unused, since
//!   that may be the very cause of the failure. The next deletion clears it away, mostly in one
//!   try.
//! - No reduction writes `OpUndef` or adds a capability, because either can bring about the same
//!   message for another cause.
//! - The reductions in [`WELL_FORMED`] aim at valid modules, but know only the plainest rules. The
//!   predicate has the last word. Those that break a module on purpose come last, and only with
//!   [`Validity::Ignore`].
//! - With [`Validity::KeepDefined`], a candidate is tried only if it keeps to the [`Rules`] of the
//!   best module. One that does not counts as refused, at no cost.
//!
//! To add a reduction, write a `Reduction` constant beside those of its kind, and list it in
//! `WELL_FORMED`.

mod analysis;
mod delete;
mod edit;
mod flow;
mod functions;
mod module;
mod rules;
mod sweep;
mod types;
mod values;
mod vulkan;

use crate::chunks::delete_chunks;
use crate::search::{Search, Stopped};
use module::EditableModule;
use rules::Rules;
use shaderdump_spirv::{Header, Id};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use sweep::{Reduction, Sweeper};

/// Whether it is worth trying candidates that are sure to be invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    /// The input is valid, and the predicate refuses what is not.
    Keep,
    /// As `Keep`, and no candidate may be less defined than the input.
    KeepDefined,
    /// The input is invalid, or nothing can tell whether it is valid.
    Ignore,
}

/// The reductions of one round, in order. A sweep with no sites takes no try, so `UNNEEDED` follows
/// each group of reductions that may leave something unused.
const WELL_FORMED: &[Reduction] = &[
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
    flow::FOLD_BRANCHES,
    flow::DROP_UNREACHABLE,
    flow::MERGE_BLOCKS,
    flow::BYPASS_EMPTY_BLOCKS,
    functions::INLINE,
    values::FORWARD_STORES,
    values::BY_CONSTANTS,
    delete::UNNEEDED,
    functions::DROP_PARAMETERS,
    functions::MAKE_ENTRY_POINT,
    delete::OPTIONAL_OPERANDS,
    values::BY_OPERANDS,
    values::BY_EARLIER_VALUES,
    values::PLAIN_CONSTANTS,
    types::NARROW_VARIABLES,
    delete::UNNEEDED,
    types::DROP_MEMBERS,
    types::UNWRAP,
    delete::UNNEEDED,
    delete::ANNOTATIONS,
    delete::UNUSED_INTERFACE,
    functions::PLAIN_MODELS,
    delete::SETTINGS,
];

/// These may leave a module with no entry point or with half a function, but leave no id dangling.
const ILL_FORMED: &[Reduction] =
    &[functions::DROP_EVEN_THE_LAST, delete::UNEXPLAINED_WORDS, delete::WITH_USERS];

/// A module with dangling ids often fails with the same message for another cause. That risk is not
/// worth taking for a result of at most this many instructions, which can be read at a glance.
const READABLE_INSTRUCTIONS: usize = 40;

/// Shrinks the best candidate of `search`, which is a module in either byte order.
pub fn shrink(search: &mut Search<'_>, validity: Validity) -> Result<(), Stopped> {
    shrink_damage(search)?;
    let Some(module) = EditableModule::read(&search.best()) else { return Ok(()) };
    let rules = (validity == Validity::KeepDefined).then(|| Rules::of(&module));
    let mut sweeper = Sweeper::new(search, module, rules);
    sweeper.run_to_fixpoint(WELL_FORMED)?;
    if validity == Validity::Ignore {
        sweeper.run_to_fixpoint(ILL_FORMED)?;
        if sweeper.module().instructions.len() > READABLE_INSTRUCTIONS {
            sweeper.run_to_fixpoint(&[delete::WITHOUT_USERS])?;
        }
    }
    let renumbered = renumberings(sweeper.module());
    search.try_in_order(renumbered.iter().map(|module| ((), module.bytes())))?;
    Ok(())
}

const WORD_BYTES: usize = 4;

/// Deletes what it can of the words after the last whole instruction, or of a cut header. The magic
/// number stays. If the failure does not need the damage, the module may be whole afterwards.
fn shrink_damage(search: &mut Search<'_>) -> Result<(), Stopped> {
    let bytes = search.best();
    let start = match EditableModule::read(&bytes) {
        Some(module) => bytes.len() - module.tail.len(),
        None => bytes.len().min(WORD_BYTES),
    };
    let (whole, tail) = bytes.split_at(start);
    let mut words = Vec::from_iter(tail.chunks(WORD_BYTES));
    // Most often the first word, with its bad word count, is all that matters.
    if words.len() > 1 && search.try_one([whole, words[0]].concat())? {
        words.truncate(1);
    }
    while delete_chunks(search, &mut words, |words| [whole, &words.concat()].concat())? {}
    Ok(())
}

/// Returns `module` with its ids numbered from 1 and its bound lowered, in three ways. Each leaves
/// more ids as they are than the one before.
fn renumberings(module: &EditableModule) -> Vec<EditableModule> {
    let instructions = || module.instructions.iter();
    let ids: HashSet<Id> = instructions().flat_map(|inst| inst.uses().chain(inst.result)).collect();
    let is_legal = |id: &Id| (1..module.header.bound).contains(&id.0);
    // An unexplained word may be an id. It cannot be rewritten, so that id must keep its number.
    let unexplained = instructions().flat_map(|inst| inst.possible_uses()).filter(is_legal);
    let mut fixed: HashSet<Id> = unexplained.collect();
    let mut candidates = vec![renumbered(module, &fixed, is_legal)];
    // The failure may be about an id that is out of bounds.
    fixed.extend(ids.iter().filter(|id| !is_legal(id)));
    candidates.push(renumbered(module, &fixed, is_legal));
    // The failure may depend on the number of any id, so the last way only lowers the bound.
    fixed.extend(ids);
    candidates.push(renumbered(module, &fixed, is_legal));
    candidates
}

/// Gives each id that is not in `fixed` the lowest free number, in the order of the definitions.
fn renumbered(
    module: &EditableModule,
    fixed: &HashSet<Id>,
    is_legal: impl Fn(&Id) -> bool,
) -> EditableModule {
    let defined = module.instructions.iter().filter_map(|inst| inst.result);
    let used = module.instructions.iter().flat_map(|inst| inst.uses());
    let mut free = (1..=u32::MAX).map(Id).filter(|id| !fixed.contains(id));
    let mut numbers = HashMap::new();
    for id in defined.chain(used).filter(|id| !fixed.contains(id)) {
        numbers.entry(id).or_insert_with(|| free.next().unwrap_or(id));
    }
    let highest = numbers.values().chain(fixed.iter().filter(|id| is_legal(id))).max();
    let number = |id: Id| numbers.get(&id).copied().unwrap_or(id);
    let instructions = module.instructions.iter().map(|inst| Rc::new(inst.map_ids(number)));
    EditableModule {
        header: Header { bound: highest.map_or(1, |id| id.0 + 1), ..module.header },
        instructions: instructions.collect(),
        ..module.clone()
    }
}
