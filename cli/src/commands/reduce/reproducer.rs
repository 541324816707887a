//! [`Reproducer`], the `reproduce.sh` of a reduced build.
//!
//! A try runs with the user's variables, and its checker runs in the user's folder. The script is for a
//! maintainer who has neither. So once the build is final, the script is run in a copy of the result with an
//! empty environment, and gets only the variables and the folder that it is seen to need.

use super::places::{as_argument, name_of};
use crate::process::{CommandLine, Environment, SHARED_PREFIX, ScratchDir, Script};
use crate::reduce::FailureTest;
use crate::replay::{StockCommand, Symptom};
use crate::stock::{Build, Role, errors_in, is_about_a_missing_file, is_program};
use crate::term::{self, one_line};
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_format::text::{looks_secret, mask_secrets, shell_os_word, shell_word};
use shaderdump_shrink::shrink_list;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub const SCRIPT: &str = "reproduce.sh";
const MAX_HELPER_BYTES: u64 = 16 << 20;
/// Everybody has these, with values of their own.
const COMMON_VARIABLES: [&str; 3] = ["PATH", "HOME", "TMPDIR"];

#[derive(Clone)]
pub struct Reproducer<'a> {
    command: &'a StockCommand,
    /// The comment at the top.
    heading: String,
    /// The user's folder, if the script must go there.
    home: Option<PathBuf>,
    variables: Vec<(String, String)>,
    /// The programs of the checker that lie in the user's folder. They go beside the script.
    pub helpers: BTreeMap<PathBuf, Vec<u8>>,
}

impl<'a> Reproducer<'a> {
    /// A script that works for this user, as long as their folder is there.
    pub fn new(
        command: &'a StockCommand,
        version: Option<&str>,
        symptom: &Symptom,
    ) -> Result<Self> {
        let compiler = name_of(Path::new(&command.program[command.program.len() - 1]));
        let subject = if symptom.is_of_checker() { "The shader" } else { "The compiler" };
        let lines =
            [version.map(|it| format!("{compiler}: {it}")), Some(format!("{subject} {symptom}"))];
        let heading =
            lines.iter().flatten().map(|line| format!("# {}\n", one_line(line))).collect();
        let needs_home = command.is_script() || command.checker.is_some();
        let home = needs_home.then(std::env::current_dir).transpose()?;
        Ok(Self { command, heading, home, variables: Vec::new(), helpers: BTreeMap::new() })
    }

    /// The script that runs `build`, whose files lie beside it. It has no secret of the user's.
    pub fn text(&self, build: &Build) -> String {
        let mut text = format!("#!/bin/sh\n{}cd \"$(dirname \"$0\")\" || exit 125\n", self.heading);
        for (name, value) in &self.variables {
            let value = if looks_secret(name) {
                format!("\"${{{name}:?}}\"").into()
            } else {
                shell_word(value)
            };
            text += &format!("export {name}={value}\n");
        }
        let is_empty = |folder: &&Path| {
            *folder != Path::new(".") && build.files.keys().all(|path| !path.starts_with(folder))
        };
        for folder in build.paths(Role::IncludeFolder).filter(is_empty) {
            text += &format!("mkdir -p -- {}\n", shell_os_word(folder.as_os_str()));
        }
        let (mut go_home, mut folder) = (String::new(), "");
        if let Some(home) = &self.home {
            go_home = format!(
                "export result=\"$PWD\"\ncd {} || exit 125\n",
                shell_os_word(home.as_os_str())
            );
            folder = "\"$result\"/";
        }
        let word =
            |path: &Path| format!("{folder}{}", shell_os_word(as_argument(path).as_os_str()));
        let (input, output) =
            (word(build.input()), word(self.command.output_of(build).unwrap_or(build.input())));
        let mut words = Vec::new();
        for typed in without_secrets(&self.command.program) {
            words.push(match typed.parse::<Script>() {
                Ok(script) if typed.contains("{}") && typed.contains(char::is_whitespace) => {
                    shell_word(&script.with_words(&input, &input)).into_owned()
                }
                Ok(script) if typed.contains("{}") => script.with_words(&input, &input),
                _ => shell_word(&typed).into_owned(),
            });
        }
        if self.command.is_script() {
            text += &std::mem::take(&mut go_home);
        } else {
            words.extend(build.words().iter().map(|word| shell_word(word).into_owned()));
        }
        let compile = words.join(" ");
        match &self.command.checker {
            Some(checker) => format!(
                "{text}{compile} || exit 125\n{go_home}{}\n",
                checker.with_words(&output, &input)
            ),
            None => format!("{text}exec {compile}\n"),
        }
    }

    /// The script that needs the least of the user's surroundings. It warns of what is still needed.
    pub fn standalone(self, build: &Build, test: &FailureTest<'_>) -> Result<Self> {
        if !cfg!(unix) {
            return Ok(self);
        }
        let is_own = |(name, _): &(String, String)| {
            !COMMON_VARIABLES.contains(&&**name)
                && !["PWD", "OLDPWD"].contains(&&**name)
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let all = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables = Vec::from_iter(all.filter(is_own));
        let mut alone =
            Self { home: None, helpers: self.find_helpers(build), variables, ..self.clone() };
        if !alone.reproduces(build, test)? {
            (alone.home, alone.helpers) = (self.home.clone(), BTreeMap::new());
            let Some(home) =
                self.home.as_ref().filter(|_| alone.reproduces(build, test).unwrap_or(false))
            else {
                term::warn(format_args!("{SCRIPT} did not show the fault when it was tried"));
                return Ok(self);
            };
            term::warn(one_line(&format!(
                "{SCRIPT} needs {}, where the checker or the script runs",
                home.display()
            )));
        }
        // Without a variable that it names, a checker may well fail in the same way for another cause.
        let checker = self.command.checker.iter().flat_map(Script::words);
        let words = Vec::from_iter(checker.chain(self.command.program.iter().map(String::as_str)));
        let is_named = |(name, _): &(String, String)| {
            words.iter().any(|word| word.replace("${", "$").contains(&format!("${name}")))
        };
        let (named, others): (Vec<_>, Vec<_>) = alone.variables.iter().cloned().partition(is_named);
        let with = |kept: &[(String, String)]| Self {
            variables: [&named, kept].concat(),
            ..alone.clone()
        };
        Ok(with(&shrink_list(&others, 1, |kept| with(kept).reproduces(build, test))?))
    }

    /// The programs that the checker names by a path within the current folder.
    fn find_helpers(&self, build: &Build) -> BTreeMap<PathBuf, Vec<u8>> {
        let read = |word: &str| {
            let name = word.strip_prefix("./").unwrap_or(word);
            let path = files::inside(Path::new(""), name).ok()?;
            let is_free = !build.files.contains_key(&path) && name != SCRIPT;
            let bytes = files::read(&path, MAX_HELPER_BYTES).ok().filter(|_| is_free)?;
            is_program(&format!("./{name}"), Path::new("")).then_some((path, bytes))
        };
        self.command.checker.iter().flat_map(Script::words).filter_map(read).collect()
    }

    /// Whether the script shows the fault in a copy of the result, with only its own variables.
    fn reproduces(&self, build: &Build, test: &FailureTest<'_>) -> Result<bool> {
        let scratch = ScratchDir::new()?;
        let folder = build.write(&scratch, "result")?;
        for (path, bytes) in &self.helpers {
            make_executable(&scratch.write(folder.join(path), bytes)?)?;
        }
        let script = scratch.write(folder.join(SCRIPT), self.text(build).as_bytes())?;
        let mut environment = Environment::inherited(SHARED_PREFIX);
        let is_secret =
            |name: &str| looks_secret(name) && self.variables.iter().any(|(own, _)| own == name);
        environment.retain(|name| COMMON_VARIABLES.contains(&name) || is_secret(name));
        let command = CommandLine::new(vec![OsString::from("/bin/sh"), script.into()])
            .in_folder(scratch.path(""));
        let (expected, matcher) =
            (test.symptom(), test.case.matcher(self.command.pattern.clone(), None)?);
        let lacks_a_file =
            |output: &str| errors_in(output).iter().any(|it| is_about_a_missing_file(it));
        for _ in 0..test.chances {
            let (ending, output) =
                scratch.run(&command, &environment, test.timeout, test.runner.interrupt())?;
            let is_sound = !lacks_a_file(&output) || self.command.pattern.is_some();
            if is_sound
                && matcher.matches(
                    expected,
                    &Symptom::of_process(ending, output, self.command.checker.is_some()),
                )
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// `program` without the variables of an `env` that look secret.
pub fn without_secrets(program: &[String]) -> Vec<String> {
    let is_secret = |word: &String| {
        !word.contains(char::is_whitespace) && mask_secrets([word.clone()]) != [word.clone()]
    };
    program.iter().filter(|word| !is_secret(word)).cloned().collect()
}

#[cfg_attr(not(unix), allow(unused_variables))]
pub fn make_executable(path: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
