//! Data that a page unpacks only when it needs it. `unpack` in `assets/shell/shell.js` is the other side.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use std::fmt;
use std::io::Write;

/// JSON, compressed with zlib, in Base64. It follows the scripts, so the page shows before it is read,
/// and lies in a `<template>`, which a browser reads faster than it does a script.
pub struct Pack(String);

impl Pack {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(value)?)?;
        Ok(Self(BASE64_STANDARD.encode(encoder.finish()?)))
    }

    /// The bytes that it adds to a page.
    pub fn size(&self) -> u64 {
        (self.0.len() + "<template></template>".len()) as u64
    }
}

impl fmt::Display for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
