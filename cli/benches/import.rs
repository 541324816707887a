//! `import` of logs of 1 GB beside `grep -c`. Each log is a real one, repeated under new names.
//!
//! cargo bench -p shaderdump-cli --bench import
//!
//! It needs clang, `llc-19`, `slangc`, the shared folder, and 3 GB in the temp folder.

mod child;
#[path = "../../tests/corpus/shared.rs"]
#[allow(dead_code, reason = "a benchmark cannot be skipped")]
mod shared;

use child::{Cost, measure, measure_once};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

const LOG_BYTES: usize = 1_000_000_000;
const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/import/inputs");

/// What the shell's `line` prints to stderr, when run in `folder`.
fn log_of(line: &str, folder: &Path) -> String {
    let output =
        Command::new("sh").args(["-c", line]).current_dir(folder).output().expect("a shell");
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stderr).expect("text")
}

/// The log of `llc` for `kernels.c`, with its loops unrolled this often.
fn llc_log(unrolled: u32, folder: &Path) -> String {
    let line = format!(
        "clang -target amdgcn -nogpulib -S -emit-llvm -O2 -mllvm -unroll-runtime -mllvm -unroll-count={unrolled} \
         {INPUTS}/kernels.c -o k.ll && llc-19 -mcpu=gfx1100 -print-after-all k.ll"
    );
    log_of(&line, folder)
}

fn main() {
    let temp = tempfile::tempdir().expect("a temp folder");
    let nir = std::fs::read_to_string(shared::path("data/logs/nir-two-shaders.log"))
        .expect("the shared log");
    let slang = log_of(
        &format!("slangc {INPUTS}/shade.slang -target spirv -O0 -dump-ir -o a.spv"),
        temp.path(),
    );
    // Each has a text that is numbered in each copy, and a pattern that finds its headings.
    let logs = [
        ("NIR", nir, "source_blake3: {0x", "^nir_"),
        ("Slang", slang, "### LOWER-TO-IR:\n", "^### "),
        ("llc, large functions", llc_log(64, temp.path()), "; ModuleID = '", "IR Dump"),
        ("llc, small functions", llc_log(1, temp.path()), "; ModuleID = '", "IR Dump"),
    ];
    println!(
        "{:22} {:>10} {:>8} {:>10} {:>8}",
        "1 GB of", "grep -c, s", "import, s", "x grep -c", "peak MB"
    );
    for (name, text, numbered, heading) in logs {
        let [log, base] = ["big.log", "runs"].map(|it| temp.path().join(it).display().to_string());
        let mut file = BufWriter::new(std::fs::File::create(&log).expect("a file"));
        for copy in 0..LOG_BYTES.div_ceil(text.len()) {
            let copy = text.replace(numbered, &format!("{numbered}{copy:08x}, 0x"));
            file.write_all(copy.as_bytes()).expect("room");
        }
        file.into_inner().expect("room").sync_all().expect("room");
        let grep = measure("grep", &["-c", heading, &log]).seconds;
        let import = |_| {
            let cost =
                measure_once(env!("CARGO_BIN_EXE_shaderdump"), &["import", &log, "--dir", &base]);
            std::fs::remove_dir_all(&base).expect("a run");
            cost
        };
        let Cost { seconds, peak_bytes } =
            (0..3).map(import).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("a cost");
        println!(
            "{name:22} {grep:10.2} {seconds:9.2} {:10.1} {:8.0}",
            seconds / grep,
            peak_bytes / 1e6
        );
    }
}
