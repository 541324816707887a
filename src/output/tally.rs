//! Counts the occurrences of a saved failure that still stand, so that the last one to be withdrawn
//! removes the folder.
//!
//! One folder serves every compile that meets the same failure, in any thread, process or run. A host
//! that recovers withdraws only its own occurrence. The folder itself counts as one. Each recurrence
//! appends a `+` to a file in the folder, and each withdrawal a `-`. An append is atomic across
//! processes, and is cheap enough for a host that meets one failure thousands of times.
//!
//! A recurrence may race with the removal. So the remover first moves the folder away and then counts
//! again, and the recurrence first appends and then checks that the folder is still there.

use super::files;
use crate::os;
use crate::settings::text_file::read_limited;
use shaderdump_format::names::FAILURE_TALLY;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// A failure that has recurred more often than this is never withdrawn.
const MAX_TALLY_BYTES: u64 = 1 << 20;

fn append(folder: &Path, sign: u8) -> io::Result<()> {
    let path = folder.join(FAILURE_TALLY);
    // The folder may be a stranger's, and a link would lead the write to any file.
    if path.is_symlink() {
        return Err(io::Error::other("its tally is a link"));
    }
    let mut file = os::open_regular(File::options().append(true).create(true), &path)?;
    let length = file.metadata()?.len();
    if length > MAX_TALLY_BYTES {
        return Err(io::Error::other("it has recurred too often"));
    }
    os::check_file_size(length + 1)?;
    file.write_all(&[sign])
}

/// How many occurrences stand.
fn count(folder: &Path) -> io::Result<usize> {
    let signs = match read_limited(&folder.join(FAILURE_TALLY), MAX_TALLY_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        signs => signs?,
    };
    let withdrawn = signs.iter().filter(|&&sign| sign == b'-').count();
    Ok((1 + signs.len() - withdrawn).saturating_sub(withdrawn))
}

/// Counts a recurrence. The caller must then check that the folder still exists.
pub(super) fn add(folder: &Path) -> io::Result<()> {
    append(folder, b'+')
}

/// Withdraws one occurrence. If no other stands, this removes the folder, and returns the bytes that
/// its files held.
pub(super) fn withdraw(folder: &Path) -> io::Result<Option<u64>> {
    // On a full disk the append fails, and removing the folder still works.
    let own = usize::from(append(folder, b'-').is_err());
    if count(folder)? > own {
        return Ok(None);
    }
    let moved = files::move_to_temp_name(folder)?;
    if count(&moved).is_ok_and(|standing| standing <= own) {
        let bytes = files::bytes_in(&moved);
        return fs::remove_dir_all(&moved).map(|()| Some(bytes));
    }
    // If the name is taken again, another compile has saved the same failure there.
    fs::rename(&moved, folder).or_else(|_| fs::remove_dir_all(&moved)).map(|()| None)
}
