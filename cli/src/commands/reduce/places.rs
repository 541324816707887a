//! Where the results of `reduce` go.

use crate::experiment::reduce::Test;
use crate::experiment::rerun::{Runner, Setting, Specimen};
use crate::store::{Output, files, place};
use anyhow::{Context, Result, ensure};
use shaderdump::format::failure_names::input_file;
use std::path::{Path, PathBuf, is_separator};

/// A file for each specimen. `failure` is where they are from, and is never written over.
pub fn files(output: &Path, failure: &Path, specimens: &[Specimen]) -> Result<Vec<PathBuf>> {
    let is_folder =
        specimens.len() > 1 || output.is_dir() || output.to_string_lossy().ends_with(is_separator);
    if is_folder {
        ensure!(!output.is_file(), "{} is a file, and the results need a folder", output.display());
        std::fs::create_dir_all(output)
            .with_context(|| format!("cannot make {}", output.display()))?;
    }
    let file = |(number, specimen): (usize, &Specimen)| match specimens.len() {
        _ if !is_folder => output.to_owned(),
        1 => output.join(specimen.file_name()),
        // They have the numbers that `list` gives their groups.
        count => output.join(format!(
            "{number:0width$}-{}",
            specimen.file_name(),
            width = count.ilog10() as usize + 1
        )),
    };
    let files = Vec::from_iter((1..).zip(specimens).map(file));
    for file in &files {
        let real = file.canonicalize().ok();
        let is_source = real.as_ref().is_some_and(|real| {
            place::failure_with(real).is_some()
                || failure.canonicalize().is_ok_and(|it| it == *real)
        });
        ensure!(
            !is_source,
            "writing {} would lose the original; choose another file",
            file.display()
        );
    }
    Ok(files)
}

/// `file` as an argument that no program takes for an option.
pub fn as_argument(file: &Path) -> PathBuf {
    if file.to_string_lossy().starts_with('-') {
        Path::new(".").join(file)
    } else {
        file.to_owned()
    }
}

/// For a command with no `{}`: puts the result into a folder of overrides beside `file`, and gives
/// the settings that make an application take it.
pub fn as_override(test: &Test<'_>, file: &Path, result: &[u8]) -> Result<Vec<Setting>> {
    if test.runner.command.has_placeholder() {
        return Ok(Vec::new());
    }
    let folder = files::folder_of(file)
        .join(format!("{}.override", file.file_name().unwrap_or_default().display()));
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    Output::new(&folder.join(input_file(&test.specimen.extension)))?.write(result)?;
    // An application may change its working folder before it compiles.
    let folder = std::path::absolute(folder)?.display().to_string();
    Ok(vec![
        ("OVERRIDE_PATH".to_owned(), folder),
        ("SHADERS".to_owned(), Runner::chooser(&test.specimen)),
    ])
}
