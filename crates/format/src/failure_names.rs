//! The names in a failure's folder, and those of the files that a running compile keeps.

use super::hash::Hash;
use super::layout::{FAILURE_PREFIX, INPUT_LABEL, RUNNING_PREFIX, STAGE_EXTENSION};
use super::names::{claim_suffix, label_file_in_part, ordinal, safe_extension, shader_stem};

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

/// The running form of a file that a failure's folder would hold as `name`.
pub fn beside_stage_file(stem: &str, name: &str) -> String {
    format!("{stem}.{name}")
}
