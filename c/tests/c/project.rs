//! Installs the library once, and builds and runs programs against it.

use serde_json::Value;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use tempfile::TempDir;

pub const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
pub const STRICT: &str =
    "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Werror";

pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| install(&["--debug"]));

pub fn install(options: &[&str]) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("c");
    let prefix = target.join(format!("prefix{}", options.concat()));
    _ = fs::remove_dir_all(&prefix);
    let mut install = Command::new(format!("{PACKAGE}/install"));
    succeed(install.args(options).arg(&prefix).env("CARGO_TARGET_DIR", target).output().unwrap());
    prefix
}

pub fn succeed(output: Output) -> String {
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{}\n{out}\n{err}", output.status);
    out.trim_end().to_owned()
}

/// A scratch folder with a copy of some sources.
pub struct Project {
    folder: TempDir,
    prefix: PathBuf,
}

impl Project {
    /// `sources` is a folder of this package.
    pub fn of(sources: &str, prefix: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in fs::read_dir(Path::new(PACKAGE).join(sources)).unwrap().flatten() {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        Self { folder, prefix: prefix.to_owned() }
    }

    pub fn hosts() -> Self {
        Self::of("tests/c/hosts", &PREFIX)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// It sees no variable of the test's but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("HOME", self.folder.path());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("PREFIX", &self.prefix);
        command.env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"));
        command.env("LD_LIBRARY_PATH", self.prefix.join("lib"));
        command
    }

    pub fn shell(&self, line: &str) -> Output {
        self.command("sh").args(["-c", line]).output().unwrap()
    }

    pub fn run(&self, line: &str) -> String {
        succeed(self.shell(line))
    }

    /// Builds `./host` with the shared library. `compiler` may hold options.
    pub fn build(self, compiler: &str, source: &str) -> Self {
        let library = r#"-I"$PREFIX/include" -L"$PREFIX/lib" -lshaderdump_c -pthread"#;
        self.run(&format!("{compiler} {STRICT} {source} {library} -o host"));
        self
    }

    /// Builds with `SHADERDUMP_DYNAMIC` and no library. `arguments` name the sources and the output.
    pub fn build_dynamic(self, compiler: &str, arguments: &str) -> Self {
        let header = r#"-DSHADERDUMP_DYNAMIC -I"$PREFIX/include""#;
        self.run(&format!("{compiler} {STRICT} {header} {arguments} -pthread -ldl"));
        self
    }

    /// The sorted names in a folder, but for hidden ones.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.map(|it| it.file_name().into_string().unwrap()));
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    /// The one name in `folder` that starts so, as a path from the scratch folder.
    pub fn find(&self, folder: &str, start: &str) -> String {
        let mut names = self.list(folder);
        names.retain(|name| name.starts_with(start));
        assert_eq!(names.len(), 1, "{start} in {:?}", self.list(folder));
        format!("{folder}/{}", names[0])
    }

    pub fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(file)).expect(file)).into_owned()
    }

    /// The record of a shader in the folder `failures`, with the text of its `input` and its `ir`.
    pub fn failure(&self, shader: &str) -> Value {
        let folder = self.find("failures", &format!("fail-{shader}"));
        let mut record: Value =
            serde_json::from_str(&self.read(&format!("{folder}/failure.json"))).unwrap();
        for field in ["input", "ir", "ir_before"] {
            if let Some(file) = record[field].as_str() {
                record[field] = self.read(&format!("{folder}/{file}")).into();
            }
        }
        record["folder"] = folder.into();
        record
    }

    /// The shaders in the folder `failures`.
    pub fn failed(&self) -> Vec<String> {
        let name = |it: &String| Some(it.strip_prefix("fail-")?.rsplit_once('-')?.0.to_owned());
        self.list("failures").iter().filter_map(name).collect()
    }
}
