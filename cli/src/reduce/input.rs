//! Chooses the reducer for an input, and answers the reducer's questions with a [`FailureTest`].

use super::test::FailureTest;
use super::validity::SpirvVal;
use crate::replay::Symptom;
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::{spirv, text};
use shaderdump_shrink::{InputKind, Predicate, shrink_parallel};
use shaderdump_spirv::{Module, Wholeness};
use std::borrow::Cow;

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
    let mut predicate =
        StillFails { test, validator: None, wholeness: None, utf16: None, on_better, on_try };
    let form = if spirv::has_magic(&input) {
        let validator = SpirvVal::find(&input, test.runner.interrupt())?;
        let form = match &validator {
            None => InputForm::UncheckedSpirv,
            Some(validator) if validator.is_valid() => InputForm::ValidSpirv,
            Some(_) => InputForm::InvalidSpirv,
        };
        // A driver often does not say why it fails, and then any broken module would do.
        let is_in_driver = test.symptom().is_some_and(Symptom::is_in_driver);
        if form == InputForm::ValidSpirv
            || is_in_driver
            || test.runner.compiler().needs_same_invalidity()
        {
            predicate.validator = validator;
        }
        if form != InputForm::ValidSpirv && is_in_driver {
            predicate.wholeness = Some(Wholeness::of(&input));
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
        InputForm::ValidSpirv if test.allows_undefined => InputKind::ValidSpirv,
        InputForm::ValidSpirv => InputKind::DefinedSpirv,
        // A checker or a script may run the module, and then only a defined one proves anything.
        InputForm::UncheckedSpirv
            if !test.allows_undefined
                && test.symptom().is_none_or(Symptom::is_of_checker)
                && Module::read(&input).looks_whole() =>
        {
            InputKind::DefinedSpirv
        }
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
    /// What a candidate must keep of a module that is not known to be valid.
    wholeness: Option<Wholeness>,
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
        if self.wholeness.is_some_and(|original| !Wholeness::of(candidate).contains(original)) {
            return Ok(false);
        }
        if let Some(validator) = &self.validator
            && !validator.accepts(candidate)?
        {
            return Ok(false);
        }
        Ok(self.test.failing_try(&self.encoded(candidate), &[])?.is_some())
    }

    fn on_progress(&self, best: &[u8]) -> Result<()> {
        (self.on_better)(&self.encoded(best))
    }
}
