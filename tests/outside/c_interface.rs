use crate::project::{Build, Built, ROOT, stdout};
use std::process::{Command, Output};

fn load(build: Build, more: &[&str]) -> (Built, Output) {
    let driver = build.build(&["--example", "driver"]);
    let loader = driver.folder.path().join("loader");
    let compiled = Command::new("cc")
        .args(["-Wall", "-Werror", "-pthread", &format!("-I{ROOT}/include")])
        .arg(format!("{ROOT}/tests/outside/host/loader.c"))
        .args(["-ldl", "-o"])
        .arg(&loader)
        .output();
    stdout(&compiled.unwrap());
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
fn a_stripped_driver_says_so() {
    assert_eq!(stdout(&load(Build::release(""), &[]).1), "stripped");
}
