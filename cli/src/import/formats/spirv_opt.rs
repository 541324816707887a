//! `spirv-opt --print-all`. It prints before each pass, so a pass's result stands under the next heading.
//!
//! ```text
//! ; IR before pass wrap-opkill     the input
//! ; IR before pass merge-return    what wrap-opkill made of it
//! ; IR after last pass             what merge-return made of that
//! ```

use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, count};
use crate::import::print::{Language, Moment, Print};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::PRINTS_BEFORE_PASSES;
use shaderdump_store::Status;

static ASSEMBLY: Language = Language { extension: "spvasm", outline: None };

const BEFORE: &[u8] = b"; IR before pass ";
const LAST: &[u8] = b"; IR after last pass";

pub fn is_heading(line: &[u8]) -> bool {
    line.starts_with(BEFORE) || line == LAST
}

pub fn read(log: &mut Log<'_>, importer: &mut Importer<'_>) -> Result<()> {
    let (mut text, mut functions) = (Vec::new(), 0);
    while let Some(line) = log.line() {
        if !is_heading(line) {
            importer.skip_line(log)?;
            continue;
        }
        let next_pass =
            line.strip_prefix(BEFORE).map(|name| String::from_utf8_lossy(name).into_owned());
        importer.at_line(log.number());
        log.advance()?;
        // A blank line ends the module, unless that is within a string, such as the source in `OpSource`.
        let mut is_quoted = false;
        log.take_while(&mut text, |line| {
            let belongs = is_quoted || !(line.is_empty() || is_heading(line));
            let mut is_escaped = false;
            for &byte in if belongs && line.contains(&b'"') { line } else { &[] } {
                is_quoted ^= byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
            }
            belongs
        })?;
        let before = std::mem::replace(&mut functions, count(&text, "OpFunctionEnd\n"));
        let is_whole =
            log.line() == Some(b"") || (text.ends_with(b"OpFunctionEnd\n") && functions == before);

        // After an error no pass runs, so this print is of the next module.
        let compile = importer.current()?.filter(|compile| !compile.has_error());
        let pass = compile.and_then(|compile| compile.open_pass.take()).map(|(pass, _)| pass);
        if pass.is_none() {
            importer.end_current()?;
        }
        let moment = pass.as_deref().map_or(Moment::Input, Moment::After);
        let print = Print { moment, part: None, language: &ASSEMBLY, text: &text };
        let identity = Identity { hash: Some(Hash::of(&text)), ..Identity::default() };
        let compile = importer.compile(&identity)?;
        compile.end =
            Some(if is_whole && next_pass.is_none() { Status::Ok } else { Status::Unfinished });
        if is_whole {
            compile.note_option(PRINTS_BEFORE_PASSES)?;
            compile.add(print)?;
            compile.open_pass = next_pass.map(|pass| (pass, None));
        } else {
            importer.add_cut(&identity, print, log)?;
        }
    }
    Ok(())
}
