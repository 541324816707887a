//! Chooses the engine for an input, and runs it against the user's command.

use super::test::Test;
use super::validator::{Rules, Validator};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::spirv;
use shaderdump_format::text;
use shaderdump_shrink::{InputKind, Predicate, shrink_parallel};
use std::borrow::Cow;

/// What an input was reduced as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// `spirv-val` accepts the input, and the result.
    ValidSpirv,
    InvalidSpirv,
    /// There is no `spirv-val` to ask.
    UncheckedSpirv,
    Text,
    Bytes,
}

/// How the engine's UTF-8 becomes the bytes that the compiler reads.
type Encoder = fn(u16) -> [u8; 2];

fn utf16_encoder(input: &[u8]) -> Option<Encoder> {
    match input {
        [0xFF, 0xFE, ..] => Some(u16::to_le_bytes),
        [0xFE, 0xFF, ..] => Some(u16::to_be_bytes),
        _ => None,
    }
}

/// Source text may hold bytes of any encoding, but few control characters.
fn is_text(input: &[u8]) -> bool {
    let controls =
        input.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    controls.count() <= 1 + input.len() / 100
}

struct Examiner<'a> {
    test: &'a Test<'a>,
    validator: Option<Validator<'a>>,
    utf16: Option<Encoder>,
    keep: &'a (dyn Fn(&[u8]) -> Result<()> + Sync),
    tried: &'a (dyn Fn() + Sync),
}

impl Examiner<'_> {
    fn as_file<'c>(&self, candidate: &'c [u8]) -> Cow<'c, [u8]> {
        let Some(encode) = self.utf16 else { return candidate.into() };
        let text = format!("\u{feff}{}", String::from_utf8_lossy(candidate));
        text.encode_utf16().flat_map(encode).collect()
    }
}

impl Predicate for Examiner<'_> {
    type Error = anyhow::Error;

    fn accepts(&self, candidate: &[u8]) -> Result<bool> {
        (self.tried)();
        let is_valid = self.validator.as_ref().map_or(Ok(true), |it| it.accepts(candidate))?;
        Ok(is_valid && self.test.failing_run(&self.as_file(candidate), &[])?.is_some())
    }

    fn on_progress(&self, best: &[u8]) -> Result<()> {
        (self.keep)(&self.as_file(best))
    }
}

/// The smallest input that was found. `keep` hears of each better one on the way, and `tried` of each try.
pub fn shrink_input(
    test: &Test<'_>,
    keep: &(dyn Fn(&[u8]) -> Result<()> + Sync),
    tried: &(dyn Fn() + Sync),
) -> Result<(Vec<u8>, Form)> {
    let mut input = Cow::from(&test.specimen.input);
    let mut examiner = Examiner { test, validator: None, utf16: None, keep, tried };
    let form = if spirv::has_magic(&input) {
        let rules = if test.specimen.pipeline.is_some() { Rules::Vulkan } else { Rules::Spirv };
        let validator = Validator::of(&input, rules, test.runner.interrupt())?;
        let form = match validator.as_ref().map(|validator| &validator.complaint) {
            None => Form::UncheckedSpirv,
            Some(None) => Form::ValidSpirv,
            Some(Some(_)) => Form::InvalidSpirv,
        };
        // A compiler says why it fails. A driver often does not, and then any broken module would do.
        examiner.validator =
            validator.filter(|_| form == Form::ValidSpirv || matches!(rules, Rules::Vulkan));
        form
    } else if let Some((encoder, text)) = utf16_encoder(&input).zip(text::decode(&input).ok()) {
        (examiner.utf16, input) = (Some(encoder), text.into_owned().into_bytes().into());
        Form::Text
    } else if is_text(&input) {
        Form::Text
    } else {
        Form::Bytes
    };
    let kind = match form {
        Form::ValidSpirv => InputKind::ValidSpirv,
        Form::InvalidSpirv | Form::UncheckedSpirv => InputKind::Spirv,
        Form::Text => InputKind::Text,
        Form::Bytes => InputKind::Bytes,
    };
    let best = shrink_parallel(&input, kind, test.jobs, &examiner)?;
    Ok((examiner.as_file(&best).into_owned(), form))
}
