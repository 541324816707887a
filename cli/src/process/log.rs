//! What a command printed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const OUTPUT_TAIL_BYTES: u64 = 2048;

/// The last lines of a log, without the library's notices about an experiment's settings.
pub fn tail(path: &Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start =
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_TAIL_BYTES)))?;
    file.take(OUTPUT_TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.split_inclusive('\n').skip(usize::from(start > 0));
    Ok(lines.filter(|line| !line.starts_with("shaderdump: ")).collect())
}
