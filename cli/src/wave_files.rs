//! Opens wave captures in files, in folders and on standard input.

use crate::term;
use anyhow::{Context, Result, bail};
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_RECORD, CRASH_TEXT};
use shaderdump_store::gpu_crash::SavedCrash;
use shaderdump_waves::parse::{self, MAX_BYTES};
use shaderdump_waves::{Address, CaptureSeries, WaveCapture, WaveSummary};
use std::io;
use std::path::Path;

/// The file in which `RADV_DEBUG=hang` saves umr's output.
const RADV_WAVES: &str = "umr_waves.log";
/// The file in which `RADV_DEBUG=hang` describes a VM fault.
const RADV_FAULT: &str = "vm_fault.log";

/// Reads the captures that a command-line argument stands for, which are at least one. `-` is
/// standard input.
pub fn open(path: &Path) -> Result<Vec<WaveCapture>> {
    if path == Path::new("-") {
        return Ok(vec![read_stdin().context("cannot read standard input")?]);
    }
    if !path.is_dir() {
        return Ok(vec![read_file(path)?]);
    }
    if path.join(RADV_WAVES).exists() && !path.join(CRASH_RECORD).exists() {
        let mut captures = vec![read_file(&path.join(RADV_WAVES))?];
        add_fault_page(path, &mut captures);
        return Ok(captures);
    }
    let captures = read_folder(path)?;
    if captures.is_empty() {
        let fault = fault_page(path).ok().flatten();
        let fault = fault.map(|page| format!("; {RADV_FAULT} has a VM fault at page {page}"));
        bail!("no file in {} is a wave capture{}", path.display(), fault.unwrap_or_default());
    }
    Ok(captures)
}

/// Reads every capture directly in `folder`, in order of name. A damaged capture is skipped with a
/// warning, and any other file silently.
fn read_folder(folder: &Path) -> Result<Vec<WaveCapture>> {
    let mut names = files::names(folder)?;
    // umr numbers its replies without padding, so compare the first number in a name by value.
    names.sort_by_cached_key(|name| {
        let is_digit = |c: char| c.is_ascii_digit();
        let (stem, rest) = name.split_at(name.find(is_digit).unwrap_or(name.len()));
        let digits = &rest[..rest.find(|c| !is_digit(c)).unwrap_or(rest.len())];
        (stem.to_owned(), digits.parse::<u64>().ok())
    });
    let mut captures = Vec::new();
    for name in names.iter().filter(|name| ![CRASH_RECORD, CRASH_TEXT].contains(&name.as_str())) {
        // The folder may come from someone else, so links in it are not followed.
        let path = folder.join(name);
        if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            continue;
        }
        match read_file(&path) {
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

/// Adds the VM fault that RADV recorded in `folder` to the last of `captures`.
fn add_fault_page(folder: &Path, captures: &mut [WaveCapture]) {
    let Some(last) = captures.last_mut() else { return };
    match fault_page(folder) {
        Ok(page) => last.fault_page = page.or(last.fault_page),
        Err(error) => last.warnings.push(format!("{error:#}")),
    }
}

fn read_file(path: &Path) -> Result<WaveCapture> {
    let (file, size) = files::open(path, MAX_BYTES)?;
    let capture = match parse::read(term::progress("reading", size).wrap_read(file)) {
        // RADV creates the file before it knows whether it can run umr.
        Err(parse::ParseError::NoCapture { .. }) if size == 0 && path.ends_with(RADV_WAVES) => {
            Ok(WaveCapture::not_captured(None))
        }
        capture => capture,
    };
    let capture = capture.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(WaveCapture { name: path.display().to_string(), ..capture })
}

fn read_stdin() -> Result<WaveCapture> {
    // A redirected file that is too large can be refused at once. The parser limits a pipe.
    #[cfg(unix)]
    if let Ok(handle) = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned() {
        let size = std::fs::File::from(handle).metadata()?.len();
        anyhow::ensure!(size <= MAX_BYTES, "it is over the limit of 1 GiB");
    }
    Ok(WaveCapture { name: "standard input".to_owned(), ..parse::read(io::stdin().lock())? })
}

/// How many groups of waves are shown with a crash. `shaderdump waves` shows the rest.
pub const MAX_WAVE_GROUPS: usize = 12;

/// Sums up the captures in a crash's folder, or returns `None` if it has none.
pub fn waves_of_crash(crash: &SavedCrash) -> Result<Option<WaveSummary>> {
    let series = CaptureSeries::new(read_folder(&crash.folder)?, None);
    Ok(series.as_ref().map(WaveSummary::new))
}
