//! The programs in `docs/c.md` build and do what it says.

use crate::in_c::gist;
use crate::project::{Project, STRICT};
use serde_json::json;

/// The first block of code in `language` after `heading`.
fn code(heading: &str, language: &str) -> &'static str {
    let section = include_str!("../../../docs/c.md").split_once(heading).unwrap().1;
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

fn check(language: &str, compiler: &str) {
    let code = code("## In C\n", language);
    let (project, source) = (Project::hosts(), format!("manual.{language}"));
    std::fs::write(project.path(&source), code).unwrap();
    let host = project.build(compiler, &source);
    assert_eq!(host.shell("FAIL_DUMP_PATH=failures ./host").status.code(), Some(1));
    let failure = host.failure("answer");
    assert_eq!(
        [&failure["stage"], &failure["errors"][0], &failure["ir"]],
        ["halve", "21 is odd", "21\n"]
    );
    host.run("SHADERDUMP_SKIP=halve:2 ./host");
}

#[test]
fn the_c_program() {
    check("c", "cc -std=c99");
}

#[test]
#[ignore = "needs g++"]
fn the_cpp_program() {
    check("cpp", "g++ -std=c++17");
}

/// Builds a driver with only the header, and runs it until its validator aborts.
fn aborted_driver(code: &str) -> Project {
    let driver = Project::hosts();
    std::fs::write(driver.path("driver.c"), code).unwrap();
    driver.run(&format!(r#"cc -std=c99 {STRICT} -I"$PREFIX/include" driver.c -ldl -o driver"#));
    assert_eq!(driver.run("FAIL_DUMP_PATH=failures ./driver; kill -l $?"), "ABRT");
    driver
}

#[test]
fn the_pass_macro_blames_the_pass_before_the_abort() {
    let driver = aborted_driver(code("### A pass macro", "c"));
    assert_eq!(driver.failed(), ["vertex"]);
    let failure = driver.failure("vertex");
    assert_eq!(gist(&failure), json!(["error", "coalesce", "-1 registers", "registers: -1\n"]));
    assert_eq!(json!([failure["run"], failure["input"]]), json!([2, "3"]));

    let dumps = "SHADERDUMP_DUMP=pass_ir SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off";
    driver.run(&format!("{dumps} SHADERDUMP_SKIP=coalesce:2 ./driver"));
    assert_eq!(driver.run("cat d/vertex-*/*-coalesce.ir"), "registers: 1");
    assert_eq!(driver.run("cat d/fragment-*/*-coalesce.ir"), "registers: 6");
}

#[test]
fn the_pass_macro_names_the_pass_with_a_validator_that_is_not_patched() {
    let lines = code("### A pass macro", "c").split_inclusive('\n');
    let driver = aborted_driver(&String::from_iter(lines.filter(|it| !it.contains("_FAIL_"))));
    let stage = driver.run("cat failures/*vertex*.stage");
    assert!(stage.contains("coalesce:2"), "{stage}");
}
