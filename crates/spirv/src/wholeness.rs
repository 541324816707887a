//! What a module must have for a driver to read it to its end: [`Wholeness`] checks that, and
//! [`with_empty_entry_points`] makes a module of nothing else.

use crate::{Instruction, Module};
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{ExecutionMode, ExecutionModel, Op};
use shaderdump_format::spirv::MAGIC;
use std::collections::BTreeMap;

/// Which parts of a valid module some module has. `spirv-val` stops at the first error, so it says nothing of these in a
/// module that is invalid from the start.
#[derive(Clone, Copy)]
pub struct Wholeness([bool; 6]);

impl Wholeness {
    pub fn of(bytes: &[u8]) -> Self {
        let module = Module::read(bytes);
        let ops = Vec::from_iter(
            module
                .instructions
                .iter()
                .filter_map(Instruction::op)
                .filter(|op| !matches!(op, Op::Line | Op::NoLine)),
        );
        let has = |wanted: &[Op]| ops.iter().any(|op| wanted.contains(op));
        let is_in_order = |pair: &[Op]| {
            let is_header = matches!(pair[0], Op::Function | Op::FunctionParameter);
            match pair[1] {
                Op::Label => is_header || is_block_terminator(pair[0]),
                Op::FunctionParameter => is_header,
                Op::FunctionEnd => is_block_terminator(pair[0]),
                _ => !is_header && !is_block_terminator(pair[0]),
            }
        };
        let count = |wanted: Op| ops.iter().filter(|op| **op == wanted).count();
        Self([
            module.looks_whole(),
            has(&[Op::Capability]),
            has(&[Op::MemoryModel]),
            has(&[Op::ExecutionMode, Op::ExecutionModeId]),
            count(Op::Function) == count(Op::FunctionEnd),
            ops.windows(2).all(is_in_order),
        ])
    }

    pub fn contains(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(has, is_needed)| *has || !is_needed)
    }
}

/// A module with the entry points of `bytes`, in which each does nothing. An empty file would crash many a driver.
pub fn with_empty_entry_points(bytes: &[u8]) -> Option<Vec<u8>> {
    let module = Module::read(bytes);
    let [void, function_type, function, label] = [1, 2, 3, 4];
    let mut words = vec![MAGIC, module.header?.version, 0, 5, 0];
    let mut add = |op: Op, operands: &[u32]| {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    };
    let mut modes = BTreeMap::new();
    for instruction in &module.instructions {
        match (instruction.op(), &module.words[instruction.words.clone()][1..]) {
            (Some(op @ (Op::Capability | Op::Extension | Op::MemoryModel)), operands) => {
                add(op, operands)
            }
            (Some(Op::EntryPoint), [model, _, rest @ ..]) => {
                let name = rest.split_inclusive(|word| word >> 24 == 0).next()?;
                add(Op::EntryPoint, &[&[*model, function], name].concat());
                if *model == ExecutionModel::GLCompute as u32 {
                    modes.insert(ExecutionMode::LocalSize as u32, &[1, 1, 1][..]);
                }
            }
            (Some(Op::ExecutionMode), [_, mode, operands @ ..]) => {
                _ = modes.insert(*mode, operands)
            }
            _ => {}
        }
    }
    for (mode, operands) in modes {
        add(Op::ExecutionMode, &[&[function, mode], operands].concat());
    }
    add(Op::TypeVoid, &[void]);
    add(Op::TypeFunction, &[function_type, void]);
    add(Op::Function, &[void, function, 0, function_type]);
    add(Op::Label, &[label]);
    add(Op::Return, &[]);
    add(Op::FunctionEnd, &[]);
    Some(words.iter().flat_map(|word| word.to_le_bytes()).collect())
}
