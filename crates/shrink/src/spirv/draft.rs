//! A module as a list of instructions. One that was just read gives back the bytes that it came from.

use super::instruction::{Instruction, Key, Role};
use rspirv::spirv::Op;
use shaderdump_format::spirv::MAGIC;
use shaderdump_spirv::{ByteOrder, Header, Id, Module};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Draft {
    pub order: ByteOrder,
    pub header: Header,
    /// Shared, since a candidate differs from the best draft in few of them.
    pub instructions: Vec<Rc<Instruction>>,
    /// What follows the last whole instruction of a damaged module.
    pub tail: Rc<[u8]>,
    pub next_key: Key,
}

/// The instructions and words of four tiers: parameters, all the rest, types, and constants.
///
/// Only a lighter draft is ever tried, so shrinking ends. By this order a step may add a variable to
/// get rid of a parameter, and a type or a constant to get rid of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight([(usize, usize); 4]);

impl Draft {
    /// `None` if there is no whole header.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let module = Module::read(bytes);
        let decoded = module.instructions.iter().enumerate();
        let mut instructions = Vec::from_iter(
            decoded.map(|(key, one)| Instruction::from_decoded(key, one, &module.words)),
        );
        infer_results(&mut instructions);
        let tail_length = module.unread_words().len() * 4 + module.partial_word.len();
        Some(Self {
            order: module.order,
            header: module.header?,
            instructions: instructions.into_iter().map(Rc::new).collect(),
            tail: bytes[bytes.len() - tail_length..].into(),
            next_key: module.instructions.len(),
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Header { version, generator, bound, schema } = self.header;
        let body = self.instructions.iter().flat_map(|instruction| instruction.words());
        let mut bytes = Vec::new();
        for word in [MAGIC, version, generator, bound, schema].into_iter().chain(body) {
            bytes.extend_from_slice(&match self.order {
                ByteOrder::Little => word.to_le_bytes(),
                ByteOrder::Big => word.to_be_bytes(),
            });
        }
        bytes.extend_from_slice(&self.tail);
        bytes
    }

    pub fn weight(&self) -> Weight {
        let mut tiers = [(0, 0); 4];
        for instruction in &self.instructions {
            let (count, words) = &mut tiers[match instruction.role() {
                Role::Constant => 3,
                Role::Type => 2,
                _ if instruction.is(Op::FunctionParameter) => 0,
                _ => 1,
            }];
            *count += 1;
            // A plain model is no shorter, but must count as progress.
            *words +=
                instruction.word_count() + usize::from(instruction.with_plain_model().is_some());
        }
        Weight(tiers)
    }

    /// A sum over the instructions. So the difference of two digests depends only on what was
    /// changed, and not on the rest of the module.
    pub fn digest(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.instructions.iter().map(|one| hasher.hash_one(one)).fold(0, u64::wrapping_add)
    }
}

/// An instruction that the grammar lacks most likely defines an id if it has one in the place of a
/// result that others use and none defines. Knowing that keeps it together with its users.
fn infer_results(instructions: &mut [Instruction]) {
    let mut undefined: HashSet<Id> = instructions.iter().flat_map(Instruction::uses).collect();
    for id in instructions.iter().filter_map(|one| one.result) {
        undefined.remove(&id);
    }
    for unknown in instructions.iter_mut().filter(|one| one.op().is_none()) {
        let leading = Vec::from_iter(unknown.possible_uses().take(2));
        if let Some(index) = leading.iter().position(|id| undefined.remove(id)) {
            unknown.result_type = leading[..index].first().copied();
            unknown.result = Some(leading[index]);
            unknown.operands.drain(..=index);
        }
    }
}
