//! A registry for one test, in this process.

use super::{entries, file_name, folders, json, only, read, toy_registry};
use serde_json::Value;
use shaderdump::{MemorySink, Registry};
use std::path::PathBuf;
use tempfile::TempDir;

pub struct Rig {
    registry: Registry,
    pub sink: MemorySink,
    temp: TempDir,
}

impl Rig {
    /// Takes `NAME=value` settings, in which `@` is the rig's own folder. `DIR` is `@/dumps`.
    pub fn new(settings: &[&str]) -> Self {
        let (registry, temp) = (toy_registry().without_environment(), TempDir::new().unwrap());
        let rig = Self { registry, sink: MemorySink::default(), temp };
        rig.set_sink(rig.sink.clone());
        for setting in ["DIR=@/dumps"].iter().chain(settings) {
            let (name, value) = setting.split_once('=').unwrap();
            rig.set(name, value.replace('@', rig.temp.path().to_str().unwrap())).unwrap();
        }
        rig
    }

    /// Saves failing shaders in `@/fails`.
    pub fn capturing(settings: &[&str]) -> Self {
        Self::new(&[&["FAIL_DUMP_PATH=@/fails"], settings].concat())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.temp.path().join(name)
    }

    #[track_caller]
    pub fn run(&self) -> PathBuf {
        only(folders(self.path("dumps")))
    }

    /// The one failure's folder and record. Nothing may lie beside it, but the running files of a
    /// compile that has met this failure and is not over.
    #[track_caller]
    pub fn failure(&self) -> (PathBuf, Value) {
        let folder = only(folders(self.path("fails")));
        for file in entries(self.path("fails")).iter().filter(|file| **file != folder) {
            let stem = file_name(file).split('.').next().unwrap().to_owned();
            let stage = read(file.with_file_name(stem + ".stage"));
            assert!(stage.starts_with("idle") || stage.contains(&file_name(&folder)), "{stage}");
        }
        let record = json(folder.join("failure.json"));
        (folder, record)
    }

    /// The one notice that holds `part`.
    #[track_caller]
    pub fn said(&self, part: &str) -> String {
        let notices = self.sink.notices();
        let found: Vec<_> = notices.iter().filter(|notice| notice.contains(part)).collect();
        assert_eq!(found.len(), 1, "expected {part:?} once in {notices:#?}");
        found[0].clone()
    }
}

impl std::ops::Deref for Rig {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}
