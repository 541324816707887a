//! Inputs that once broke a parser. `fuzz/run` looks for more.

use crate::support::Scratch;
use shaderdump::format::spirv::MAGIC;

fn module(instructions: &[u32]) -> Vec<u8> {
    let words = [MAGIC, 0x1_0000, 0, 9, 0].into_iter().chain(instructions.iter().copied());
    words.flat_map(u32::to_le_bytes).collect()
}

#[test]
fn an_operand_that_rspirv_panics_on_is_only_a_broken_module() {
    let scratch = Scratch::new();
    // An OpSpecConstantOp whose operation is OpConstant.
    scratch.write("odd.spv", module(&[5 << 16 | 52, 1, 2, 43, 7]));
    let why = "broken at byte 20 (0x14): OpSpecConstantOp cannot be decoded";
    assert_eq!(scratch.shaderdump(&["show", "odd.spv"]).expect(0, &[why]).stderr, "");
}
