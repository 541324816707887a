use crate::support::{Ran, Scratch, compile};
use shaderdump::{Printer, pass, shader, text};

type Pipeline<'a> = &'a [(&'a str, &'a str, &'a str)];

const SOURCE: &str = "%1 = load\n%2 = div %1\nnop\nstore %2\n";
const LOWER: (&str, &str, &str) = ("lower", "div", "mul");
const DCE: (&str, &str, &str) = ("dce", "nop\n", "");
const IDLE_DCE: (&str, &str, &str) = ("dce", "absent", "");

fn diff(a: Pipeline<'_>, b: Pipeline<'_>, options: &[&str]) -> Ran {
    let scratch = Scratch::new();
    for (folder, pipeline) in [("a", a), ("b", b)] {
        let registry = scratch.registry(folder, &[]);
        compile(&registry, "steady", "ret\n", pipeline);
        compile(&registry, "blur", SOURCE, pipeline);
    }
    scratch.shaderdump(&[&["diff", "a", "b"], options].concat())
}

#[test]
fn the_first_pass_that_differs_is_named_with_its_diff() {
    let a = [IDLE_DCE, LOWER, DCE, ("emit", "store", "st")];
    diff(&a, &a, &[]).expect(0, &["2 shaders the same, 0 different"]);
    let b = [IDLE_DCE, LOWER, ("dce", "%1 = load\n", ""), ("emit", "store", "st")];
    diff(&a, &b, &[]).expect(
        1,
        &["first differs at dce:2\n", "-%1 = load\n", "+nop\n", "1 shader the same, 1 different"],
    );
    let json = diff(&a, &b, &["--json"]).expect(1, &[]).json();
    assert_eq!(
        (&json["different"][0]["shader"], &json["different"][0]["pass"]),
        (&"blur".into(), &"dce:2".into())
    );
    diff(&a, &b, &["--shader", "steady"]).expect(0, &[]);
}

#[test]
fn a_pass_that_changes_nothing_in_one_run_differs() {
    diff(&[LOWER, DCE], &[LOWER, IDLE_DCE], &[]).expect(1, &["first differs at dce:1\n", "+nop\n"]);
}

#[test]
fn added_missing_and_renamed_passes_count_only_if_the_ir_differs() {
    diff(&[LOWER, DCE], &[IDLE_DCE, LOWER, ("noop", "load", "load"), DCE], &[]).expect(0, &[]);
    diff(&[LOWER, DCE], &[("legalize", "div", "mul"), DCE], &[]).expect(0, &[]);
    diff(&[LOWER], &[LOWER, DCE], &[]).expect(1, &["at dce:1, which only run B has", "-nop\n"]);
    diff(&[DCE, LOWER], &[LOWER], &[]).expect(1, &["at dce:1, which only run A has", "+nop\n"]);
}

#[test]
fn renumbered_ids_can_be_ignored_but_swapped_ones_cannot() {
    let (a, b) = ([("number", "%2", "%20")], [("number", "%2", "%7")]);
    diff(&a, &b, &[]).expect(1, &[]);
    diff(&a, &b, &["--ignore-ids"]).expect(0, &[]);
    diff(&a, &[("number", "store %2", "store %1")], &["--ignore-ids"]).expect(1, &["+store %1"]);
    diff(&[("name", "%", "v1")], &[("name", "%", "v2")], &[r"--ignore-ids=[vV]\d+"]).expect(0, &[]);
}

#[test]
fn missing_edited_and_newly_failing_shaders_differ() {
    let scratch = Scratch::new();
    let (a, b) = (scratch.registry("a", &[]), scratch.registry("b", &[]));
    compile(&a, "gone", "1\n", &[]);
    compile(&b, "new", "2\n", &[]);
    compile(&a, "edited", "3\n", &[]);
    compile(&b, "edited", "3!\n", &[]);
    // A run that is still going on may yet compile what it lacks.
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["not recorded in B: the shader"]);
    drop((a, b));
    scratch.shaderdump(&["diff", "a", "b"]).expect(
        1,
        &["only in run A", "only in run B", "first differs at input", "B: failed in parse"],
    );
}

#[test]
fn runs_with_nothing_to_compare_are_trouble() {
    let scratch = Scratch::new();
    compile(&scratch.registry("a", &["DUMP=off,dbg_msg_text"]), "blur", SOURCE, &[LOWER]);
    scratch.shaderdump(&["diff", "a", "a"]).expect(2, &["has no dumps to compare"]);
    scratch.shaderdump(&["diff", "a", "absent"]).expect(2, &["absent", "No such file"]);
}

#[test]
fn a_miscompile_planted_among_200_shaders_on_several_threads_is_named() {
    let (scratch, compiler) = (Scratch::new(), crate::planted::program());
    for (folder, plant, code) in [("good", "none", 0), ("bad", "wrong", 1)] {
        let command = [compiler.to_str().unwrap(), plant, "--shader", "137", "--pass", "fold:3"];
        scratch
            .shaderdump(&[&["run", "--dir", folder, "--"], &command[..]].concat())
            .expect(code, &[]);
    }
    scratch.shaderdump(&["diff", "good", "bad"]).expect(
        1,
        &["shader137 ", "first differs at fold:3\n", "199 shaders the same, 1 different"],
    );
}

/// Compiles one shader into `a` and `b`, each with its own settings.
fn with_settings(settings: [&[&str]; 2], pipelines: [Pipeline<'_>; 2]) -> Scratch {
    let scratch = Scratch::new();
    for (side, folder) in ["a", "b"].into_iter().enumerate() {
        compile(&scratch.registry(folder, settings[side]), "blur", SOURCE, pipelines[side]);
    }
    scratch
}

const CODE_ONLY: &[&str] = &["DUMP=off,isa_text"];

#[test]
fn what_only_one_run_dumped_needs_an_equal_dump_after_it() {
    with_settings([&[], CODE_ONLY], [&[LOWER, IDLE_DCE, DCE]; 2])
        .shaderdump(&["diff", "a", "b"])
        .expect(0, &["1 shader the same", "3 passes that a run did not dump"]);
    let scratch = with_settings([&[], &["DUMP=off,asm_text"]], [&[LOWER, DCE]; 2]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(
        2,
        &["dumped only in A: code, parsed, lower:1, dce:1\n", "0 shaders the same", "Cannot tell"],
    );
    let json =
        scratch.shaderdump(&["diff", "b", "a", "--json", "--allow-gaps"]).expect(0, &[]).json();
    assert_eq!((&json["verdict"], &json["same"]), (&"cannot_tell".into(), &0.into()));
    assert_eq!(json["not_compared"][0]["gaps"]["dumped_only_in_b"][2], "lower:1");
}

#[test]
fn digests_stand_in_for_dumps_down_to_the_code() {
    let digests: &[&str] = &["DUMP=off", "FLAGS=pass_digests"];
    with_settings([&[], digests], [&[LOWER, DCE]; 2])
        .shaderdump(&["diff", "a", "b"])
        .expect(0, &["1 shader the same"]);
    let scratch = Scratch::new();
    for folder in ["a", "b"] {
        let sh = shader!(in scratch.registry(folder, digests), "blur", text("src", "x"));
        pass!(sh.passes(Printer::display("ir")), "lower", ir = &mut String::new(), ir.push('y'));
        shaderdump::dump!(sh, shaderdump::DumpType::ISA_TEXT, "code", text("asm", folder));
        sh.finish();
    }
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["first differs at code"]);
}

#[test]
fn passes_that_neither_run_dumped_need_an_equal_dump_after_them() {
    with_settings([CODE_ONLY; 2], [&[LOWER, DCE]; 2])
        .shaderdump(&["diff", "a", "b"])
        .expect(0, &["1 shader the same", "2 passes that a run did not dump"]);
    let wrong = ("dce", "store", "");
    with_settings([CODE_ONLY; 2], [&[LOWER, DCE], &[LOWER, wrong]])
        .shaderdump(&["diff", "a", "b"])
        .expect(1, &["first differs at code", "was not compared: lower:1, dce:1"]);
    let first_only: &[&str] = &["DUMP=off,pass_ir_text", "PASSES=lower", "FLAGS=trust_progress"];
    with_settings([first_only; 2], [&[LOWER, DCE], &[LOWER, wrong]])
        .shaderdump(&["diff", "a", "b"])
        .expect(2, &["dumped in neither: dce:1"]);
    // Without that flag, a pass that is not dumped is still hashed.
    with_settings([&first_only[..2]; 2], [&[LOWER, DCE], &[LOWER, wrong]])
        .shaderdump(&["diff", "a", "b"])
        .expect(1, &["first differs at dce:1"]);
}

#[test]
fn a_stale_dump_does_not_stand_in_for_an_idle_pass() {
    // In B, `dce` changes nothing, and the last dump is from before `lower`.
    let noop = ("dce", "load", "load");
    let only_dce: &[&str] = &["PASSES=dce", "FLAGS=trust_progress"];
    let scratch = with_settings([&[], only_dce], [&[LOWER, noop], &[LOWER, IDLE_DCE]]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(0, &["2 passes that a run did not dump"]);
}

#[test]
fn a_run_that_was_cut_short_is_neither_the_same_nor_different() {
    let scratch = Scratch::new();
    for (folder, budget) in
        [("whole", "MAX_BYTES=1MB"), ("cut", "MAX_BYTES=3KB"), ("too", "MAX_BYTES=3KB")]
    {
        let registry = scratch.registry(folder, &[budget]);
        for n in 0..9 {
            compile(&registry, &format!("s{n}"), &format!("{n}\n{SOURCE}"), &[LOWER, DCE]);
        }
    }
    for other in ["whole", "too"] {
        let json =
            scratch.shaderdump(&["diff", "cut", other, "--json"]).expect(2, &["budget"]).json();
        assert_eq!(json["verdict"], "cannot_tell");
    }
    scratch.shaderdump(&["log", "s8", "-r", "cut"]).expect(2, &["no shader `s8`", "budget"]);
    scratch.shaderdump(&["grep", "^8", "-r", "cut", "--json"]).expect(1, &["\"warnings\":[\"cut"]);
}

#[test]
fn notes_in_place_of_ir_prove_nothing() {
    let scratch = Scratch::new();
    for folder in ["a", "b"] {
        let sh = shader!(in scratch.registry(folder, &[]), "blur", text("src", "x"));
        let passes = sh.passes(Printer::display("ir"));
        pass!(passes, "lower", ir = &mut Unprintable(String::new()), ir.0.push_str(folder));
        sh.finish();
    }
    scratch.shaderdump(&["diff", "a", "b"]).expect(2, &["dumped in neither: lower:1"]);
}

struct Unprintable(String);

impl std::fmt::Display for Unprintable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Err(std::fmt::Error)
    }
}

#[test]
fn one_base_given_twice_means_its_last_two_runs() {
    let scratch = Scratch::new();
    compile(&scratch.registry("base/first", &[]), "blur", SOURCE, &[LOWER]);
    scratch.shaderdump(&["diff", "base", "base"]).expect(2, &["both mean the run"]);
    scratch.shaderdump(&["diff", "base/first", "base/first"]).expect(0, &["the same run"]);
    compile(&scratch.registry("base/second", &[]), "blur", SOURCE, &[LOWER, DCE]);
    scratch
        .shaderdump(&["diff", "base", "./base/"])
        .expect(1, &["the last two runs: A is base/first", "which only run B has"]);
    scratch.shaderdump(&["stats", "base", "base"]).expect(0, &["the last two runs"]);
    scratch.shaderdump(&["diff", "base", "base/second"]).expect(2, &["both mean the run"]);
}

#[test]
fn swapped_passes_are_not_said_to_be_missing() {
    diff(&[LOWER, DCE], &[DCE, LOWER], &[]).expect(1, &["which the runs have in different places"]);
}

#[test]
fn a_change_of_line_ends_is_explained() {
    let to = |text| [("emit", "store %2\n", text)];
    diff(&to("st\n"), &to("st"), &[]).expect(1, &["\\ No newline at end of file"]);
    diff(&to("st\n"), &to("st\r\n"), &[]).expect(1, &["\\ Line ends differ: 0 CRLF", "1 CRLF"]);
}

#[test]
fn a_skipped_pass_is_shown_as_skipped() {
    let scratch = Scratch::new();
    compile(&scratch.registry("a", &["SKIP=dce"]), "blur", SOURCE, &[LOWER, DCE]);
    scratch.shaderdump(&["show", "blur", "dce", "-r", "a"]).expect(0, &["dce:1 was skipped"]);
}
