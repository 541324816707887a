//! The call sites that the manual promises, word for word, around a toy IR.

use std::fmt;

use shaderdump::{DumpType, Printer, check, dump, opt_pass, pass, shader, spirv};

#[rustfmt::skip]
fn compile(name: &str, words: &[u32]) -> Result<Vec<u32>, Error> {
    let sh = shader!(name, spirv(words));                    // or text("wgsl", src), bytes("dxil", b)
    let mut module = check!(sh, "parse", parse(words))?;     // a timed stage; Err fails the shader
    let passes = sh.passes(Printer::display("ir"));          // how this IR prints, and its extension
    pass!(passes, "lower", ir = &mut module, lower(ir))?;    // always runs
    while opt_pass!(passes, "dce", ir = &mut module, dce(ir)) {}   // may be skipped or bisected
    let code = check!(sh, "emit", emit(&module))?;
    dump!(sh, DumpType::ISA_BC, "code", spirv(&code));
    sh.finish();
    Ok(code)
}

#[derive(Debug, PartialEq)]
struct Error(&'static str);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

struct Module(Vec<u32>);

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.0)
    }
}

fn parse(words: &[u32]) -> Result<Module, Error> {
    Ok(Module(words.to_vec()))
}

fn lower(module: &mut Module) -> Result<(), Error> {
    module.0.iter_mut().try_for_each(|word| {
        *word = word.checked_sub(1).ok_or(Error("zero"))?;
        Ok(())
    })
}

fn dce(module: &mut Module) -> bool {
    module.0.iter().position(|word| *word == 0).map(|dead| module.0.remove(dead)).is_some()
}

fn emit(module: &Module) -> Result<Vec<u32>, Error> {
    Ok(module.0.clone())
}

pub fn run() {
    assert_eq!(compile("good", &[1, 5, 1, 7]), Ok(vec![4, 6]));
    assert_eq!(compile("bad", &[3, 0]), Err(Error("zero")));
}
