//! Inputs that once broke a parser. `fuzz/run` looks for more.

use crate::support::Scratch;
use shaderdump_format::spirv::MAGIC;

fn module(instructions: &[u32]) -> Vec<u8> {
    let words = [MAGIC, 0x1_0000, 0, 9, 0].into_iter().chain(instructions.iter().copied());
    words.flat_map(u32::to_le_bytes).collect()
}

#[test]
fn an_operation_that_no_constant_can_have_is_listed() {
    let scratch = Scratch::new();
    // An OpSpecConstantOp whose operation is OpConstant.
    scratch.write("odd.spv", module(&[5 << 16 | 52, 1, 2, 43, 7]));
    let line = "%2 = OpSpecConstantOp %1 Constant !7\n";
    assert_eq!(scratch.shaderdump(&["show", "odd.spv"]).expect(0, &[line]).stderr, "");
}
