//! What all pages share: the HTML template, the two ways to embed data, and the count of their bytes.
//!
//! A [`Page`] adds its own markup, styles and script to `templates/page.html`. Apart from the title,
//! which the template escapes, all text from the user's files travels as JSON. The script puts that
//! text into the document as text nodes, never as markup.

use super::link::link;
use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use std::io::Write;

const SHARED_STYLES: &[&str] = &[
    include_str!("../../assets/shell/theme.css"),
    include_str!("../../assets/shell/shell.css"),
    include_str!("../../assets/shell/code.css"),
];

/// What is particular to one kind of page. `body` and `styles` are trusted, and inlined as they are.
pub struct Page<'a> {
    /// Ends the browser's title for the page, as in `shaderdump report`.
    pub kind: &'static str,
    pub title: &'a str,
    pub body: &'static str,
    pub styles: &'static [&'static str],
    /// The path within `assets/` of the module that starts the page.
    pub script: &'static str,
}

pub struct RenderedPage {
    pub html: String,
    /// What is missing from the page, for the command to warn of.
    pub notices: Vec<String>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    page: &'a Page<'a>,
    version: &'static str,
    styles: Vec<&'static str>,
    script: String,
    data: String,
    packs: &'a [Pack],
}

impl Page<'_> {
    /// Returns the page's HTML. The script gets `data` from `readPageData()`, and each of `packs` from
    /// `unpack(index)`. Both are in `assets/shell/page.js`.
    pub fn render(&self, data: &impl Serialize, packs: &[Pack]) -> Result<String> {
        let template = PageTemplate {
            page: self,
            version: env!("CARGO_PKG_VERSION"),
            styles: [SHARED_STYLES, self.styles].concat(),
            script: link(self.script)?,
            data: embed(data)?,
            packs,
        };
        Ok(template.render()?)
    }
}

/// Returns JSON that is safe inside a `<script>` element. Without a `<`, the JSON can neither end the
/// element nor open a comment.
fn embed(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// The bytes that `value` and a comma add to a page's data. A value that cannot be serialised gets a
/// size that fits no budget.
pub fn embedded_size(value: &impl Serialize) -> u64 {
    embed(value).map_or(u64::MAX, |json| json.len() as u64 + 1)
}

/// Data that a page decodes only on demand: JSON, compressed with zlib, in Base64.
///
/// Packs follow the script in the file, so the page shows before the browser has read them. Each is in
/// a `<template>` element, which a browser reads faster than a `<script>`.
pub struct Pack {
    base64: String,
}

impl Pack {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(value)?)?;
        Ok(Self { base64: BASE64_STANDARD.encode(encoder.finish()?) })
    }

    /// The bytes that the pack adds to a page.
    pub fn size(&self) -> u64 {
        (self.base64.len() + "<template></template>".len()) as u64
    }
}

/// The bytes by which a page, or a part of one, may still grow.
pub struct ByteBudget {
    pub left: u64,
}

impl ByteBudget {
    pub fn new(bytes: u64) -> Self {
        Self { left: bytes }
    }

    /// Returns false, and takes nothing, if fewer than `bytes` are left.
    #[must_use]
    pub fn take(&mut self, bytes: u64) -> bool {
        let fits = bytes <= self.left;
        if fits {
            self.left -= bytes;
        }
        fits
    }

    /// Takes the [`embedded_size`] of `value`, if that much is left.
    #[must_use]
    pub fn take_for(&mut self, value: &impl Serialize) -> bool {
        self.take(embedded_size(value))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_escaped_and_reads_back() {
        let text = "</script><!--\\<";
        let json = super::embed(&text).unwrap();
        assert!(!json.contains('<'));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
