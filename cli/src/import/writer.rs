//! [`RunWriter`], the run that the logs go into, and [`CompileWriter`], which names and numbers one compile's steps
//! and files as the library does.

use anyhow::{Context, Result};
use shaderdump::internal::ImportedRun;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

/// The index is written in pieces of about this size, since a log may have millions of passes.
const INDEX_PIECE_BYTES: usize = 256 << 10;

pub struct RunWriter {
    run: ImportedRun,
    unwritten_lines: RefCell<Vec<u8>>,
    compiles: Cell<u64>,
    /// A number for each name of a step. Thousands of functions each count their own runs of the same passes.
    name_numbers: RefCell<HashMap<String, u32>>,
}

impl RunWriter {
    /// Starts a run in a new folder within `base`.
    pub fn start(base: &Path) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let run = ImportedRun::start(base, &format!("import-{}-{now:x}", std::process::id()));
        let run = run.with_context(|| format!("cannot start a run in {}", base.display()))?;
        let (unwritten_lines, compiles, name_numbers) = Default::default();
        Ok(Self { run, unwritten_lines, compiles, name_numbers })
    }

    pub fn folder(&self) -> &Path {
        self.run.folder()
    }

    /// Writes the rest of the index.
    pub fn flush(&self) -> Result<()> {
        let mut lines = self.unwritten_lines.borrow_mut();
        self.run.append(&lines).with_context(|| self.cannot_write())?;
        lines.clear();
        Ok(())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write in {}", self.folder().display())
    }

    fn number_of(&self, name: &str) -> u32 {
        let mut numbers = self.name_numbers.borrow_mut();
        if let Some(&known) = numbers.get(name) {
            return known;
        }
        let number = numbers.len() as u32;
        numbers.insert(name.to_owned(), number);
        number
    }
}

/// The steps and files so far of the shader itself, or of one part.
#[derive(Default)]
struct Sequence {
    folder: Option<String>,
    files: u32,
    /// The last run of each name, by the name's number.
    runs: HashMap<u32, u32>,
}

/// A step, with what is to be written for it.
pub struct NewStep<'a> {
    pub part: Option<&'a str>,
    /// Its `run` must be set.
    pub line: Line<'a>,
    pub file: Option<NewFile<'a>>,
}

#[derive(Clone, Copy)]
pub struct NewFile<'a> {
    pub dump_type: &'a str,
    pub extension: &'a str,
    pub bytes: &'a [u8],
    pub hash: Hash,
}

pub struct CompileWriter<'w> {
    run: &'w RunWriter,
    id: u64,
    folder_stem: String,
    /// By the name of the part, which is empty for the shader itself.
    sequences: HashMap<String, Sequence>,
    /// The path and the hash of the last file. A fragment that repeats it needs no file of its own.
    last_file: Option<(String, Hash)>,
    /// Where in the log the next steps stand.
    pub location: String,
    pub passes: u64,
    pub dumps: u64,
}

/// The entry for `part`, which is made if need be. Unlike `entry`, this copies the name only then.
pub fn entry_of<'a, T: Default>(all: &'a mut HashMap<String, T>, part: Option<&str>) -> &'a mut T {
    let name = part.unwrap_or_default();
    if !all.contains_key(name) {
        all.insert(name.to_owned(), T::default());
    }
    all.get_mut(name).expect("the entry has just been made")
}

impl<'w> CompileWriter<'w> {
    pub fn begin(run: &'w RunWriter, name: &str, hash: Hash) -> Result<Self> {
        run.compiles.set(run.compiles.get() + 1);
        let (sequences, last_file, location, passes, dumps) = Default::default();
        let (id, folder_stem) = (run.compiles.get(), names::shader_stem(name, hash));
        let writer = Self { run, id, folder_stem, sequences, last_file, location, passes, dumps };
        writer.record(
            None,
            Line { hash: Some(hash), imported: true, ..Line::new(Kind::Shader, name) },
        )?;
        Ok(writer)
    }

    /// Counts one more step of this name in `part`, and returns its run, which is at least `lowest`.
    pub fn next_run(&mut self, part: Option<&str>, name: &str, lowest: u32) -> u32 {
        let run =
            entry_of(&mut self.sequences, part).runs.entry(self.run.number_of(name)).or_default();
        *run = lowest.max(*run + 1);
        *run
    }

    pub fn record<'a>(&self, part: Option<&'a str>, line: Line<'a>) -> Result<()> {
        let mut lines = self.run.unwritten_lines.borrow_mut();
        serde_json::to_writer(
            &mut *lines,
            &Line { id: Some(self.id), part: part.map(Into::into), ..line },
        )?;
        lines.push(b'\n');
        let is_full = lines.len() >= INDEX_PIECE_BYTES;
        drop(lines);
        if is_full { self.run.flush() } else { Ok(()) }
    }

    pub fn add(&mut self, NewStep { part, mut line, file }: NewStep<'_>) -> Result<()> {
        self.passes += u64::from(line.kind == Kind::Pass);
        if let Some(file) = file {
            self.dumps += 1;
            line.file =
                self.write(part, &line, file).with_context(|| self.run.cannot_write())?.into();
            (line.dump_type, line.bytes) =
                (Some(file.dump_type.into()), Some(file.bytes.len() as u64));
            line.digest = Some(file.hash);
        }
        self.record(part, Line { location: self.location.as_str().into(), ..line })
    }

    /// Returns the path of the file within the run.
    fn write(&mut self, part: Option<&str>, line: &Line<'_>, file: NewFile<'_>) -> Result<String> {
        // Only a fragment has both a file and the extension of a digest.
        if let Some((path, hash)) = &self.last_file
            && *hash == file.hash
            && !line.extension.is_empty()
        {
            return Ok(path.clone());
        }
        let folder = self.folder(part)?;
        let sequence = entry_of(&mut self.sequences, part);
        let is_input = line.kind == Kind::Dump && line.name == names::INPUT_LABEL;
        sequence.files += u32::from(!is_input);
        let number = if is_input { 0 } else { sequence.files };
        let name = names::dump_file(number, &line.name, line.run.unwrap_or(1), file.extension);
        self.run.run.write_dump(&folder, &name, file.bytes)?;
        Ok(self.last_file.insert((format!("{folder}/{name}"), file.hash)).0.clone())
    }

    /// The folder of `part` within the run. It is made on first use.
    fn folder(&mut self, part: Option<&str>) -> Result<String> {
        if let Some(known) = &entry_of(&mut self.sequences, part).folder {
            return Ok(known.clone());
        }
        let folder = match part {
            None => self.run.run.claim_folder(&self.folder_stem)?,
            Some(name) => {
                let folder = format!("{}/{}", self.folder(None)?, names::part_folder(name));
                self.run.run.make_folder(&folder)?;
                folder
            }
        };
        Ok(entry_of(&mut self.sequences, part).folder.insert(folder).clone())
    }
}
