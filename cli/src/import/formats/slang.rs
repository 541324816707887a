//! `slangc -dump-ir`.
//!
//! ```text
//! ### LOWER-TO-IR:        one module as the front end made it
//! ###
//! ### AFTER simplifyIR:   the linked program
//! ###
//! ```
//!
//! No pass turns a module into the linked program, so each module is a part of its own. The passes begin again for each
//! entry point and target, and each time is a compile.

use crate::import::compile::{Language, Moment, Print};
use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, starts_with_any};
use anyhow::Result;

static SLANG_IR: Language = Language { extension: "slangir", outline: None };

const MODULE: &str = "LOWER-TO-IR";

pub fn is_mark(line: &[u8]) -> bool {
    starts_with_any(line, &["### AFTER ", "### BEFORE ", "### LOWER-TO-IR:"])
        && heading(line).is_some()
}

fn heading(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"### ")?.strip_suffix(b":")
}

pub fn read(log: &mut Log<'_>, importer: &mut Importer<'_>) -> Result<()> {
    let (mut text, mut modules, mut first_pass) = (Vec::new(), 0, None);
    while let Some(line) = log.line() {
        let Some(title) = heading(line).map(|title| String::from_utf8_lossy(title).into_owned())
        else {
            importer.skip_line(log)?;
            continue;
        };
        importer.at_line(log.number());
        log.advance()?;
        log.take_while(&mut text, |line| line != b"###" && heading(line).is_none())?;
        let is_whole = log.line() == Some(b"###");

        if first_pass.as_ref().is_some_and(|first| title == *first || title == MODULE) {
            importer.end_current()?;
            (modules, first_pass) = (0, None);
        }
        let mut part = None;
        let moment = if title == MODULE {
            modules += 1;
            part = Some(format!("module-{modules}"));
            Moment::Before("linking")
        } else {
            first_pass.get_or_insert_with(|| title.clone());
            let after = Moment::After(title.strip_prefix("AFTER ").unwrap_or(&title));
            title.strip_prefix("BEFORE ").map_or(after, Moment::Before)
        };
        let print = Print { moment, part: part.as_deref(), language: &SLANG_IR, text: &text };
        if is_whole {
            importer.compile(&Identity::default())?.add(print)?;
            log.advance()?;
        } else {
            importer.add_cut(&Identity::default(), print, log)?;
        }
    }
    Ok(())
}
