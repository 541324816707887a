//! The blocks of each function, and the branches between them.
//!
//! As everywhere here, nothing is validated. A block ends where the next one begins, whether or not it
//! has a terminator, and a branch to an id that is no label of its function is no edge.

use crate::instruction::{Id, Instruction, Value};
use crate::module::Module;
use rspirv::spirv::Op;
use std::collections::HashMap;
use std::ops::Range;

pub struct Function {
    /// From an `OpName` or an entry point.
    pub name: Option<String>,
    /// The byte at which its `OpFunction` starts.
    pub offset: usize,
    /// In the order of the module, so the entry is first.
    pub nodes: Vec<Node>,
}

/// Other blocks are given by their places in the function.
pub struct Node {
    pub bytes: Range<usize>,
    pub edges: Vec<Edge>,
    /// Where the selection or the loop that it heads ends.
    pub merge: Option<usize>,
    /// Only the header of a loop has one.
    pub continue_target: Option<usize>,
}

pub struct Edge {
    pub target: usize,
    /// `true`, `false`, `default` or a case's value. Empty if the branch has no condition.
    pub condition: String,
}

fn targets(instruction: &Instruction) -> Vec<(Id, String)> {
    let condition = |index: usize| match (instruction.op()?, index) {
        (Op::Branch, 0) => Some(String::new()),
        (Op::BranchConditional, 1) => Some("true".to_owned()),
        (Op::BranchConditional, 2) => Some("false".to_owned()),
        (Op::Switch, 1) => Some("default".to_owned()),
        (Op::Switch, 2..) => Some(match instruction.value(index - 1)? {
            Value::Number(number) => number.to_string(),
            Value::Literal(word) => word.to_string(),
            _ => "?".to_owned(),
        }),
        _ => None,
    };
    let target = |index: usize| instruction.id(index).zip(condition(index));
    (0..instruction.operands.len()).filter_map(target).collect()
}

fn blocks(body: &[Instruction]) -> Vec<Node> {
    let is_label = |instruction: &Instruction| instruction.op() == Some(Op::Label);
    let pieces = body.chunk_by(|_, next| !is_label(next)).filter(|piece| is_label(&piece[0]));
    let pieces = Vec::from_iter(pieces);
    let labels = pieces.iter().enumerate().filter_map(|(at, piece)| Some((piece[0].result?, at)));
    let places: HashMap<Id, usize> = labels.collect();
    let block = |piece: &&[Instruction]| {
        let place_in = |ops: &[Op], operand: usize| {
            let found = piece.iter().find(|it| it.op().is_some_and(|op| ops.contains(&op)))?;
            places.get(&found.id(operand)?).copied()
        };
        let edge = |(id, condition)| Some(Edge { target: *places.get(&id)?, condition });
        Node {
            bytes: piece[0].offset()..piece[piece.len() - 1].words.end * 4,
            edges: piece.iter().flat_map(targets).filter_map(edge).collect(),
            merge: place_in(&[Op::SelectionMerge, Op::LoopMerge], 0),
            continue_target: place_in(&[Op::LoopMerge], 1),
        }
    };
    pieces.iter().map(block).collect()
}

/// The functions that have a body.
pub fn graphs(module: &Module) -> Vec<Function> {
    let named = module.instructions.iter().filter_map(|instruction| match instruction.op()? {
        Op::EntryPoint => instruction.id(1).zip(instruction.text(2)),
        Op::Name => instruction.id(0).zip(instruction.text(1)),
        _ => None,
    });
    let names: HashMap<Id, &[u8]> = named.collect();
    let is_border = |it: &Instruction| matches!(it.op(), Some(Op::Function | Op::FunctionEnd));
    let bodies = module.instructions.chunk_by(|_, next| !is_border(next));
    let functions = bodies.filter(|body| body[0].op() == Some(Op::Function)).map(|body| {
        let name = body[0].result.and_then(|id| names.get(&id));
        let name = name.map(|name| String::from_utf8_lossy(name).into_owned());
        Function { name, offset: body[0].offset(), nodes: blocks(body) }
    });
    functions.filter(|function| !function.nodes.is_empty()).collect()
}
