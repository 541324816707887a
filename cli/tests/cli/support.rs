//! A scratch folder in which the command runs, and a toy compiler that fills it.

use shaderdump::{
    DumpType, MemorySink, Printer, Registry, check, dump, metric, opt_pass, shader, text,
};
use std::path::PathBuf;
use std::process::Command;

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(String) -> String) {
        self.write(name, change(self.read(name)));
    }

    /// The path of the first entry of `folder` whose name holds `piece`.
    #[track_caller]
    pub fn entry(&self, folder: &str, piece: &str) -> String {
        let names = shaderdump_format::files::names(&self.path(folder)).unwrap();
        format!("{folder}/{}", names.iter().find(|name| name.contains(piece)).unwrap())
    }

    /// Copies the files of compiles in flight. Nobody holds the copies, as after a crash. The threads of other tests are left out.
    pub fn copy_as_crash(&self, from: &str, to: &str) {
        let threads = regex::bytes::Regex::new(r#""other_threads":true,"#).unwrap();
        for entry in self.path(from).read_dir().unwrap().flatten().filter(|e| e.path().is_file()) {
            let name = format!("{to}/{}", entry.file_name().display());
            self.write(&name, threads.replace(&std::fs::read(entry.path()).unwrap(), b""));
        }
    }

    /// Like [`registry`](Self::registry), and failures go to `failures`.
    pub fn saving(&self, folder: &str, failures: &str, settings: &[&str]) -> Registry {
        let registry = self.registry(folder, settings);
        registry.set("FAIL_DUMP_PATH", self.path(failures).to_str().unwrap()).unwrap();
        registry
    }

    /// The command, with its home, cache and temp folders in here.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shaderdump"));
        command.args(arguments).current_dir(&self.0).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        #[cfg(unix)]
        heed_signals(&mut command);
        command
    }

    pub fn shaderdump(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// A registry that dumps everything into exactly `folder`, with more `NAME=value` settings.
    pub fn registry(&self, folder: &str, settings: &[&str]) -> Registry {
        let registry = Registry::new("TEST").without_environment();
        registry.set_sink(MemorySink::default());
        registry.set_output_folder(self.path(folder));
        registry.set("DUMP", "all").unwrap();
        for (name, value) in settings.iter().map(|setting| setting.split_once('=').unwrap()) {
            registry.set(name, value).unwrap();
        }
        registry
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Asserts the exit code, and that stdout and stderr together hold each text.
    #[track_caller]
    pub fn expect(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, Some(code), "{all}");
        texts.iter().for_each(|text| assert!(all.contains(text), "no {text:?} in:\n{all}"));
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Compiles lines of text. Each pass is `(name, from, to)`, and replaces text. A source that holds
/// `!` fails in `parse`, at that byte.
pub fn compile(registry: &Registry, name: &str, source: &str, pipeline: &[(&str, &str, &str)]) {
    let sh = shader!(in registry, name, text("src", source));
    let parsed = if source.contains('!') { Err("unexpected `!`") } else { Ok(source.to_owned()) };
    let Ok(mut module) = check!(sh, "parse", parsed, offset = |_| source.find('!')) else { return };
    let passes = sh.passes(Printer::display("ir"));
    passes.dump(DumpType::TRANSLATED_IR_TEXT, "parsed", &module);
    for (name, from, to) in pipeline {
        opt_pass!(passes, name, ir = &mut module, {
            let matches = ir.matches(from).count();
            *ir = ir.replace(from, to);
            matches
        });
    }
    metric!(sh, "lines", module.lines().count());
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &module.to_uppercase()));
    sh.finish();
}

/// Tests that run in the background or under `nohup` would pass on their ignored signals.
#[cfg(unix)]
#[allow(unsafe_code)]
fn heed_signals(command: &mut Command) {
    let reset = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: it sets no handler, and may be called between fork and exec.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, reset) };
}
