//! Self-contained pages: the shell that they share, their data, and their file.
//!
//! A page brings its own markup, styles and scripts. Its scripts follow those in `assets/shell/`,
//! in one scope, and get the page's data from `pageData()`. All text from files travels in that
//! data and reaches the document as text nodes, never as markup.

mod json;
mod pack;

pub use json::{embed, embedded_size};
pub use pack::Pack;

use super::link::link;
use anyhow::Result;
use askama::Template;
use serde::Serialize;

const STYLES: &[&str] = &[
    include_str!("../../../assets/shell/theme.css"),
    include_str!("../../../assets/shell/shell.css"),
    include_str!("../../../assets/shell/code.css"),
];

/// What is particular to one page. The `'static` parts are trusted, and inlined as they are.
pub struct Page<'a> {
    /// Such as `report`.
    pub kind: &'static str,
    /// Any text.
    pub title: &'a str,
    pub body: &'static str,
    pub styles: &'static [&'static str],
    pub script: &'static str,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Shell<'a> {
    page: &'a Page<'a>,
    version: &'static str,
    styles: Vec<&'static str>,
    script: String,
    data: String,
    packed: &'a [Pack],
}

impl Page<'_> {
    pub fn render(&self, data: &impl Serialize) -> Result<String> {
        self.render_with(data, &[])
    }

    /// The page's scripts unpack each of `packed` by its place.
    pub fn render_with(&self, data: &impl Serialize, packed: &[Pack]) -> Result<String> {
        let shell = Shell {
            page: self,
            version: env!("CARGO_PKG_VERSION"),
            styles: [STYLES, self.styles].concat(),
            script: link(self.script)?,
            data: embed(data)?,
            packed,
        };
        Ok(shell.render()?)
    }
}
