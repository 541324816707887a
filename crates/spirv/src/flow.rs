//! The control-flow graph: the functions of a module, their blocks, and the branches between those.
//!
//! [`functions`] finds the functions and blocks in any list of [`FlowInstruction`]s, so it serves
//! both a decoded [`Module`] and the reducer's editable one. [`graphs`] resolves the branches of
//! those blocks to edges, for drawing.
//!
//! Nothing is validated. A function ends at its `OpFunctionEnd` or else where the next one begins,
//! and a block ends where the next one begins, whether or not it has a terminator.

use crate::instruction::{Id, Instruction, Value};
use crate::module::Module;
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::Op;
use std::collections::HashMap;
use std::ops::Range;

/// What the graph needs to know of an instruction.
pub trait FlowInstruction {
    /// Returns the opcode, or `None` for an instruction that is to have no part in control flow.
    fn flow_op(&self) -> Option<Op>;

    fn result_id(&self) -> Option<Id>;

    /// Returns the operands that are ids, each with its index among all operands.
    fn id_operands(&self) -> impl Iterator<Item = (usize, Id)>;

    fn is_terminator(&self) -> bool {
        self.flow_op().is_some_and(is_block_terminator)
    }

    fn is_merge(&self) -> bool {
        matches!(self.flow_op(), Some(Op::SelectionMerge | Op::LoopMerge))
    }

    /// Returns the labels that a branch leads to, or that a merge instruction names.
    fn targets(&self) -> impl Iterator<Item = Id> {
        target_operands(self).map(|(_, label)| label)
    }
}

/// Returns the targets of `instruction`, each with the index of its operand.
fn target_operands(
    instruction: &(impl FlowInstruction + ?Sized),
) -> impl Iterator<Item = (usize, Id)> {
    let ids_to_skip = match instruction.flow_op() {
        Some(Op::Branch | Op::SelectionMerge | Op::LoopMerge) => 0,
        // The condition or the selector comes first.
        Some(Op::BranchConditional | Op::Switch) => 1,
        _ => usize::MAX,
    };
    instruction.id_operands().skip(ids_to_skip)
}

impl FlowInstruction for Instruction {
    fn flow_op(&self) -> Option<Op> {
        self.op()
    }

    fn result_id(&self) -> Option<Id> {
        self.result
    }

    fn id_operands(&self) -> impl Iterator<Item = (usize, Id)> {
        (0..self.operands.len()).filter_map(|index| Some((index, self.id(index)?)))
    }
}

/// A function. Each `usize` is an index into the instructions that [`functions`] was given.
pub struct Function {
    /// `%0`, which is never a valid id, if the `OpFunction` was cut before its result.
    pub id: Id,
    /// From the `OpFunction` to the `OpFunctionEnd`, both included.
    pub range: Range<usize>,
    /// The `OpFunctionParameter`s before the first block.
    pub parameters: Vec<usize>,
    /// In the order of the module, so the entry block is first.
    pub blocks: Vec<Block>,
}

/// A basic block. Each `usize` is an index into the instructions that [`functions`] was given.
pub struct Block {
    /// `%0` if the `OpLabel` was cut before its result.
    pub label: Id,
    /// From the `OpLabel` up to the next one, or up to the end of the function.
    pub range: Range<usize>,
    /// The `OpSelectionMerge` or `OpLoopMerge`. If a damaged block has several, it is the last.
    pub merge: Option<usize>,
    /// The branch, return or the like. If a damaged block has several, it is the last.
    pub terminator: Option<usize>,
}

/// Splits `instructions` into functions and blocks.
pub fn functions<'a, I: FlowInstruction + 'a>(
    instructions: impl IntoIterator<Item = &'a I>,
) -> Vec<Function> {
    let (mut functions, mut is_in_function) = (Vec::new(), false);
    for (at, instruction) in instructions.into_iter().enumerate() {
        let (op, id) = (instruction.flow_op(), instruction.result_id().unwrap_or(Id(0)));
        if op == Some(Op::Function) {
            functions.push(Function { id, range: at..at, parameters: vec![], blocks: vec![] });
            is_in_function = true;
        }
        let (true, Some(function)) = (is_in_function, functions.last_mut()) else { continue };
        function.range.end = at + 1;
        match (op, function.blocks.last_mut()) {
            (Some(Op::FunctionEnd), _) => is_in_function = false,
            (Some(Op::FunctionParameter), None) => function.parameters.push(at),
            (Some(Op::Label), _) => {
                let range = at..at + 1;
                function.blocks.push(Block { label: id, range, merge: None, terminator: None });
            }
            (_, Some(block)) => {
                block.range.end = at + 1;
                if instruction.is_merge() {
                    block.merge = Some(at);
                } else if instruction.is_terminator() {
                    block.terminator = Some(at);
                }
            }
            (_, None) => {}
        }
    }
    functions
}

/// A [`Function`] with its labels resolved, ready to be drawn.
pub struct Graph {
    /// From an `OpName` or an entry point.
    pub name: Option<String>,
    /// The byte at which the `OpFunction` starts.
    pub offset: usize,
    /// One for each of [`Function::blocks`].
    pub nodes: Vec<Node>,
}

/// A [`Block`] in a [`Graph`]. It refers to other blocks by their indices in [`Graph::nodes`].
pub struct Node {
    pub bytes: Range<usize>,
    /// A branch to an id that is no label of the same function has no edge.
    pub edges: Vec<Edge>,
    /// The merge block, if this block is the header of a selection or a loop.
    pub merge: Option<usize>,
    /// The continue target, if this block is the header of a loop.
    pub continue_target: Option<usize>,
}

pub struct Edge {
    pub target: usize,
    /// `true`, `false`, `default` or a case's value. Empty if the branch has no condition.
    pub condition: String,
}

/// Returns the graph of each function that has a body.
pub fn graphs(module: &Module) -> Vec<Graph> {
    let named = module.instructions.iter().filter_map(|instruction| match instruction.op()? {
        Op::EntryPoint => instruction.id(1).zip(instruction.text(2)),
        Op::Name => instruction.id(0).zip(instruction.text(1)),
        _ => None,
    });
    let names: HashMap<Id, &[u8]> = named.collect();

    let mut graphs = Vec::new();
    for function in functions(&module.instructions) {
        if function.blocks.is_empty() {
            continue;
        }
        let bodies = function.blocks.iter().map(|block| &module.instructions[block.range.clone()]);
        let labels = bodies.clone().enumerate();
        let node_of = labels.filter_map(|(node, body)| Some((body[0].result?, node))).collect();
        let first = &module.instructions[function.range.start];
        let name = first.result.and_then(|id| names.get(&id));
        graphs.push(Graph {
            name: name.map(|name| String::from_utf8_lossy(name).into_owned()),
            offset: first.offset(),
            nodes: bodies.map(|body| node(body, &node_of)).collect(),
        });
    }
    graphs
}

/// Makes the node of the block whose instructions are `body`.
///
/// A block that has lost a label holds several branches and merge instructions. So that the drawing
/// shows where they all lead, this reads the whole body, and not only [`Block::terminator`].
fn node(body: &[Instruction], node_of: &HashMap<Id, usize>) -> Node {
    let mut edges = Vec::new();
    for branch in body.iter().filter(|instruction| instruction.is_terminator()) {
        for (operand, label) in target_operands(branch) {
            if let Some(&target) = node_of.get(&label) {
                edges.push(Edge { target, condition: condition(branch, operand) });
            }
        }
    }
    let resolve = |merge: Option<&Instruction>, operand| node_of.get(&merge?.id(operand)?).copied();
    Node {
        bytes: body[0].offset()..body[body.len() - 1].words.end * 4,
        edges,
        merge: resolve(body.iter().find(|instruction| instruction.is_merge()), 0),
        continue_target: resolve(body.iter().find(|it| it.op() == Some(Op::LoopMerge)), 1),
    }
}

/// Says when `branch` goes to the label in its operand with the index `operand`.
fn condition(branch: &Instruction, operand: usize) -> String {
    match (branch.op(), operand) {
        (Some(Op::BranchConditional), 1) => "true".to_owned(),
        (Some(Op::BranchConditional), _) => "false".to_owned(),
        (Some(Op::Switch), 1) => "default".to_owned(),
        (Some(Op::Switch), _) => match branch.value(operand - 1) {
            Some(Value::Number(number)) => number.to_string(),
            _ => "?".to_owned(),
        },
        _ => String::new(),
    }
}
