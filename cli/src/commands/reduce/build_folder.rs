//! [`BuildFolder`], which holds the best build so far, with a `reproduce.sh` that runs it.

use super::args::Args;
use super::places::{as_argument, make_folder, name_of};
use super::reproducer::{Reproducer, SCRIPT, make_executable, without_secrets};
use super::typed::StockWork;
use crate::output_file::OutputFile;
use crate::reduce::FailureTest;
use crate::replay::{StockCommand, TestCase};
use crate::stock::Build;
use crate::term;
use anyhow::{Context, Result, ensure};
use shaderdump_format::files::folder_of;
use shaderdump_store::paths;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf, is_separator};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct BuildFolder<'a> {
    stock: &'a StockWork,
    folder: PathBuf,
    /// The file that the user asked for in place of a folder. It gets a build of one file, and `folder` is
    /// beside it, for any other build.
    file: Option<PathBuf>,
    /// Each file that we have written, with what it holds.
    written: Mutex<Written>,
}

type Written = BTreeMap<PathBuf, (OutputFile, Vec<u8>)>;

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
            written: Mutex::default(),
        })
    }

    fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file that takes the place of the folder, if `build` fits into that.
    fn file_for(&self, build: &Build) -> Option<&PathBuf> {
        self.file.as_ref().filter(|_| build.files.len() == 1)
    }

    /// The path of the script for `build`, if that gets one.
    pub fn script_for(&self, build: &Build) -> Option<PathBuf> {
        self.file_for(build).is_none().then(|| self.folder.join(SCRIPT))
    }

    /// Makes the folder hold `build` and `reproducer`, and nothing of an earlier build.
    pub fn write(&self, build: &Build, reproducer: &Reproducer<'_>) -> Result<()> {
        let (script, mut wanted) = (reproducer.text(build), BTreeMap::new());
        if let Some(file) = self.file_for(build) {
            wanted.insert(file.clone(), (&*build.files[build.input()], false));
        } else {
            wanted.extend(
                build.files.iter().map(|(path, bytes)| (self.folder.join(path), (&**bytes, false))),
            );
            let programs = reproducer.helpers.iter().map(|(path, bytes)| (&**path, &**bytes));
            let programs = programs.chain([(Path::new(SCRIPT), script.as_bytes())]);
            wanted.extend(programs.map(|(path, bytes)| (self.folder.join(path), (bytes, true))));
        }
        let mut written = self.written();
        for (path, &(bytes, is_program)) in &wanted {
            if written.get(path).is_some_and(|(_, old)| old == bytes) {
                continue;
            }
            make_folder(folder_of(path))?;
            let file =
                written.remove(path).map_or_else(|| OutputFile::new(path), |(file, _)| Ok(file))?;
            file.write(bytes)?;
            if is_program {
                make_executable(path)?;
            }
            written.insert(path.clone(), (file, bytes.to_vec()));
        }
        for path in
            Vec::from_iter(written.keys().filter(|path| !wanted.contains_key(*path)).cloned())
        {
            written.remove(&path).map(|(file, _)| file.withdraw()).transpose()?;
            for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(&self.folder)) {
                // That fails unless the folder is empty.
                _ = std::fs::remove_dir(folder);
            }
        }
        Ok(())
    }

    /// Returns the path of the input of `best`, which has been written, and the command that shows its fault.
    pub fn finish(&self, best: &Build, test: &FailureTest<'_>) -> Result<(PathBuf, String)> {
        let program = without_secrets(&self.stock.command.program);
        let command = &StockCommand { program, ..self.stock.command.clone() };
        let (file, mut shown) = match &self.file {
            Some(file) if best.files.len() == 1 => {
                (file.clone(), best.with_input_at(&as_argument(file)))
            }
            _ => (self.folder.join(best.input()), best.clone()),
        };
        if self.file_for(best).is_some()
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
