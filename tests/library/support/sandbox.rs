//! Runs a part of a test in a child process, with a home, a cache and a temp folder of its own.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use tempfile::TempDir;

const ROLE: &str = "LIBRARY_TEST_ROLE";
/// Not 0, which is also what a child gives that found no test to run.
const REACHED_THE_END: i32 = 42;

pub struct Sandbox(TempDir);

impl Sandbox {
    /// Call this first in a test. A child runs the same test: there, this runs `child` and exits.
    pub fn new(child: impl FnOnce(&str)) -> Self {
        if let Ok(role) = std::env::var(ROLE) {
            child(&role);
            std::process::exit(REACHED_THE_END);
        }
        let sandbox = Self(TempDir::new().unwrap());
        for folder in ["home", "temp", "work"] {
            std::fs::create_dir(sandbox.path(folder)).unwrap();
        }
        sandbox
    }

    /// `work` is the child's working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program`, with the child's environment and `NAME=value` variables on top.
    pub fn program(&self, program: PathBuf, role: &str, variables: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["SHADERDUMP", "FAIL_DUMP_PATH", "TOY"].iter().any(|ours| upper.starts_with(ours)) {
                command.env_remove(name);
            }
        }
        command
            .envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.path("temp"))))
            .envs([("HOME", self.path("home")), ("XDG_CACHE_HOME", self.path("home/cache"))])
            .envs([(ROLE, role), ("RUST_BACKTRACE", "0")])
            .envs(variables.iter().map(|variable| variable.split_once('=').unwrap()))
            .current_dir(self.path("work"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn copy_of_this_program(&self, name: &str) -> PathBuf {
        let (exe, copy) = (std::env::current_exe().unwrap(), self.path(name));
        // A copy made here could still be open in a sibling test's fork, and so refuse to run.
        #[cfg(unix)]
        assert!(Command::new("cp").args([&exe, &copy]).status().unwrap().success());
        #[cfg(not(unix))]
        std::fs::copy(exe, &copy).unwrap();
        copy
    }

    /// The arguments that run the calling test alone. The harness names a thread after its test.
    pub fn this_test() -> [String; 4] {
        [std::thread::current().name().unwrap(), "--exact", "--nocapture", "--include-ignored"]
            .map(str::to_owned)
    }

    pub fn command(&self, role: &str, variables: &[&str]) -> Command {
        let mut command = self.program(std::env::current_exe().unwrap(), role, variables);
        command.args(Self::this_test());
        command
    }

    /// Runs a child to its end, and gives its notices.
    #[track_caller]
    pub fn run(&self, role: &str, variables: &[&str]) -> Vec<String> {
        Self::run_command(&mut self.command(role, variables))
    }

    #[track_caller]
    pub fn run_command(command: &mut Command) -> Vec<String> {
        Self::notices(&command.output().unwrap())
    }

    /// The notices of a child, which must have reached its end.
    #[track_caller]
    pub fn notices(output: &Output) -> Vec<String> {
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(REACHED_THE_END), "{}\n{stderr}", output.status);
        stderr.lines().filter_map(|line| Some(line.strip_prefix("shaderdump: ")?.into())).collect()
    }
}

/// Waits for a child to print a line that ends in `ready`.
pub fn wait_until_ready(child: &mut Child) {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("ready")));
}
