//! Runs the commands of `docs/reducing.md`, `docs/stock.md` and `docs/logs.md`, and compares what they print with the pages.
#![cfg(unix)]

use crate::planted::example;
use crate::support::Scratch;
use regex::Regex;
use std::path::Path;
use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// `...` stands for any lines, and a time for any other.
fn pattern(shown: &str) -> Regex {
    let time = Regex::new(r"and [0-9\\.]+ m?s:").unwrap();
    let line = |line: &str| match line {
        "..." => r"(?:.*\n)*".to_owned(),
        _ => format!("{}\n", time.replace(&regex::escape(line), "and [0-9.]+ m?s:")),
    };
    Regex::new(&format!("^{}$", String::from_iter(shown.lines().map(line)))).unwrap()
}

#[test]
fn the_guides_commands_print_what_it_shows() {
    follow("docs/reducing.md", "examples/reducing", 6);
}

#[test]
#[ignore = "needs glslang and spirv-val"]
fn the_guide_to_stock_compilers_holds_too() {
    follow("docs/stock.md", "examples/stock", 10);
}

#[test]
#[ignore = "needs LLVM 19"]
fn the_guide_to_logs_holds_too() {
    follow("docs/logs.md", "examples/logs", 7);
}

/// Runs the `count` commands of `page` in a copy of the folder `files`.
fn follow(page: &str, files: &str, count: usize) {
    let (scratch, page) =
        (Scratch::new(), std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap());
    scratch.pasted(&format!("cp -r '{ROOT}/{files}/.' .")).expect(0, &[]);
    let programs = [example("compile"), env!("CARGO_BIN_EXE_shaderdump").into()];
    let folders = programs.iter().map(|program| program.parent().unwrap().to_owned());
    let path = std::env::join_paths(
        folders.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
    )
    .unwrap();

    let blocks = page.split("```console\n$ ").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ")));
    assert_eq!(steps.len(), count);
    let mut exports = String::new();
    for (typed, shown) in steps.iter().map(|step| step.split_once('\n').unwrap_or((step, ""))) {
        if typed.starts_with("export ") {
            exports += &format!("{typed}\n");
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{exports}{typed} 2>&1")]).current_dir(scratch.path(""));
        let output = shell
            .env_clear()
            .env("PATH", &path)
            .envs(["HOME", "TMPDIR"].map(|name| (name, scratch.path(""))))
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(
            pattern(shown).is_match(&printed),
            "`{typed}` prints:\n{printed}\nand not:\n{shown}"
        );
    }
}
