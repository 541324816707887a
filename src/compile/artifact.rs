//! Inputs, dumps and attachments, as the host hands them over.

use std::borrow::Cow;

/// Borrowed content and its file extension. Made by [`spirv()`], [`text`] or [`bytes`].
#[derive(Clone, Copy, Debug)]
pub struct Artifact<'a> {
    pub(crate) extension: &'a str,
    content: Content<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Content<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Words(&'a [u32]),
}

/// SPIR-V, saved as `.spv`. The words need not be a valid module.
#[inline(always)]
pub fn spirv(words: &[u32]) -> Artifact<'_> {
    Artifact { extension: "spv", content: Content::Words(words) }
}

/// Text, such as `text("wgsl", source)`.
#[inline(always)]
pub fn text<'a>(extension: &'a str, text: &'a str) -> Artifact<'a> {
    Artifact { extension, content: Content::Text(text) }
}

/// Binary data, such as `bytes("dxil", container)`. With the extension `spv` it counts as SPIR-V.
#[inline(always)]
pub fn bytes<'a>(extension: &'a str, bytes: &'a [u8]) -> Artifact<'a> {
    Artifact { extension, content: Content::Bytes(bytes) }
}

pub(crate) fn words_to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().map(|word| word.to_ne_bytes()).collect::<Vec<_>>().into_flattened()
}

impl<'a> Artifact<'a> {
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.content, Content::Text(_))
    }

    pub(crate) fn to_bytes(self) -> Cow<'a, [u8]> {
        match self.content {
            Content::Text(text) => Cow::Borrowed(text.as_bytes()),
            Content::Bytes(bytes) => Cow::Borrowed(bytes),
            Content::Words(words) => Cow::Owned(words_to_bytes(words)),
        }
    }
}

/// Takes a label and an artifact while the temporaries that they borrow are alive.
pub type Emit<'a> = &'a mut dyn FnMut(&str, Artifact<'_>);
