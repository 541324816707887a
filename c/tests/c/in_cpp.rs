//! The scenes of `hosts/host.cpp`.

use crate::in_c::{SANITIZED, gist};
use crate::project::Project;
use serde_json::json;

fn check_printers(host: &Project) {
    let dumping = "SHADERDUMP_DUMP=all SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off";
    let said = host.run(&format!("{dumping} ./host printers 2>&1"));
    assert!(!said.contains("the compiler's call"), "{said}");
    let folder = host.find("d", "printers-");
    let read = |file: &str| host.read(&format!("{folder}/{file}"));
    assert_eq!([read("0001-push.ir"), read("0002-push@2.count")], ["1;2;", "words:3"]);
    assert_eq!(read("0003-push@3.bin").as_bytes(), [1_u32, 2, 2, 2].map(u32::to_ne_bytes).concat());
    assert!(read("0004-push@4.lost.note.txt").contains("no ink"));
    assert_eq!([read("0005-before-by-hand.ir"), read("0006-by-hand.ir")], ["1;2;2;2;2;", "9;"]);
    assert_eq!(read("part-shade/0001-add.toy"), "2\n");

    host.run("FAIL_DUMP_PATH=failures SHADERDUMP_FLAGS=verify_each ./host printers");
    let invalid = json!(["invalid_ir", "push", "invalid IR: too long", "words:3"]);
    assert_eq!(gist(&host.failure("printers")), invalid);
    host.run("rm -r failures");
}

fn check_exceptions(host: &Project) {
    let caught = "no such register\nthe same object\nthe effect\n5";
    assert_eq!(host.run("./host exceptions 2>&1"), caught);
    let said = host.run("FAIL_DUMP_PATH=failures ./host exceptions 2>&1");
    assert_eq!(said.split_once('\n').unwrap().1, caught);
    assert_eq!(host.failed(), ["custom", "in-scope", "nested", "returned", "standard"]);
    let standard = host.failure("standard");
    assert_eq!(gist(&standard), json!(["error", "inner", "no such register", "1;7;"]));
    assert_eq!(standard["later_errors"], json!([]));
    assert_eq!(host.failure("nested")["errors"], json!(["the effect: the cause"]));
    assert_eq!(host.failure("custom")["ir"], "1;7;");
    let in_scope = host.failure("in-scope");
    assert_eq!((&in_scope["kind"], &in_scope["stage"]), (&json!("left_early"), &json!("link")));

    host.run("FAIL_DUMP_PATH=failures ./host cancelled");
    assert_eq!(host.failure("cancelled")["stage"], "inner");
}

fn check_record(host: &Project) {
    let dumping = "SHADERDUMP_DUMP=pass_ir SHADERDUMP_DIR=r SHADERDUMP_PER_PROCESS=off";
    host.run(&format!("rm -r failures; FAIL_DUMP_PATH=failures {dumping} ./host record"));
    assert_eq!(host.failed(), ["freed"]);
    assert!(host.failure("freed")["ir"].is_null());
    let folder = host.find("r", "record-");
    let dumps = ["0002-quiet.ir", "0003-edit-before-last.ir", "0004-last.ir"];
    let read = |file| host.read(&format!("{folder}/{file}"));
    assert_eq!(dumps.map(read), ["1;2;", "1;2;3;", "1;2;3;4;"]);
    host.run("rm -r r");
}

#[test]
#[ignore = "needs g++ and clang++ with their sanitizers"]
fn lambdas_print_and_an_exception_fails_the_shader_and_goes_on_with_no_leak() {
    for compiler in ["g++", "clang++"] {
        let host =
            Project::hosts().build(&format!("{compiler} -std=c++17 {SANITIZED}"), "host.cpp");
        check_printers(&host);
        check_exceptions(&host);
        check_record(&host);
        let host = host.build(&format!("{compiler} -std=c++17 -DWEIGHED {SANITIZED}"), "host.cpp");
        host.run("FAIL_DUMP_PATH=f ./host exceptions");
    }
}

#[test]
#[ignore = "needs g++"]
fn the_guards_work_without_exceptions_and_refuse_another_ir_or_a_pass() {
    let host = Project::hosts().build("g++ -std=c++17 -fno-exceptions -fno-rtti", "guards.cpp");
    let dumping = "SHADERDUMP_DUMP=all SHADERDUMP_FLAGS=dump_before_passes";
    host.run(&format!("{dumping} SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off ./host"));
    let dump = format!("{}/0001-before-marker.marker", host.find("d", "marker-"));
    assert_eq!(host.read(&dump), "marker0");
    for (mistake, error) in [
        ("s/const int marker_ir/const short marker_ir/", "cannot convert"),
        (
            r#"s/OPEN_STAGE(sh,/OPEN_OPT_PASS(sh, \&printer, "marker", \&marker_ir)); \/\//"#,
            "deleted function",
        ),
    ] {
        let compile = r#"g++ -std=c++17 -DNDEBUG -fsyntax-only -I"$PREFIX/include" -x c++ -"#;
        let refused = host.shell(&format!("sed '{mistake}' guards.cpp | {compile}"));
        assert!(String::from_utf8_lossy(&refused.stderr).contains(error), "{refused:?}");
    }
}
