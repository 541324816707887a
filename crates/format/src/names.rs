//! The name of every file and folder that is stored.
//!
//! The library writes under these names and the command finds files by them, so neither spells one
//! itself. Each is valid on every system, whatever the host calls its shaders and passes.

use crate::hash::Hash;
use crate::job::GENERATED_ID_PREFIX;

// Names of shaders, passes and dumps.

pub const PART_PREFIX: &str = "part-";
/// Ends the name of a note that stands in for IR that could not be printed.
pub const NOTE_SUFFIX: &str = ".note.txt";

/// Leaves room in a 255-byte name for prefixes, the hash and suffixes, and keeps Windows paths short.
const MAX_NAME_BYTES: usize = 64;
const MAX_EXTENSION_BYTES: usize = 16;

/// `name` as part of a file name. A name that had to change gets `~` and a hash of the original,
/// so two names never share a result.
pub fn safe(name: &str) -> String {
    let mut safe = String::with_capacity(name.len().min(MAX_NAME_BYTES));
    for c in name.chars() {
        let c = if c.is_alphanumeric() || matches!(c, '-' | '.' | '+') { c } else { '_' };
        if safe.len() + c.len_utf8() > MAX_NAME_BYTES {
            break;
        }
        safe.push(c);
    }
    // A leading dot hides a file, a leading dash reads as an option, Windows drops a trailing dot.
    let kept = safe.trim_start_matches(['.', '-']).trim_end_matches('.');
    if kept == name && !kept.is_empty() && !is_windows_device(kept) {
        return safe;
    }
    // Together, or trimming the `_` of `/../x` would bare the dots.
    let kept = match kept.trim_start_matches(['_', '.', '-']).trim_end_matches('_') {
        "" => "unnamed",
        kept => kept,
    };
    let guard = if is_windows_device(kept) { "_" } else { "" };
    format!("{guard}{kept}~{}", Hash::of(name.as_bytes()).short())
}

fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    let port = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    matches!(stem.as_str(), "con" | "prn" | "aux" | "nul")
        || port.is_some_and(|n| n.chars().count() == 1 && n.chars().all(char::is_numeric))
}

/// `extension` without its dot, cut down to letters, digits, `_` and `-`.
pub fn safe_extension(extension: &str) -> String {
    let safe: String = extension
        .trim_start_matches('.')
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .take(MAX_EXTENSION_BYTES)
        .collect();
    if safe.is_empty() { "bin".to_owned() } else { safe }
}

/// `<name>-<hash>`, by which a shader is known on disk.
pub fn shader_stem(name: &str, hash: Hash) -> String {
    format!("{}-{hash}", safe(name))
}

/// A number that sorts by name: four digits, then a letter that counts the extra digits.
pub fn ordinal(number: u32) -> String {
    match number.checked_ilog10().and_then(|log| log.checked_sub(4)) {
        Some(extra) => format!("{}{number}", char::from(b'a' + extra as u8)),
        None => format!("{number:04}"),
    }
}

/// `dce.spv` for a label's first run and `dce@2.spv` for its second.
pub fn label_file(label: &str, run: u32, extension: &str) -> String {
    let (label, extension) = (safe(label), safe_extension(extension));
    match run {
        0 | 1 => format!("{label}.{extension}"),
        _ => format!("{label}@{run}.{extension}"),
    }
}

/// Like [`label_file`], for a folder that all parts share: `dce@2@shade.spv`.
pub fn label_file_in_part(label: &str, run: u32, part: Option<&str>, extension: &str) -> String {
    let Some(part) = part else { return label_file(label, run, extension) };
    // The run is always there, so that a part named `2` is not taken for one.
    format!("{}@{run}@{}.{}", safe(label), safe_part(part), safe_extension(extension))
}

/// The label of the IR as it was before a pass.
pub fn before_label(pass: &str) -> String {
    format!("before-{pass}")
}

/// The name of a change to the IR that precedes `pass`. `within` is the pass that encloses both, and
/// whose own code therefore made the change.
pub fn edit_label(within: Option<&str>, pass: &str) -> String {
    format!("{}-{}", within.unwrap_or("edit"), before_label(pass))
}

/// The name of the note that stands in for the dump `file`.
pub fn note_file(file: &str) -> String {
    format!("{file}{NOTE_SUFFIX}")
}

/// The name of a shader's folder, without what tells a second compile of it apart.
pub fn shader_folder(output_name: &str, name: &str, hash: Hash) -> String {
    match output_name {
        "" => shader_stem(name, hash),
        prefix => format!("{}-{}", safe(prefix), shader_stem(name, hash)),
    }
}

/// `0003-dce@2.spv`, a dump in a shader's folder.
pub fn dump_file(number: u32, label: &str, run: u32, extension: &str) -> String {
    format!("{}-{}", ordinal(number), label_file(label, run, extension))
}

/// What follows the number in a name from [`dump_file`].
pub fn without_ordinal(file_name: &str) -> Option<&str> {
    let (number, rest) = file_name.split_once('-')?;
    let digits = number.strip_prefix(|c: char| c.is_ascii_lowercase()).unwrap_or(number);
    (!digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit())).then_some(rest)
}

/// Nothing for the first claim on a name, then `-2`, `-3`.
pub fn claim_suffix(claim: u32) -> String {
    if claim <= 1 { String::new() } else { format!("-{claim}") }
}

/// `part-shade`, the folder of a part's dumps within its shader's.
pub fn part_folder(part: &str) -> String {
    format!("{PART_PREFIX}{}", safe_part(part))
}

fn safe_part(part: &str) -> String {
    let name = safe(part);
    // Which of `Main` and `main` comes first must not decide its name where case does not count.
    if name == part && part.to_lowercase() != part {
        return format!("{name}~{}", Hash::of(part.as_bytes()).short());
    }
    name
}

// Runs and fixed names.

/// Starts the name of a file or folder that is still being written.
pub const TEMP_PREFIX: &str = ".shaderdump-tmp";
pub const FAILURE_PREFIX: &str = "fail-";
pub const RUNNING_PREFIX: &str = "running-";
pub const STAGE_EXTENSION: &str = "stage";
pub const FAILURE_RECORD: &str = "failure.json";
pub const FAILURE_TEXT: &str = "error.txt";
/// In the folder of a failure that has recurred: a `+` for each recurrence, and a `-` for each
/// occurrence that the host has withdrawn.
pub const FAILURE_TALLY: &str = ".tally";
/// The label of a shader's input.
pub const INPUT_LABEL: &str = "input";
/// The label of the hash of each kind of IR as its first pass gets it.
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

pub const JOB_PREFIX: &str = "job-";

/// The start of the name of each record that `shaderdump run` keeps under this `RUN_ID`.
pub fn command_record_prefix(run_id: &str) -> String {
    format!("{JOB_PREFIX}{}", safe(run_id))
}

/// A `RUN_ID` that the user has set may be shared by many commands, so their records are told apart by
/// the start and the pid of `shaderdump run`.
pub fn command_record(run_id: &str, started: &str, pid: u32) -> String {
    let prefix = command_record_prefix(run_id);
    if run_id.starts_with(&format!("{GENERATED_ID_PREFIX}{pid}-")) {
        return format!("{prefix}.json");
    }
    format!("{prefix}-{}.json", Hash::of(started.as_bytes()).and(&pid.to_le_bytes()).short())
}

// Failure folders, and the files of a running compile.

pub const ATTACHMENT_PREFIX: &str = "attachment-";
pub const HISTORY_PREFIX: &str = "history-";

/// `fail-<name>-<hash>`, the folder of a shader's first failure.
pub fn failure_stem(shader: &str, hash: Hash) -> String {
    format!("{FAILURE_PREFIX}{}", shader_stem(shader, hash))
}

/// Claim 0 is the stem itself. A shader's other failures are named by what they are, so that
/// finding one again takes no search.
pub fn failure_folder(stem: &str, identity: Hash, claim: u32) -> String {
    match claim {
        0 => stem.to_owned(),
        _ => format!("{stem}-{}{}", identity.short(), claim_suffix(claim)),
    }
}

/// Within a failure's folder, the folder of another shader that the error may belong to.
pub fn candidate_folder(shader: &str, hash: Hash) -> String {
    format!("candidate-{}", shader_stem(shader, hash))
}

pub fn input_file(extension: &str) -> String {
    format!("{INPUT_LABEL}.{}", safe_extension(extension))
}

/// The input that an override replaced.
pub fn original_input_file(extension: &str) -> String {
    format!("original-{}", input_file(extension))
}

/// `name` comes from [`label_file_in_part`].
pub fn attachment_file(name: &str) -> String {
    format!("{ATTACHMENT_PREFIX}{name}")
}

/// The label under which a copy of an override is attached.
pub fn override_label(label: &str) -> String {
    format!("override-{label}")
}

pub fn ir_file(extension: &str) -> String {
    format!("ir-at-failure.{}", safe_extension(extension))
}

pub fn later_ir_file(error: Hash, extension: &str) -> String {
    format!("ir-at-later-error-{}.{}", error.short(), safe_extension(extension))
}

/// The IR before the pass whose result is in `ir_file`, which is one of the two above.
pub fn ir_before_file(ir_file: &str) -> String {
    ir_file.replacen("ir-at-", "ir-before-", 1)
}

/// `history-0003-dce@2.ir`, and `history-0003-dce@2@shade.ir` in a part.
pub fn history_file(
    number: u32,
    label: &str,
    run: u32,
    part: Option<&str>,
    extension: &str,
) -> String {
    format!(
        "{HISTORY_PREFIX}{}-{}",
        ordinal(number),
        label_file_in_part(label, run, part, extension)
    )
}

/// What the files of one running compile start with.
pub fn running_stem(shader: &str, hash: Hash, pid: u32, number: u64) -> String {
    format!("{RUNNING_PREFIX}{}-{pid}-{number}", shader_stem(shader, hash))
}

/// The same under `fail_reuse_files`, where one name serves many shaders.
pub fn reused_stem(pid: u32, number: u64) -> String {
    format!("{RUNNING_PREFIX}reused-{pid}-{number}")
}

pub fn stage_file(stem: &str) -> String {
    beside_stage_file(stem, STAGE_EXTENSION)
}

pub fn running_input_file(stem: &str, extension: &str) -> String {
    match safe_extension(extension) {
        taken if taken.eq_ignore_ascii_case(STAGE_EXTENSION) => {
            beside_stage_file(stem, &input_file(&taken))
        }
        extension => beside_stage_file(stem, &extension),
    }
}

/// The hashes of the files that a failure needs and does not hold, one on each line.
pub const HEADER_HASHES: &str = "header-hashes.txt";

/// The running form of a file that a failure's folder would hold as `name`.
pub fn beside_stage_file(stem: &str, name: &str) -> String {
    format!("{stem}.{name}")
}

// GPU crash folders.

pub const CRASH_PREFIX: &str = "crash-";
pub const CRASH_RECORD: &str = "crash.json";
pub const CRASH_TEXT: &str = "crash.txt";
/// The vendor's binary from `VK_EXT_device_fault`, and its text where it is text.
pub const FAULT_BINARY: &str = "device-fault.bin";
pub const FAULT_TEXT: &str = "device-fault.txt";

/// `<application>-<pid>-<n>`, by which a crash is known.
pub fn crash_stem(application: &str, pid: u32, number: u32) -> String {
    format!("{}-{pid}-{number}", safe(application))
}

pub fn crash_folder(stem: &str, claim: u32) -> String {
    format!("{CRASH_PREFIX}{stem}{}", claim_suffix(claim))
}

/// The driver's raw dump.
pub fn raw_dump_file(stem: &str, extension: &str) -> String {
    format!("{stem}.{}", safe_extension(extension))
}

/// What a decoder made of the raw dump.
pub fn decoded_file(raw_dump: &str) -> String {
    format!("{raw_dump}.json")
}

/// A file that the application names. It never takes the name of the report.
pub fn added_file(name: &str) -> String {
    let Some((stem, extension)) = name.rsplit_once('.') else { return safe(name) };
    let is_ours = [CRASH_RECORD, CRASH_TEXT].iter().any(|ours| name.eq_ignore_ascii_case(ours));
    let file = format!("{}.{}", safe(stem), safe_extension(extension));
    if is_ours { other_file(&file) } else { file }
}

/// For a second file that wants the same name.
pub fn other_file(name: &str) -> String {
    format!("other-{name}")
}

pub fn product_path(shader: &str, hash: Hash, product: &str) -> String {
    format!("shaders/{}/{product}", shader_stem(shader, hash))
}

/// `fragment-0.full.spv` for `fragment-0.spv`.
pub fn full_binary_file(binary: &str) -> String {
    let (stem, extension) = binary.rsplit_once('.').unwrap_or_default();
    format!("{stem}.full.{extension}")
}

/// NVIDIA's tools look for this name. The id's high half comes first.
pub fn debug_info_file(id: u128) -> String {
    format!("shader-{:016x}-{:016x}.nvdbg", id >> 64, id as u64)
}

pub fn debug_info_id(file_name: &str) -> Option<u128> {
    let (high, low) = file_name.strip_prefix("shader-")?.strip_suffix(".nvdbg")?.split_once('-')?;
    Some(
        u128::from(u64::from_str_radix(high, 16).ok()?) << 64
            | u128::from(u64::from_str_radix(low, 16).ok()?),
    )
}
