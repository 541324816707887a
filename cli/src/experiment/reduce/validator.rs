//! `spirv-val`, which keeps a valid module valid while it shrinks.

use crate::experiment::launch::{CommandLine, Environment, Interrupt, SHARED_PREFIX};
use crate::experiment::scratch::Scratch;
use anyhow::Result;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Validator<'a> {
    command: CommandLine,
    environment: Environment,
    interrupt: &'a Interrupt,
}

impl<'a> Validator<'a> {
    /// `None` if it is not on the `PATH`.
    pub(super) fn find(interrupt: &'a Interrupt) -> Option<Self> {
        let command =
            CommandLine::new(vec![which::which("spirv-val").ok()?.into()]).with_placeholder();
        Some(Self { command, environment: Environment::inherited(SHARED_PREFIX), interrupt })
    }

    pub(super) fn accepts(&self, module: &[u8]) -> Result<bool> {
        let scratch = Scratch::new()?;
        let command = self.command.filled(&scratch.write("module.spv", module)?);
        Ok(scratch.run(&command, &self.environment, TIMEOUT, self.interrupt)?.0.is_good())
    }
}
