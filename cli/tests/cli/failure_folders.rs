//! Every command reads a saved failure and what a crash left as it reads a run's shader.

use crate::support::{Ran, Scratch, compile};
use serde_json::json;
use shaderdump::{Printer, Registry, opt_pass, pass, shader, text};

/// Runs `dce` twice and `fold` once, then fails in `spill`.
fn fail_late(registry: &Registry, folded: &str) {
    let sh = shader!(in registry, "late", text("src", "source\n"));
    let (passes, mut module) = (sh.passes(Printer::display("ir")), "a\nb\nmul\n".to_owned());
    for (name, from, to) in [("dce", "a\n", ""), ("fold", "mul", folded), ("dce", "b\n", "")] {
        pass!(passes, name, ir = &mut module, *ir = ir.replace(from, to));
    }
    opt_pass!(passes, "idle", ir = &mut module, ir.is_empty());
    _ = pass!(passes, "spill", ir = &mut module, {
        ir.push_str("half done\n");
        Err::<(), _>("out of registers")
    });
}

/// The run `run`, and in `failures` the failure `late` and the crash `doomed`.
fn sample() -> Scratch {
    let scratch = Scratch::new();
    fail_late(&scratch.saving("run", "failures", &["FLAGS=fail_history"]), "shl");
    let registry = scratch.saving("other", "live", &["RUN_ID=night-7"]);
    registry.set_build_id("build-42");
    let sh = shader!(in registry, "doomed", text("src", "boom\n"));
    pass!(sh.passes(Printer::display("ir")), "unroll", ir = &mut String::new(), {
        ir.clear();
        scratch.copy_as_crash("live", "failures");
    });
    sh.finish();
    scratch
}

#[test]
fn log_reads_a_failure_by_name_and_by_path() {
    let scratch = sample();
    let expected = [
        "--- dce:1\n+++ fold:1\n",
        "-mul\n+shl\n",
        "--- dce:2\n+++ spill:1\n",
        "failed in spill:1: out of registers",
        "Settings: ",
        "fail_history",
    ];
    let by_name = scratch.shaderdump(&["log", "late", "-r", "failures"]).expect(0, &expected);
    let folder = scratch.entry("failures", "fail-late");
    assert_eq!(scratch.shaderdump(&["log", &folder]).stdout, by_name.stdout);
    Ran::of(scratch.command(&["log", "late"]).env("FAIL_DUMP_PATH", "failures"))
        .expect(0, &expected);
    let json = scratch.shaderdump(&["log", &folder, "--json"]).json();
    assert_eq!(json["saved"]["errors"], json!(["out of registers"]));
}

#[test]
fn log_reads_what_a_crash_left() {
    let scratch = sample();
    let expected = ["crashed in unroll:1", "Build: build-42", "RUN_ID=night-7", "Command: "];
    scratch.shaderdump(&["log", "doomed", "-r", "failures"]).expect(0, &expected);
    let json = scratch.shaderdump(&["log", &scratch.entry("failures", ".stage"), "--json"]).json();
    assert_eq!(json["shader"]["status"], "crashed");
    assert_eq!(json["steps"][1]["title"], "unroll:1");
}

#[test]
fn a_pass_means_the_same_in_a_run_and_in_a_failure() {
    let scratch = sample();
    for (pass, ir) in [
        ("dce", "shl\n"),
        ("dce:1", "b\nmul\n"),
        ("FOLD", "b\nshl\n"),
        ("idle", "shl\n"),
        ("input", "source\n"),
    ] {
        for place in ["run", "failures"] {
            let shown = scratch.shaderdump(&["show", "late", pass, "-r", place, "--raw"]);
            assert_eq!(shown.expect(0, &[]).stdout, ir, "{pass} in {place}");
        }
    }
}

#[test]
fn grep_and_stats_read_a_failure_folder() {
    let scratch = sample();
    scratch.shaderdump(&["grep", "shl|boom", "-r", "failures"]).expect(
        0,
        &["appears in fold:1: shl", "is already in input: boom", "could not be searched"],
    );
    let stats = scratch.shaderdump(&["stats", "failures", "--json"]).json();
    assert_eq!((&stats["shaders"], &stats["untimed"]), (&json!(2), &json!(2)));
    assert_eq!(
        (&stats["passes"][0]["name"], &stats["passes"][0]["runs"]),
        (&json!("dce"), &json!(2))
    );
    scratch.shaderdump(&["stats", "failures"]).expect(0, &["holds no times"]);
    scratch.shaderdump(&["trace", "failures"]).expect(2, &["have no times"]);
}

#[test]
fn diff_compares_failure_folders_by_their_files() {
    let scratch = Scratch::new();
    for (folder, folded) in [("a", "shl"), ("again", "shl"), ("b", "add")] {
        fail_late(
            &scratch.saving(&format!("run-{folder}"), folder, &["FLAGS=fail_history"]),
            folded,
        );
    }
    scratch.shaderdump(&["diff", "a", "again"]).expect(0, &["1 shader the same"]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["first differs at fold:1", "-shl\n+add\n"]);
    scratch.shaderdump(&["diff", "run-a", "b"]).expect(1, &["first differs at fold:1"]);

    fail_late(&scratch.saving("run-bare", "bare", &[]), "add");
    scratch
        .shaderdump(&["diff", "a", "bare"])
        .expect(1, &["first differs at spill:1", "was not compared: dce:1, fold:1, dce:2"]);
    scratch.write("again/fail-torn/failure.json", "{");
    scratch.shaderdump(&["diff", "a", "again"]).expect(2, &["fail-torn", "Cannot tell"]);
}

#[test]
fn two_crashes_are_not_called_the_same() {
    let (scratch, crash) = (sample(), "crash");
    let stage = scratch.entry("failures", ".stage");
    scratch.copy_as_crash("failures", crash);
    scratch.shaderdump(&["diff", &stage, crash]).expect(2, &["not recorded in A: earlier passes"]);
    scratch.edit(&stage, |text| text.replace("unroll:1", "unroll:2"));
    scratch.shaderdump(&["diff", &stage, crash]).expect(1, &["A: crashed in unroll:2"]);
}

#[test]
fn a_file_that_was_never_written_is_said_to_be_missing() {
    let scratch = sample();
    let folder = scratch.entry("failures", "fail-late");
    std::fs::remove_file(scratch.path(&scratch.entry(&folder, "fold"))).unwrap();
    scratch
        .shaderdump(&["log", &folder])
        .expect(0, &["fold.ir is missing", "together with what was not dumped: fold:1"]);
    scratch
        .shaderdump(&["grep", "shl", "-r", &folder])
        .expect(0, &["appears in dce:2 (or in what was not dumped: fold:1)"]);
}

#[test]
fn one_selector_serves_every_command() {
    let scratch = Scratch::new();
    for folder in ["a", "b"] {
        let registry = scratch.saving(folder, &format!("{folder}-failed"), &[]);
        for variant in ["simd8", "simd16"] {
            let source = if variant == "simd8" { "same\n" } else { folder };
            let sh = shader!(in registry, "blur", text("src", source), variant = variant);
            sh.fail("no room");
        }
        compile(&registry, "copy", &format!("{folder}!"), &[]);
    }
    for (a, b) in [("a", "b"), ("a-failed", "b-failed")] {
        for typed in ["blur [simd8]", "b* [*8]"] {
            scratch.shaderdump(&["diff", a, b, "-s", typed]).expect(0, &["1 shader the same"]);
            scratch.shaderdump(&["show", typed, "-r", a]).expect(0, &["same\n"]);
            scratch.shaderdump(&["log", typed, "-r", a]).expect(0, &["blur [simd8]"]);
            scratch.shaderdump(&["grep", "^a", "-r", a, "-s", typed]).expect(1, &[]);
            scratch.shaderdump(&["list", a, "-s", typed]).expect(0, &["leaves 1 of 3"]);
            scratch.shaderdump(&["report", a, "--shaders", typed]).expect(0, &["chose 1 of 3"]);
        }
        scratch.shaderdump(&["diff", a, b, "-s", "blur [simd16],copy"]).expect(1, &["2 different"]);
        scratch.shaderdump(&["diff", a, b, "-s", "blurr"]).expect(2, &["did you mean `blur`"]);
    }
}

/// Replaces what the `.stage` file in `failures` says after its record.
fn set_progress(scratch: &Scratch, lines: &str) {
    let stage = scratch.entry("failures", ".stage");
    scratch.edit(&stage, |text| format!("{}\n{lines}", text.lines().next().unwrap()));
}

#[test]
fn a_crash_whose_place_is_in_doubt_blames_no_pass() {
    for (lines, place, stage) in [
        ("ra:1@innocent\n\ncse:1@guilty", "one of cse:1@guilty, ra:1@innocent", "cse"),
        ("dce:1\nor just after it", "one of (outside any stage), dce:1", "dce"),
    ] {
        let (scratch, said) = (sample(), format!("in {place}"));
        set_progress(&scratch, lines);
        let log = scratch.shaderdump(&["log", "doomed", "-r", "failures"]).expect(0, &[&said]);
        assert!(!log.stdout.contains(" failed"), "{log:?}");
        scratch.shaderdump(&["list", "failures", "--stage", stage]).expect(0, &[&said]);
        scratch.shaderdump(&["show", "doomed", "-r", "failures"]).expect(0, &[&said]);
        scratch.shaderdump(&["report", "failures", "-o", "page.html"]).expect(0, &[]);
        assert!(scratch.read("page.html").contains(place));

        scratch.copy_as_crash("failures", "sure");
        set_progress(&scratch, lines.lines().next().unwrap());
        let stage_file = scratch.entry("failures", ".stage");
        scratch.shaderdump(&["diff", &stage_file, "sure"]).expect(2, &["Cannot tell"]);
    }
}

#[test]
fn a_kill_while_the_step_was_written_names_no_step() {
    let scratch = sample();
    scratch.copy_as_crash("failures", "sure");
    set_progress(&scratch, "\0cewer_io:3");
    let list =
        scratch.shaderdump(&["list", "failures"]).expect(0, &["crashed in (an unknown step)"]);
    assert!(!list.stdout.contains("wer_io"), "{list:?}");
    let stage_file = scratch.entry("failures", ".stage");
    scratch.shaderdump(&["diff", &stage_file, "sure"]).expect(2, &["Cannot tell"]);
}

#[test]
fn a_failure_that_recurred_is_not_called_the_same() {
    let scratch = Scratch::new();
    for (at, (folder, folded)) in [("a", "shl"), ("b", "shl"), ("b", "add")].iter().enumerate() {
        fail_late(&scratch.saving(&format!("run{at}"), folder, &["FLAGS=fail_history"]), folded);
    }
    scratch.shaderdump(&["diff", "a", "b"]).expect(2, &["recurred", "first time", "Cannot tell"]);
    let json = scratch.shaderdump(&["diff", "a", "b", "--json", "--allow-gaps"]).json();
    assert!(json["warnings"].to_string().contains("first time"));
    assert_eq!(json["not_compared"][0]["gaps"], json!({ "recurred": ["B"] }));
}

#[test]
fn later_errors_are_all_counted_and_their_ir_is_offered_and_cleaned() {
    let (scratch, ir) = (sample(), "ir-at-later-error-0123456789abcdef.ir");
    let folder = scratch.entry("failures", "fail-late");
    scratch.edit(&format!("{folder}/failure.json"), |text| {
        let mut record: serde_json::Value = serde_json::from_str(&text).unwrap();
        let later = |ir: &str| {
            json!({ "kind": record["kind"], "stage": "emit", "errors": ["again"], "location": "", "ir": ir })
        };
        record["later_errors"] = json!([later(ir), later("ir-at-later-error-1.ir")]);
        record["later_errors_dropped"] = json!(3);
        record.to_string()
    });
    scratch.write(&format!("{folder}/{ir}"), "later IR\n");
    let note = shaderdump_format::names::note_file("ir-at-later-error-1.ir");
    scratch.write(&format!("{folder}/{note}"), "the printer panicked\n");
    scratch.shaderdump(&["list", "failures"]).expect(0, &["5 later errors"]);
    scratch.shaderdump(&["log", &folder]).expect(0, &[&format!("again (its IR is {ir})"), &note]);
    scratch.shaderdump(&["show", &folder]).expect(0, &[ir, "3 more later errors"]);
    scratch.shaderdump(&["show", &folder, ir]).expect(0, &["later IR\n"]);
    scratch.shaderdump(&["clean", "failures", "--all"]).expect(0, &[]);
    assert!(!scratch.path(&folder).exists());
}

#[test]
fn log_finds_the_failures_and_crashes_that_run_saved() {
    let (scratch, compiler) = (Scratch::new(), crate::planted::program());
    let run = |plant: &str, number: &str| {
        let only = ["--first", number, "--shader", number, "--count", "1"];
        scratch.shaderdump(&[&["run", "--", compiler.to_str().unwrap(), plant], &only[..]].concat())
    };
    run("error", "1");
    run("crash", "2");
    scratch.shaderdump(&["log", "shader001"]).expect(0, &["planted error", "among the failures"]);
    let log = scratch.shaderdump(&["log", "shader002"]);
    let log = log.expect(0, &["+++ sort:1", "pass     fold:3", "crashed in fold:3"]);
    // A later process that left no running files does not get those of the earlier one.
    let (mut command, program) = (scratch.command(&["run", "--failures", "off", "--"]), compiler);
    Ran::of(command.arg(program).args(["crash", "--first", "2", "--shader", "2", "--count", "1"]));
    let later = scratch.shaderdump(&["log", "shader002"]).expect(0, &["unfinished"]);
    assert!(!later.stdout.contains("crashed"), "{log:?} {later:?}");
}
