//! Changes to a draft, and the mending that they call for.
//!
//! A step removes, replaces and inserts instructions at the places that the outline gave it, which
//! stay the same throughout. It need not care for the users of what it removes. [`Edit::finish`]
//! gives each a substitute or a constant, or else removes it too. An id that dangled before the
//! edit is left alone, since it may be the cause of the failure.

use super::analysis::Outline;
use super::module::{Draft, Instruction, Key, Role, Word};
use rspirv::spirv::{Capability, Op};
use shaderdump_spirv::{Header, Id};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// How much of a module's form an edit keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Functions stay whole, an entry point stays, and no id comes to dangle.
    Whole,
    /// No id comes to dangle.
    Defined,
    Any,
}

/// One pass mends all uses that follow their definitions. Real modules have only short chains of
/// other uses, and a made-up one must not take a pass for each of its instructions.
const MENDING_PASSES: usize = 16;

/// The opcode, type and operands of a type or a constant.
type Declaration = (u32, Option<Id>, Vec<Word>);

pub struct Edit<'a> {
    pub outline: &'a Outline<'a>,
    /// The draft's instructions at their places, and then the inserted ones.
    slots: Vec<Option<Rc<Instruction>>>,
    /// For each inserted one, the place before which it goes.
    inserted_before: Vec<usize>,
    /// The ids that have lost their definition.
    gone: HashSet<Id>,
    substitutes: HashMap<Id, Id>,
    /// These two are filled on first use, since most edits declare nothing.
    declared: Option<HashMap<Declaration, Id>>,
    taken_ids: Option<HashSet<Id>>,
    constants: HashMap<Id, Id>,
    last_new_id: u32,
    next_key: Key,
}

impl<'a> Edit<'a> {
    pub fn new(outline: &'a Outline<'a>) -> Self {
        Self {
            outline,
            slots: outline.draft.instructions.iter().cloned().map(Some).collect(),
            inserted_before: Vec::new(),
            gone: HashSet::new(),
            substitutes: HashMap::new(),
            declared: None,
            taken_ids: None,
            constants: HashMap::new(),
            last_new_id: 0,
            next_key: outline.draft.next_key,
        }
    }

    /// The instruction as it is by now.
    pub fn get(&self, at: usize) -> Option<Rc<Instruction>> {
        self.slots[at].clone()
    }

    pub fn remove(&mut self, at: usize) {
        let Some(id) = self.slots[at].take().and_then(|removed| removed.result) else { return };
        let is_inserted = at >= self.outline.draft.instructions.len();
        if is_inserted || self.outline.place_of(id) == Some(at) {
            self.gone.insert(id);
        }
    }

    /// What was removed stays removed.
    pub fn replace(&mut self, at: usize, new: Instruction) {
        if let Some(old) = &mut self.slots[at] {
            *old = Rc::new(Instruction { key: old.key, ..new });
        }
    }

    /// Those that go before the same place keep the order in which they were inserted.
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

    /// Removes a definition, and has its users use `substitute`.
    pub fn substitute(&mut self, at: usize, substitute: Id) {
        let substitute = self.resolve(substitute);
        let id = self.get(at).and_then(|old| old.result);
        let Some(id) = id.filter(|id| *id != substitute) else { return };
        self.remove(at);
        self.substitutes.insert(id, substitute);
    }

    /// This ends, because a substitute had none of its own when it was recorded.
    fn resolve(&self, mut id: Id) -> Id {
        while let Some(next) = self.substitutes.get(&id) {
            id = *next;
        }
        id
    }

    /// The id of a type or a constant for use inside functions. It is added if the module lacks it.
    pub fn declare(&mut self, op: Op, result_type: Option<Id>, operands: Vec<Word>) -> Id {
        let outline = self.outline;
        let declared = self.declared.get_or_insert_with(|| {
            let globals = outline.instructions().take(outline.end_of_globals());
            let entries = globals.filter_map(|(_, old)| {
                Some(((old.opcode, old.result_type, old.operands.clone()), old.result?))
            });
            entries.collect()
        });
        let declaration = (op as u32, result_type, operands.clone());
        if let Some(id) = declared.get(&declaration).filter(|id| !self.gone.contains(id)) {
            return *id;
        }
        let id = self.new_id();
        self.declared.get_or_insert_default().insert(declaration, id);
        let new = Instruction::new(op, result_type, Some(id), operands);
        self.insert_before(outline.end_of_globals(), new);
        id
    }

    /// The lowest free id. Raising the bound could cure a module whose fault is an id beyond it.
    pub fn new_id(&mut self) -> Id {
        let taken = self.taken_ids.get_or_insert_with(|| {
            let instructions = self.outline.instructions();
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

    /// Some constant of this type for use inside functions, if the type can have one.
    pub fn constant(&mut self, of_type: Id) -> Option<Id> {
        let outline = self.outline;
        if !outline.can_be_constant(of_type) || self.gone.contains(&of_type) {
            return None;
        }
        if let Some(known) = self.constants.get(&of_type).filter(|id| !self.gone.contains(id)) {
            return Some(*known);
        }
        let mut old = outline.users(of_type).iter().filter_map(|at| self.slots[*at].as_deref());
        let old = old.find(|old| old.role() == Role::Constant && old.result_type == Some(of_type));
        let id = match old.and_then(|old| old.result) {
            Some(id) => id,
            None => {
                let (op, operands) = simple_constant(outline.definition(of_type)?, 0);
                self.declare(op, Some(of_type), operands)
            }
        };
        self.constants.insert(of_type, id);
        Some(id)
    }

    /// `None` if the result cannot have this form.
    pub fn finish(mut self, form: Form) -> Option<Draft> {
        if form != Form::Any {
            self.mend(form)?;
        }
        if form == Form::Whole && self.lost_last_entry_point() {
            return None;
        }
        let old = self.outline.draft;
        let kept = (0..old.instructions.len()).map(|at| (at, true));
        let places = kept.chain(self.inserted_before.iter().map(|at| (*at, false)));
        let placed = places.zip(self.slots).filter_map(|(place, slot)| Some((place, slot?)));
        let mut placed = Vec::from_iter(placed);
        placed.sort_by_key(|(place, _)| *place);
        let bound = match self.last_new_id {
            0 => old.header.bound,
            last => old.header.bound.max(last + 1),
        };
        let draft = Draft {
            order: old.order,
            header: Header { bound, ..old.header },
            instructions: placed.into_iter().map(|(_, instruction)| instruction).collect(),
            tail: old.tail.clone(),
            next_key: self.next_key,
        };
        let fits = |new: &Rc<Instruction>| new.word_count() <= usize::from(u16::MAX);
        draft.instructions.iter().all(fits).then_some(draft)
    }

    /// Only a library is valid without one.
    fn lost_last_entry_point(&self) -> bool {
        let keeps_it_valid = |kept: &Rc<Instruction>| {
            kept.is(Op::EntryPoint)
                || kept.is(Op::Capability) && kept.bits(0) == Some(Capability::Linkage as u32)
        };
        self.outline.all(Op::EntryPoint).next().is_some()
            && !self.slots.iter().flatten().any(keeps_it_valid)
    }

    fn mend(&mut self, form: Form) -> Option<()> {
        for _ in 0..MENDING_PASSES {
            let mut is_sound = true;
            for at in 0..self.slots.len() {
                let is_broken =
                    |user: &Rc<Instruction>| user.uses().any(|id| self.gone.contains(&id));
                if let Some(user) = self.get(at).filter(is_broken) {
                    self.mend_user(at, &user, form)?;
                    is_sound = false;
                }
            }
            if is_sound {
                return Some(());
            }
        }
        None
    }

    fn mend_user(&mut self, at: usize, user: &Instruction, form: Form) -> Option<()> {
        let outline = self.outline;
        // What was said of an id does not hold for its substitute.
        if user.role() == Role::Annotation || outline.is_debug_information(user) {
            self.remove(at);
            return Some(());
        }
        let mut user = user.clone();
        if user.is(Op::EntryPoint) {
            let interface = user.operands.split_off(user.operands.len().min(2));
            let is_left = |word: &Word| word.id().is_none_or(|id| !self.gone.contains(&id));
            user.operands.extend(interface.into_iter().filter(is_left));
        }
        let place = match at.checked_sub(outline.draft.instructions.len()) {
            Some(inserted) => self.inserted_before[inserted],
            None => at,
        };
        let takes_constants = form == Form::Whole && place > outline.end_of_globals();
        let mended = user.map_ids(|id| {
            let id = self.resolve(id);
            let is_lost = takes_constants && self.gone.contains(&id);
            let value = outline.definition(id).filter(|old| is_lost && !old.is(Op::Function));
            value.and_then(|value| self.constant(value.result_type?)).unwrap_or(id)
        });
        if !mended.uses().any(|id| self.gone.contains(&id)) {
            self.replace(at, Instruction { result: user.result, ..mended });
        } else if form == Form::Whole && user.role() == Role::Frame && !user.is(Op::EntryPoint) {
            return None;
        } else {
            self.remove(at);
        }
        Some(())
    }
}

/// The opcode and operands of a constant of this type. An integer is `integer`, and all else is
/// true or zero.
pub fn simple_constant(of_type: &Instruction, integer: u32) -> (Op, Vec<Word>) {
    let number = |low: u32| {
        let high = of_type.bits(0).is_some_and(|width| width > 32).then_some(0);
        (Op::Constant, [low].into_iter().chain(high).map(Word::Literal).collect())
    };
    match of_type.op() {
        Some(Op::TypeBool) => (Op::ConstantTrue, Vec::new()),
        Some(Op::TypeInt) => number(integer),
        Some(Op::TypeFloat) => number(0),
        _ => (Op::ConstantNull, Vec::new()),
    }
}
