//! The scenes of `hosts/host.c`.

use crate::project::Project;
use serde_json::{Value, json};

fn host() -> Project {
    Project::hosts().build("cc -std=c99", "host.c")
}

/// The kind, the stage, the first error and the IR.
pub fn gist(failure: &Value) -> Value {
    json!([failure["kind"], failure["stage"], failure["errors"][0], failure["ir"]])
}

fn check_jumps(host: &Project) {
    let printed = host.run("FAIL_DUMP_PATH=failures ./host jumps");
    assert_eq!(host.failed(), ["in-part", "late", "reported", "silent"]);
    let reported = host.failure("reported");
    assert_eq!(gist(&reported), json!(["error", "lower", "unhandled opcode 99", "7\n"]));
    assert_eq!(
        (&reported["input"], &reported["at_offset"]),
        (&json!("1\n"), &json!("line 1, column 2"))
    );
    let line = host.read("host.c").lines().position(|line| line.contains("unhandled")).unwrap() + 1;
    assert_eq!(reported["location"], format!("host.c:{line}"));
    assert_eq!(reported["later_errors"][0]["errors"], json!(["giving up"]));
    let folder = reported["folder"].as_str().unwrap();
    assert!(printed.ends_with(folder), "{printed}");
    assert_eq!(host.read(&format!("{folder}/attachment-options.txt")), "-O2");

    let silent = host.failure("silent");
    assert_eq!(
        json!([silent["kind"], silent["stage"], silent["ir"]]),
        json!(["left_early", "lower", null])
    );
    assert_eq!(gist(&host.failure("late")), json!(["error", "lower", "out of memory", null]));
    let in_part = host.failure("in-part");
    assert_eq!((&in_part["part"], &in_part["ir"]), (&json!("shade"), &json!("7\n")));
    assert_eq!(host.list("failures").len(), 4, "a compile still seems to run");
}

#[test]
fn a_longjmp_out_of_a_pass_saves_the_input_the_error_and_the_ir() {
    check_jumps(&host());
}

#[test]
fn closing_a_stage_closes_what_a_longjmp_left_open_within_it() {
    let host = host();
    host.run("FAIL_DUMP_PATH=failures SHADERDUMP_DUMP=all SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off ./host caught_within");
    assert_eq!(host.list("failures"), [""; 0]);
    let index = host.read("d/index.jsonl");
    let lines = index.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let steps =
        lines.filter(|line| line["depth"].is_u64()).map(|it| json!([it["name"], it["outcome"]]));
    assert_eq!(
        Value::from_iter(steps),
        json!([["lower", "left"], ["optimize", "left"], ["attempt", "done"]])
    );
}

#[test]
fn each_way_to_fail_saves_what_it_was_given() {
    let host = host();
    host.run("FAIL_DUMP_PATH=failures SHADERDUMP_FLAGS=verify_each ./host failures");
    let emit = host.failure("emit");
    assert_eq!(gist(&emit), json!(["error", "emit", format!("{:0300}", 1), "3\n"]));
    assert_eq!((&emit["location"], &emit["offset"]), (&json!("emit.c:12"), &json!(0)));
    assert_eq!(gist(&host.failure("given")), json!(["error", "", "caf\u{fffd}", "3\n"]));
    assert_eq!(gist(&host.failure("cloned")), json!(["error", "outer", "no", "1\n"]));
    assert_eq!(host.failure("dropped")["kind"], "left_early");
    let invalid = host.failure("invalid");
    assert_eq!(gist(&invalid), json!(["invalid_ir", "bad", "invalid IR: -1 is negative", "-1\n"]));
    assert_eq!(invalid["ir_before"], "4\n");
}

#[test]
fn a_pass_that_fails_after_freeing_its_ir_harms_nothing_under_any_setting() {
    let host = host();
    for settings in
        ["", "SHADERDUMP_DUMP=all", "SHADERDUMP_FLAGS=fail_history,verify_each,pass_digests"]
    {
        host.run(&format!(
            "rm -rf failures; FAIL_DUMP_PATH=failures {settings} ./host fail_after_free"
        ));
        let failure = host.failure("freed");
        assert_eq!([&failure["stage"], &failure["errors"][0]], ["ra", "out of registers"]);
        assert_eq!(failure["ir"].is_null(), !settings.contains("fail_history"));
    }
}

#[test]
fn the_build_that_is_recorded_is_that_of_the_host() {
    for (options, build) in [("", "debug"), ("-DNDEBUG -DSHADERDUMP_RELEASE", "release")] {
        let host = Project::hosts().build(&format!("cc -std=c99 {options}"), "host.c");
        host.run("FAIL_DUMP_PATH=failures ./host failures && ./host steering");
        for shader in ["dropped", "blur"] {
            assert_eq!(host.failure(shader)["version"]["configuration"], build);
        }
    }
}

#[test]
fn a_killed_compile_leaves_its_input_and_its_pass() {
    let host = host();
    assert!(!host.shell("FAIL_DUMP_PATH=failures ./host crash").status.success());
    let [stage, input] = &host.list("failures")[..] else { panic!("{:?}", host.list("failures")) };
    assert_eq!(host.read(&format!("failures/{input}")), "1\n");
    assert!(host.read(&format!("failures/{stage}")).contains("schedule:1"));
}

#[test]
fn declarations_are_set_by_variables_and_sections_and_read_from_the_shader() {
    let host = host();
    assert_eq!(host.run("./host settings"), "0 8 1 gfx9 - 0");
    assert_eq!(
        host.run("MYCC_OPT_UNROLL=8 MYCC_OPT_TARGET=gfx11 ./host settings"),
        "0 8 1 gfx11 - 0"
    );
    let set =
        "MYCC_FLAGS=no-schedule MYCC_OPT_UNROLL=-0x10 MYCC_OPT_FAST=off MYCC_OPT_LINKER=/bin/ld";
    assert_eq!(host.run(&format!("{set} ./host settings")), "1 -16 0 gfx9 /bin/ld 1");
    std::fs::write(host.path("my.cfg"), "[shader blur]\nOPT_UNROLL=2\n[shader x]\nOPT_FAST=0\n")
        .unwrap();
    assert_eq!(host.run("MYCC_CONFIG=my.cfg ./host settings"), "0 2 1 gfx9 - 1");
    assert_eq!(host.run("MYCC_RECORDED_OPT_LINKER=/bin/ld ./host settings"), "0 8 1 gfx9 - 0");

    let help = host.run("MYCC_FLAGS=help ./host settings 2>&1");
    for text in
        ["Keep the order. [changes code]", "The graph.", "MYCC_OPT_UNROLL=i64", "(default: gfx9)"]
    {
        assert!(help.contains(text), "{text} in {help}");
    }
    host.run(
        "MYCC_FLAGS=dumps,shader_quality_metrics MYCC_DIR=d MYCC_PER_PROCESS=off ./host settings",
    );
    assert_eq!(host.read(&format!("{}/0001-graph.dot", host.find("d", "blur-"))), "a -> b");
    assert!(host.read("d/index.jsonl").contains(r#""higher_is_better":true"#));
}

#[test]
fn code_sets_and_reads_a_registry_and_hears_from_it() {
    let host = host();
    let printed = host.run("./host steering");
    for text in [
        "sink 1 === blur ",
        "a -> b",
        "hook blur parse: no 1",
        "sink 0 cached came",
        "the end\nsink 0 SKIP=absent",
    ] {
        assert!(printed.contains(text), "{text} in {printed}");
    }
    let failure = host.failure("blur");
    assert_eq!(failure["version"]["build_id"], "abc123");
    assert_eq!(failure["host"]["command_line"], json!(["mycc", "(withheld)"]));
}

#[test]
fn overrides_come_as_text_and_as_words() {
    let host = host();
    assert_eq!(host.run("FAIL_DUMP_PATH=failures ./host overrides"), "- 0 77");
    std::fs::create_dir(host.path("edits")).unwrap();
    std::fs::write(host.path("edits/0000-input.txt"), "\u{feff}12345678").unwrap();
    std::fs::write(host.path("edits/code.spv"), [7, 0x23, 2, 3, 0, 0, 0, 0]).unwrap();
    let line = "SHADERDUMP_OVERRIDE_PATH=edits SHADERDUMP_SHADERS=edited ./host overrides";
    assert_eq!(host.run(line), "12345678 7230203 8");
}

#[test]
fn mistakes_get_notices_and_lose_no_shader() {
    let host = host();
    let said = host.run("FAIL_DUMP_PATH=failures SHADERDUMP_DUMP=all SHADERDUMP_FLAGS=optimization_stats ./host mistakes 2>&1");
    for notice in [
        "shaderdump_begin: the name is null",
        "shaderdump_begin: the data is null",
        "shaderdump_open_pass: the printer is null",
        "shaderdump_open_pass: the printer has the size 0",
        "shaderdump_open_pass: the name is null",
        "partial of unnamed could not be printed: the data is null",
        "unknown dump type `isa_txet`; did you mean `isa_text`?",
        "shaderdump_dump: the size is negative",
        "shaderdump_attach: the label is null",
        "shaderdump_count: the name is null",
        "unknown flag `absent`",
        "unknown option `unroll`",
        "shaderdump_override_data: the place for the size is null",
        "shaderdump_write: the writer is null",
        "shaderdump_close: this is no step",
        "55 is no ending",
        "a pass ends with no IR",
        "shaderdump_finish: the shader has ended",
        "shaderdump_fail: the shader has ended",
        "the registry is null",
        "`two words` is no name",
        "`DUMPS` is declared twice, or is built in",
        "a declaration has the size 0",
    ] {
        assert!(said.contains(notice), "{notice} in {said}");
    }
    assert_eq!(host.failed(), ["unnamed"]);
    assert_eq!(host.failure("unnamed")["errors"], json!(["(no message)"]));
}

#[test]
fn arguments_are_evaluated_only_when_they_are_needed() {
    let host = host();
    assert_eq!(host.run("./host lazy 2>&1"), "0 1");
    assert_eq!(host.run("FAIL_DUMP_PATH=failures ./host lazy"), "3 1");
    let all = "SHADERDUMP_DUMP=all SHADERDUMP_FLAGS=optimization_stats,shader_quality_metrics";
    assert_eq!(host.run(&format!("{all} SHADERDUMP_SKIP=add ./host lazy")), "6 0");
}

#[test]
fn each_thread_dumps_its_own_part() {
    let host = host();
    host.run("SHADERDUMP_DUMP=all SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off ./host threads");
    for part in ["a", "b", "c", "d"] {
        let folder = format!("{}/part-{part}", host.find("d", "threads-"));
        assert_eq!(host.read(&format!("{folder}/0050-add@50.toy")), "50\n");
    }
}

#[test]
fn a_forked_child_keeps_its_handles() {
    let host = host();
    host.run("FAIL_DUMP_PATH=failures ./host forks");
    assert_eq!(gist(&host.failure("forked")), json!(["error", "risky", "in the child", "4\n"]));
}

#[test]
fn an_ir_leads_to_the_shader_that_it_was_last_bound_to_until_that_ends() {
    let host = host();
    assert_eq!(host.run("./host bindings 2>&1"), "");
    let said = host.run("FAIL_DUMP_PATH=failures ./host bindings 2>&1");
    assert!(said.contains("shaderdump_bind: the shader has ended"), "{said}");
}

#[test]
fn a_file_printer_loses_nothing_in_memory_or_in_a_temporary_file() {
    for system in ["", "-U__linux__"] {
        let host = Project::hosts().build(&format!("cc -std=c99 {system}"), "host.c");
        host.run(
            "SHADERDUMP_DUMP=all SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off ./host file_printer",
        );
        assert_eq!(host.run("cat d/printed-*/*-empty.toy"), "");
        assert_eq!(host.run("cat d/printed-*/*-large.toy"), host.run("seq 0 4999"));
    }
}

pub const SANITIZED: &str = "-g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all";

#[test]
#[ignore = "needs gcc and clang with their sanitizers"]
fn no_scene_harms_memory_or_leaks() {
    for compiler in ["gcc", "clang"] {
        let host = Project::hosts().build(&format!("{compiler} -std=c99 {SANITIZED}"), "host.c");
        check_jumps(&host);
        host.run("./host steering");
        for scene in "whole jumps caught_within failures fail_after_free settings overrides mistakes threads forks bindings file_printer"
            .split(' ')
        {
            host.run(&format!(
                "FAIL_DUMP_PATH=f SHADERDUMP_DUMP=all SHADERDUMP_FLAGS=all ./host {scene}"
            ));
        }
        let host = host.build(&format!("{compiler} -std=c99 -DWEIGHED {SANITIZED}"), "host.c");
        host.run("export FAIL_DUMP_PATH=f; ./host jumps && ./host caught_within && ./host whole");
    }
}
