//! Finds what the package `shaderdump-layer` builds.

use anyhow::{Result, anyhow};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};

const BUILDER: &str = "shaderdump-pipeline";

/// Beside the command, and then in the folder `below` each prefix that `layer/install` may have had.
fn find(file: &str, below: &str) -> Result<PathBuf> {
    let above = |program: &Path, levels| program.ancestors().nth(levels).map(Path::to_owned);
    let (own, on_path) = (std::env::current_exe().ok(), which::which(BUILDER).ok());
    let prefixes = own.iter().chain(&on_path).filter_map(|program| above(program, 2));
    let prefixes = prefixes.chain(std::env::home_dir().map(|home| home.join(".local")));
    let prefixes = prefixes.chain(["/usr/local", "/usr"].map(PathBuf::from));
    let beside = own.iter().filter_map(|own| above(own, 1));
    let mut folders = Vec::from_iter(beside.chain(prefixes.map(|prefix| prefix.join(below))));
    folders.dedup();
    folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()).ok_or_else(|| {
        let folders = Vec::from_iter(folders.iter().map(|folder| folder.display().to_string()));
        anyhow!(
            "{file} is not in {}. In a checkout of shaderdump, run `layer/install`, or \
             `cargo build --release -p shaderdump-layer` and put it beside this command",
            folders.join(", ")
        )
    })
}

pub(super) fn layer() -> Result<PathBuf> {
    find(&format!("{DLL_PREFIX}shaderdump_layer{DLL_SUFFIX}"), "lib")
}

/// The program that builds a saved pipeline on the local driver.
pub fn pipeline_builder() -> Result<PathBuf> {
    find(&format!("{BUILDER}{EXE_SUFFIX}"), "bin")
}
