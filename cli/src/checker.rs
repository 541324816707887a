//! Runs an outside checker on dumps, on each distinct one once.

use crate::parallel;
use crate::process::ScratchDir;
use crate::process::{CommandLine, Ending, Environment, Interrupt, SHARED_PREFIX};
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

pub struct Opinions {
    /// One for each dump that was asked about, in order.
    pub each: Vec<Validity>,
    /// How many of the dumps differ from each other.
    pub distinct: usize,
}

impl Checker {
    /// `progress` hears how many distinct dumps there are, after each.
    pub fn opinions(
        &self,
        dumps: &[(&Shader, &DumpFile)],
        progress: impl Fn(usize) + Sync,
    ) -> Result<Opinions> {
        let (interrupt, environment) = (Interrupt::catch()?, Environment::inherited(SHARED_PREFIX));
        // The index has hashes too, but a dump may have been edited since.
        let (mut distinct, mut place_of) = (Vec::new(), HashMap::new());
        let places = Vec::from_iter(dumps.iter().map(|&(shader, file)| {
            let place = place_of.entry(Hash::of(&shader.read(file)?)).or_insert(distinct.len());
            if *place == distinct.len() {
                distinct.push((shader, file));
            }
            anyhow::Ok(*place)
        }));
        let opinions = parallel::map(&distinct, self.jobs, |(shader, file)| {
            let opinion = self.ask(&shader.read(file)?, file.extension(), &environment, &interrupt);
            progress(distinct.len());
            opinion
        })?;
        let each = places.into_iter().map(|place| match place {
            Ok(place) => opinions[place].clone(),
            Err(error) => Validity::Unknown(format!("{error:#}").into()),
        });
        Ok(Opinions { each: each.collect(), distinct: distinct.len() })
    }

    /// The checker gets a copy, so that one which rewrites its input harms no run.
    fn ask(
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
        let folder =
            format!("{}{MAIN_SEPARATOR}", shaderdump_format::files::folder_of(&copy).display());
        Ok(match ending.through_a_shell() {
            Ending::Exit(0) => Validity::Valid,
            // A shell gives these for a program that it cannot find or start.
            Ending::Exit(126 | 127) => {
                Validity::Unknown(format!("the checker {ending}: {}", output.trim()).into())
            }
            Ending::Exit(_) => Validity::Invalid(output.replace(&folder, "").trim().into()),
            ending => Validity::Unknown(format!("the checker {ending}").into()),
        })
    }
}
