//! `reduce` on real faults of stock compilers, beside cvise and spirv-reduce, and the cost of the launcher.
//! `docs/performance.md` has the method.
//!
//! cargo bench -p shaderdump-cli --bench stock [-- PART_OF_A_NAME...]
//!
//! It needs the programs that `CONTRIBUTING.md` lists for `shared/cases/stock`.

mod cases;
mod launcher;
mod peers;

use cases::{CASES, Case};
use serde_json::Value;
use std::path::Path;
use std::process::{Command, Output};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/cases/stock");
const SHADERDUMP: &str = env!("CARGO_BIN_EXE_shaderdump");

fn shell(folder: &Path, line: &str) -> Output {
    Command::new("sh").args(["-c", line]).current_dir(folder).output().expect("sh runs")
}

/// Reduces `case` in `folder`, and checks the result without the sources. Returns the result's JSON.
fn ours(case: &Case, folder: &Path) -> Value {
    let mut command = Command::new(SHADERDUMP);
    command.args(["reduce", "--json", "-j1", "-o", "small"]).current_dir(folder);
    command.args(case.checker.iter().flat_map(|checker| ["--check", checker]));
    let output =
        command.arg("--").args(case.command().split(' ')).output().expect("the command runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let again = format!(
        "rm -rf shaders in.spv; cd /; {}",
        case.judge(&format!("{}/small/reproduce.sh", folder.display()))
    );
    assert!(shell(folder, &again).status.success(), "the result of {} shows no fault", case.name);
    serde_json::from_slice::<Value>(&output.stdout).expect("JSON")["results"][0].take()
}

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|part| name.contains(part));
    let copy_of = |name: &str| {
        let folder = tempfile::tempdir().expect("a temp folder");
        assert!(
            shell(folder.path(), &format!("cp -r '{FOLDER}/{name}/.' . && ./cmd; test -f cmd"))
                .status
                .success()
        );
        folder
    };
    if is_chosen("launcher") {
        launcher::report(copy_of("opt2023-sdiv-fpe").path());
    }
    println!(
        "{:24} {:>7} {:>13} {:>13}  files, command",
        "bytes, and runs", "before", "ours", "peer"
    );
    for case in CASES.iter().filter(|case| is_chosen(case.name)) {
        let result = ours(case, copy_of(case.name).path());
        let [their_bytes, their_runs] = peers::theirs(case, copy_of(case.name).path());
        let [before, after, runs] =
            [&result["before"]["bytes"], &result["after"]["bytes"], &result["runs"]]
                .map(Value::to_string);
        let (files, command) = (&result["build"]["files"], &result["command"]);
        println!(
            "{:24} {before:>7} {after:>7} {runs:>5} {their_bytes:7} {their_runs:5}  {files} {command}",
            case.name
        );
    }
}
