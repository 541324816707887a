//! Runs an outside checker, such as `spirv-val`, on dumps. Equal dumps are checked once.

use crate::process::{
    CommandLine, Ending, Environment, Interrupt, SHARED_PREFIX, ScratchDir, last_lines,
    map_parallel,
};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::safe_extension;
use shaderdump_store::analysis::validity::Validity;
use shaderdump_store::{DumpFile, Shader};
use std::collections::HashMap;
use std::path::MAIN_SEPARATOR;
use std::time::Duration;

pub struct Checker {
    pub command: CommandLine,
    pub timeout: Duration,
    pub jobs: usize,
}

pub struct CheckedDumps {
    /// What the checker made of each dump, in the order of the dumps.
    pub validities: Vec<Validity>,
    /// How many of the dumps differ from each other.
    pub distinct: usize,
}

impl Checker {
    /// After each run of the checker, `progress` is called with the number of runs in all.
    pub fn check_all(
        &self,
        dumps: &[(&Shader, &DumpFile)],
        progress: impl Fn(usize) + Sync,
    ) -> Result<CheckedDumps> {
        let interrupt = Interrupt::catch()?;
        let environment = Environment::inherited(SHARED_PREFIX);
        let mut distinct = Vec::new();
        let mut index_by_hash = HashMap::new();
        // For each dump: its index in `distinct`, or why it cannot be read.
        let mut indices = Vec::new();
        for &(shader, file) in dumps {
            // The run's index has hashes too, but a dump may have been edited since.
            match shader.read(file) {
                Ok(bytes) => {
                    let index = *index_by_hash.entry(Hash::of(&bytes)).or_insert(distinct.len());
                    if index == distinct.len() {
                        distinct.push((shader, file));
                    }
                    indices.push(Ok(index));
                }
                Err(error) => indices.push(Err(error)),
            }
        }
        let checked = map_parallel(&distinct, self.jobs, |(shader, file)| {
            let validity =
                self.check(&shader.read(file)?, file.extension(), &environment, &interrupt);
            progress(distinct.len());
            validity
        })?;
        let validities = indices.into_iter().map(|index| match index {
            Ok(index) => checked[index].clone(),
            Err(error) => Validity::Unknown(format!("{error:#}").into()),
        });
        Ok(CheckedDumps { validities: validities.collect(), distinct: distinct.len() })
    }

    /// The checker gets a copy of `dump`, so that a checker which rewrites its input harms no run.
    fn check(
        &self,
        dump: &[u8],
        extension: &str,
        environment: &Environment,
        interrupt: &Interrupt,
    ) -> Result<Validity> {
        let scratch = ScratchDir::new()?;
        let copy = scratch.write(format!("dump.{}", safe_extension(extension)), dump)?;
        let (ending, output) =
            scratch.run(&self.command.filled(&copy), environment, self.timeout, interrupt)?;
        let output = last_lines(&output);
        let folder =
            format!("{}{MAIN_SEPARATOR}", shaderdump_format::files::folder_of(&copy).display());
        Ok(match ending.through_a_shell() {
            Ending::Exit(0) => Validity::Valid,
            // A shell exits with these codes for a program that it cannot find or start.
            Ending::Exit(126 | 127) => {
                Validity::Unknown(format!("the checker {ending}: {}", output.trim()).into())
            }
            Ending::Exit(_) => Validity::Invalid(output.replace(&folder, "").trim().into()),
            ending => Validity::Unknown(format!("the checker {ending}").into()),
        })
    }
}
