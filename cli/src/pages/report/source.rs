//! What a report is about: the compiles of a run, or of a failure folder.

use super::saved;
use crate::store::failures::Failures;
use crate::store::{Run, Shader, Status, place};
use crate::term;
use anyhow::{Result, bail};
use shaderdump::format::filter::{ShaderPattern, split_list};
use shaderdump::internal::text::command_line;
use shaderdump::internal::text::nearest;
use std::path::{Path, PathBuf};

/// A label and its value.
pub type Fact = (&'static str, String);

pub struct Compile {
    pub shader: Shader,
    /// The shader's files are named relative to this.
    pub folder: PathBuf,
    /// Its process is known to have died in it.
    pub crashed: bool,
    /// More about its failure.
    pub facts: Vec<Fact>,
}

impl Compile {
    pub fn status(&self) -> &'static str {
        if self.crashed { "crashed" } else { self.shader.status.as_str() }
    }
}

pub struct Source {
    pub title: String,
    pub facts: Vec<Fact>,
    /// What the reader must know is missing.
    pub notices: Vec<String>,
    /// Failures first, then those that did not end.
    pub compiles: Vec<Compile>,
}

impl Source {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let mut source = match path.filter(|path| path.is_dir()) {
            None => Self::of_run(place::open_run(path)?),
            Some(folder) => match place::runs_in(folder)?.pop() {
                Some(run) => Self::of_run(run.load()?),
                None => Self::of_failures(folder)?,
            },
        };
        source.compiles.sort_by_key(|compile| match compile.shader.status {
            Status::Failed => 0,
            Status::Unfinished => 1,
            Status::Running => 2,
            Status::Ok => 3,
        });
        Ok(source)
    }

    fn of_run(run: Run) -> Self {
        let record = &run.files.record;
        let settings: Vec<_> = record.settings.clone().into_iter().collect();
        let mut facts = vec![
            ("Started", record.started.clone()),
            ("Command", command_line(&[], &record.host.command_line)),
            ("Settings", command_line(&settings, &[])),
            ("Build", record.version.build_id.clone()),
            ("Host", format!("{} {}, pid {}", record.host.os, record.host.arch, record.host.pid)),
        ];
        facts.retain(|(_, value)| !value.is_empty());
        let notices = [
            (run.is_cut, "The run's budget ran out, so later work is missing. Raise MAX_BYTES."),
            (run.is_live, "The run was still going when this page was made."),
        ];
        let notices = notices.iter().filter(|(holds, _)| *holds).map(|(_, text)| (*text).into());
        let compiles = run.shaders.into_iter().map(|shader| {
            let saved = shader.failure.as_ref().and_then(|failure| failure.folder.clone());
            let facts = saved.map(|folder| ("Saved in", folder)).into_iter().collect();
            Compile { shader, folder: run.files.folder.clone(), crashed: false, facts }
        });
        Self {
            title: record.host.exe.clone(),
            facts,
            notices: notices.collect(),
            compiles: compiles.collect(),
        }
    }

    fn of_failures(folder: &Path) -> Result<Self> {
        let found = Failures::open(folder)?;
        if found.is_empty() {
            return Err(place::no_run(Some(folder)));
        }
        let in_flight = found.in_flight.into_iter().map(|files| saved::in_flight(folder, files));
        Ok(Self {
            title: "Failing shaders".to_owned(),
            facts: vec![("Folder", folder.display().to_string())],
            notices: Vec::new(),
            compiles: in_flight.chain(found.failures.into_iter().map(saved::failure)).collect(),
        })
    }

    pub fn failed(&self) -> usize {
        self.compiles.iter().filter(|compile| compile.shader.status == Status::Failed).count()
    }

    /// Keeps the shaders that `lists` choose, or all if there is no list.
    pub fn keep(&mut self, lists: &[String]) -> Result<()> {
        let typed = lists.iter().flat_map(|list| split_list(list));
        let patterns: Vec<_> = typed.map(|typed| (typed, ShaderPattern::new(typed))).collect();
        let matches = |(typed, pattern): &(&str, ShaderPattern), shader: &Shader| {
            pattern.matches(&shader.name, shader.hash)
                || shader.title() == *typed
                || shader.folder() == Some(typed)
        };
        for pattern @ (typed, _) in &patterns {
            let shaders = || self.compiles.iter().map(|compile| &compile.shader);
            if !shaders().any(|shader| matches(pattern, shader)) {
                match nearest(typed, shaders().map(|shader| shader.name.as_str())) {
                    Some(near) => bail!("no shader matches `{typed}`; did you mean `{near}`?"),
                    None => bail!("no shader matches `{typed}`; `shaderdump list` names them"),
                }
            }
        }
        let all = self.compiles.len();
        self.compiles.retain(|compile| {
            patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, &compile.shader))
        });
        if self.compiles.len() < all {
            let (kept, all) = (self.compiles.len(), term::counted(all, "shader"));
            self.notices.push(format!("--shaders chose {kept} of {all}."));
        }
        Ok(())
    }
}
