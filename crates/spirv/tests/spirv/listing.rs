//! What a listing says, and that it leaves nothing out.

use crate::support::{Words, compiled, lines, listing};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::Op;
use std::collections::HashMap;

#[test]
fn a_literal_is_printed_by_its_type() {
    let (int, float) = (Op::TypeInt, Op::TypeFloat);
    let cases: &[(Op, &[u32], &[u32], &str)] = &[
        (int, &[32, 0], &[u32::MAX], "4294967295"),
        (int, &[8, 1], &[0xFFFF_FF80], "-128"),
        (int, &[8, 1], &[0x80], "!128"),
        (int, &[16, 0], &[0x1_0001], "!0x00010001"),
        (int, &[64, 1], &[0, 0xFFFF_FFFF], "-4294967296"),
        (int, &[64, 0], &[1], "!1"),
        (int, &[128, 0], &[1, 2, 3, 4], "!1 !2 !3 !4"),
        (float, &[16], &[0x3E00], "1.5"),
        (float, &[16], &[0x8001], "-5.9604645e-8"),
        (float, &[16], &[0xFC00], "-inf"),
        (float, &[16, 0], &[0x4060], "3.5"),
        (float, &[8, 4214], &[0x7E], "448.0"),
        (float, &[8, 4214], &[0xFF], "-nan(0x7)"),
        (float, &[8, 4215], &[0x7B], "57344.0"),
        (float, &[8, 9999], &[0x7B], "!123"),
        (float, &[32], &[0x8000_0000], "-0.0"),
        (float, &[32], &[0x7FC0_0000], "nan(0x400000)"),
        (float, &[32], &[0xFFFF_FFFF], "-nan(0x7fffff)"),
        (float, &[64], &[0x9999_999A, 0x3FB9_9999], "0.1"),
        (float, &[64], &[1, 0x7FF0_0000], "nan(0x1)"),
    ];
    for (op, of, value, text) in cases {
        let mut module = Words::new(0);
        module.op(*op, &[&[1], *of].concat());
        module.op(Op::Constant, &[&[1, 2], *value].concat());
        assert_eq!(lines(&module)[1], format!("%2 = OpConstant %1 {text}"));
    }
}

#[test]
fn the_cases_of_a_switch_have_the_type_of_its_selector() {
    for (width, case) in [(32, &[-3_i32 as u32][..]), (64, &[-3_i32 as u32, u32::MAX])] {
        let mut module = Words::new(0);
        module.op(Op::TypeInt, &[1, width, 1]);
        module.op(Op::Load, &[1, 2, 9]);
        module.op(Op::Switch, &[&[2, 3], case, &[4], case, &[5]].concat());
        assert_eq!(lines(&module)[2], "OpSwitch %2 %3 -3 %4 -3 %5");
    }
}

#[test]
fn extended_instructions_have_the_names_and_operands_of_their_set() {
    let cases: &[(&str, &[u32], &str)] = &[
        ("GLSL.std.450", &[31, 5], "Sqrt %5"),
        ("GLSL.std.450", &[999, 5], "999 !5"),
        ("OpenCL.std", &[61, 5], "sqrt %5"),
        ("OpenCL.std", &[171, 5, 6, 4], "vloadn %5 %6 4"),
        ("OpenCL.DebugInfo.100", &[1, 1, 4, 9, 5], "DebugCompilationUnit 1 4 %9 HLSL"),
        ("OpenCL.DebugInfo.100", &[2, 5, 6, 4], "DebugTypeBasic %5 %6 Signed"),
        ("DebugInfo", &[2, 5, 6, 4], "DebugTypeBasic %5 %6 Float"),
        (
            "OpenCL.DebugInfo.100",
            &[8, 0x82, 6],
            "DebugTypeFunction FlagIsPrivate|FlagPrototyped %6",
        ),
        ("NonSemantic.DebugPrintf", &[1, 5, 6], "DebugPrintf %5 %6"),
        ("NonSemantic.Shader.DebugInfo.102", &[2, 5, 6, 7, 8, 9], "DebugTypeBasic %5 %6 %7 %8 %9"),
        ("NonSemantic.Future", &[7, 5], "7 %5"),
        ("Future", &[7, 5], "7 !5"),
    ];
    for (set, operands, text) in cases {
        let mut module = Words::new(0);
        module.op_with_text(Op::ExtInstImport, &[1], set);
        module.op(Op::ExtInst, &[&[2, 3, 1], *operands].concat());
        assert_eq!(lines(&module)[1], format!("%3 = OpExtInst %2 %1 {text}"));
    }
}

/// Remembers listings, and fails if other bytes have had the same one.
#[derive(Default)]
struct Seen(HashMap<String, Vec<u8>>);

impl Seen {
    #[track_caller]
    fn add(&mut self, bytes: Vec<u8>) {
        let text = listing(&bytes);
        let first = self.0.entry(text.clone()).or_insert_with(|| bytes.clone());
        assert!(*first == bytes, "two modules share this listing:\n{text}");
    }
}

/// A short module with every kind of operand.
fn varied() -> Words {
    let mut module = Words::new(8);
    module.op_with_text(Op::ExtInstImport, &[1], "OpenCL.DebugInfo.100");
    module.op_with_text(Op::Source, &[2, 450, 1], "a\nb\\c");
    module.op(Op::TypeFloat, &[2, 16]);
    module.op(Op::TypeInt, &[3, 48, 1]);
    module.op(Op::Constant, &[2, 4, 0x7E01]);
    module.op(Op::Constant, &[3, 5, 7, 0]);
    module.op(Op::SpecConstantOp, &[3, 6, 81, 5, 1]);
    module.op(Op::ExtInst, &[2, 7, 1, 8, 3, 4]);
    module.op(Op::Load, &[3, 8, 5, 2, 4]);
    module.op(Op::Switch, &[8, 9, 1, 0, 9]);
    module.op(65_000_u32, &[1]);
    module
}

#[test]
fn changing_any_word_changes_the_listing() {
    let mut random = fastrand::Rng::with_seed(11);
    for (module, every_bit) in [(varied(), true), (compiled(), false)] {
        let mut seen = Seen::default();
        seen.add(module.bytes());
        for (at, word) in module.0.iter().enumerate() {
            let bits = if every_bit { Vec::from_iter(0..32) } else { vec![random.u32(0..32)] };
            let flipped = bits.into_iter().map(|bit| word ^ 1 << bit);
            for other in flipped.chain([random.u32(..), random.u32(..100)]) {
                let mut changed = module.clone();
                changed.0[at] = other;
                seen.add(changed.bytes());
            }
        }
    }
}

#[test]
fn byte_order_cuts_and_trailing_bytes_change_the_listing() {
    let (module, mut seen) = (varied(), Seen::default());
    for bytes in [module.bytes(), module.0.iter().flat_map(|word| word.to_be_bytes()).collect()] {
        for length in 0..=bytes.len() {
            for tail in [&[][..], &[0], &[1], &[0, 0, 0, 0]] {
                seen.add([&bytes[..length], tail].concat());
            }
        }
    }
}

#[test]
fn no_two_values_of_an_enumeration_or_of_a_small_float_print_alike() {
    let mut module = Words::new(0);
    for (id, of) in [(1, &[16][..]), (2, &[16, 0]), (3, &[8, 4214]), (4, &[8, 4215])] {
        module.op(Op::TypeFloat, &[&[id], of].concat());
        for bits in 0..1 << of[0] {
            module.op(Op::Constant, &[id, 9, bits]);
        }
    }
    // Each kind is tried in the first instruction that has it after nothing but plain words.
    let mut tried = Vec::new();
    for entry in INSTRUCTION_TABLE.iter() {
        for (at, kind) in entry.operands.iter().map(|operand| operand.kind).enumerate() {
            let name = format!("{kind:?}");
            if name.starts_with("Pair")
                || (name.starts_with("Literal") && kind != OperandKind::LiteralInteger)
            {
                break;
            }
            if !name.starts_with("Id") && !tried.contains(&kind) {
                tried.push(kind);
                for value in (0..128).chain((7..32).map(|bit| 1 << bit)) {
                    module.op(entry.opcode, &[vec![0; at], vec![value]].concat());
                }
            }
        }
    }
    let mut lines = lines(&module);
    lines.sort_unstable();
    assert!(tried.len() > 25, "{tried:?}");
    assert_eq!(lines.windows(2).find(|pair| pair[0] == pair[1]), None);
}
