//! The fixed names on disk, and the default folders.

use super::names::{claim_suffix, safe};
use std::path::PathBuf;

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

/// The base folder when `DIR` is unset. `None` when the user has no home.
pub fn default_base() -> Option<PathBuf> {
    if cfg!(target_os = "android") {
        return Some(crate::os::temp_folder().join("shaderdump"));
    }
    // A relative `HOME` must not mean the working folder.
    let base = directories::BaseDirs::new()?.cache_dir().join("shaderdump");
    base.is_absolute().then_some(base)
}

/// The private folder that stands in for one that cannot be written.
pub fn temp_fallback() -> PathBuf {
    let name = match crate::os::user_id() {
        Some(user) => format!("shaderdump-{user}"),
        None => "shaderdump".to_owned(),
    };
    crate::os::temp_folder().join(name)
}

/// Whether a live process holds `file`: a run's index, or a running compile's `.stage` file.
pub fn is_held(file: &std::fs::File) -> bool {
    crate::os::is_locked(file)
}

/// Whether the existing `folder` is this user's alone, and no link.
pub fn is_private(folder: &std::path::Path) -> bool {
    folder.symlink_metadata().is_ok() && crate::os::make_private_folder(folder).is_ok()
}
