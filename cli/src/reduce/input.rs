//! Chooses the reducer for an input, and answers the reducer's questions with a [`FailureTest`].

use super::test::FailureTest;
use crate::process::{CommandLine, Environment, Interrupt, SHARED_PREFIX, ScratchDir};
use crate::replay::{SpirvRules, mask_ids_and_positions};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;
use shaderdump_format::{spirv, text};
use shaderdump_shrink::{InputKind, Predicate, shrink_parallel};
use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

const SPIRV_VAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Matches an id with its friendly name, as in `'5[%uint]'`. Those change as names and types are removed.
static FRIENDLY_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+\[%[^\]]*\]").expect("the expression is valid"));

/// What an input was reduced as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InputForm {
    /// `spirv-val` accepts both the original and the result.
    ValidSpirv,
    InvalidSpirv,
    /// There is no `spirv-val` to ask.
    UncheckedSpirv,
    Text,
    Bytes,
}

/// Returns the smallest input that was found to pass `test`.
///
/// `on_try` is called before each candidate is tested, and `on_better` with each new best input.
pub fn shrink_input(
    test: &FailureTest<'_>,
    on_better: &(dyn Fn(&[u8]) -> Result<()> + Sync),
    on_try: &(dyn Fn() + Sync),
) -> Result<(Vec<u8>, InputForm)> {
    let mut input = Cow::from(&test.case.input);
    let mut predicate = StillFails { test, validator: None, utf16: None, on_better, on_try };
    let form = if spirv::has_magic(&input) {
        let rules = test.runner.compiler().spirv_rules();
        let validator = SpirvVal::find(&input, rules, test.runner.interrupt())?;
        let form = match &validator {
            None => InputForm::UncheckedSpirv,
            Some(SpirvVal { original_error: None, .. }) => InputForm::ValidSpirv,
            Some(_) => InputForm::InvalidSpirv,
        };
        if form == InputForm::ValidSpirv || rules.keep_first_error {
            predicate.validator = validator;
        }
        form
    } else if let Some(encoder) = utf16_encoder(&input)
        && let Ok(text) = text::decode(&test.case.input)
    {
        predicate.utf16 = Some(encoder);
        input = text.into_owned().into_bytes().into();
        InputForm::Text
    } else if is_text(&input) {
        InputForm::Text
    } else {
        InputForm::Bytes
    };
    let kind = match form {
        InputForm::ValidSpirv => InputKind::ValidSpirv,
        InputForm::InvalidSpirv | InputForm::UncheckedSpirv => InputKind::Spirv,
        InputForm::Text => InputKind::Text,
        InputForm::Bytes => InputKind::Bytes,
    };
    let best = shrink_parallel(&input, kind, test.jobs, &predicate)?;
    Ok((predicate.encoded(&best).into_owned(), form))
}

/// Writes one unit of UTF-16 in the original's byte order.
type Utf16Encoder = fn(u16) -> [u8; 2];

fn utf16_encoder(input: &[u8]) -> Option<Utf16Encoder> {
    match input {
        [0xFF, 0xFE, ..] => Some(u16::to_le_bytes),
        [0xFE, 0xFF, ..] => Some(u16::to_be_bytes),
        _ => None,
    }
}

/// Source text may be in any encoding, but it has few control characters.
fn is_text(input: &[u8]) -> bool {
    let controls =
        input.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    controls.count() <= 1 + input.len() / 100
}

struct StillFails<'a> {
    test: &'a FailureTest<'a>,
    validator: Option<SpirvVal<'a>>,
    /// Set if the original is UTF-16. The reducer then works on UTF-8.
    utf16: Option<Utf16Encoder>,
    on_better: &'a (dyn Fn(&[u8]) -> Result<()> + Sync),
    on_try: &'a (dyn Fn() + Sync),
}

impl StillFails<'_> {
    /// `candidate` in the original's encoding, as the compiler must get it.
    fn encoded<'c>(&self, candidate: &'c [u8]) -> Cow<'c, [u8]> {
        let Some(encode) = self.utf16 else { return candidate.into() };
        let text = format!("\u{feff}{}", String::from_utf8_lossy(candidate));
        text.encode_utf16().flat_map(encode).collect()
    }
}

impl Predicate for StillFails<'_> {
    type Error = anyhow::Error;

    fn accepts(&self, candidate: &[u8]) -> Result<bool> {
        (self.on_try)();
        if let Some(validator) = &self.validator
            && validator.first_error(candidate)? != validator.original_error
        {
            return Ok(false);
        }
        Ok(self.test.failing_try(&self.encoded(candidate), &[])?.is_some())
    }

    fn on_progress(&self, best: &[u8]) -> Result<()> {
        (self.on_better)(&self.encoded(best))
    }
}

/// The program `spirv-val`, which must say the same of each candidate as of the original.
struct SpirvVal<'a> {
    command: CommandLine,
    environment: Environment,
    interrupt: &'a Interrupt,
    /// `None` if the original is valid.
    original_error: Option<String>,
}

impl<'a> SpirvVal<'a> {
    /// Validates `original`. Returns `None` if the program is not on the `PATH`.
    fn find(original: &[u8], rules: SpirvRules, interrupt: &'a Interrupt) -> Result<Option<Self>> {
        let Ok(program) = which::which("spirv-val") else { return Ok(None) };
        let mut words: Vec<OsString> = vec![program.into()];
        words.extend(rules.arguments.iter().map(OsString::from));
        let command = CommandLine::new(words).with_placeholder();
        let environment = Environment::inherited(SHARED_PREFIX);
        let mut validator = Self { command, environment, interrupt, original_error: None };
        validator.original_error = validator.first_error(original)?;
        Ok(Some(validator))
    }

    /// The first error in `module`, with ids and positions masked. `None` if `module` is valid.
    fn first_error(&self, module: &[u8]) -> Result<Option<String>> {
        let scratch = ScratchDir::new()?;
        let command = self.command.filled(&scratch.write("module.spv", module)?);
        let (ending, output) =
            scratch.run(&command, &self.environment, SPIRV_VAL_TIMEOUT, self.interrupt)?;
        if ending.is_good() {
            return Ok(None);
        }
        let error = FRIENDLY_NAME.replace_all(output.lines().next().unwrap_or_default(), "%0");
        Ok(Some(mask_ids_and_positions(&error)))
    }
}
