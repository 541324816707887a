use crate::project::{Build, Built, ROOT, stdout};
use std::path::PathBuf;
use std::process::{Command, Output};

/// Builds a Rust library, and a C program that `links` it or loads it.
fn with_c_program(build: Build, library: &str, source: &str, links: bool) -> (Built, PathBuf) {
    let library = build.build(&["--example", library]);
    let program = library.folder.path().join("program");
    let compiled = Command::new("cc")
        .args(["-Wall", "-Werror", "-pthread", &format!("-I{ROOT}/include")])
        .arg(format!("{ROOT}/tests/outside/host/{source}"))
        .args(links.then_some(&library.file))
        .args(["-ldl", "-o"])
        .arg(&program)
        .output();
    stdout(&compiled.unwrap());
    (library, program)
}

fn load(build: Build, more: &[&str]) -> (Built, Output) {
    let (driver, loader) = with_c_program(build, "driver", "loader.c", false);
    let output = driver.run_program(
        &loader,
        &[&[driver.file.to_str().unwrap(), "out put"], more].concat(),
        &[],
    );
    (driver, output)
}

#[test]
fn a_c_program_steers_a_driver_and_unloads_it() {
    let (driver, output) = load(Build::DEBUG, &[]);
    assert_eq!(stdout(&output), "steered");
    assert!(String::from_utf8_lossy(&output.stderr).contains("code (isa_text) ===\n-15\n"));
    let second = driver.find("out put", "kernel-", "-2");
    assert_eq!(driver.read(&format!("{second}/0001-code.asm")), "-15");
    assert!(driver.read("out put/time-stats-sum.csv").contains("\r\nnightly,total,"));
}

#[test]
fn a_broken_stderr_does_not_kill_a_c_host() {
    assert_eq!(stdout(&load(Build::DEBUG, &["broken pipe"]).1), "steered");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn a_stripped_driver_says_so() {
    assert_eq!(stdout(&load(Build::release(""), &[]).1), "stripped");
}

fn run_both_halves(build: Build) -> (Built, String) {
    let (driver, program) = with_c_program(build, "half_rust", "half_rust.c", true);
    let variables = [
        ("HALF_DUMP", "all"),
        ("HALF_DIR", "d"),
        ("HALF_PER_PROCESS", "off"),
        ("FAIL_DUMP_PATH", "f"),
    ];
    let output = driver.run_program(&program, &[""; 0], &variables);
    assert_eq!(stdout(&output), "21 1011");
    (driver, String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn the_halves_of_a_driver_share_their_shaders() {
    let (driver, said) = run_both_halves(Build::DEBUG);
    let small = driver.find("d", "small-", "");
    let dumps = ["0001-in-c.ir", "0002-in-rust.ir", "0003-in-c@2.ir"];
    assert_eq!(dumps.map(|file| driver.read(&format!("{small}/{file}"))), ["2", "20", "21"]);
    assert_eq!(driver.read(&format!("{}/ir-at-failure.ir", driver.find("f", "fail-", ""))), "1010");
    assert_eq!(driver.read(&format!("{}/0001-in-c.ir", driver.find("d", "from-rust-", ""))), "6");
    assert!(said.contains("half_finish: the shader is borrowed"), "{said}");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn the_rust_half_decides_what_is_stripped() {
    let (driver, _) = run_both_halves(Build::release("shaderdump/release-failures"));
    assert_eq!((driver.list("d").len(), driver.list("f").len()), (0, 1));
    let (driver, said) = run_both_halves(Build::release(""));
    assert_eq!((driver.list("f").len(), said.as_str()), (0, ""));
    let library = std::fs::read(&driver.file).unwrap();
    assert!(!String::from_utf8_lossy(&library).contains("FAIL_DUMP_PATH"));
}
