//! One process's run.

use super::index::{Index, MAX_INDEX_BYTES};
use super::{DumpFile, Shader, Status, files};
use crate::term;
use anyhow::{Context, Result, bail};
use shaderdump::format::filter::ShaderPattern;
use shaderdump::format::layout;
use shaderdump::format::records::RunRecord;
use shaderdump::internal::text::nearest;
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// A run whose record has been read, and whose index has not.
#[derive(Clone, Debug)]
pub struct RunFiles {
    pub folder: PathBuf,
    /// Tells it from other runs in the same folder.
    pub claim: u32,
    pub record: RunRecord,
}

impl RunFiles {
    pub fn open(folder: &Path, claim: u32) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, &layout::run_record(claim))?)?;
        Ok(Self { folder: folder.to_owned(), claim, record })
    }

    /// What to type to name this run.
    pub fn path(&self) -> PathBuf {
        if self.record.own_folder {
            self.folder.clone()
        } else {
            self.folder.join(layout::run_record(self.claim))
        }
    }

    /// Its process is alive.
    pub fn is_live(&self) -> bool {
        files::is_held(&self.folder.join(layout::index(self.claim)))
    }

    pub fn load(self) -> Result<Run> {
        let is_live = self.is_live();
        let path = files::inside(&self.folder, &layout::index(self.claim))?;
        let (file, size) = files::open(&path, MAX_INDEX_BYTES)?;
        let reader =
            BufReader::with_capacity(1 << 18, term::progress("reading", size).wrap_read(file));
        let Index { mut shaders, is_cut, .. } =
            Index::read(reader).with_context(|| format!("cannot read {}", path.display()))?;
        for shader in shaders
            .iter_mut()
            .filter(|shader| is_live && !is_cut && shader.status == Status::Unfinished)
        {
            shader.status = Status::Running;
        }
        // Threads begin shaders in any order. The sort is stable, so repeats keep theirs.
        shaders.sort_by(|a, b| (&a.name, &a.variant, a.hash).cmp(&(&b.name, &b.variant, b.hash)));
        Ok(Run { files: self, is_live, is_cut, shaders })
    }
}

pub struct Run {
    pub files: RunFiles,
    pub is_live: bool,
    /// The budget ran out, so later work is missing.
    pub is_cut: bool,
    /// Sorted by name, variant and hash.
    pub shaders: Vec<Shader>,
}

impl Run {
    pub fn read(&self, file: &DumpFile) -> Result<Vec<u8>> {
        files::read_inside(&self.files.folder, &file.path)
    }

    /// The shaders that `typed` chooses as in `SHADERS`, or by their folder's name.
    pub fn choose(&self, typed: &str) -> Result<Vec<&Shader>> {
        let pattern = ShaderPattern::new(typed);
        let folder = typed.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next();
        let tests: [&dyn Fn(&Shader) -> bool; 2] = [
            &|shader| shader.name == typed || shader.title() == typed || shader.folder() == folder,
            &|shader| pattern.matches(&shader.name, shader.hash),
        ];
        for test in tests {
            let found: Vec<_> = self.shaders.iter().filter(|shader| test(shader)).collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let run = self.files.path();
        match nearest(typed, self.shaders.iter().map(|shader| shader.name.as_str())) {
            Some(near) => {
                bail!("{} has no shader `{typed}`; did you mean `{near}`?", run.display())
            }
            None => {
                bail!("{} has no shader `{typed}`; `shaderdump list` names them", run.display())
            }
        }
    }

    /// The one shader that `typed` chooses. Of repeated compiles, a failed one or else the last.
    pub fn shader(&self, typed: &str) -> Result<&Shader> {
        let found = self.choose(typed)?;
        if found.iter().any(|shader| (&shader.name, shader.hash) != (&found[0].name, found[0].hash))
        {
            let some: Vec<_> = found
                .iter()
                .take(8)
                .map(|s| format!("{} {}", s.hash, term::one_line(&s.title())))
                .collect();
            bail!(
                "`{typed}` matches {} shaders; choose one by its hash or folder:\n  {}",
                found.len(),
                some.join("\n  ")
            );
        }
        let chosen = found
            .iter()
            .find(|shader| shader.status == Status::Failed)
            .unwrap_or(&found[found.len() - 1]);
        if let (2.., Some(folder)) = (found.len(), chosen.folder()) {
            term::warn(format_args!("it was compiled {} times; this is {folder}", found.len()));
        }
        Ok(chosen)
    }
}
