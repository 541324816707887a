//! The fixed names on disk.

use super::names::{claim_suffix, safe};

pub use super::names::NOTE_SUFFIX;

/// Starts the name of a file or folder that is still being written.
pub const TEMP_PREFIX: &str = ".shaderdump-tmp";
pub const FAILURE_PREFIX: &str = "fail-";
pub const RUNNING_PREFIX: &str = "running-";
pub const STAGE_EXTENSION: &str = "stage";
pub const FAILURE_RECORD: &str = "failure.json";
pub const FAILURE_TEXT: &str = "error.txt";
/// The label of a shader's input.
pub const INPUT_LABEL: &str = "input";
/// Under `pass_digests`, the label of each kind of IR as its first pass gets it.
pub const FIRST_IR_LABEL: &str = "before-first-pass";
/// The label of the file with a shader's messages.
pub const MESSAGES_LABEL: &str = "messages";
/// Takes failing shaders, under the temp fallback, when `FAIL_DUMP_PATH` cannot be written.
pub const FALLBACK_FAILURES: &str = "failures";

/// Starts the random name of the temp fallback, where its usual name is taken.
pub const RANDOM_FALLBACK_PREFIX: &str = "shaderdump-";
/// Under the base folder, for the flag `shader_override`.
pub const DEFAULT_OVERRIDES: &str = "ShaderOverride";
/// Under the base folder, unless `FUNCTION_LIST_PATH` is set.
pub const DEFAULT_FUNCTION_LIST: &str = "FunctionDebug.txt";

/// The stems of the statistics files. Each has `.txt`, `.csv`, `-sum.txt` and `-sum.csv`.
pub const STATISTICS: [&str; 4] = ["time-stats", "memory-stats", "opt-stats", "quality-metrics"];

pub fn temp_name(pid: u32, number: u64) -> String {
    format!("{TEMP_PREFIX}-{pid}-{number}")
}

/// `<exe>_<pid>`, the folder of one process's run.
pub fn run_folder(exe: &str, pid: u32, claim: u32) -> String {
    format!("{}_{pid}{}", safe(exe), claim_suffix(claim))
}

/// One of a run's own files. Runs that share a folder each have a claim, from 1.
pub fn run_file(stem: &str, claim: u32, extension: &str) -> String {
    format!("{stem}{}.{extension}", claim_suffix(claim))
}

/// The stem of the files that sum a table of [`STATISTICS`] over all shaders.
pub fn sum_stem(stem: &str) -> String {
    format!("{stem}-sum")
}

pub fn run_record(claim: u32) -> String {
    run_file("run", claim, "json")
}

pub fn index(claim: u32) -> String {
    run_file("index", claim, "jsonl")
}
