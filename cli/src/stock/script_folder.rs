//! The private folder in which a script such as `sh -c './mycc {} -o out.spv'` runs.
//!
//! Nothing says which words of a script it reads and which it writes. So each file of the user's that a word names
//! is copied, and a write then reaches only the copy. Programs and whole folders are too large for that, and are linked.

use super::arguments::is_program;
use crate::process::{ScratchDir, shell_words};
use anyhow::Result;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Makes a stand-in for the current folder within `scratch`, for the script in `words`, and returns it.
pub fn script_folder(words: &[String], scratch: &ScratchDir) -> Result<PathBuf> {
    let (here, root) = (std::env::current_dir()?, scratch.path("script"));
    // The stand-in lies as deep as the real folder, so that `..` leads to a private folder too.
    let private = |path: &Path| {
        root.join(PathBuf::from_iter(
            path.components().filter(|it| matches!(it, Component::Normal(_))),
        ))
    };
    fs::create_dir_all(private(&here))?;
    let words =
        words.iter().flat_map(|it| shell_words(it)).map(|it| it.strip_prefix("-I").unwrap_or(it));
    let mut named = Vec::new();
    for word in words.map(|it| it.strip_prefix("$PWD/").unwrap_or(it)) {
        let path = Path::new(word);
        let parent = path.parent().and_then(|it| here.join(it).canonicalize().ok());
        if let (true, Some(parent), Some(name)) = (path.is_relative(), parent, path.file_name()) {
            fs::create_dir_all(private(&parent))?;
            named.push((parent.join(name), is_program(&format!("./{word}"), &here)));
        }
    }
    #[cfg_attr(not(unix), allow(unused_variables))]
    for (path, is_program) in named {
        let copy = private(&path);
        if copy.symlink_metadata().is_ok() {
            continue;
        }
        #[cfg(unix)]
        if path.is_dir() || (is_program && path.is_file()) {
            std::os::unix::fs::symlink(&path, &copy)?;
            continue;
        }
        if path.is_file() {
            fs::copy(&path, &copy)?;
        }
    }
    Ok(private(&here))
}
