//! Panics in a pass, in a build that does not unwind.

use shaderdump::{Printer, pass, shader, text};

fn main() {
    if std::env::args().any(|argument| argument == "hook") {
        shaderdump::install_panic_hook();
    }
    let (sh, mut ir) = (shader!("doomed", text("wgsl", "the input")), vec![1]);
    let passes = sh.passes(Printer::debug("ir"));
    pass!(passes, "explode", ir = &mut ir, assert!(ir.is_empty(), "the IR is not empty"));
    sh.finish();
}
