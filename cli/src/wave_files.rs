//! Captures from files, folders and standard input.

use crate::term;
use anyhow::{Context, Result, bail};
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_RECORD, CRASH_TEXT};
use shaderdump_store::gpu_crash::SavedCrash;
use shaderdump_waves::parse::{self, MAX_BYTES};
use shaderdump_waves::{Address, CaptureSeries, WaveCapture, WaveSummary};
use std::io;
use std::path::Path;

const RADV_WAVES: &str = "umr_waves.log";
const RADV_FAULT: &str = "vm_fault.log";

/// The captures that an argument stands for: at least one. `-` is standard input.
pub fn open(path: &Path) -> Result<Vec<WaveCapture>> {
    if path == Path::new("-") {
        return Ok(vec![standard_input().context("cannot read standard input")?]);
    }
    if !path.is_dir() {
        return Ok(vec![file(path)?]);
    }
    if path.join(RADV_WAVES).exists() && !path.join(CRASH_RECORD).exists() {
        let mut captures = vec![file(&path.join(RADV_WAVES))?];
        add_fault_page(path, &mut captures);
        return Ok(captures);
    }
    let captures = in_folder(path)?;
    if captures.is_empty() {
        let fault = fault_page(path).ok().flatten();
        let fault = fault.map(|page| format!("; {RADV_FAULT} has a VM fault at page {page}"));
        bail!("no file in {} is a wave capture{}", path.display(), fault.unwrap_or_default());
    }
    Ok(captures)
}

/// Every file directly in `folder` that is a capture, by name. A damaged one costs a warning.
pub fn in_folder(folder: &Path) -> Result<Vec<WaveCapture>> {
    let mut names = files::names(folder)?;
    // umr numbers its replies without padding.
    names.sort_by_cached_key(|name| {
        let is_digit = |c: char| c.is_ascii_digit();
        let (stem, rest) = name.split_at(name.find(is_digit).unwrap_or(name.len()));
        let digits = &rest[..rest.find(|c| !is_digit(c)).unwrap_or(rest.len())];
        (stem.to_owned(), digits.parse::<u64>().ok())
    });
    let mut captures = Vec::new();
    for name in names.iter().filter(|name| ![CRASH_RECORD, CRASH_TEXT].contains(&name.as_str())) {
        // Folders get passed around, so a link in one is not followed.
        let path = folder.join(name);
        if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            continue;
        }
        match file(&path) {
            Ok(capture) => captures.push(capture),
            Err(error)
                if matches!(error.downcast_ref(), Some(parse::ParseError::NoCapture { .. })) => {}
            Err(error) => term::warn(format_args!("{error:#}")),
        }
    }
    add_fault_page(folder, &mut captures);
    Ok(captures)
}

fn fault_page(folder: &Path) -> Result<Option<Address>> {
    let path = folder.join(RADV_FAULT);
    if !path.exists() {
        return Ok(None);
    }
    Ok(files::read_text(&path, files::MAX_RECORD_BYTES)?.lines().find_map(parse::fault_page))
}

fn add_fault_page(folder: &Path, captures: &mut [WaveCapture]) {
    let Some(last) = captures.last_mut() else { return };
    match fault_page(folder) {
        Ok(page) => last.fault_page = page.or(last.fault_page),
        Err(error) => last.warnings.push(format!("{error:#}")),
    }
}

fn file(path: &Path) -> Result<WaveCapture> {
    let (file, size) = files::open(path, MAX_BYTES)?;
    let capture = match parse::read(term::progress("reading", size).wrap_read(file)) {
        // RADV makes the file before it knows whether umr can be asked.
        Err(parse::ParseError::NoCapture { .. }) if size == 0 && path.ends_with(RADV_WAVES) => {
            Ok(WaveCapture::not_captured(None))
        }
        capture => capture,
    };
    let capture = capture.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(WaveCapture { name: path.display().to_string(), ..capture })
}

fn standard_input() -> Result<WaveCapture> {
    // A redirected file is refused unread. A pipe's size shows only as it is read.
    #[cfg(unix)]
    if let Ok(handle) = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned() {
        let size = std::fs::File::from(handle).metadata()?.len();
        anyhow::ensure!(size <= MAX_BYTES, "it is over the limit of 1 GiB");
    }
    Ok(WaveCapture { name: "standard input".to_owned(), ..parse::read(io::stdin().lock())? })
}

/// A crash has more to say than its waves, and `shaderdump waves` has the rest.
pub const MAX_WAVE_GROUPS: usize = 12;

/// `None` if no file in the folder is a capture.
pub fn waves_of_crash(crash: &SavedCrash) -> Result<Option<WaveSummary>> {
    let series = CaptureSeries::new(in_folder(&crash.folder)?, None);
    Ok(series.as_ref().map(WaveSummary::new))
}
