//! `Printer::verified_by` and the flag `verify_each`.

use crate::support::*;
use shaderdump::{Passes, Print, Printer, Registry, check, opt_pass, pass};
use std::cell::RefCell;

fn validate(ir: &str) -> Result<(), String> {
    ir.find("undef").map_or(Ok(()), |at| Err(format!("no value at {at}")))
}

fn verified() -> Printer<impl Print<String>> {
    Printer::display("ir").verified_by(|ir: &String| validate(ir))
}

/// Each pass is its name and the IR that it leaves.
fn run(passes: &Passes<impl Print<String>>, module: &mut String, pipeline: &[(&str, &str)]) {
    for (name, after) in pipeline {
        pass!(passes, name, ir = &mut *module, std::mem::replace(ir, after.to_string()) != *ir);
    }
}

fn compile(registry: &Registry, input: &str, pipeline: &[(&str, &str)]) -> String {
    let (sh, mut module) = (begin(registry, "a"), input.to_owned());
    run(&sh.passes(verified()), &mut module, pipeline);
    sh.finish();
    module
}

const BREAKING: &[(&str, &str)] =
    &[("fold", "b"), ("lower", "c"), ("lower", "c undef"), ("dce", "undef")];

#[test]
fn the_pass_that_breaks_the_ir_is_saved_with_the_ir_before_and_after() {
    let rig = Rig::capturing(&["FLAGS=verify_each", "DUMP=pass_ir"]);
    assert_eq!(compile(&rig, "a", BREAKING), "undef");
    let (folder, record) = rig.failure();
    assert_eq!(
        fields(std::slice::from_ref(&record), &["kind", "stage", "run", "errors", "later_errors"]),
        [r#"invalid_ir lower 2 ["invalid IR: no value at 2"] []"#]
    );
    let files = ["ir_before", "ir"].map(|key| read(folder.join(record[key].as_str().unwrap())));
    assert_eq!(files, ["c", "c undef"]);
    assert!(read(folder.join("error.txt")).contains("IR before: ir-before-failure.ir\n"));
    let outcomes = fields(&index(rig.run(), "pass"), &["outcome"]);
    assert_eq!(outcomes, ["changed", "changed", "failed", "changed"]);
    rig.said("lower:2 made the IR of a invalid: no value at 2");
}

#[test]
fn it_is_said_also_where_no_failure_is_saved() {
    let rig = Rig::new(&["FLAGS=verify_each"]);
    compile(&rig, "a", BREAKING);
    assert_eq!(rig.sink.notices().len(), 1);
    rig.said("lower:2 made the IR of a invalid");
}

#[test]
fn the_verifier_sees_each_ir_once_and_none_without_the_flag() {
    for (settings, expected) in [
        (&["FLAGS=verify_each"][..], &["a", "b", "c"][..]),
        (&["FLAGS=verify_each", "SKIP=last"], &["a", "b"]),
        (&["FLAGS=verify_each", "SHADERS=other"], &[]),
        (&["DUMP=all"], &[]),
    ] {
        let (rig, seen) = (Rig::capturing(settings), RefCell::new(Vec::new()));
        let note = |ir: &String| {
            seen.borrow_mut().push(ir.clone());
            validate(ir)
        };
        let (sh, mut module) = (begin(&rig, "a"), "a".to_owned());
        let passes = sh.passes(Printer::display("ir").verified_by(note));
        run(&passes, &mut module, &[("same", "a"), ("fold", "b"), ("same", "b")]);
        opt_pass!(passes, "last", ir = &mut module, *ir = "c".to_owned());
        sh.finish();
        assert_eq!(*seen.borrow(), expected, "{settings:?}");
    }
}

#[test]
fn an_ir_that_was_invalid_before_blames_no_pass() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    compile(&rig, "undef", &[("fold", "x undef"), ("dce", "y undef")]);
    rig.said("the IR of a is invalid already before fold:1, so no pass is blamed: no value at 0");

    // Here the host breaks it between two passes.
    let (sh, mut module) = (begin(&rig, "b"), "a".to_owned());
    let passes = sh.passes(verified());
    run(&passes, &mut module, &[("fold", "b")]);
    module.push_str(" undef");
    run(&passes, &mut module, &[("dce", "undef")]);
    sh.finish();
    rig.said("the IR of b is invalid already before dce:1");
    assert_eq!(names(rig.path("fails")), [""; 0]);
}

#[test]
fn a_pass_that_says_it_changed_nothing_is_still_blamed() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    let (sh, mut module) = (begin(&rig, "a"), "a".to_owned());
    let passes = sh.passes(verified());
    let changed = pass!(passes, "liar", ir = &mut module, {
        ir.push_str(" undef");
        false
    });
    run(&passes, &mut module, &[("dce", "undef")]);
    sh.finish();
    assert_eq!((changed, &rig.failure().1["stage"]), (false, &"liar".into()));
}

#[test]
fn a_pass_around_the_guilty_one_is_not_blamed_and_the_hosts_error_comes_later() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    let (sh, mut module) = (begin(&rig, "a"), "a".to_owned());
    let passes = sh.passes(verified());
    pass!(passes, "all", ir = &mut module, run(&sh.part("f").passes(verified()), ir, BREAKING));
    assert_eq!(check!(sh, "emit", validate(&module)), Err("no value at 0".to_owned()));
    let record = rig.failure().1;
    assert_eq!(fields(std::slice::from_ref(&record), &["stage", "part"]), ["lower f"]);
    assert_eq!(fields(record["later_errors"].as_array().unwrap(), &["stage"]), ["emit"]);
}

#[test]
fn a_repair_is_said_and_a_second_break_has_its_own_pair_of_irs() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    compile(&rig, "a", &[("split", "undef"), ("mend", "b"), ("fold", "b undef")]);
    rig.said("valid again after mend:1; if split:1 leaves it invalid on purpose");
    let (folder, record) = rig.failure();
    let later = &record["later_errors"][0];
    let files = ["ir_before", "ir"].map(|key| read(folder.join(later[key].as_str().unwrap())));
    assert_eq!((&later["stage"], files), (&"fold".into(), ["b", "b undef"].map(String::from)));
}

#[test]
fn a_verifier_may_reject_by_a_panic() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    let (sh, mut module) = (begin(&rig, "a"), "a".to_owned());
    let assert = |ir: &String| validate(ir).map_err(|error| -> String { panic!("{error}") });
    run(&sh.passes(Printer::display("ir").verified_by(assert)), &mut module, BREAKING);
    sh.finish();
    let error = rig.failure().1["errors"][0].as_str().unwrap().to_owned();
    assert!(error.ends_with("it panicked: no value at 2"), "{error}");
}

#[test]
fn the_verifier_stays_through_every_other_style() {
    let check = |ir: &String| validate(ir);
    for printer in [
        Printer::display("ir").verified_by(check).keeping_clones().boxed(),
        Printer::display("ir").keeping_clones().verified_by(check).boxed(),
        Printer::display("ir").verified_by(check).verified_by(|_: &String| validate("")).boxed(),
    ] {
        let rig = Rig::capturing(&["FLAGS=verify_each,fail_history"]);
        let sh = begin(&rig, "a");
        run(&sh.passes(printer), &mut "a".to_owned(), BREAKING);
        sh.finish();
        assert_eq!(rig.failure().1["history"].as_array().unwrap().len(), 3);
    }

    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    let printer =
        Printer::with_context("ir", |at: &usize, names: &Vec<&str>| format!("{at} {names:?}"));
    let printer = printer.verified_with_context(|at: &usize, names: &Vec<&str>| {
        names.get(*at).map(drop).ok_or("no name")
    });
    let sh = begin(&rig, "a");
    pass!(sh.passes(printer), "prune", _at = lent(0), names = lent(vec!["x"]), names.clear());
    assert_eq!(read(rig.failure().0.join("ir-before-failure.ir")), r#"0 ["x"]"#);
}

#[test]
fn a_printer_with_no_verifier_is_said() {
    let rig = Rig::new(&["FLAGS=verify_each"]);
    compile_well(&rig, "a");
    rig.said("verify_each passes over lower:1 and others that print .ir");
}
