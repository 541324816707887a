//! The shapes that real compilers give their IRs and passes. Each must compile in every build.

use shaderdump::style::ByDebug;
use shaderdump::{
    DumpType, PassOutcome, Passes, Print, Printer, Registry, Shader, attach, bytes, check, count,
    dump, fail, message, metric, opt_pass, pass, shader, shader_compile, text, warning,
};
use std::cell::RefCell;
use std::error::Error;
use std::num::ParseIntError;
use std::rc::Rc;

static OWN: Registry = Registry::new("SHAPES");

struct Compiler<'a> {
    sh: Shader,
    source: &'a str,
    code: Vec<char>,
}

impl Compiler<'_> {
    fn scan(&mut self) -> usize {
        self.code.extend(self.source.chars());
        self.code.len()
    }

    fn passes_as_methods(&mut self) -> usize {
        let passes =
            self.sh.passes(Printer::text("ir", |this: &Self| this.code.iter().collect::<String>()));
        pass!(passes, &format!("scan-{}", self.source), cx = &mut *self, cx.scan())
    }
}

fn by_value(sh: &Shader) -> String {
    let passes = sh.passes(Printer::display("ir"));
    let mut ir = String::from("a");
    if let Some(pass) = passes.begin_optional("shout", &ir) {
        ir = ir.to_uppercase();
        pass.end(&ir, &true);
    }
    passes.begin("attempt", &ir).abandon();
    ir
}

/// A back end's steps give ids and instructions, which say nothing about change.
fn gives_a_value(sh: &Shader, word: &str) -> Result<(char, Vec<u32>), ParseIntError> {
    let passes = sh.passes(Printer::spirv(Vec::clone));
    let mut words = Vec::new();
    let id;
    pass!(passes, "emit", words = &mut words, {
        words.push(word.parse()?);
        id = 'a';
    });
    Ok((id, words))
}

/// A host's own answer to "what changed?".
#[derive(Debug, PartialEq)]
enum Preserved {
    All,
    Nothing,
}

impl PassOutcome for Preserved {
    fn changed(&self) -> Option<bool> {
        Some(*self == Self::Nothing)
    }

    fn unchanged() -> Self {
        Self::All
    }
}

trait Transform {
    fn name(&self) -> String;
    fn run(&mut self, ir: &mut Vec<u8>) -> Result<Preserved, Box<dyn Error>>;
}

struct Append(u8);

impl Transform for Append {
    fn name(&self) -> String {
        format!("append<{}>", self.0)
    }

    fn run(&mut self, ir: &mut Vec<u8>) -> Result<Preserved, Box<dyn Error>> {
        ir.push(self.0);
        Ok(Preserved::Nothing)
    }
}

struct PassManager {
    passes: Passes<ByDebug>,
    pipeline: Vec<Box<dyn Transform>>,
    ir: Vec<u8>,
}

impl PassManager {
    fn run(&mut self) -> Result<(), Box<dyn Error>> {
        for transform in &mut self.pipeline {
            opt_pass!(self.passes, &transform.name(), ir = &mut self.ir, transform.run(ir))?;
        }
        Ok(())
    }
}

/// The printer borrows the context, which is free again after the last pass.
fn needs_context(sh: &Shader) -> Vec<&'static str> {
    let (mut names, mut ir) = (vec!["x", "y"], vec![0_usize]);
    let passes = sh.passes(Printer::text("ir", |ir: &Vec<usize>| {
        names.get(ir[0]).map(|name| name.to_string()).ok_or("no such name")
    }));
    pass!(passes, "rename", ir = &mut ir, ir[0] = 1);
    names.push("z");
    let passes = sh.passes(Printer::with_context("ir", |ir: &Vec<usize>, names: &Vec<&str>| {
        names[ir[0]].to_owned()
    }));
    pass!(passes, "intern", ir = &mut ir, cx = &mut names, {
        ir[0] = cx.len();
        cx.push("w");
    });
    names
}

fn not_send(sh: &Shader) -> u32 {
    let mut ir = Rc::new(RefCell::new(1_u32));
    let passes = sh
        .passes(Printer::bytes("bin", |ir: &Rc<RefCell<u32>>| ir.borrow().to_le_bytes().to_vec()));
    pass!(passes, "bump", ir = &mut ir, *ir.borrow_mut() += 1);
    pass!(sh.passes(Printer::display("ir")), "guarded", ir = &mut *ir.borrow_mut(), *ir *= 2);
    ir.take()
}

fn borrows<'a>(passes: &Passes<impl Print<[&'a str]>>, ir: &mut [&'a str]) -> Option<&'a str> {
    for round in 0.. {
        pass!(passes, "rotate", ir = &mut *ir, {
            match round {
                0 => continue,
                1 => ir.rotate_left(1),
                2 if ir.first()?.is_empty() => return None,
                _ => break,
            }
        });
    }
    ir.first().copied()
}

/// Values that only call sites use draw no warning when those are stripped.
fn only_call_sites_use_these(sh: &Shader, label: &str, blob: &[u8], amount: usize) {
    dump!(sh, DumpType::OptIR_BC, label, bytes("dxil", blob));
    attach!(sh, &format!("{label}-layout"), bytes("bin", blob));
    message!(sh, "{label} has {} bytes", blob.len());
    warning!(sh, "{amount}");
    count!(sh, label);
    metric!(sh, "amount", amount);
    if let Err(error) = check!(sh, label, "7".parse::<u8>()) {
        fail!(sh, error, offset = amount);
    }
}

#[shader_compile(in OWN, name, text("txt", source), variant = 8, handle = sh)]
fn whole_function<'a>(
    name: &str,
    source: &str,
    out: &'a mut Vec<u8>,
) -> Result<&'a mut u8, Box<dyn Error>> {
    out.push(source.parse()?);
    message!(sh, "parsed");
    Ok(&mut out[0])
}

#[shader_compile("opaque", text("txt", source))]
fn opaque_result(source: &str) -> Result<impl Iterator<Item = u8>, ParseIntError> {
    Ok(0..source.parse()?)
}

/// A printer chosen at run time, another crate's result, and a stage that reads the IR.
fn chosen_printer(sh: &Shader, verbose: bool) -> Result<(Option<char>, u8), ParseIntError> {
    let printer =
        if verbose { Printer::debug("txt").boxed() } else { Printer::display("ir").boxed() };
    let (passes, mut module) = (sh.part("main").passes(printer), String::from("7;"));
    let popped = opt_pass!(
        passes,
        "pop",
        ir = &mut module,
        ir.pop(),
        changed = Option::is_some,
        skipped = None
    );
    if module.is_empty() {
        fail!(passes, "nothing is left", ir = &module);
    }
    Ok((popped, check!(passes, "emit", ir = &module, ir.parse::<u8>(), offset = |_| Some(0))?))
}

fn assert_send(_: impl Send) {}

fn assert_shared<T: Clone + Send + Sync + std::panic::UnwindSafe + Unpin>(_: &T) {}

pub fn run() {
    let sh = shader!(in OWN, &format!("shape-{}", 1), text("txt", "ab"), variant = format_args!("simd{}", 16));
    assert_shared(&sh);
    assert_shared(&sh.passes(Printer::debug("ir")));
    assert_eq!(Compiler { sh: sh.clone(), source: "ab", code: Vec::new() }.passes_as_methods(), 2);
    assert_eq!(by_value(&sh), "A");
    assert_eq!(chosen_printer(&sh, true), Ok((Some(';'), 7)));
    assert_send(sh.instrument(async {}));
    let pipeline: Vec<Box<dyn Transform>> = vec![Box::new(Append(1)), Box::new(Append(2))];
    let mut manager =
        PassManager { passes: sh.passes(Printer::debug("ir")), pipeline, ir: Vec::new() };
    manager.run().unwrap();
    assert_eq!(manager.ir, [1, 2]);
    assert_eq!(needs_context(&sh), ["x", "y", "z", "w"]);
    assert_eq!(not_send(&sh), 4);
    assert_eq!(gives_a_value(&sh, "7"), Ok(('a', vec![7])));
    let passes = sh.passes(Printer::debug("ir"));
    let source = String::from("first second");
    assert_eq!(borrows(&passes, &mut source.split(' ').collect::<Vec<_>>()), Some("second"));
    only_call_sites_use_these(&sh, "blob", &[1], 3);
    sh.finish();
    assert_eq!(whole_function("whole", "9", &mut Vec::new()).ok(), Some(&mut 9));
    assert_eq!(opaque_result("3").map(Iterator::count), Ok(3));
}
