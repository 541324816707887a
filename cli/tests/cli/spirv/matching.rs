//! `--ignore-ids` on SPIR-V.

use super::support::{Words, compiled};
use super::{changes, renumbered};
use rspirv::spirv::Op;
use shaderdump_spirv::{Instruction, Module};

const NONE: [&str; 0] = [];

/// Those that no other instruction needs in order to be decoded.
fn plain_instructions(module: &Words) -> Vec<Instruction> {
    let mut instructions = Module::read(&module.bytes()).instructions;
    let is_needed =
        |op| matches!(op, Op::TypeInt | Op::TypeFloat | Op::ExtInstImport | Op::Bitcast);
    instructions.retain(|instruction| !instruction.op().is_some_and(is_needed));
    instructions
}

#[test]
fn a_renumbering_is_no_change() {
    let (module, mut random) = (compiled().bytes(), fastrand::Rng::with_seed(1));
    for _ in 0..10 {
        assert_eq!(changes(&module, renumbered(&module, &mut random).bytes()), NONE);
    }
}

#[test]
fn a_deleted_instruction_is_one_line_whatever_is_renumbered() {
    let (module, mut random) = (compiled(), fastrand::Rng::with_seed(2));
    for instruction in plain_instructions(&module).iter().step_by(3) {
        let mut shorter = module.clone();
        shorter.0.drain(instruction.words.clone());
        let found = changes(module.bytes(), renumbered(&shorter.bytes(), &mut random).bytes());
        assert!(
            matches!(&found[..], [line] if line.starts_with('-')),
            "{instruction:?}: {found:#?}"
        );
    }
}

#[test]
fn a_use_of_another_id_is_never_hidden() {
    let (module, mut random) = (compiled(), fastrand::Rng::with_seed(3));
    let mut instructions = plain_instructions(&module);
    instructions.retain(|instruction| {
        !matches!(instruction.op(), Some(Op::Constant | Op::ExtInst | Op::Switch))
    });
    let defined = Vec::from_iter(instructions.iter().filter_map(|instruction| instruction.result));
    for (word, id) in instructions.iter().flat_map(|instruction| instruction.ids()).step_by(3) {
        let mut changed = module.clone();
        changed.0[word] = random.choice(&defined).unwrap().0;
        let found = changes(module.bytes(), renumbered(&changed.bytes(), &mut random).bytes());
        assert_eq!(found.len(), if changed.0[word] == id.0 { 0 } else { 2 }, "{found:#?}");
    }
}

/// The constants 1 and 2 with these ids, and then one more instruction.
fn with_constants([one, two]: [u32; 2], opcode: impl Into<u32>, operands: &[u32]) -> Vec<u8> {
    let mut module = Words::new(0);
    module.op(Op::TypeInt, &[1, 32, 0]);
    module.op(Op::Constant, &[1, one, 1]);
    module.op(Op::Constant, &[1, two, 2]);
    module.op(opcode, operands);
    module.bytes()
}

#[test]
fn the_diff_is_in_the_old_ids_and_marks_a_new_one_that_would_clash() {
    let old = with_constants([2, 3], Op::IAdd, &[1, 4, 2, 2]);
    let new = with_constants([7, 8], Op::ISub, &[1, 2, 7, 8]);
    assert_eq!(changes(old, new), ["-%4 = OpIAdd %1 %2 %2", "+%2' = OpISub %1 %2 %3"]);
}

#[test]
fn a_raw_word_may_be_an_id_but_an_unknown_enumerant_is_none() {
    let [old, new] = [[2, 3], [3, 2]].map(|ids| with_constants(ids, 65_000_u32, &[2]));
    assert_ne!(changes(old, new), NONE);
    let [old, new] = [[50, 3], [3, 50]].map(|ids| with_constants(ids, Op::Source, &[50, 1]));
    assert_eq!(changes(old, new), NONE);
}

#[test]
fn what_only_looks_like_an_id_or_is_no_valid_one_still_counts() {
    let [old, new] = ["%5", "%6"].map(|text| {
        let mut module = Words::new(0);
        module.op_with_text(Op::String, &[1], text);
        module.bytes()
    });
    assert_eq!(changes(old, new).len(), 2);
    let with_id = |id: u32| with_constants([2, id], Op::Nop, &[]);
    assert_eq!(changes(with_id(3), with_id(100)), ["+; Bound: too low"]);
    assert_ne!(changes(with_id(3), with_id(0)), NONE);
}

#[test]
fn modules_that_differ_only_past_their_damage_differ() {
    let module = compiled().bytes();
    let [old, new] = [1, 2].map(|word| [&module[..], &[0, 0, 0, 0, word, 0, 0, 0]].concat());
    assert_eq!(changes(old, new), ["-!1", "+!2"]);
}
