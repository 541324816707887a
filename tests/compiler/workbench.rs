//! A scratch folder in which the examples run.

use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const EXAMPLE_SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shaders");

pub struct Workbench(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stderr: String,
    /// The compiled shaders, by file name.
    pub outputs: BTreeMap<String, Vec<u8>>,
    pub dumps: PathBuf,
}

impl Workbench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with_vello() -> Self {
        let this = Self::new();
        for (name, wgsl) in crate::vello::shaders() {
            this.write(&format!("in/{name}.wgsl"), wgsl);
        }
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn example(&self, name: &str) -> Command {
        let tests = std::env::current_exe().unwrap();
        let program = tests
            .ancestors()
            .nth(2)
            .unwrap()
            .join("examples")
            .join(name)
            .with_extension(std::env::consts::EXE_EXTENSION);
        assert!(program.exists(), "build the examples first: cargo build --examples");
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear().env("HOME", self.0.path());
        command
    }

    /// Compiles on 8 threads. Each of `settings` is `NAME=value`.
    pub fn compile(&self, arguments: &[&str], settings: &[&str]) -> Ran {
        let folder = tempfile::tempdir_in(&self.0).unwrap().keep();
        let (out, dumps) = (folder.join("out"), folder.join("dumps"));
        let variables = settings.iter().map(|setting| setting.split_once('=').unwrap());
        let output = (self.example("compile").args(["-j", "8", "-o"]).arg(&out).args(arguments))
            .envs(variables.map(|(name, value)| (format!("SHADERDUMP_{name}"), value)))
            .env("SHADERDUMP_DIR", if settings.is_empty() { Path::new("") } else { &dumps })
            .env("SHADERDUMP_PER_PROCESS", "off")
            .output()
            .unwrap();
        let outputs =
            names(&out).into_iter().map(|name| (name.clone(), fs::read(out.join(name)).unwrap()));
        Ran {
            code: output.status.code(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            outputs: outputs.collect(),
            dumps,
        }
    }
}

impl Ran {
    /// The index's lines of one kind.
    pub fn lines(&self, kind: &str) -> Vec<Value> {
        index_lines(&self.dumps, kind)
    }

    pub fn shader(&self, name: &str) -> Value {
        self.lines("shader").into_iter().find(|line| line["name"] == name).unwrap()
    }

    pub fn differs_from(&self, other: &Self) -> Vec<&str> {
        assert!(self.outputs.keys().eq(other.outputs.keys()), "{}", self.stderr);
        let differing = self.outputs.iter().filter(|(name, code)| other.outputs[*name] != **code);
        differing.map(|(name, _)| name.as_str()).collect()
    }
}

pub fn index_lines(run: &Path, kind: &str) -> Vec<Value> {
    let index = fs::read_to_string(run.join("index.jsonl")).unwrap();
    index
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["kind"] == kind)
        .collect()
}

pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
