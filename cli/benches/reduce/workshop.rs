//! A scratch folder in which the example compiler and the command run.

use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const SHADERDUMP: &str = env!("CARGO_BIN_EXE_shaderdump");

pub fn compiler() -> PathBuf {
    Path::new(SHADERDUMP).with_file_name("examples").join("compile")
}

pub fn build_compiler() {
    let arguments = [
        "build",
        "-q",
        "--release",
        "-p",
        "shaderdump",
        "--example",
        "compile",
        "--features",
        "release",
    ];
    assert!(Command::new(env!("CARGO")).args(arguments).status().expect("cargo runs").success());
}

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a temp folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        std::fs::write(self.path(name), content).expect("a file");
        self.path(name)
    }

    /// The code goes to `code`, and failures to `failures`.
    pub fn compile(&self, input: &Path) {
        let mut command = Command::new(compiler());
        command
            .arg("-o")
            .arg(self.path("code"))
            .arg(input)
            .env("FAIL_DUMP_PATH", self.path("failures"));
        command.output().expect("the compiler runs");
    }

    /// Reduces into the file `name`, and gives the result's JSON. One job wastes no run on guesses.
    pub fn reduce(&self, failure: &Path, name: &str, judge: &[&OsStr]) -> Value {
        let mut command = Command::new(SHADERDUMP);
        command
            .args(["reduce", "--json", "-j", "1", "-o"])
            .arg(self.path(name))
            .arg(failure)
            .args(judge);
        let output = command.output().expect("the command runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<Value>(&output.stdout).expect("JSON")["results"][0].take()
    }

    pub fn reduce_with_compiler(&self, failure: &Path, name: &str) -> Value {
        self.reduce(failure, name, &["--".as_ref(), compiler().as_ref(), "{}".as_ref()])
    }
}

pub fn number(value: &Value) -> usize {
    value.as_u64().expect("a count") as usize
}
