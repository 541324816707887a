//! Keeps a SPIR-V module as valid as it was, by asking `spirv-val`.
//!
//! A maintainer dismisses a crash on a module that no application may hand to a driver. So a candidate must
//! pass under the strictest rules that the original passes under.

use crate::expression::expression;
use crate::process::{CommandLine, Environment, Interrupt, SHARED_PREFIX, ScratchDir};
use crate::replay::mask_ids_and_positions;
use anyhow::Result;
use regex::Regex;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

const SPIRV_VAL_TIMEOUT: Duration = Duration::from_secs(60);
/// The arguments for each set of rules, the strictest first. A newer version of SPIR-V needs a newer Vulkan.
const RULES: [&str; 9] = [
    "--target-env vulkan1.0",
    "--target-env vulkan1.1",
    "--target-env vulkan1.1spv1.4",
    "--target-env vulkan1.2",
    "--target-env vulkan1.3",
    "--target-env vulkan1.2 --scalar-block-layout",
    "--target-env vulkan1.3 --scalar-block-layout",
    "--target-env vulkan1.4 --scalar-block-layout",
    "",
];

/// Matches an id with its friendly name, as in `'5[%uint]'`. Those change as names and types are removed.
static FRIENDLY_NAME: LazyLock<Regex> = LazyLock::new(|| expression(r"[0-9]+\[%[^\]]*\]"));

/// The program `spirv-val`, which must say the same of each candidate as of the original.
pub struct SpirvVal<'a> {
    program: PathBuf,
    interrupt: &'a Interrupt,
    /// One of [`RULES`].
    rules: &'static str,
    /// `None` if the original is valid.
    original_error: Option<String>,
}

impl<'a> SpirvVal<'a> {
    /// Validates `original`. Returns `None` if the program is not on the `PATH`.
    pub fn find(original: &[u8], interrupt: &'a Interrupt) -> Result<Option<Self>> {
        let Ok(program) = which::which("spirv-val") else { return Ok(None) };
        let mut validator = Self { program, interrupt, rules: "", original_error: None };
        for rules in RULES {
            validator.rules = rules;
            validator.original_error = validator.first_error(original)?;
            if validator.is_valid() {
                break;
            }
        }
        Ok(Some(validator))
    }

    pub fn is_valid(&self) -> bool {
        self.original_error.is_none()
    }

    /// The arguments that `spirv-val` gets.
    pub fn rules(&self) -> &'static str {
        self.rules
    }

    pub(super) fn accepts(&self, candidate: &[u8]) -> Result<bool> {
        Ok(self.first_error(candidate)? == self.original_error)
    }

    /// The first error in `module`, with ids and positions masked. `None` if `module` is valid.
    fn first_error(&self, module: &[u8]) -> Result<Option<String>> {
        let scratch = ScratchDir::new()?;
        let mut words = vec![OsString::from(&self.program)];
        words.extend(self.rules.split_whitespace().map(OsString::from));
        words.push(scratch.write("module.spv", module)?.into());
        let environment = Environment::inherited(SHARED_PREFIX);
        let (ending, output) = scratch.run(
            &CommandLine::new(words),
            &environment,
            SPIRV_VAL_TIMEOUT,
            self.interrupt,
        )?;
        if ending.is_good() {
            return Ok(None);
        }
        let error = FRIENDLY_NAME.replace_all(output.lines().next().unwrap_or_default(), "%0");
        Ok(Some(mask_ids_and_positions(&error)))
    }
}
