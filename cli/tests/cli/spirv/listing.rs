//! The store's `Listing` of a module: its text, its offsets, and where the module is broken.

use super::support::{Words, lines};
use rspirv::spirv::Op;
use shaderdump_store::{IdStyle, Listing};

#[test]
fn what_is_unknown_is_raw_and_the_rest_is_read() {
    let cases: &[(u32, &[u32], &str)] = &[
        (Op::Capability as u32, &[69_999], "OpCapability !0x0001116f"),
        (65_000, &[1, 2], "OpUnknown(65000) !1 !2"),
        (Op::TypePointer as u32, &[1, 9999, 2], "%1 = OpTypePointer !9999 %2"),
        (Op::Decorate as u32, &[1, 9999, 2], "OpDecorate %1 !9999 !2"),
        (Op::Store as u32, &[1, 2, 0x4002, 8], "OpStore %1 %2 !16386 !8"),
        (Op::Store as u32, &[1, 2, 0xA, 8, 3], "OpStore %1 %2 Aligned|MakePointerAvailable 8 %3"),
        (Op::Store as u32, &[1], "OpStore %1 ; an operand is missing"),
        (Op::Return as u32, &[7], "OpReturn !7"),
        (
            Op::SpecConstantOp as u32,
            &[1, 2, 79, 3, 3, 1, 0],
            "%2 = OpSpecConstantOp %1 VectorShuffle %3 %3 1 0",
        ),
        (Op::Name as u32, &[1, 0x6161_6161], "OpName %1 !0x61616161"),
        (Op::Name as u32, &[1, 0x0062_0061], r#"OpName %1 "a\0b""#),
        (Op::Name as u32, &[1, 0x001B_22E9], r#"OpName %1 "\xe9\"\u{1b}""#),
    ];
    for (opcode, operands, text) in cases {
        let mut module = Words::new(0);
        module.op(*opcode, operands);
        module.op(Op::FunctionEnd, &[]);
        assert_eq!(lines(&module), [text, "OpFunctionEnd"]);
        assert_eq!(Listing::of("a", &module.bytes()).broken_at, None);
    }
}

#[test]
fn what_follows_a_bad_word_count_is_shown_raw() {
    let mut module = Words::new(0);
    module.0.extend([Op::Store as u32, 7, 8]);
    let shown = Listing::of("a", &[&module.bytes()[..], &[0xAB]].concat());
    let end = "; broken at byte 20 (0x14): OpStore has a word count of 0\n         !7 !8 ; the last bytes are ab\n";
    assert!(shown.text.ends_with(end), "{}", shown.text);
    assert_eq!(shown.broken_at.and_then(|offset| shown.line_at(offset)), Some(3));
}

#[test]
fn embedded_source_is_shown_as_lines() {
    let mut module = Words::new(0);
    module.op_with_text(Op::Source, &[2, 450, 1], b"one\r\n\tOpReturn\ncaf\xC3");
    module.op_with_text(Op::SourceContinued, &[], b"\xA9\n");
    let source = [r#""one\r\n""#, "\"\tOpReturn\\n\"", r#""caf\xc3""#];
    assert_eq!(
        lines(&module),
        [&["OpSource GLSL 450 %1"], &source[..], &[r#"OpSourceContinued "\xa9\n""#]].concat()
    );
    assert_eq!(Listing::of("a", &module.bytes()).offsets[3..], [20, 36, 41, 51, 56]);
}

#[test]
fn ids_can_carry_their_names() {
    let mut module = Words::new(0);
    for (id, name) in [(1, "scale(u1;"), (2, "a b\n"), (3, "a b\n"), (4, "")] {
        module.op_with_text(Op::Name, &[id], name);
    }
    module.op(Op::FunctionCall, &[4, 3, 1, 2, 5]);
    let text = Listing::styled("a", &module.bytes(), IdStyle::Named).text;
    assert!(text.ends_with("%a_b_.3 = OpFunctionCall %4 %scale.1 %a_b_.2 %5\n"), "{text}");
}
