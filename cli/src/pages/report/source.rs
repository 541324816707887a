//! What a report is about: the compiles of a run, or of a failure folder.

use crate::analysis::facts::{self, Fact};
use crate::store::{Collection, Shader, Status, select};
use crate::term::counted;
use anyhow::{Context, Result};

pub struct Source<'a> {
    pub title: String,
    pub facts: Vec<Fact>,
    /// What the reader must know is missing.
    pub notices: Vec<String>,
    /// Crashes and failures first, then those that did not end.
    pub shaders: Vec<&'a Shader>,
}

impl<'a> Source<'a> {
    /// Of the shaders that `lists` choose, or of all if there is no list.
    pub fn new(all: &'a Collection, lists: &[String]) -> Result<Self> {
        let path = all.path().display().to_string();
        let mut shaders = select::shaders(all.shaders(), lists).context(path.clone())?;
        shaders.sort_by_key(|shader| match shader.status {
            Status::Crashed => 0,
            Status::Failed => 1,
            Status::Unfinished => 2,
            Status::Running => 3,
            Status::Ok => 4,
        });
        let mut notices = Vec::from_iter(all.shortfalls().map(|why| format!("The run {why}.")));
        if shaders.len() < all.shaders().len() {
            let all = counted(all.shaders().len(), "shader");
            notices.push(format!("--shaders chose {} of {all}.", shaders.len()));
        }
        let (title, facts) = match all.run().map(|run| &run.files.record) {
            Some(record) => (record.host.exe.clone(), facts::of_run(record)),
            None => ("Failing shaders".to_owned(), vec![("Folder", path)]),
        };
        Ok(Self { title, facts, notices, shaders })
    }

    /// With those that crashed.
    pub fn failed(&self) -> usize {
        self.shaders.iter().filter(|s| matches!(s.status, Status::Failed | Status::Crashed)).count()
    }
}
