//! One shader's way from source to optimised SPIR-V.

mod front;
pub mod passes;
mod settings;
mod verify;

pub use front::translate;
pub use settings::registry;

use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr::Module;
use settings::{Dump, Flag, Options};
use shaderdump::{DumpType, Passes, Print, Printer, Registry, Shader};
use shaderdump::{
    bytes, check, count, dump, message, metric, opt_pass, pass, shader, spirv, text, warning,
};
use std::error::Error;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Wgsl(&'a str),
    Spirv(&'a [u8]),
}

pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn compile(
    dumps: &Registry,
    name: &str,
    source: Source<'_>,
) -> Result<Vec<u32>, Box<dyn Error>> {
    let sh = shader!(in dumps, name, match source {
        Source::Wgsl(wgsl) => text("wgsl", wgsl),
        Source::Spirv(module) => bytes("spv", module),
    });
    let result = run_stages(dumps, &sh, source);
    if result.is_ok() {
        sh.finish();
    }
    result.map_err(|error| match sh.failure_folder() {
        Some(folder) => format!("{error} (saved in {})", folder.display()).into(),
        None => error,
    })
}

fn run_stages(
    dumps: &Registry,
    sh: &Shader,
    source: Source<'_>,
) -> Result<Vec<u32>, Box<dyn Error>> {
    let words = translate(sh, source)?;
    dump!(sh, DumpType::TRANSLATED_IR_BC, "translated", spirv(&words));
    let words = sh.override_spirv("translated").unwrap_or(words);
    let mut module = check!(sh, "load", rspirv::dr::load_words(&words))?;

    let stage = sh.stage("optimize");
    // Unlike naga's IR, this one is cheaper to print than to clone, so a history keeps its words.
    let passes = sh.passes(Printer::spirv(Module::assemble).verified_by(verify::spirv_module));
    optimize(dumps, sh, &passes, &mut module);
    stage.end();
    dump!(sh, DumpType::OPT_IR_TEXT, "optimized", text("spvasm", &module.disassemble()));
    dump!(sh, Dump::OpcodesText, "opcodes", text("txt", &passes::opcode_counts(&module)));

    let stage = sh.stage("assemble");
    let code = module.assemble();
    stage.end();
    metric!(sh, "instructions", module.all_inst_iter().count());
    metric!(sh, "words", code.len());
    dump!(sh, DumpType::ISA_BC, "code", spirv(&code));
    if let Err(error) = run_disassembler(sh, &code) {
        warning!(sh, "the disassembler did not run: {error}");
    }
    Ok(sh.override_spirv("code").unwrap_or(code))
}

/// Hands the shader's folder to a foreign tool.
fn run_disassembler(sh: &Shader, code: &[u32]) -> std::io::Result<()> {
    let Some(program) = sh.options::<Options>().disassembler else { return Ok(()) };
    let Some(folder) = sh.folder() else { return Ok(()) };
    std::fs::write(folder.join("tool-input.spv"), to_bytes(code))?;
    let arguments = ["tool-input.spv", "-o", "tool-output.spvasm"];
    std::process::Command::new(program).args(arguments).current_dir(folder).status().map(drop)
}

fn optimize(
    dumps: &Registry,
    sh: &Shader,
    passes: &Passes<impl Print<Module>>,
    module: &mut Module,
) {
    let section = |function: &str| {
        dumps.list_function(function);
        dumps.function_section(function)
    };
    pass!(passes, "inline-hints", ir = &mut *module, passes::inline_hints(ir, section));
    if !sh.flag(Flag::KeepDebugInfo) {
        opt_pass!(passes, "strip-debug", ir = &mut *module, passes::strip_debug(ir));
    }
    let merged =
        opt_pass!(passes, "merge-duplicates", ir = &mut *module, passes::merge_duplicates(ir));
    let reused = opt_pass!(passes, "cse", ir = &mut *module, passes::reuse_values(ir));
    count!(sh, "merged declarations", merged);
    count!(sh, "reused values", reused);
    let rounds = sh.options::<Options>().rounds;
    for round in 1..=rounds {
        let removed = opt_pass!(passes, "dce", ir = &mut *module, passes::remove_dead_values(ir))
            + opt_pass!(passes, "dead-globals", ir = &mut *module, passes::remove_dead_globals(ir));
        count!(sh, "removed instructions", removed);
        match removed {
            0 => break,
            _ if round == rounds => warning!(sh, "stopped after {rounds} rounds; more may be dead"),
            _ => message!(sh, "round {round} removed {removed} instructions"),
        }
    }
    pass!(passes, "renumber", ir = &mut *module, passes::renumber(ir));
}
