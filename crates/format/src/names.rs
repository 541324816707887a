//! File names that are valid everywhere, whatever the host calls its shaders and passes.

use super::hash::Hash;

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

/// How a stage or a pass is written everywhere: `parse`, `dce:2` or `dce:2@shade`.
pub fn step_title(name: &str, run: Option<u32>, part: Option<&str>) -> String {
    let mut title = String::with_capacity(name.len() + 8);
    title.push_str(name);
    if let Some(run) = run {
        title.push(':');
        match char::from_digit(run, 10) {
            // Every pass of every compile comes here, and formatting takes most of that time.
            Some(digit) => title.push(digit),
            None => title += &run.to_string(),
        }
    }
    if let Some(part) = part {
        title.extend(["@", part]);
    }
    title
}
