//! The control-flow graph of whole and of damaged functions.

use crate::support::Words;
use rspirv::spirv::Op;
use shaderdump_spirv::{Id, Module, flow};

/// A function with an `if`. `second_label` has the operands of the `OpLabel` of its body.
fn selection(second_label: Option<&[u32]>) -> Module {
    let mut words = Words::new(0);
    words.op(Op::Function, &[1, 2, 0, 3]);
    words.op(Op::FunctionParameter, &[4, 5]);
    words.op(Op::Label, &[10]);
    words.op(Op::SelectionMerge, &[12, 0]);
    words.op(Op::BranchConditional, &[5, 11, 12]);
    if let Some(operands) = second_label {
        words.op(Op::Label, operands);
    }
    words.op(Op::Branch, &[12]);
    words.op(Op::Label, &[12]);
    words.op(Op::Return, &[]);
    words.op(Op::FunctionEnd, &[]);
    Module::read(&words.bytes())
}

/// Each edge as `from>to`, followed by its condition.
fn edges(module: &Module) -> Vec<String> {
    let mut edges = Vec::new();
    for (from, node) in flow::graphs(module)[0].nodes.iter().enumerate() {
        edges.extend(node.edges.iter().map(|to| format!("{from}>{}{}", to.target, to.condition)));
    }
    edges
}

#[test]
fn a_function_is_split_into_parameters_and_blocks() {
    let module = selection(Some(&[11]));
    let [function] = &flow::functions(&module.instructions)[..] else { panic!("one function") };
    assert_eq!((function.id, &function.range), (Id(2), &(0..10)));
    assert_eq!(function.parameters, [1]);
    let blocks = function.blocks.iter().map(|it| (it.range.clone(), it.merge, it.terminator));
    assert!(blocks.eq([(2..5, Some(3), Some(4)), (5..7, None, Some(6)), (7..9, None, Some(8))]));
    assert_eq!(edges(&module), ["0>1true", "0>2false", "1>2"]);
}

#[test]
fn a_label_without_an_id_starts_a_block_that_nothing_leads_to() {
    assert_eq!(edges(&selection(Some(&[]))), ["0>2false", "1>2"]);
}

#[test]
fn a_block_that_lost_a_label_has_the_edges_of_all_its_branches() {
    assert_eq!(edges(&selection(None)), ["0>1false", "0>1"]);
}
