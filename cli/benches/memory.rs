//! The peak memory of `reduce` and `report A B` on inputs of 10 MB.
//!
//! cargo bench -p shaderdump-cli --bench memory --features shaderdump/release

mod child;
mod generated;

use rspirv::spirv::Op;
use shaderdump::{MemorySink, Printer, Registry, pass, shader, text};
use std::fs;
use std::process::Command;

const BYTES: usize = 10_000_000;
/// Each instruction of a generated module takes 20 bytes.
const INSTRUCTIONS: u32 = BYTES as u32 / 20;

/// The pieces for 1, 2, 3 and so on up to [`BYTES`], with `fault` after the middle one.
fn repeated(piece: fn(usize) -> String, fault: &str) -> String {
    let (mut text, mut fault) = (String::new(), Some(fault));
    for number in 1.. {
        text += &piece(number);
        text.extend(fault.take_if(|_| text.len() >= BYTES / 2));
        if text.len() >= BYTES {
            break;
        }
    }
    text
}

/// Records a compile whose one pass deletes every `dropped`th instruction.
fn record(folder: &str, dropped: u32) {
    let registry = Registry::new("BENCH").without_environment();
    registry.set_sink(MemorySink::default());
    registry.set_output_folder(folder);
    registry.set("DUMP", "all").expect("run this with --features shaderdump/release");
    let sh = shader!(in registry, "large", text("src", "large"));
    let words =
        |dropped| shaderdump_format::spirv::words(&generated::module(INSTRUCTIONS, 1, dropped));
    let mut module = words(u32::MAX);
    let passes = sh.passes(Printer::spirv(Vec::<u32>::clone));
    pass!(passes, "parse", ir = &mut module, ir.push(1 << 16));
    pass!(passes, "dce", ir = &mut module, *ir = words(dropped));
    sh.finish();
}

/// Puts the code of a generated `module` into a valid compute shader, which must stay defined as it shrinks.
fn as_shader(module: &[u8]) -> Vec<u8> {
    let words = shaderdump_format::spirv::words(module);
    let (bound, end) = (words[3], words.len() - 3);
    let [void, signature, label] = [bound, bound + 1, bound + 2];
    let with = |op: Op, operands: &[u32]| {
        [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
    };
    let pieces = [
        &[words[0], words[1], 0, bound + 3, 0],
        &with(Op::Capability, &[1])[..],
        &with(Op::MemoryModel, &[0, 1]),
        &with(Op::EntryPoint, &[5, 3, u32::from(b'm')]),
        &with(Op::ExecutionMode, &[3, 17, 1, 1, 1]),
        // The `OpSourceExtension`, and then the type and the constant.
        &words[end..],
        &words[5..12],
        &with(Op::TypeVoid, &[void]),
        &with(Op::TypeFunction, &[signature, void]),
        &with(Op::Function, &[void, 3, 0, signature]),
        &with(Op::Label, &[label]),
        &words[17..end],
        &with(Op::Return, &[]),
        &with(Op::FunctionEnd, &[]),
    ];
    pieces.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn write_inputs() -> std::io::Result<()> {
    let function = |at| {
        format!(
            "float f{at}(float x) {{\n    float y = x * {at}.0 + 1.0;\n    return sin(y) + x;\n}}\n"
        )
    };
    fs::write("functions.glsl", repeated(function, "void g() { boom(); }\n"))?;
    let table = repeated(|at| format!("{},", at % 10), "boom,");
    fs::write("table.glsl", format!("int table[] = {{{table}}};\n"))?;
    let mut module = generated::module(INSTRUCTIONS, 1, u32::MAX);
    // An `OpSourceExtension` of three words.
    module.extend(b"\x04\0\x03\0boom\0\0\0\0");
    fs::write("module.spv", &module)?;
    fs::write("shader.spv", as_shader(&module))?;
    fs::write("test.sh", "#!/bin/sh\nPATH=/usr/bin:/bin grep -q boom \"$1\"\n")?;
    Command::new("chmod").args(["+x", "test.sh"]).status()?;
    record("a", 1000);
    record("b", 700);
    Ok(())
}

fn main() -> std::io::Result<()> {
    if std::env::args().any(|argument| argument == "--write-inputs") {
        return write_inputs();
    }
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    // A child's peak starts from that of its parent, so this process must stay small.
    assert!(Command::new(std::env::current_exe()?).arg("--write-inputs").status()?.success());
    for command in [
        "reduce functions.glsl -j 2 -o 1.glsl --test test.sh",
        "reduce table.glsl -j 2 -o 2.glsl --test test.sh",
        "reduce module.spv -j 2 -o 3.spv --test test.sh",
        "reduce shader.spv -j 2 -o 4.spv --test test.sh",
        "report a b",
    ] {
        // With `spirv-val` on the `PATH`, its memory would count as ours.
        let start = ["PATH=/none", env!("CARGO_BIN_EXE_shaderdump")];
        let arguments = Vec::from_iter(start.into_iter().chain(command.split(' ')));
        let child::Cost { seconds, peak_bytes } = child::measure_once("env", &arguments);
        let (megabytes, ratio) = (peak_bytes / 1e6, peak_bytes / BYTES as f64);
        println!("{command:52} {seconds:6.1} s {megabytes:6.0} MB {ratio:5.1}x (under 30x)");
    }
    Ok(())
}
