use shaderdump::{Printer, Shader, opt_pass, pass};
use std::rc::Rc;

fn main() {
    let (sh, mut module) = (Shader::current(), vec![Rc::new(1)]);
    let passes = sh.passes(Printer::debug("ir").keeping_clones());
    passes.begin("holds an Rc", &module).abandon();

    let passes = sh.passes(Printer::debug("ir"));
    pass!(passes, "required", ir = &mut module, 'x', changed = |_| true, skipped = 'y');
    opt_pass!(passes, "foreign", ir = &mut module, 'x', changed = |_| true);
}
