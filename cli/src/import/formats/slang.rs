//! `slangc -dump-ir`.
//!
//! ```text
//! ### LOWER-TO-IR:        one module as the front end made it
//! ###
//! ### AFTER simplifyIR:   the linked program
//! ###
//! ```
//!
//! No pass turns a module into the linked program, so the front end is a compile of its own, with a part for each module.
//! The passes begin again for each entry point and target, and each time is a compile that has the entry point's name.

use crate::expression::expression;
use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, starts_with_any};
use crate::import::print::{Language, Moment, Print};
use crate::import::selection::Heading;
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

static SLANG_IR: Language = Language { extension: "slangir", outline: None };

const MODULE: &str = "LOWER-TO-IR";

static ENTRY_POINT: LazyLock<Regex> =
    LazyLock::new(|| expression(r#"(?m)^\[entryPoint\([^"\n]*"([^"\n]+)""#));

pub fn is_mark(line: &[u8]) -> bool {
    starts_with_any(line, &["### AFTER ", "### BEFORE ", "### LOWER-TO-IR:"])
        && heading(line).is_some()
}

fn heading(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"### ")?.strip_suffix(b":")
}

pub fn heading_of(line: &[u8]) -> Option<Heading> {
    let title = String::from_utf8_lossy(heading(line)?);
    let pass = title.rsplit(' ').next()?.to_owned();
    Some(if title == MODULE { Heading::OfWholeLog } else { Heading::OfPass(pass) })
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

        let (mut part, mut name) = (None, String::new());
        let moment = if title == MODULE {
            if first_pass.take().is_some() {
                importer.end_current()?;
                modules = 0;
            }
            modules += 1;
            part = Some(format!("module-{modules}"));
            Moment::Input
        } else {
            if *first_pass.get_or_insert_with(|| title.clone()) == title {
                // A pass that was chosen by name may well run several times in one compile.
                if !importer.may_lack_passes {
                    importer.end_current()?;
                }
                name = entry_points(&text);
            }
            let after = Moment::After(title.strip_prefix("AFTER ").unwrap_or(&title));
            title.strip_prefix("BEFORE ").map_or(after, Moment::Before)
        };
        let identity =
            Identity { name: (!name.is_empty()).then_some(&name), ..Identity::default() };
        let print = Print { moment, part: part.as_deref(), language: &SLANG_IR, text: &text };
        if is_whole {
            importer.compile(&identity)?.add(print)?;
            log.advance()?;
        } else {
            importer.add_cut(&identity, print, log)?;
        }
    }
    Ok(())
}

/// The names of the entry points in `text`, as `vertex+fragment`.
fn entry_points(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    Vec::from_iter(ENTRY_POINT.captures_iter(&text).map(|found| found[1].to_owned())).join("+")
}
