//! Where the results of `reduce` go.

use crate::reduce::Test;
use crate::replay::{Runner, Setting, TestCase};
use anyhow::{Context, Result, ensure};
use shaderdump_format::files;
use shaderdump_format::names::input_file;
use shaderdump_store::{Output, paths};
use std::path::{Path, PathBuf, is_separator};

/// A file for each specimen. None is one of `precious`, of a saved failure, or the shader's own source.
pub fn files(output: &Path, precious: &[&Path], specimens: &[TestCase]) -> Result<Vec<PathBuf>> {
    let is_folder =
        specimens.len() > 1 || output.is_dir() || output.to_string_lossy().ends_with(is_separator);
    if is_folder {
        ensure!(!output.is_file(), "{} is a file, and the results need a folder", output.display());
        std::fs::create_dir_all(output)
            .with_context(|| format!("cannot make {}", output.display()))?;
    }
    let file = |(number, specimen): (usize, &TestCase)| match specimens.len() {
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
    for (file, specimen) in files.iter().zip(specimens) {
        let Ok(real) = file.canonicalize() else { continue };
        let is_source = name_of(&real) == specimen.file_name()
            && files::read(&real, files::MAX_DUMP_BYTES).is_ok_and(|bytes| bytes == specimen.input);
        let is_precious =
            precious.iter().any(|path| path.canonicalize().is_ok_and(|it| it == real));
        ensure!(
            !is_source && !is_precious && paths::failure_with(&real).is_none(),
            "writing {} would lose the original; choose another file",
            file.display()
        );
    }
    Ok(files)
}

pub fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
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
    let folder = files::folder_of(file).join(format!("{}.override", name_of(file)));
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
