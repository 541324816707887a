//! `replay`, `reduce` and `check`, with `examples/faulty.rs` for a compiler.

mod check;
mod guide;
mod lookalikes;
mod reduce;
mod replay;
mod stock;
mod stock_real;

use crate::planted::example;
use crate::support::{Ran, Scratch};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `line` with the paths of the compilers that `CC` and `TWIN` stand for.
fn with_compilers(line: &str) -> String {
    let path = |name| format!("'{}'", example(name).display());
    Vec::from_iter(line.split("CC").map(|piece| piece.replace("TWIN", &path("lookalike"))))
        .join(&path("faulty"))
}

fn words(line: &str) -> Vec<String> {
    shlex::split(&with_compilers(line)).unwrap()
}

impl Scratch {
    /// A word `FIXED=..` in `line` is the variable that mends a test compiler's bugs.
    fn prepared(&self, line: &str) -> Command {
        let mut command = self.command(&[]);
        for word in words(line) {
            match word.strip_prefix("FIXED=") {
                Some(bugs) => command.env("FIXED", bugs),
                None => command.arg(word),
            };
        }
        command
    }

    pub fn typed(&self, line: &str) -> Ran {
        Ran::of(&mut self.prepared(line))
    }

    /// Writes `name`, and compiles it with its failures going to `fails`. `line` holds more
    /// `KEY=value` settings, and arguments.
    fn fail(&self, name: &str, source: &str, line: &str) {
        self.write(name, source);
        let (settings, arguments): (Vec<_>, Vec<_>) =
            words(line).into_iter().partition(|word| word.contains('='));
        let mut command = Command::new(example("faulty"));
        command.current_dir(self.path("")).env_clear().env("HOME", self.path(""));
        let settings = settings.iter().map(|word| word.split_once('=').unwrap());
        command.envs(settings.map(|(key, value)| (format!("FAULTY_{key}"), value)));
        Ran::of(command.env("FAIL_DUMP_PATH", "fails").args(arguments).arg(name));
    }

    #[cfg(unix)]
    fn script(&self, name: &str, body: &str) {
        // A file that this process has had open for writing may be busy in a child of another test.
        let write = "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\"";
        let body = with_compilers(body);
        Ran::of(Command::new("sh").args(["-c", write]).arg(self.path(name)).arg(body))
            .expect(0, &[]);
    }

    /// Runs a line as a user would paste it.
    #[cfg(unix)]
    fn pasted(&self, line: &str) -> Ran {
        Ran::of(
            Command::new("sh")
                .args(["-c", line])
                .current_dir(self.path(""))
                .env("HOME", self.path("")),
        )
    }
}

/// Every file below `folder`, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    entries.flat_map(of_entry).collect()
}

/// Many lines that set off nothing, with `words` spread among them.
fn haystack(words: &[&str]) -> String {
    let filler = |part: usize| (0..20).map(move |line| format!("let v{part}_{line} = {line};\n"));
    let parts =
        words.iter().enumerate().flat_map(|(at, word)| filler(at).chain([format!("{word};\n")]));
    parts.chain(filler(words.len())).collect()
}
