use crate::support::{Ran, Scratch, compile};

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
