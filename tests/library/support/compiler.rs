//! A compiler whose IR is a string, with its own flags, dump types and options.

use shaderdump::{
    DumpType, Printer, Registry, Shader, check, count, dump, metric, opt_pass, pass, shader, spirv,
    text,
};
use shaderdump_format::{hash::Hash, names::shader_stem};
use std::path::PathBuf;

pub const SOURCE: &str = "nop nop 1+1 ret";
pub const CODE: &str = "2 RET";
/// A header, `OpCapability Shader` and `OpMemoryModel Logical GLSL450`.
pub const MODULE: [u32; 10] = [0x0723_0203, 0x1_0000, 0, 1, 0, 0x2_0011, 1, 0x3_000E, 0, 1];
/// What `DUMP=all` leaves of [`SOURCE`]. The third run of `dce` changes nothing.
pub const ALL_DUMPS: [&str; 8] = [
    "0000-input.src",
    "0001-translated.ir",
    "0002-lower.ir",
    "0003-dce.ir",
    "0004-dce@2.ir",
    "0005-fold.ir",
    "0006-code.asm",
    "0007-code.spv",
];

#[derive(Clone, Copy, shaderdump::DebugFlags)]
pub enum Flag {
    /// Leave instructions in their order.
    #[shaderdump(changes_code)]
    NoSchedule,
    /// Write a listing.
    #[shaderdump(causes_dumps, name = "listing")]
    AssemblerListing,
    /// Check more.
    Paranoid,
}

#[derive(Clone, Copy, shaderdump::DumpTypes)]
pub enum Dump {
    /// Live intervals.
    IntervalsText,
    /// The control-flow graph.
    #[shaderdump(per_pass)]
    CfgText,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, shaderdump::OptionValue)]
pub enum Scheduler {
    #[default]
    Greedy,
    ListScheduler,
}

#[derive(Debug, PartialEq, shaderdump::Options)]
pub struct Tuning {
    /// The most iterations to unroll.
    #[shaderdump(default = 8, changes_code)]
    pub unroll: u8,
    /// How to order instructions.
    #[shaderdump(changes_code)]
    pub scheduler: Scheduler,
    /// Say more.
    pub verbose: bool,
    /// A remark.
    pub remark: String,
    /// Where the assembler is.
    pub assembler: Option<PathBuf>,
}

pub const fn toy_registry() -> Registry {
    Registry::new("TOY").with_flags::<Flag>().with_dump_types::<Dump>().with_options::<Tuning>()
}

pub fn begin(registry: &Registry, name: &str) -> Shader {
    shader!(in *registry, name, text("src", SOURCE))
}

/// Fails in `parse` if the source holds `bad`.
pub fn compile(registry: &Registry, name: &str, source: &str) -> Result<String, String> {
    let sh = shader!(in *registry, name, text("src", source));
    let source = sh.override_text("input", "src").unwrap_or_else(|| source.to_owned());
    let mut module = check!(sh, "parse", parse(source))?;
    let passes = sh.passes(Printer::display("ir"));
    passes.dump(DumpType::TRANSLATED_IR_TEXT, "translated", &module);
    let optimize = sh.stage("optimize");
    pass!(passes, "lower", ir = &mut module, ir.make_ascii_uppercase());
    while opt_pass!(passes, "dce", ir = &mut module, rewrite(ir, "NOP ", "")) {
        count!(sh, "removed");
    }
    opt_pass!(passes, "fold", ir = &mut module, u32::from(rewrite(ir, "1+1", "2")));
    optimize.end();
    metric!(sh, "instructions", module.split(' ').count());
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &module));
    dump!(sh, DumpType::ISA_BC, "code", spirv(&MODULE));
    sh.finish();
    Ok(module)
}

fn parse(source: String) -> Result<String, String> {
    if source.contains("bad") { Err(format!("cannot parse {source}")) } else { Ok(source) }
}

fn rewrite(ir: &mut String, from: &str, to: &str) -> bool {
    ir.find(from).map(|at| ir.replace_range(at..at + from.len(), to)).is_some()
}

/// Compiles [`SOURCE`], whose result nothing that is only watching may change.
#[track_caller]
pub fn compile_well(registry: &Registry, name: &str) {
    assert_eq!(compile(registry, name, SOURCE).as_deref(), Ok(CODE));
}

#[track_caller]
pub fn compile_badly(registry: &Registry, name: &str) {
    assert_eq!(compile(registry, name, "bad"), Err("cannot parse bad".to_owned()));
}

/// The folder of a shader that compiles [`SOURCE`].
pub fn stem(name: &str) -> String {
    shader_stem(name, Hash::of(SOURCE.as_bytes()))
}

pub fn word_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// An IR for a pass whose test does not look at it again.
pub fn lent<T>(ir: T) -> &'static mut T {
    Box::leak(Box::new(ir))
}
