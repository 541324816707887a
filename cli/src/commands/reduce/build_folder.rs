//! [`BuildFolder`], which holds the best build so far, with a `reproduce.sh` that runs it.

use super::stock::StockWork;
use super::{Args, as_argument, make_folder, name_of};
use crate::output_file::OutputFile;
use crate::reduce::FailureTest;
use crate::replay::{Symptom, TestCase};
use crate::stock::{Build, Role};
use crate::term::{self, one_line};
use anyhow::{Context, Result, ensure};
use shaderdump_format::files::folder_of;
use shaderdump_format::text::shell_os_word;
use shaderdump_store::paths;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf, is_separator};
use std::sync::{Mutex, MutexGuard, PoisonError};

const SCRIPT: &str = "reproduce.sh";
/// A script with this line is an earlier result.
const SCRIPT_MARK: &str = "# Reduced by shaderdump.";

pub struct BuildFolder<'a> {
    stock: &'a StockWork,
    folder: PathBuf,
    /// The file that the user asked for in place of a folder. It gets a build of one file, and `folder` is
    /// beside it, for any other build.
    file: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The comment at the top of the script.
    heading: String,
    /// Each file that we have written, with what it holds.
    written: BTreeMap<PathBuf, (OutputFile, Vec<u8>)>,
}

impl<'a> BuildFolder<'a> {
    /// Fails if a result in `output` could take the place of one of the originals.
    pub fn new(args: &Args, stock: &'a StockWork, case: &TestCase, output: &Path) -> Result<Self> {
        let is_file = args.failure.is_some()
            && output == args.output
            && output.extension().is_some()
            && !output.is_dir()
            && !output.to_string_lossy().ends_with(is_separator);
        let folder = if is_file {
            output.with_file_name(name_of(output) + ".files")
        } else {
            output.to_owned()
        };
        ensure!(!folder.is_file(), "{} is a file, and the result needs a folder", folder.display());
        let build = case.build_with(&case.input).context("the case has no build")?;
        let on_disk = |path: &PathBuf| stock.root.as_ref()?.join(path).canonicalize().ok();
        let originals = HashSet::<PathBuf>::from_iter(build.files.keys().filter_map(on_disk));
        let places =
            build.files.keys().flat_map(|path| [folder.join(path), folder.join(name_of(path))]);
        for place in places.chain(is_file.then(|| output.to_owned())) {
            let is_original = place.canonicalize().is_ok_and(|it| originals.contains(&it));
            ensure!(
                !is_original && paths::failure_with(&place).is_none(),
                "writing {} would lose the original; choose another place",
                place.display()
            );
        }
        if is_file {
            OutputFile::new(output)?;
        }
        Ok(Self {
            stock,
            folder,
            file: is_file.then(|| output.to_owned()),
            state: Mutex::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets what the script says of the compiler and of the fault.
    pub fn describe(&self, version: Option<&str>, symptom: &Symptom) {
        let compiler =
            name_of(Path::new(&self.stock.command.program[self.stock.command.program.len() - 1]));
        let version =
            version.map(|version| format!("# {}\n", one_line(&format!("{compiler}: {version}"))));
        let subject = if symptom.is_of_checker() { "The shader" } else { "The compiler" };
        let fault = one_line(&format!("{subject} {symptom}")).into_owned();
        self.state().heading = format!("{SCRIPT_MARK}\n{}# {fault}\n", version.unwrap_or_default());
    }

    /// The path of the script, if the last build was written with one.
    pub fn script(&self) -> Option<PathBuf> {
        Some(self.folder.join(SCRIPT)).filter(|path| self.state().written.contains_key(path))
    }

    /// Makes the folder hold `build`, and nothing of an earlier one.
    pub fn write(&self, build: &Build) -> Result<()> {
        let mut state = self.state();
        let script = format!("#!/bin/sh\n{}{}", state.heading, self.script_for(build)?);
        let mut wanted = BTreeMap::new();
        if let Some(file) = self.file.as_ref().filter(|_| build.files.len() == 1) {
            wanted.insert(file.clone(), &*build.files[build.input()]);
        } else {
            wanted
                .extend(build.files.iter().map(|(path, bytes)| (self.folder.join(path), &**bytes)));
            wanted.insert(self.folder.join(SCRIPT), script.as_bytes());
        }
        for (path, bytes) in &wanted {
            let is_script = *path == self.folder.join(SCRIPT);
            let file = match state.written.remove(path) {
                Some((file, old)) if old == *bytes => file,
                Some((file, _)) => file.write(bytes).map(|()| file)?,
                None => {
                    make_folder(folder_of(path))?;
                    let file = if is_script {
                        OutputFile::marked(path, SCRIPT_MARK)
                    } else {
                        OutputFile::new(path)
                    }?;
                    file.write(bytes).map(|()| file)?
                }
            };
            #[cfg(unix)]
            if is_script {
                std::fs::set_permissions(
                    path,
                    std::os::unix::fs::PermissionsExt::from_mode(0o755),
                )?;
            }
            state.written.insert(path.clone(), (file, bytes.to_vec()));
        }
        let stale = Vec::from_iter(
            state.written.keys().filter(|path| !wanted.contains_key(*path)).cloned(),
        );
        for path in stale {
            state.written.remove(&path).map(|(file, _)| file.withdraw()).transpose()?;
            for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(&self.folder)) {
                // That fails unless the folder is empty.
                _ = std::fs::remove_dir(folder);
            }
        }
        Ok(())
    }

    /// The commands of the script. They run in the build's folder, unless one needs the user's.
    fn script_for(&self, build: &Build) -> Result<String> {
        let command = &self.stock.command;
        let (absolute, here) = (std::path::absolute(&self.folder)?, std::env::current_dir()?);
        let go_home = format!("cd {} || exit 125\n", shell_os_word(here.as_os_str()));
        let mut lines = if command.is_script() {
            go_home.clone()
        } else {
            "cd \"$(dirname \"$0\")\" || exit 125\n".to_owned()
        };
        let missing = build.paths(Role::IncludeFolder).filter(|it| {
            *it != Path::new(".") && !build.files.keys().any(|path| path.starts_with(it))
        });
        for folder in missing {
            lines += &format!("mkdir -p -- {}\n", shell_os_word(folder.as_os_str()));
        }
        let compile = command.command(build, &absolute).typed(&[]);
        let Some(checker) = &command.checker else { return Ok(format!("{lines}exec {compile}\n")) };
        lines += &format!("{compile} || exit 125\n");
        let mut paths =
            [command.output_of(build).unwrap_or(build.input()), build.input()].map(as_argument);
        if checker.needs_current_folder() || command.is_script() {
            lines += &go_home;
            paths = paths.map(|path| absolute.join(path));
        }
        Ok(format!("{lines}{}\n", checker.text(&paths[0], &paths[1])))
    }

    /// Returns the path of the input of `best`, which has been written, and the command that shows its fault.
    pub fn finish(&self, best: &Build, test: &FailureTest<'_>) -> Result<(PathBuf, String)> {
        let command = &self.stock.command;
        let (file, mut shown) = match &self.file {
            Some(file) if best.files.len() == 1 => {
                (file.clone(), best.with_input_at(&as_argument(file)))
            }
            _ => (self.folder.join(best.input()), best.clone()),
        };
        if self.script().is_none()
            && !test.fails_as(&best.with_input_at(Path::new(&name_of(&file))))?
        {
            let (tried, name) = (best.input().display(), name_of(&file));
            term::warn(format_args!(
                "the result fails as {tried}, but not under the name {name}, so rename it first"
            ));
        }
        if command.is_script() {
            shown = best.with_input_at(&file);
        }
        let mut line = command.command(&shown, Path::new("")).typed(&[]);
        if let Some(checker) = &command.checker {
            line += &format!(
                " && {}",
                checker.text(command.output_of(&shown).unwrap_or(shown.input()), shown.input())
            );
        }
        Ok((file, line))
    }
}
