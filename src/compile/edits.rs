//! Notices that the IR has changed between two passes.
//!
//! # The problem
//!
//! A dump shows the IR after a pass, and readers take it for the IR before the next one. But a
//! compiler also changes its IR in code that nobody has wrapped. The next pass then gets the blame.
//!
//! So the IR is hashed before each pass too, and compared with its hash after the last one. A
//! difference is an *edit*, and is recorded as a step of its own:
//!
//! ```text
//! pass!(passes, "lower", ..);     after:  7f      lower:1
//! module.remove_io();                             edit-before-dce:1
//! pass!(passes, "dce", ..);       before: c4      dce:1
//! ```
//!
//! # What is no edit
//!
//! An IR is known only by its part and its extension. One IR may lie within another, as a function
//! does in its module, or have two printers. So if other passes have run in between, they may have
//! made the change. The IR is then recorded as `before-dce`, which blames nobody. The same holds
//! after a pass that ended without handing over its IR, and for an IR at another address, as when
//! passes take turns on the functions of a module.
//!
//! Where the passes of a part race, each thread has an IR of its own, and nothing is compared.

use super::artifact::LazyIr;
use super::call_site::CallSite;
use super::dumper::Dump;
use super::index::add_digest;
use super::ir_log::IrBefore;
use super::state::Compile;
use super::steps::Part;
use crate::context::Work;
use crate::stats::Meter;
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::names::{FIRST_IR_LABEL, before_label, edit_label};

/// A pass that is about to open, or to be skipped.
#[derive(Clone, Copy)]
pub(super) struct NextPass<'a> {
    pub(super) part: &'a Part,
    pub(super) call: &'a CallSite,
    pub(super) run: u32,
    pub(super) is_dumped: bool,
    pub(super) is_raced: bool,
}

/// Records the hash of the first IR of each kind. Without it, a difference that the front end made
/// would be blamed on the first pass. It also tells apart the shaders that have no input.
pub(super) fn record_first_ir(compile: &Compile, part: &Part, number: u32, ir: &LazyIr<'_>) {
    compile.capture.note_first_ir(ir);
    compile.index.record(part, || {
        let mut line = Line { run: Some(number), ..Line::new(Kind::Dump, FIRST_IR_LABEL) };
        add_digest(&mut line, ir);
        line
    });
}

/// Hashes `ir` before `pass`, and records it unless the last pass left it like that.
pub(super) fn record_ir_before(compile: &Compile, pass: NextPass<'_>, ir: &LazyIr<'_>) {
    let NextPass { part, call, run, .. } = pass;
    let (kind, label) = match compile.irs.before_pass(part, ir) {
        IrBefore::First(number) => {
            compile.capture.keep_first_ir(part, call.name(), ir);
            return record_first_ir(compile, part, number, ir);
        }
        IrBefore::Same => return,
        _ if pass.is_raced => return,
        IrBefore::Different => (Kind::Dump, before_label(call.name())),
        IrBefore::Edited => {
            let within = compile.steps.innermost_pass(part);
            (Kind::Edit, edit_label(within.as_ref().map(|outer| outer.name()), call.name()))
        }
    };
    if kind == Kind::Edit {
        compile.passes.end(part, call.renamed(&label), run, Outcome::Edited, true);
    }
    compile.capture.keep_in_history(part, &label, run, ir);
    if !compile.info.plan.has(Work::CHOSEN) {
        return;
    }
    let file = if pass.is_dumped {
        compile.dumper.write(Dump::of_pass(part, &label, run, ir), ir.bytes())
    } else {
        compile.dumper.forget_last(part, ir.extension());
        None
    };
    compile.index.record(part, || {
        let mut line = Line { run: Some(run), ..Line::new(kind, &label) };
        if let Some(file) = &file {
            file.describe_in(&mut line);
        }
        add_digest(&mut line, ir);
        if kind == Kind::Edit {
            line.location = call.location().into();
            line.depth = Some(compile.steps.depth(part));
            line = compile.index.timed(line, Meter::instant());
        }
        line
    });
}
