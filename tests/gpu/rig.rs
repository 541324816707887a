//! A tracker with a scratch folder for its crashes.

use serde_json::Value;
use shaderdump::gpu::{CrashTracker, TrackerOptions};
use shaderdump::{MemorySink, Registry};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const OPTIONS: TrackerOptions<'static> = TrackerOptions::new("viewer", "1.2");
const CHILD_FOLDER: &str = "TEST_CHILD_FOLDER";

pub struct Rig {
    pub tracker: CrashTracker,
    pub registry: &'static Registry,
    pub sink: MemorySink,
    pub root: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Rig {
    pub fn new(options: TrackerOptions<'_>) -> Self {
        let (scratch, sink) = (tempfile::tempdir().unwrap(), MemorySink::default());
        let root = std::env::var_os(CHILD_FOLDER).map_or(scratch.path().to_owned(), PathBuf::from);
        let registry = Box::leak(Box::new(Registry::new("TEST").without_environment()));
        registry.set_sink(sink.clone());
        registry.set("FAIL_DUMP_PATH", root.join("failed")).unwrap();
        Self {
            tracker: CrashTracker::start(registry, options),
            registry,
            sink,
            root,
            _scratch: scratch,
        }
    }

    /// Runs `body` in a child process that it must kill, and gives a rig on what that left.
    pub fn after_death(body: impl FnOnce(&Self)) -> Self {
        let rig = Self::new(OPTIONS);
        if std::env::var_os(CHILD_FOLDER).is_some() {
            body(&rig);
            std::process::exit(0);
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args([std::thread::current().name().unwrap(), "--exact"])
            .env(CHILD_FOLDER, &rig.root)
            .env("TMPDIR", &rig.root);
        assert!(
            !matches!(child.output().unwrap().status.code(), Some(0 | 101)),
            "the child did not die"
        );
        rig
    }

    pub fn crashes(&self) -> Vec<PathBuf> {
        let folder = self.root.join("failed");
        names(&folder).into_iter().map(|name| folder.join(name)).collect()
    }

    /// The one crash's folder and record.
    pub fn crash(&self) -> (PathBuf, Value) {
        let [folder] = &self.crashes()[..] else { panic!("{:?}", self.crashes()) };
        (folder.clone(), record(folder))
    }

    #[track_caller]
    pub fn said_once(&self, text: &str) {
        assert_eq!(
            self.sink.notices().iter().filter(|notice| notice.contains(text)).count(),
            1,
            "{:?}",
            self.sink.notices()
        );
    }

    /// Builds a test double into a library of its own, so that tests share no state in it.
    #[cfg(target_os = "linux")]
    pub fn double(&self, name: &str, defines: &[&str]) -> PathBuf {
        let library = self.root.join(format!("{name}{}.so", defines.concat()));
        let source = format!("{}/tests/gpu/doubles/{name}.c", env!("CARGO_MANIFEST_DIR"));
        let mut cc = Command::new("cc");
        cc.args(["-Wall", "-Werror", "-shared", "-fPIC", "-pthread", &source, "-o"]).arg(&library);
        let output = cc.args(defines.iter().map(|define| format!("-D{define}"))).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        library
    }
}

pub fn record(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("crash.json")).unwrap()).unwrap()
}

pub fn read(folder: &Path, name: &Value) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(name.as_str().unwrap())).unwrap()).into_owned()
}

pub fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
