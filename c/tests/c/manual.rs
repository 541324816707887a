//! The programs in `docs/c.md` build and do what it says.

use crate::project::Project;

fn check(language: &str, compiler: &str) {
    let manual = include_str!("../../../docs/c.md");
    let code =
        manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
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
