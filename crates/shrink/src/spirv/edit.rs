//! Applies the changes of a reduction to a module, and repairs the uses of what they removed.
//!
//! A reduction removes, replaces and inserts instructions at the indices of the [`Analysis`], which
//! stay the same throughout the edit. It need not care for the users of what it removes.
//! [`Editor::finish`] gives each user a substitute or a constant, or else removes that user too. An
//! id that dangled before the edit is left alone, since it may be the cause of the failure.

use super::analysis::Analysis;
use super::module::{Category, EditableModule, Instruction, InstructionKey, Word};
use rspirv::spirv::{Capability, Op};
use shaderdump_spirv::{Header, Id};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// What [`Editor::finish`] must keep intact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integrity {
    /// Functions stay whole, an entry point stays, and no id comes to dangle. Inside a function,
    /// the user of a removed value gets a constant if the type has one.
    WellFormed,
    /// No id comes to dangle: the users of a removed definition go too, whatever they are.
    NoDanglingIds,
    /// Nothing is repaired.
    Unchecked,
}

/// The most passes over the module that a repair may take. One pass repairs all uses that follow
/// their definitions. Real modules have only short chains of forward uses, and a made-up one must
/// not take a pass for each of its instructions.
const MOST_REPAIR_PASSES: usize = 16;

/// The most components that a vector can have.
const LONGEST_VECTOR: u32 = 16;

/// All of a type or a constant but its id.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Declaration {
    opcode: u32,
    result_type: Option<Id>,
    operands: Vec<Word>,
}

/// Builds one candidate from the analysed module.
pub struct Editor<'a> {
    pub analysis: &'a Analysis<'a>,
    /// The module's instructions at their indices, and then the inserted ones. `None` once removed.
    slots: Vec<Option<Rc<Instruction>>>,
    /// For each inserted instruction, the index of the old one before which it goes.
    inserted_before: Vec<usize>,
    /// The ids that have lost their definition.
    gone: HashSet<Id>,
    /// For some of the ids in `gone`, the id that their users get instead.
    substitutes: HashMap<Id, Id>,
    /// The global declarations. This and `taken_ids` are filled on first use, since most edits
    /// declare nothing.
    declared: Option<HashMap<Declaration, Id>>,
    /// Every number that is or may be an id in the analysed module.
    taken_ids: Option<HashSet<Id>>,
    /// The constant that [`Self::constant`] chose for each type.
    constants: HashMap<Id, Id>,
    last_new_id: u32,
    next_key: InstructionKey,
}

impl<'a> Editor<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Self {
            analysis,
            slots: analysis.module.instructions.iter().cloned().map(Some).collect(),
            inserted_before: Vec::new(),
            gone: HashSet::new(),
            substitutes: HashMap::new(),
            declared: None,
            taken_ids: None,
            constants: HashMap::new(),
            last_new_id: 0,
            next_key: analysis.module.next_key,
        }
    }

    /// Returns the instruction at `at` as edited so far, or `None` if it was removed.
    pub fn get(&self, at: usize) -> Option<Rc<Instruction>> {
        self.slots[at].clone()
    }

    /// Removes an instruction. Its id is then gone, unless an earlier instruction defines that id
    /// too.
    pub fn remove(&mut self, at: usize) {
        let Some(removed) = self.slots[at].take() else { return };
        let Some(id) = removed.result else { return };
        let is_inserted = at >= self.analysis.module.instructions.len();
        if is_inserted || self.analysis.index_of(id) == Some(at) {
            self.gone.insert(id);
        }
    }

    pub fn remove_all(&mut self, indices: impl IntoIterator<Item = usize>) {
        for at in indices {
            self.remove(at);
        }
    }

    /// Replaces the instruction at `at`, unless it was removed. `new` takes over its key.
    pub fn replace(&mut self, at: usize, new: Instruction) {
        if let Some(old) = &mut self.slots[at] {
            *old = Rc::new(Instruction { key: old.key, ..new });
        }
    }

    /// Inserts `new`. Instructions that go before the same index keep the order of the calls.
    pub fn insert_before(&mut self, at: usize, new: Instruction) {
        if let Some(id) = new.result {
            self.gone.remove(&id);
        }
        self.slots.push(Some(Rc::new(Instruction { key: self.next_key, ..new })));
        self.inserted_before.push(at);
        self.next_key += 1;
    }

    pub fn move_before(&mut self, from: usize, to: usize) {
        let Some(moved) = self.get(from) else { return };
        self.remove(from);
        self.insert_before(to, Instruction::clone(&moved));
    }

    /// Removes the definition at `at`, and has its users use `substitute` instead.
    pub fn substitute(&mut self, at: usize, substitute: Id) {
        let substitute = self.resolve(substitute);
        let id = self.get(at).and_then(|old| old.result);
        let Some(id) = id.filter(|id| *id != substitute) else { return };
        self.remove(at);
        self.substitutes.insert(id, substitute);
    }

    /// Follows substitutes from `id` to the last one. They form no circle, because a substitute had
    /// none of its own when it was recorded.
    fn resolve(&self, mut id: Id) -> Id {
        while let Some(next) = self.substitutes.get(&id) {
            id = *next;
        }
        id
    }

    /// Returns the id of a type or a constant, for use inside functions. If the module lacks that
    /// declaration, it is added after the other globals.
    pub fn declare(&mut self, op: Op, result_type: Option<Id>, operands: Vec<Word>) -> Id {
        let analysis = self.analysis;
        let declared = self.declared.get_or_insert_with(|| {
            let globals = analysis.instructions().take(analysis.end_of_globals());
            let entries = globals.filter_map(|(_, old)| {
                let Instruction { opcode, result_type, .. } = *old;
                Some((
                    Declaration { opcode, result_type, operands: old.operands.clone() },
                    old.result?,
                ))
            });
            entries.collect()
        });
        let declaration =
            Declaration { opcode: op as u32, result_type, operands: operands.clone() };
        if let Some(id) = declared.get(&declaration).filter(|id| !self.gone.contains(id)) {
            return *id;
        }
        let id = self.new_id();
        self.declared.get_or_insert_default().insert(declaration, id);
        let new = Instruction::new(op, result_type, Some(id), operands);
        self.insert_before(analysis.end_of_globals(), new);
        id
    }

    /// Returns the lowest free id. To take one above the bound would raise the bound, which could
    /// cure a module whose fault is an id beyond it.
    pub fn new_id(&mut self) -> Id {
        let taken = self.taken_ids.get_or_insert_with(|| {
            let instructions = self.analysis.instructions();
            let ids = instructions
                .flat_map(|(_, old)| old.uses().chain(old.possible_uses()).chain(old.result));
            ids.collect()
        });
        self.last_new_id += 1;
        while taken.contains(&Id(self.last_new_id)) {
            self.last_new_id += 1;
        }
        Id(self.last_new_id)
    }

    /// Returns some constant of this type for use inside functions, if the type can have one. A
    /// constant that the module has already is preferred.
    pub fn constant(&mut self, of_type: Id) -> Option<Id> {
        let analysis = self.analysis;
        if !analysis.can_be_constant(of_type) || self.gone.contains(&of_type) {
            return None;
        }
        if let Some(known) = self.constants.get(&of_type).filter(|id| !self.gone.contains(id)) {
            return Some(*known);
        }
        let mut old = analysis.users(of_type).iter().filter_map(|at| self.slots[*at].as_deref());
        let old = old
            .find(|old| old.category() == Category::Constant && old.result_type == Some(of_type));
        let id = match old.and_then(|old| old.result) {
            Some(id) => id,
            None => {
                let (op, operands) = simple_constant(analysis.definition(of_type)?, 0);
                self.declare(op, Some(of_type), operands)
            }
        };
        self.constants.insert(of_type, id);
        Some(id)
    }

    /// Returns a constant of this type that is `integer` if it is an integer, and else zero or
    /// false.
    pub fn number(&mut self, of_type: Id, integer: u32) -> Option<Id> {
        if !self.analysis.can_be_constant(of_type) || self.gone.contains(&of_type) {
            return None;
        }
        let (op, operands) = simple_constant(self.analysis.definition(of_type)?, integer);
        let op = if op == Op::ConstantTrue { Op::ConstantFalse } else { op };
        Some(self.declare(op, Some(of_type), operands))
    }

    /// Returns a constant for `user`. If the module must stay defined, an index or a shift is 0 and
    /// a divisor is 1, since any other constant might be out of range.
    fn constant_for(&mut self, user: &Instruction, old: Id, of_type: Id) -> Option<Id> {
        use Op::*;
        let is_last = user.operand_ids().next_back() == Some(old);
        match user.op() {
            _ if !self.analysis.keeps_defined => self.constant(of_type),
            Some(AccessChain | InBoundsAccessChain | PtrAccessChain) => self.number(of_type, 0),
            Some(
                VectorExtractDynamic | VectorInsertDynamic | ShiftLeftLogical | ShiftRightLogical
                | ShiftRightArithmetic,
            ) if is_last => self.number(of_type, 0),
            Some(UDiv | SDiv | UMod | SMod | SRem) if is_last => self.ones(of_type),
            _ => self.constant(of_type),
        }
    }

    /// Returns the integer 1, or a vector of it.
    fn ones(&mut self, of_type: Id) -> Option<Id> {
        let vector = self.analysis.definition(of_type)?;
        if !vector.is(Op::TypeVector) {
            return self.number(of_type, 1);
        }
        let length = vector.bits(1).filter(|length| *length <= LONGEST_VECTOR)?;
        let one = Word::Id(self.number(vector.id(0)?, 1)?);
        Some(self.declare(Op::ConstantComposite, Some(of_type), vec![one; length as usize]))
    }

    /// Repairs the edited module and returns it. Returns `None` if `integrity` cannot be kept, or
    /// if an instruction has grown too long to encode.
    pub fn finish(mut self, integrity: Integrity) -> Option<EditableModule> {
        if integrity != Integrity::Unchecked {
            self.repair(integrity)?;
        }
        if integrity == Integrity::WellFormed && self.lost_last_entry_point() {
            return None;
        }
        let old = self.analysis.module;
        // The sort is stable, and `false` puts an inserted instruction before the old one at its
        // index.
        let kept = (0..old.instructions.len()).map(|at| (at, true));
        let positions = kept.chain(self.inserted_before.iter().map(|at| (*at, false)));
        let positioned =
            positions.zip(self.slots).filter_map(|(position, slot)| Some((position, slot?)));
        let mut positioned = Vec::from_iter(positioned);
        if !self.inserted_before.is_empty() {
            positioned.sort_by_key(|(position, _)| *position);
        }
        let bound = match self.last_new_id {
            0 => old.header.bound,
            last => old.header.bound.max(last + 1),
        };
        let module = EditableModule {
            order: old.order,
            header: Header { bound, ..old.header },
            // `into_iter` would keep the allocation of `positioned`, which is three times too large.
            instructions: positioned.iter().map(|(_, instruction)| instruction.clone()).collect(),
            tail: old.tail.clone(),
            next_key: self.next_key,
        };
        let fits = |new: &Rc<Instruction>| new.word_count() <= usize::from(u16::MAX);
        module.instructions.iter().all(fits).then_some(module)
    }

    /// Whether the edit removed the last entry point. Only a module with `Linkage` is valid without
    /// one.
    fn lost_last_entry_point(&self) -> bool {
        let keeps_it_valid = |kept: &Rc<Instruction>| {
            kept.is(Op::EntryPoint)
                || kept.is(Op::Capability) && kept.bits(0) == Some(Capability::Linkage as u32)
        };
        self.analysis.all(Op::EntryPoint).next().is_some()
            && !self.slots.iter().flatten().any(keeps_it_valid)
    }

    /// Repairs every use of an id that is gone. Returns `None` if that cannot be done.
    fn repair(&mut self, integrity: Integrity) -> Option<()> {
        for _ in 0..MOST_REPAIR_PASSES {
            let mut is_intact = true;
            for at in 0..self.slots.len() {
                let is_broken =
                    |user: &Rc<Instruction>| user.uses().any(|id| self.gone.contains(&id));
                if let Some(user) = self.get(at).filter(is_broken) {
                    self.repair_user(at, &user, integrity)?;
                    is_intact = false;
                }
            }
            if is_intact {
                return Some(());
            }
        }
        None
    }

    /// Gives `user`, which is at `at`, other ids for those that are gone, or else removes it.
    /// Returns `None` if neither is allowed.
    fn repair_user(&mut self, at: usize, user: &Instruction, integrity: Integrity) -> Option<()> {
        let analysis = self.analysis;
        // A name, a decoration or debug information about an id does not hold for its substitute.
        if user.category() == Category::Annotation || analysis.is_debug_information(user) {
            self.remove(at);
            return Some(());
        }
        let mut user = user.clone();
        if user.is(Op::EntryPoint) {
            // A variable that is gone just leaves the interface, which follows the model and the
            // function.
            let interface = user.operands.split_off(user.operands.len().min(2));
            let is_left = |word: &Word| word.id().is_none_or(|id| !self.gone.contains(&id));
            user.operands.extend(interface.into_iter().filter(is_left));
        }
        let position = match at.checked_sub(analysis.module.instructions.len()) {
            Some(inserted) => self.inserted_before[inserted],
            None => at,
        };
        // New constants go at the end of the globals, so a global cannot use them.
        let takes_constants =
            integrity == Integrity::WellFormed && position > analysis.end_of_globals();
        let repaired = user.map_ids(|old| {
            let id = self.resolve(old);
            if takes_constants
                && self.gone.contains(&id)
                && let Some(definition) = analysis.definition(id)
                && !definition.is(Op::Function)
                && let Some(of_type) = definition.result_type
            {
                return self.constant_for(&user, old, of_type).unwrap_or(id);
            }
            id
        });
        if !repaired.uses().any(|id| self.gone.contains(&id)) {
            self.replace(at, Instruction { result: user.result, ..repaired });
        } else if integrity == Integrity::WellFormed
            && user.category() == Category::Structure
            && !user.is(Op::EntryPoint)
        {
            return None;
        } else {
            self.remove(at);
        }
        Some(())
    }
}

/// Returns the opcode and operands of a constant of the type `of_type`. An integer has the value
/// `integer`, a boolean is true, and all else is zero.
pub fn simple_constant(of_type: &Instruction, integer: u32) -> (Op, Vec<Word>) {
    let number = |low: u32| {
        let mut words = vec![Word::Literal(low)];
        if of_type.bits(0).is_some_and(|width| width > 32) {
            words.push(Word::Literal(0));
        }
        (Op::Constant, words)
    };
    match of_type.op() {
        Some(Op::TypeBool) => (Op::ConstantTrue, Vec::new()),
        Some(Op::TypeInt) => number(integer),
        Some(Op::TypeFloat) => number(0),
        _ => (Op::ConstantNull, Vec::new()),
    }
}
