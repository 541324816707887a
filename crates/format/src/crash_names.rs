//! The names in a GPU crash's folder.

use super::crash::{CRASH_PREFIX, CRASH_RECORD, CRASH_TEXT};
use super::hash::Hash;
use super::names::{claim_suffix, safe, safe_extension, shader_stem};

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
