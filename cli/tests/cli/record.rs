//! What the commands make of a compiler that misreports, edits between passes, or goes on after an
//! error. `tests/library` checks the record itself.

use crate::report::browse;
use crate::support::*;
use serde_json::json;
use shaderdump::{Printer, Registry, Shader, metric, pass, shader, text};

const TRUSTING: &[&str] = &["FLAGS=trust_progress"];
const DIGESTS: &[&str] = &["DUMP=off", "FLAGS=pass_digests"];
const TRUSTED_DIGESTS: &[&str] = &["DUMP=off", "FLAGS=pass_digests,trust_progress"];
const CHECK: [&str; 4] = ["--", "sh", "-c", "! grep BAD {}"];

/// Runs `lower`, `dce` and `cse`. `culprit` adds `BAD`: `dce` without saying so, or `edit` just after it.
fn compile_with(registry: &Registry, culprit: &str) -> Shader {
    let (sh, mut ir) = (shader!(in registry, "s", text("src", "x")), String::new());
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "lower", ir = &mut ir, ir.push_str("ok\n"));
    pass!(passes, "dce", ir = &mut ir, {
        ir.push_str(if culprit == "dce" { "BAD\n" } else { "" });
        false
    });
    ir.push_str(if culprit == "edit" { "BAD\n" } else { "" });
    pass!(passes, "cse", ir = &mut ir, ir.push_str("end\n"));
    metric!(sh, "size", ir.len());
    sh
}

fn runs(settings: &[&str], culprit: &str) -> Scratch {
    let (scratch, settings) =
        (Scratch::new(), [settings, &["FLAGS=shader_quality_metrics"]].concat());
    compile_with(&scratch.registry("good", &settings), "nobody").finish();
    compile_with(&scratch.registry("bad", &settings), culprit).finish();
    scratch
}

#[test]
fn every_command_names_the_pass_that_misreports_or_the_edit() {
    for (culprit, step) in [("dce", "dce:1"), ("edit", "edit-before-cse:1")] {
        let scratch = runs(&[], culprit);
        let check = scratch.shaderdump(&[&["check", "bad"][..], &CHECK].concat());
        check.expect(1, &[&format!("{step} made s invalid")]);
        let grep = scratch.shaderdump(&["grep", "BAD", "-r", "bad"]);
        assert_eq!(grep.expect(0, &[&format!("appears in {step}: BAD")]).stderr, "");
        let log = scratch.shaderdump(&["log", "s", "-r", "bad"]);
        log.expect(0, &[&format!("+++ {step}\n@@ -1 +1,2 @@\n ok\n+BAD\n"), file!()]);
        scratch.shaderdump(&["show", "s", step, "-r", "bad"]).expect(0, &["ok\nBAD\n"]);
        scratch.shaderdump(&["list", "bad", "--json"]).expect(0, &[r#""passes":3"#]);
        for scratch in [scratch, runs(DIGESTS, culprit)] {
            let diff = scratch.shaderdump(&["diff", "good", "bad", "--json"]).json();
            assert_eq!(
                [&diff["different"][0]["pass"], &diff["different"][0]["unseen"]],
                [&json!(step), &json!([])]
            );
            let stats = scratch.shaderdump(&["stats", "good", "bad", "--json"]).json();
            let cause = &stats["quality"]["size"]["causes"][0];
            assert_eq!([&cause["pass"], &cause["is_certain"]], [&json!(step), &json!(true)]);
        }
    }
}

#[test]
fn under_trust_progress_every_command_says_what_was_only_believed() {
    let scratch = runs(TRUSTING, "dce");
    let said =
        "1 pass reported no change, which was only believed, since the IR was not hashed: dce";
    for (command, code, own_words) in [
        (&["list", "bad"][..], 0, "1 shader"),
        (&["stats", "bad"], 0, "slowest"),
        (&["stats", "good", "bad"], 0, "cse:1"),
        (&["trace", "bad", "-o", "trace.json"], 0, ""),
        (&["report", "bad", "-o", "page.html"], 0, ""),
        (&["grep", "BAD", "-r", "bad"], 0, "appears in cse:1 (or in what was not dumped: dce:1)"),
        (&["diff", "good", "bad"], 1, "was not compared: dce:1"),
        (&[&["check", "bad"][..], &CHECK].concat(), 1, "there also ran: dce:1"),
    ] {
        scratch.shaderdump(command).expect(code, &[said, own_words]);
    }
    scratch
        .shaderdump(&["log", "s", "-r", "bad"])
        .expect(0, &["dce:1                        believed"]);
    scratch.shaderdump(&["show", "s", "dce", "-r", "bad"]).expect(0, &["only believed"]);
}

#[test]
fn runs_that_were_recorded_in_different_ways_differ_only_if_the_compilers_do() {
    let modes = [&[][..], TRUSTING, DIGESTS, TRUSTED_DIGESTS];
    for culprit in ["nobody", "dce", "edit"] {
        let scratch = Scratch::new();
        for (at, settings) in modes.iter().enumerate() {
            let settings = [&["DUMP=off,pass_ir"], *settings].concat();
            compile_with(&scratch.registry(&format!("a{at}"), &settings), culprit).finish();
            let other = if culprit == "nobody" { "dce" } else { "nobody" };
            compile_with(&scratch.registry(&format!("b{at}"), &settings), other).finish();
        }
        for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))).filter(|(a, b)| a != b) {
            scratch.shaderdump(&["diff", &format!("a{a}"), &format!("a{b}")]).expect(0, &[]);
            scratch.shaderdump(&["diff", &format!("a{a}"), &format!("b{b}")]).expect(1, &[]);
        }
    }
}

#[test]
fn the_history_of_a_failure_names_them_too() {
    for (culprit, step) in [("dce", "dce:1"), ("edit", "edit-before-cse:1")] {
        let scratch = Scratch::new();
        compile_with(&scratch.saving("run", "fails", &["DUMP=off", "FLAGS=fail_history"]), culprit)
            .fail("no");
        let check = scratch.shaderdump(&[&["check", "fails"][..], &CHECK].concat());
        check.expect(1, &[&format!("{step} made s invalid")]);
    }
}

#[test]
fn an_error_just_after_a_pass_is_shown_with_that_pass_and_its_ir() {
    let scratch = Scratch::new();
    compile_with(&scratch.saving("run", "fails", &[]), "dce").fail("validation failed");
    scratch
        .shaderdump(&["list", "fails"])
        .expect(0, &["1 after cse: validation failed", "after cse:1"]);
    scratch.shaderdump(&["list", "run"]).expect(0, &["after cse:1: validation failed"]);
    for path in ["run", "fails"] {
        scratch
            .shaderdump(&["log", "s", "-r", path])
            .expect(0, &["failed after cse:1: validation failed"]);
    }
    scratch
        .shaderdump(&["show", "s", "ir-at-failure", "-r", "fails"])
        .expect(0, &["ok\nBAD\nend\n"]);
    let group = &scratch.shaderdump(&["list", "fails", "--json"]).json()["groups"][0];
    assert_eq!([&group["stage"], &group["after"]], ["(outside any stage)", "cse"]);
}

#[test]
fn a_crash_just_after_a_pass_is_shown_with_that_pass() {
    let scratch = Scratch::new();
    let sh = compile_with(&scratch.saving("run", "live", &["FLAGS=fail_reuse_files"]), "nobody");
    scratch.copy_as_crash("live", "after");
    scratch.shaderdump(&["list", "after"]).expect(0, &["1 crashed after cse:1"]);
    let line = line!() + 1;
    pass!(
        sh.passes(Printer::debug("ir")),
        "ra",
        _ir = &mut (),
        scratch.copy_as_crash("live", "in")
    );
    let site = format!("{}:{line}", file!());
    scratch.shaderdump(&["list", "in"]).expect(0, &["1 crashed in ra:1", &site]);
    scratch.shaderdump(&["log", "s", "-r", "in"]).expect(0, &[&site]);
}

#[test]
fn a_compile_that_recovered_passes_the_gate_and_shows_its_attempt() {
    let scratch = Scratch::new();
    compile_with(&scratch.saving("a", "a/failures", &[]), "nobody").finish();
    let sh = compile_with(&scratch.saving("b", "b/failures", &[]), "nobody");
    sh.stage("simd32").fail("out of registers");
    sh.recover();
    sh.finish();
    drop(sh);
    scratch.shaderdump(&["stats", "a", "b", "--gate"]).expect(0, &["The gate passed"]);
    scratch.shaderdump(&["list", "b"]).expect(0, &["ok ", "1 recovered error"]);
    scratch
        .shaderdump(&["log", "s", "-r", "b"])
        .expect(0, &["Recovered: in simd32: out of registers"]);
}

#[test]
fn shaders_with_no_input_are_paired_by_their_first_ir() {
    for settings in [&[][..], TRUSTING, &["DUMP=off"]] {
        let (scratch, settings) =
            (Scratch::new(), [settings, &["FLAGS=shader_quality_metrics"]].concat());
        for (run, bodies) in [("a", ["2d", "cube"]), ("b", ["cube", "2d"])] {
            let registry = scratch.registry(run, &settings);
            for body in bodies {
                let (sh, mut ir) = (shader!(in registry, "blit", text("src", "")), body.to_owned());
                pass!(sh.passes(Printer::display("ir")), "opt", ir = &mut ir, ir.push('!'));
                metric!(sh, "size", ir.len());
                sh.finish();
            }
        }
        let stats = scratch.shaderdump(&["stats", "a", "b", "--json"]).json();
        assert_eq!(
            [&stats["differing"], &stats["quality"]["size"]["affected"][0]],
            [&json!(0), &json!(0.0)]
        );
        if !settings.contains(&"DUMP=off") {
            scratch.shaderdump(&["diff", "a", "b"]).expect(0, &["2 shaders the same"]);
            scratch
                .shaderdump(&["log", "blit", "-r", "a"])
                .expect(2, &["matches 2 shaders", "c2-2"]);
        }
    }
}

#[test]
fn a_failure_that_may_be_another_shaders_says_so_and_is_cleaned_whole() {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "fails", &[]);
    let both = ["guilty", "innocent"].map(|name| shader!(in registry, name, text("src", name)));
    Shader::current().fail("no");
    both.iter().for_each(Shader::finish);
    for command in [&["list", "fails"][..], &["list", "run"], &["log", "innocent", "-r", "fails"]] {
        scratch.shaderdump(command).expect(0, &["this may be the error of guilty"]);
    }
    let candidate = scratch.entry(&scratch.entry("fails", "fail-"), "candidate-");
    scratch.shaderdump(&["show", &candidate]).expect(0, &["guilty"]);
    scratch.shaderdump(&["clean", "fails", "--all"]).expect(0, &[]);
    assert_eq!(scratch.path("fails").read_dir().map_or(0, Iterator::count), 0);
}

#[test]
fn a_pass_that_fails_with_no_ir_is_not_given_that_of_the_pass_before() {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "fails", &["DUMP=off", "FLAGS=fail_history"]);
    let sh = compile_with(&registry, "nobody");
    drop(sh.passes(Printer::display("ir")).begin("ra", "ok\nend\n"));
    sh.fail("no");
    let check = scratch.shaderdump(&[&["check", "fails"][..], &CHECK].concat());
    check.expect(2, &["ra:1 of s came after the last dump"]);
}

#[test]
fn shaders_with_no_input_and_no_ir_are_paired_in_their_order() {
    let scratch = Scratch::new();
    for (run, failing) in [("a", 0), ("b", 1)] {
        let registry = scratch.registry(run, &[]);
        for number in 0..2 {
            let sh = shader!(in registry, "blit", text("src", ""));
            if number == failing { sh.fail("no") } else { sh.finish() }
        }
    }
    scratch.shaderdump(&["stats", "a", "b", "--gate"]).expect(1, &["1 newly failing"]);
}

#[test]
fn trust_progress_is_mentioned_even_if_every_pass_reports_a_change() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.registry("run", TRUSTING), "s", text("src", "x"));
    pass!(sh.passes(Printer::display("ir")), "lower", ir = &mut 0, *ir = 1);
    sh.finish();
    scratch.shaderdump(&["grep", "1", "-r", "run"]).expect(0, &["hides any change between passes"]);
}

#[test]
fn a_crash_between_passes_is_not_pinned_on_another_threads_pass() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.saving("run", "live", &[]), "s", text("src", "x"));
    let (busy, done) = (sh.part("busy"), sh.part("done"));
    let _slow = std::thread::spawn(move || busy.stage("slow")).join().unwrap();
    pass!(done.passes(Printer::display("ir")), "fast", ir = &mut 0, *ir = 1);
    scratch.copy_as_crash("live", "between");
    scratch.shaderdump(&["list", "between"]).expect(0, &["one of (outside any stage), slow@busy"]);
    done.finish();
    scratch.copy_as_crash("live", "finished");
    scratch.shaderdump(&["list", "finished"]).expect(0, &["1 crashed in slow@busy"]);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_the_edit_the_call_site_and_what_was_believed() {
    let scratch = Scratch::new();
    compile_with(&scratch.registry("exact", &[]), "edit").fail("no");
    let script = r##"
        holds("body", "Failed after cse:1");
        holds("#step-title", "at cli/tests/cli/record.rs:");
        await press("k");
        holds("#step-title", "edit-before-cse:1");
        holds("#step-title", "changed between two passes");
        holds("#panes", "BAD");
    "##;
    browse(&scratch, "exact", "#shader=s", script);
    compile_with(&scratch.registry("trusting", TRUSTING), "dce").finish();
    let script = r##"holds("#steps .folded", "1 believed unchanged: dce:1");"##;
    browse(&scratch, "trusting", "#shader=s", script);
}
