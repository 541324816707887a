//! `replay` and `reduce` against `examples/lookalike.rs`, which `TWIN` stands for.
#![cfg(unix)]

use super::replay::replayed;
use crate::support::{Ran, Scratch};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const GUILTY: &str = "a;\nmain;\nb;\nboom;\nc;\n";
const REDUCED: &str = "main;\nboom;\n";

/// A folder with `guilty.src` and the smaller `ok.src`, and with the failures of `line` in `fails`.
fn failed(line: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("guilty.src", GUILTY);
    scratch.write("ok.src", "main;\n");
    scratch.typed(&format!("run --failures fails {line}"));
    scratch
}

fn stage_file(scratch: &Scratch) -> String {
    format!("{}.stage", scratch.entry("fails", "running-guilty").rsplit_once('.').unwrap().0)
}

/// Runs `line` with only `programs` on the `PATH`.
fn with_only(scratch: &Scratch, programs: &[&str], line: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    for name in programs {
        std::os::unix::fs::symlink(which::which(name).unwrap(), folder.path().join(name)).unwrap();
    }
    Ran::of(scratch.prepared(line).env("PATH", folder.path()))
}

fn first_result(ran: &Ran) -> Value {
    ran.json()["results"][0].take()
}

#[test]
fn reduce_keeps_to_the_same_assert_panic_code_or_pass() {
    for fault in ["assert", "panic", "panic --hook", "code", "after"] {
        let scratch = failed(&format!("-- TWIN {fault} guilty.src"));
        let line = format!("reduce fails -o min.src --json -- TWIN {fault} {{}}");
        let ran = with_only(&scratch, &[], &line).expect(0, &[]);
        assert_eq!(scratch.read("min.src"), REDUCED, "{fault}");
        assert_eq!(first_result(&ran)["compared"].as_array().unwrap().last().unwrap(), "message");
    }
}

#[test]
fn replay_calls_another_assert_code_or_pass_changed() {
    for (fault, was, other) in [("code", "-13", "-2"), ("after", "fold:1", "inline:1")] {
        let scratch = failed(&format!("-- TWIN {fault} guilty.src"));
        assert_eq!(replayed(&scratch, &format!("-- TWIN {fault} {{}}")), ["guilty.src=same"]);
        let record = format!("{}/failure.json", scratch.entry("fails", "fail-"));
        scratch.edit(&record, |text| text.replace(was, other));
        assert_eq!(replayed(&scratch, &format!("-- TWIN {fault} {{}}")), ["guilty.src=changed"]);
    }
    // The assert was on another line in the build that saved it.
    for (condition, verdict) in [("ok", "same"), ("n > 0", "changed")] {
        let scratch = failed("-- TWIN assert guilty.src");
        scratch.edit(&scratch.entry("fails", ".stage"), |text| {
            let (record, steps) = text.split_once('\n').unwrap();
            let mut record: Value = serde_json::from_str(record).unwrap();
            record["crash_message"] =
                format!("/ci/lower.c:17: lower: Assertion `{condition}' failed.").into();
            format!("{record}\n{steps}")
        });
        assert_eq!(replayed(&scratch, "-- TWIN assert {}"), [format!("guilty.src={verdict}")]);
    }
}

#[test]
fn with_no_message_and_no_debugger_both_commands_say_how_little_they_compared() {
    let scratch = failed("-- TWIN segv guilty.src");
    let weakness = "only the signal and the stage were compared";
    with_only(&scratch, &[], "reduce fails -o min.src -- TWIN segv {}")
        .expect(0, &["there is no gdb or lldb on the PATH", weakness]);
    scratch.typed("replay fails -- TWIN segv {}").expect(1, &["1 same", weakness]);
    scratch
        .typed("replay fails -- sh -c \"TWIN segv {} || exit 2\"")
        .expect(1, &["1 same", "only the stage was compared"]);
    with_only(&scratch, &[], "reduce fails -o min.src --match lower -- TWIN segv {}")
        .expect(2, &["--match fits nothing that the command prints"]);
    failed("-- TWIN panic guilty.src")
        .typed("replay fails -- TWIN panic {}")
        .expect(1, &["1 same", "only the stage was compared"]);
}

fn keeps_to_the_same_segfault(programs: &[&str], command: &str) {
    let scratch = failed("-- TWIN segv guilty.src");
    let line = format!("reduce fails -o min.src --json -- {command}");
    let ran = with_only(&scratch, programs, &line).expect(0, &["it crashes in ", "lower"]);
    assert_eq!(scratch.read("min.src"), REDUCED);
    assert_eq!(first_result(&ran)["compared"], json!(["stage", "signal", "crash_site"]));
}

#[test]
#[ignore = "needs gdb"]
fn gdb_tells_two_segfaults_apart_even_under_a_script() {
    keeps_to_the_same_segfault(&["gdb"], "TWIN segv {}");
    keeps_to_the_same_segfault(&["gdb", "sh"], "sh -c \"(exit 0); TWIN segv {}; exit\"");
}

#[test]
#[ignore = "needs lldb"]
fn lldb_tells_two_segfaults_apart() {
    keeps_to_the_same_segfault(&["lldb"], "TWIN segv {}");
}

#[test]
#[ignore = "needs gdb"]
fn match_takes_any_crash_whose_stack_fits() {
    let scratch = failed("-- TWIN segv guilty.src");
    scratch.typed("reduce fails -o min.src --match lower -- TWIN segv {}").expect(0, &[]);
    assert!(!scratch.read("min.src").contains("main"));
    scratch
        .typed("reduce fails -o min.src --match spill -- TWIN segv {}")
        .expect(2, &["nor where it crashes"]);
}

#[test]
fn match_takes_any_crash_whose_output_fits() {
    let scratch = failed("-- TWIN assert guilty.src");
    scratch.typed("reduce fails -o any.src --match Assertion -- TWIN assert {}").expect(0, &[]);
    assert!(!scratch.read("any.src").contains("main"));
    scratch.typed("reduce fails -o min.src --match c:20 -- TWIN assert {}").expect(0, &[]);
    assert_eq!(scratch.read("min.src"), REDUCED);
}

#[test]
fn of_the_compiles_that_a_crash_leaves_the_guilty_one_is_reduced() {
    let scratch = failed("-- TWIN assert ok.src guilty.src");
    scratch.typed("reduce fails -o min.src -- TWIN assert {}").expect(0, &["out 1 bystander"]);
    assert_eq!(scratch.read("min.src"), REDUCED);
    let application = "-- TWIN assert ok.src guilty.src";
    scratch.typed(&format!("reduce fails -o app.src {application}")).expect(0, &["1 bystander"]);
    assert_eq!(scratch.read("app.src"), "boom;\n");
    scratch
        .typed(&format!("reduce fails -s ok.src -o app.src {application}"))
        .expect(2, &["the cause is another shader"]);
    scratch.script("has.sh", "grep -q boom \"$1\"");
    scratch.typed("reduce fails -o test.src --test has.sh").expect(0, &["Reduced guilty.src"]);
}

#[test]
fn a_bystander_is_not_fixed_while_the_crash_remains() {
    let scratch = failed("-- TWIN assert ok.src guilty.src");
    for command in ["TWIN assert {}", "TWIN assert ok.src guilty.src"] {
        let verdicts = replayed(&scratch, &format!("-- {command}"));
        assert_eq!(verdicts, ["guilty.src=same", "ok.src=bystander"]);
        let verdicts = replayed(&scratch, &format!("-r 2 -- {command} FIXED=1"));
        assert_eq!(verdicts, ["guilty.src=fixed", "ok.src=fixed"]);
    }
    assert_eq!(replayed(&scratch, "-s ok.src -- TWIN assert {}"), ["ok.src=bystander"]);
    let its_file = scratch.entry("fails", "running-ok");
    scratch.typed(&format!("replay {its_file} -- TWIN assert {{}}")).expect(1, &["1 bystander"]);
}

#[test]
fn a_crash_that_needs_two_compiles_at_once_is_not_fixed_by_each_alone() {
    let scratch = failed("-- TWIN race ok.src guilty.src");
    for command in ["-r 2 -- TWIN race {}", "-r 2 -- sh -c \"TWIN race {}\""] {
        assert_eq!(replayed(&scratch, command), ["guilty.src=same", "ok.src=same"]);
    }
    scratch
        .typed("replay fails -r 2 -- sh -c \"TWIN race '{}'\"")
        .expect(1, &["2 not compiled", "may need the other shaders"]);
    scratch.script("first.sh", "exec TWIN race \"$1\"");
    scratch
        .typed("replay fails -r 2 -- ./first.sh {}")
        .expect(1, &["2 not compiled", "does not compile all the others"]);
}

#[test]
fn a_compile_that_is_only_open_at_a_time_out_is_no_crash_and_no_fix() {
    let scratch = failed("-t 2 -- TWIN hang ok.src guilty.src");
    let verdicts = replayed(&scratch, "-t 2 -- TWIN hang {}");
    assert_eq!(verdicts, ["guilty.src=same", "ok.src=bystander"]);
    // This error would have come after the stage in which the other shader hangs.
    let scratch = failed("-- true");
    scratch.write("late.src", "nothing");
    scratch.typed("run --failures fails -- TWIN after late.src");
    let line = "--any-arguments -t 2 -- TWIN hang guilty.src {}";
    assert_eq!(replayed(&scratch, line), ["late.src=not_compiled"]);
}

#[test]
fn a_crash_that_is_rare_is_not_fixed_by_a_few_good_runs() {
    for fault in ["assert", "panic"] {
        let scratch = failed(&format!("-- TWIN {fault} guilty.src"));
        let line = format!("--any-arguments -- TWIN {fault} --every 20 {{}}");
        assert_eq!(replayed(&scratch, &line), ["guilty.src=same"]);
        assert_eq!(replayed(&scratch, &format!("--repeat 3 {line}")), ["guilty.src=fixed"]);
    }
}

#[test]
fn a_command_that_lacks_an_argument_or_attaches_another_file_proves_no_fix() {
    let scratch = failed("-- env TARGET=gfx9 TWIN code -O3 guilty.src");
    for (command, lack) in [
        ("TWIN code -O0 {}", "lacks -O3"),
        ("sh -c \"TWIN code -O0 {}\" -O3", "lacks -O3"),
        ("TWIN late -O3 --needs 9 {}", "lacks code"),
        ("env TARGET=gfx10 TWIN code -O3 FIXED=1 {}", "attachment-target.txt"),
    ] {
        scratch.typed(&format!("replay fails -- {command}")).expect(1, &["1 not compiled", lack]);
        scratch.typed(&format!("replay fails --any-arguments -- {command}")).expect(0, &[]);
    }
    scratch.typed("replay fails -- env TARGET=gfx9 TWIN code FIXED=1 {} -O3").expect(0, &[]);
}

#[test]
fn a_setting_that_has_no_effect_is_named_whatever_the_verdict() {
    let scratch = failed("-- TWIN code guilty.src");
    for setting in ["OPT_TYPO=3", "OPT_TYPO="] {
        scratch
            .typed(&format!("replay fails --set {setting} -- TWIN code {{}}"))
            .expect(1, &["1 same", &format!("--set {setting} has no effect")]);
    }
}

#[test]
fn only_passes_that_were_tried_and_could_not_go_are_needed() {
    let scratch = failed("-- true");
    let reduce = |arguments: &str| {
        let line = format!("reduce guilty.src -o min.src --json -- TWIN late {arguments} {{}}");
        let ran = scratch.typed(&line).expect(0, &[]);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        let mut result = first_result(&ran);
        (result["needed_passes"].take(), result["untried_passes"].as_u64().unwrap())
    };
    assert_eq!(reduce("--runs 600 --needs 590"), (json!(["dce:590"]), 0));
    assert_eq!(reduce("--runs 2 --needs 2 --part"), (json!(["dce:2@f"]), 0));
    // The error comes just after the last pass, whichever that is.
    assert_eq!(reduce("--pass unroll:4"), (json!([]), 0));
    let (needed, untried) = reduce(&format!("--runs 1200 --needs 1190 --pass {}", "p".repeat(100)));
    assert!(needed == json!([]) && (200..400).contains(&untried), "{needed} {untried}");
}

#[test]
fn the_printed_command_names_a_file_that_is_not_utf8() {
    let scratch = failed("-- TWIN code guilty.src");
    scratch.script("cc.sh", "grep -q boom \"$1\" && echo found; exec TWIN code \"$1\"");
    for command in [&["./cc.sh", "{}"][..], &["sh", "-c", "./cc.sh {}"]] {
        let mut reduce = scratch.prepared("reduce fails --json -o");
        let ran = Ran::of(reduce.arg(OsStr::from_bytes(b"caf\xe9.src")).arg("--").args(command));
        assert!(!ran.stderr.contains("rename"), "{}", ran.stderr);
        scratch.pasted(first_result(&ran)["command"].as_str().unwrap()).expect(0, &["found"]);
    }
}

#[test]
fn a_compiler_that_expands_its_input_needs_no_rename() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "x;\nunknown;\n", "");
    let ran = scratch.typed("reduce fails -o min.src -- CC --prelude {}").expect(0, &[]);
    assert!(!ran.stderr.contains("rename"), "{}", ran.stderr);
}

/// The body of a script that does `alone`, or `crowded` if another run of it is under way. Unless it is
/// the first run, it waits a while for company.
fn racing(alone: &str, crowded: &str) -> String {
    format!(
        "mkdir lock 2>/dev/null || {{ touch met; {crowded}; exit; }}
        for i in 1 2 3 4 5 6 7 8 9 10; do [ -e met ] || sleep .1; done
        sleep .05; {alone}; code=$?; rmdir lock; exit $code"
    )
}

#[test]
fn a_test_that_races_with_itself_goes_on_with_one_job() {
    // The first accepts what it should refuse, and the second refuses what it should accept.
    for crowded in ["true", "false"] {
        let scratch = failed("-- true");
        scratch.script("test.sh", &racing("grep -q boom \"$1\"", crowded));
        scratch
            .typed("reduce guilty.src -o min.src -j 4 --test test.sh")
            .expect(0, &["one runs at a time"]);
        assert_eq!(scratch.read("min.src"), "boom;\n");
    }
}

#[test]
fn a_test_that_writes_to_a_fixed_file_is_noticed_before_it_misleads() {
    let scratch = failed("-- true");
    scratch.script("test.sh", "cp \"$1\" out; sleep .3; grep -q boom out");
    scratch
        .typed("reduce guilty.src -o min.src -j 2 --test test.sh")
        .expect(0, &["one runs at a time"]);
    assert_eq!(scratch.read("min.src"), "boom;\n");
}

#[test]
fn a_race_that_shows_only_among_candidates_is_found_in_the_result() {
    let scratch = failed("-- true");
    let is_known = "cmp -s \"$1\" guilty.src && exit 0; [ -s \"$1\" ] || exit 1";
    scratch.script(
        "test.sh",
        &format!("{is_known}\n{}", racing("grep -q boom \"$1\"", "! grep -q boom \"$1\"")),
    );
    scratch.typed("reduce guilty.src -o min.src -j 4 --test test.sh").expect(0, &[]);
    assert!(scratch.read("min.src").contains("boom"));
}

#[test]
fn a_result_that_does_not_fail_again_is_no_result() {
    let scratch = failed("-- true");
    // It accepts the original, and one other input only once.
    scratch.script("test.sh", "cmp -s \"$1\" guilty.src || { [ -s \"$1\" ] && mkdir once; }");
    scratch
        .typed("reduce guilty.src -o min.src -j 1 --test test.sh")
        .expect(2, &["not when it was run again"]);
    assert_eq!(scratch.read("min.src"), GUILTY);
}

#[test]
fn replay_runs_a_command_alone_if_it_races_with_itself() {
    let scratch = failed("-- TWIN code guilty.src");
    scratch.write("too.src", "main boom");
    scratch.typed("run --failures fails -- TWIN code too.src");
    scratch.script("cc.sh", &racing("TWIN code \"$1\"", "false"));
    assert_eq!(replayed(&scratch, "-j 2 -- ./cc.sh {}"), ["guilty.src=same", "too.src=same"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare, and the right to mount a small disk"]
fn a_full_temp_folder_is_trouble_and_no_verdict() {
    let scratch = failed("-- TWIN code guilty.src");
    let (command, twin) = (env!("CARGO_BIN_EXE_shaderdump"), crate::planted::example("lookalike"));
    scratch.write("small/.keep", "");
    for size in ["8k", "12k", "16k", "20k"] {
        let script = format!(
            "mount -t tmpfs -o size={size} none small && TMPDIR=$PWD/small {command} replay fails -- {} code {{}}",
            twin.display()
        );
        scratch.pasted(&format!("unshare -rm sh -c '{script}'")).expect(2, &["No space left"]);
    }
}

#[test]
fn an_added_option_or_another_order_that_avoids_the_fault_is_no_fix() {
    let scratch = failed("-- TWIN code -O0 -O3 guilty.src");
    for (options, answer) in [
        ("-O0 -O3 --every 1000", "it compiles, but the command adds --every 1000"),
        ("-O3 -O0", "it compiles, but the failure had -O0 before -O3"),
    ] {
        let command = format!("TWIN code {options} {{}}");
        scratch.typed(&format!("replay fails -- {command}")).expect(1, &["1 not compiled", answer]);
        scratch.typed(&format!("replay fails --any-arguments -- {command}")).expect(0, &[]);
    }
}

#[test]
fn a_failure_is_not_fixed_while_options_that_it_recurred_with_are_untried() {
    let scratch = failed("-- TWIN code -O1 guilty.src");
    scratch.typed("run --failures fails -- TWIN code -O1 guilty.src ok.src");
    scratch.typed("replay fails -- TWIN code -O1 FIXED=1 {}").expect(0, &[]);
    scratch.typed("run --failures fails -- TWIN code -O3 guilty.src");
    scratch
        .typed("replay fails -- TWIN code -O1 FIXED=1 {}")
        .expect(1, &["1 failure", "lacks -O3"]);
    scratch.script("both.sh", "TWIN code -O1 \"$@\" && TWIN code -O3 \"$@\"");
    scratch.typed("replay fails -- FIXED=1 ./both.sh {}").expect(0, &["1 fixed"]);
    scratch.typed("replay fails --any-arguments -- TWIN code FIXED=1 {}").expect(0, &[]);
    let scratch = failed("-- env TARGET=x TWIN code guilty.src");
    scratch.typed("run --failures fails -- env TARGET=y TWIN code guilty.src");
    scratch
        .typed("replay fails -- env TARGET=x TWIN code FIXED=1 {}")
        .expect(1, &["other attachments"]);
}

#[test]
fn a_compile_that_was_only_open_while_another_thread_crashed_is_not_fixed() {
    let scratch = failed("-- true");
    scratch.typed("run --failures fails -- TWIN loader ok.src guilty.src");
    scratch.typed("replay fails -r 1 -- TWIN loader {}").expect(1, &["1 same"]);
    scratch.typed("replay fails -r 1 -- TWIN loader FIXED=1 {}").expect(0, &["1 fixed"]);
    scratch.typed("replay fails -r 1 -- TWIN loader ok.src").expect(1, &["lacks guilty.src"]);
    scratch.typed("replay fails -r 1 -- TWIN loader ok.src guilty.src").expect(1, &["1 same"]);
    scratch.typed("replay fails -r 1 -- TWIN loader FIXED=1 ok.src guilty.src").expect(0, &[]);
    std::fs::remove_file(scratch.path("guilty.src")).unwrap();
    scratch.typed("replay fails -r 1 -- TWIN loader {}").expect(1, &["guilty.src is not found"]);
}

#[test]
fn a_compile_that_is_open_when_another_thread_calls_exit_is_no_crash_and_no_success() {
    let scratch = failed("-- true");
    scratch.typed("run --dir a -- TWIN quit FIXED=1 ok.src guilty.src").expect(0, &[]);
    let exit = "the process was exiting";
    scratch.typed("run --dir b -- TWIN quit ok.src guilty.src").expect(0, &["in lower", exit]);
    scratch.typed("list b/failures").expect(0, &["0 crashed", "1 unfinished in lower", exit]);
    scratch.typed("list b").expect(0, &["1 shader, 1 unfinished"]);
    scratch.typed("stats a b --gate").expect(1, &["unfinished in lower"]);
    scratch.typed("run --dir c -- TWIN quit ok.src guilty.src").expect(0, &[]);
    scratch.typed("stats b c --gate").expect(2, &[]);
    scratch.typed("diff b c").expect(2, &[]);
    scratch.typed("replay b/failures -r 1 -- TWIN quit {}").expect(1, &["1 same"]);
}

#[test]
fn a_process_that_ends_well_without_its_exit_handlers_has_not_crashed() {
    let scratch = failed("-- true");
    scratch
        .typed("run --dir a -- TWIN vanish ok.src guilty.src")
        .expect(0, &["last seen in lower"]);
    scratch.typed("list a/failures").expect(0, &["0 crashed", "1 unfinished in lower"]);
    // Behind a script, nobody sees how the process ends.
    scratch.typed("run --dir b -- sh -c \"TWIN vanish ok.src guilty.src; true\"");
    for line in ["list b/failures", "list b", "log ok.src -r b"] {
        let said = scratch.typed(line).stdout;
        assert_eq!(
            said.matches("crashed").count(),
            said.matches("crashed or quit").count(),
            "{said}"
        );
    }
    scratch.typed("list b/failures").expect(0, &["1 crashed or quit in lower"]);
}

#[test]
fn without_running_files_a_compile_ends_differently_only_if_its_process_died() {
    let scratch = failed("-- true");
    scratch.typed("run --dir good -- TWIN quit ok.src").expect(0, &[]);
    for (fault, code) in [("quit", 2), ("loader", 1)] {
        scratch.typed(&format!("run --dir {fault} -- TWIN {fault} ok.src guilty.src"));
        std::fs::remove_dir_all(scratch.path(&format!("{fault}/failures"))).unwrap();
        scratch.typed(&format!("diff good {fault}")).expect(code, &[]);
    }
}

#[test]
fn a_time_out_is_fixed_only_if_the_compile_now_takes_far_less_time() {
    let scratch = failed("-t 2 -- TWIN hang guilty.src");
    let replay = "replay fails -r 1 -- TWIN FIXED=1 hang {}";
    scratch.typed(replay).expect(0, &["1 fixed"]);
    let file = stage_file(&scratch);
    let record = scratch.read(&file);
    let just_begun = regex::Regex::new(r#""stalled_ns":\d+"#)
        .unwrap()
        .replace(&record, r#""stalled_ns":2000000"#);
    scratch.write(&file, &*just_begun);
    scratch.typed(replay).expect(1, &["its last step for 2.0 ms"]);
    let scratch = failed("-- timeout 1 TWIN hang guilty.src");
    scratch.typed(replay).expect(1, &["for an unknown time"]);
}

#[test]
fn a_signal_that_has_turned_into_an_exit_is_another_failure() {
    let scratch = failed("-- TWIN loader ok.src guilty.src");
    scratch.typed("replay fails -r 1 -- TWIN quit ok.src guilty.src").expect(1, &["1 changed"]);
}

#[test]
fn files_that_the_library_was_still_writing_are_no_crash() {
    let scratch = failed("-- TWIN segv guilty.src");
    let file = stage_file(&scratch);
    let text = scratch.read(&file);
    scratch.write(&file, format!("{}\n\nstarting\n", text.lines().next().unwrap()));
    assert!(!scratch.typed("list fails").stdout.contains("1 crashed"));
}

#[test]
fn a_crash_before_the_program_timeout_ends_a_script_is_no_time_out() {
    let scratch = failed("-- timeout 1 sh -c \"TWIN segv guilty.src; sleep 9\"");
    assert!(!scratch.read(&stage_file(&scratch)).contains("timed_out"));
}

#[test]
fn a_compile_in_a_step_is_no_bystander_because_its_input_cannot_be_read() {
    let scratch = failed("-- TWIN assert ok.src guilty.src");
    let input = scratch.path(&stage_file(&scratch).replace(".stage", ".src"));
    std::fs::File::options().write(true).open(input).unwrap().set_len(1 << 30).unwrap();
    let said = scratch.typed("reduce fails -o out -- TWIN assert {}");
    assert!(!said.stderr.contains("bystander"), "{}", said.stderr);
}
