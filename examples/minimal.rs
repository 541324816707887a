//! The smallest instrumented compiler: it folds sums such as `1 + 2`.
//!
//! FAIL_DUMP_PATH=failures SHADERDUMP_DUMP=all:ods cargo run --example minimal

use shaderdump::{DumpType, Printer, check, dump, opt_pass, shader, text};
use std::num::ParseIntError;

fn fold(terms: &mut Vec<i64>) -> bool {
    let [.., a, b] = terms[..] else { return false };
    terms.splice(terms.len() - 2.., [a + b]);
    true
}

fn compile(name: &str, source: &str) -> Result<String, ParseIntError> {
    let sh = shader!(name, text("sum", source));
    let parsed = source.split('+').map(|term| term.trim().parse());
    let mut terms = check!(sh, "parse", parsed.collect::<Result<Vec<i64>, ParseIntError>>())?;
    let passes = sh.passes(Printer::debug("ir"));
    while opt_pass!(passes, "fold", ir = &mut terms, fold(ir)) {}
    let code: String = terms.iter().map(|term| format!("add r0, {term}\n")).collect();
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &code));
    sh.finish();
    Ok(code)
}

fn main() {
    for (name, source) in [("good", "1 + 2 + 39"), ("bad", "1 + two")] {
        println!("{name}: {:?}", compile(name, source));
    }
}
