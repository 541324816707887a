//! The command line, and the files that it names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub const USAGE: &str = "compile [-o FOLDER] [-j THREADS] [--cache FOLDER] FILE_OR_FOLDER...";

pub struct Job {
    /// The path below the folder that was given.
    pub name: String,
    pub path: PathBuf,
}

pub struct Arguments {
    pub jobs: Vec<Job>,
    pub output: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub threads: usize,
    /// The name of the last file or folder, which labels statistics unless `CORPUS` does.
    pub corpus: String,
}

impl Arguments {
    pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let mut this =
            Self { jobs: Vec::new(), output: None, cache: None, threads: 1, corpus: String::new() };
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or(format!("{word:?} needs a value"));
            match word.to_str() {
                Some("-o") => this.output = Some(value()?.into()),
                Some("--cache") => this.cache = Some(value()?.into()),
                Some("-j") => {
                    let count = value()?.to_str().and_then(|count| count.parse().ok());
                    this.threads =
                        count.filter(|count| *count > 0).ok_or("-j needs a count from 1")?;
                }
                Some(option) if option.starts_with('-') => {
                    return Err(format!("unknown option {option:?}"));
                }
                _ => {
                    let path = Path::new(&word);
                    this.corpus = path.file_name().unwrap_or_default().to_string_lossy().into();
                    let root = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
                    find_shaders(root, path, &mut this.jobs)
                        .map_err(|error| format!("{word:?}: {error}"))?;
                }
            }
        }
        if this.jobs.is_empty() {
            Err("no .wgsl or .spv file was given".to_owned())
        } else {
            Ok(this)
        }
    }
}

fn find_shaders(root: &Path, path: &Path, jobs: &mut Vec<Job>) -> std::io::Result<()> {
    if !path.metadata()?.is_dir() {
        let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace('\\', "/");
        jobs.push(Job { name, path: path.to_owned() });
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let is_shader = entry.path().extension().is_some_and(|e| e == "wgsl" || e == "spv");
        if is_shader || entry.file_type()?.is_dir() {
            find_shaders(root, &entry.path(), jobs)?;
        }
    }
    Ok(())
}
