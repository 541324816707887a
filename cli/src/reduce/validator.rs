//! `spirv-val`, which keeps a valid module valid while it shrinks, or an invalid one invalid in its way.

use crate::process::ScratchDir;
use crate::process::{CommandLine, Environment, Interrupt, SHARED_PREFIX};
use anyhow::Result;
use regex::Regex;
use shaderdump_store::analysis::groups::NUMBER;
use std::sync::LazyLock;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

/// An id's friendly name, as in `'5[%uint]'`, which changes as names and types go.
static FRIENDLY_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[%[^\]]*\]").expect("the expression is valid"));

/// Whose rules a module is held to.
#[derive(Clone, Copy)]
pub(super) enum Rules {
    Spirv,
    Vulkan,
}

pub(super) struct Validator<'a> {
    command: CommandLine,
    environment: Environment,
    interrupt: &'a Interrupt,
    /// What it says of the original. `None` if that is valid.
    pub(super) complaint: Option<String>,
}

impl<'a> Validator<'a> {
    /// `None` if it is not on the `PATH`.
    pub(super) fn of(
        original: &[u8],
        rules: Rules,
        interrupt: &'a Interrupt,
    ) -> Result<Option<Self>> {
        let Ok(program) = which::which("spirv-val") else { return Ok(None) };
        let options: &[&str] = match rules {
            Rules::Spirv => &[],
            Rules::Vulkan => &["--target-env", "vulkan1.3", "--scalar-block-layout"],
        };
        let words = [program.into()].into_iter().chain(options.iter().map(Into::into));
        let command = CommandLine::new(words.collect()).with_placeholder();
        let environment = Environment::inherited(SHARED_PREFIX);
        let mut validator = Self { command, environment, interrupt, complaint: None };
        validator.complaint = validator.complaint_of(original)?;
        Ok(Some(validator))
    }

    /// Its first error, without ids and numbers.
    fn complaint_of(&self, module: &[u8]) -> Result<Option<String>> {
        let scratch = ScratchDir::new()?;
        let command = self.command.filled(&scratch.write("module.spv", module)?);
        let (ending, said) = scratch.run(&command, &self.environment, TIMEOUT, self.interrupt)?;
        let first = FRIENDLY_NAME.replace_all(said.lines().next().unwrap_or_default(), "");
        Ok((!ending.is_good()).then(|| NUMBER.replace_all(&first, "0").into_owned()))
    }

    /// Whether it says of `module` what it says of the original.
    pub(super) fn accepts(&self, module: &[u8]) -> Result<bool> {
        Ok(self.complaint_of(module)? == self.complaint)
    }
}
