//! The commands that judge SPIR-V by its listing.

use super::{Words, renumbered};
use crate::support::Scratch;
use rspirv::spirv::Op;
use shaderdump::{DumpType, Printer, pass, shader, spirv};

/// A module that adds or subtracts, after a capability from the future.
fn computing(op: Op) -> Words {
    let mut module = Words::new(0);
    module.op(Op::Capability, &[6999]);
    module.op_with_text(Op::Name, &[2], "gain");
    module.op(Op::TypeFloat, &[1, 32]);
    module.op(Op::Constant, &[1, 2, 0x7FC0_0000]);
    module.op(op, &[1, 3, 2, 2]);
    module
}

/// A run in which the pass `opt` turns an adding module into `result`, and renumbers it.
fn run(scratch: &Scratch, folder: &str, result: &Words, seed: u64) {
    let mut words = computing(Op::FAdd).0;
    let sh = shader!(in scratch.registry(folder, &[]), "blur", spirv(&words));
    let passes = sh.passes(Printer::spirv(|words: &Vec<u32>| words.clone()));
    passes.dump(DumpType::TRANSLATED_IR_TEXT, "parsed", &words);
    let result = renumbered(&result.bytes(), &mut fastrand::Rng::with_seed(seed)).0;
    pass!(passes, "opt", ir = &mut words, *ir = result);
    sh.finish();
}

#[test]
fn a_change_after_an_unknown_operand_is_found_and_a_renumbering_is_not() {
    let scratch = Scratch::new();
    let mut other_nan = computing(Op::FAdd);
    *other_nan.0.iter_mut().find(|word| **word == 0x7FC0_0000).unwrap() += 1;
    run(&scratch, "a", &computing(Op::FAdd), 1);
    run(&scratch, "same", &computing(Op::FAdd), 2);
    run(&scratch, "wrong", &computing(Op::FSub), 3);
    run(&scratch, "nan", &other_nan, 4);
    let command = |line: &str| scratch.shaderdump(&Vec::from_iter(line.split(' ')));
    command("diff a same").expect(1, &[]);
    command("diff a same --ignore-ids").expect(0, &[]);
    command("diff a wrong --ignore-ids").expect(1, &["opt:1", "OpFSub"]);
    command("diff a nan --ignore-ids").expect(1, &["nan(0x400001)"]);
    command("log blur -r wrong --ignore-ids --names")
        .expect(0, &["-    %3 = OpFAdd %1 %gain.2 %gain.2\n+", " = OpFSub %1 %gain.2 %gain.2\n"]);
    command("grep OpFSub.*gain -r wrong --names").expect(0, &["appears in opt:1"]);
    command("show blur parsed -r a --names").expect(0, &["%gain.2 = OpConstant"]);
}
