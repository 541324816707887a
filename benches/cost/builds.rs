//! What the library adds to a host's binary, and to its build.

use crate::project::{Build, ROOT};
use crate::verdict;
use std::fs;
use std::process::Command;
use std::time::Instant;

pub fn stripped() {
    let [plain, instrumented] =
        ["", "instrumented"].map(|features| Build::release(features).bin("strip").text_size());
    verdict(
        "stripped: bytes of .text",
        format!("{instrumented} against {plain}"),
        "the same",
        instrumented == plain,
    );
}

/// The seconds for a debug build, from nothing, of an empty library with these dependencies.
fn cold_seconds(dependencies: &str) -> f64 {
    let folder = tempfile::tempdir().expect("a temp folder");
    let manifest = format!(
        "[package]\nname = 'host'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n[dependencies]\n{dependencies}"
    );
    let lock = fs::read_to_string(format!("{ROOT}/Cargo.lock")).expect("the lock file");
    for (name, text) in [("Cargo.toml", manifest), ("Cargo.lock", lock), ("lib.rs", String::new())]
    {
        fs::write(folder.path().join(name), text).expect("a file");
    }
    let start = Instant::now();
    let status = Command::new(env!("CARGO"))
        .args(["build", "-q", "--offline", "--target-dir", "target"])
        .current_dir(&folder)
        .status();
    assert!(status.expect("cargo runs").success());
    start.elapsed().as_secs_f64()
}

pub fn cold() {
    let (ours, naga) = (
        format!("shaderdump = {{ path = '{ROOT}' }}\n"),
        "naga = { version = '31', features = ['wgsl-in', 'spv-out'] }\n",
    );
    let [alone, host, both] = [&ours, naga, &format!("{ours}{naga}")].map(cold_seconds);
    println!(
        "{:58} {:>30}",
        "cold debug build: the library and its dependencies",
        format!("{alone:.1} s")
    );
    println!(
        "{:58} {:>30}",
        "cold debug build: added to naga's",
        format!("{:.2}x ({host:.1} to {both:.1} s)", both / host)
    );
}
