//! A crate outside the workspace that depends on this one by path.

use object::{Object, ObjectSection};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, Default)]
pub struct Build {
    pub profile: &'static str,
    pub features: &'static str,
    pub rustflags: &'static str,
}

/// A built program or library, in a scratch folder that it also runs in.
pub struct Built {
    pub folder: TempDir,
    pub file: PathBuf,
}

/// The host is one codegen unit. Otherwise rustc splits it by its size before stripping, and inlines
/// the host's own code differently, which moves `.text` by some bytes either way.
fn manifest() -> String {
    let target =
        |name: &str| format!("name = '{name}'\npath = '{ROOT}/tests/outside/host/{name}.rs'");
    let bins = ["call_sites", "aborting", "lost_device", "strip"]
        .map(|name| format!("[[bin]]\n{}\n", target(name)));
    let libraries = ["driver", "half_rust"]
        .map(|name| format!("[[example]]\n{}\ncrate-type = ['cdylib']\n", target(name)));
    format!(
        "[package]\nname = 'host'\nedition = '2024'\n[workspace]\n\
         [dependencies]\nshaderdump = {{ path = '{ROOT}', features = ['capi', 'igc', 'gpu'] }}\n\
         [features]\ninstrumented = []\n\
         [lints.rust]\nwarnings = 'deny'\n\
         [profile.dev]\ndebug = false\n\
         [profile.release.package.host]\ncodegen-units = 1\n\
         [profile.aborting]\ninherits = 'dev'\npanic = 'abort'\n\
         [profile.quiet]\ninherits = 'dev'\n[profile.quiet.package.shaderdump]\ndebug-assertions = false\n\
         {}{}",
        bins.concat(),
        libraries.concat()
    )
}

impl Build {
    pub const DEBUG: Self = Self { profile: "dev", features: "", rustflags: "" };

    pub fn release(features: &'static str) -> Self {
        Self { profile: "release", features, rustflags: "" }
    }

    pub fn bin(self, name: &str) -> Built {
        self.build(&["--bin", name])
    }

    pub fn build(self, target: &[&str]) -> Built {
        // Builds share a target folder, in which each overwrites the last one's product.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("Cargo.toml"), manifest()).unwrap();
        fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
        let output = Command::new(env!("CARGO"))
            .args(["build", "--message-format=json-render-diagnostics", "--profile", self.profile])
            .args(["--features", self.features])
            .args(target)
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside"))
            .env("RUSTFLAGS", self.rustflags)
            .current_dir(&folder)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("warning: unused"), "{stderr}");
        let messages = String::from_utf8(output.stdout).unwrap();
        let last = messages.lines().rfind(|line| line.contains("compiler-artifact")).unwrap();
        let artifact: serde_json::Value = serde_json::from_str(last).unwrap();
        let product = Path::new(artifact["filenames"][0].as_str().unwrap());
        let file = folder.path().join(product.file_name().unwrap());
        fs::copy(product, &file).unwrap();
        Built { folder, file }
    }
}

impl Built {
    pub fn text_size(&self) -> u64 {
        let bytes = fs::read(&self.file).unwrap();
        object::File::parse(&*bytes).unwrap().section_by_name(".text").unwrap().size()
    }

    pub fn run(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Output {
        self.run_program(&self.file, arguments, variables)
    }

    pub fn run_program(
        &self,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        variables: &[(&str, &str)],
    ) -> Output {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.folder.path()).envs(variables.iter().copied());
        command.args(arguments).current_dir(&self.folder);
        // Another test's fork may hold the new file open for writing for a moment.
        let is_busy =
            |error: &std::io::Error| error.kind() == std::io::ErrorKind::ExecutableFileBusy;
        std::iter::repeat_with(|| command.output())
            .find(|run| !run.as_ref().is_err_and(is_busy))
            .unwrap()
            .unwrap()
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path().join(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The one name in `folder` that starts and ends so, as a path from the scratch folder.
    pub fn find(&self, folder: &str, start: &str, end: &str) -> String {
        let mut names = self.list(folder);
        names.retain(|name| name.starts_with(start) && name.ends_with(end));
        assert_eq!(names.len(), 1, "{start}*{end} in {:?}", self.list(folder));
        format!("{folder}/{}", names[0])
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }
}

pub fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
