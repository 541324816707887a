//! MLIR's `--mlir-print-ir-after-all`, and its options that print before a pass or after a failure.
//!
//! ```text
//! // -----// IR Dump After Canonicalizer (canonicalize) //----- //
//! func.func @scale(%arg0: f32) -> f32 {
//! ```
//!
//! The heading does not say what the pass ran on, so the operation below it does. One that has a name is a part.

use crate::expression::expression;
use crate::import::compile::MAX_NESTING;
use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, lines, starts_with_any};
use crate::import::print::{Language, Moment, Outline, Print, hash_renumbered};
use crate::import::selection::Heading;
use anyhow::Result;
use regex::{Captures, Regex};
use shaderdump_format::hash::Hash;
use shaderdump_store::text_ir::MlirAliases;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

static MLIR: Language = Language { extension: "mlir", outline: Some(outline) };

const HEADING: &str = "// -----// IR Dump ";
const INLINER: &str = "inline";
const ENCLOSING_PASS: &str = "enclosing-pass";
/// Text that shows an option of the printer in any print. A location follows the last brace, even a pretty one.
const OPTION_MARKS: [(&str, &str); 3] = [
    (" loc(", "--mlir-print-debuginfo"),
    ("\n} ", "locations"),
    ("{...}", "--mlir-print-skip-regions"),
];
/// The definitions of aliases, and the resources, stand around the operation.
const AROUND_OPERATION: [&str; 5] = ["#", "!", "{-#", "  ", "#-}"];

static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"^(After|Before) (.*?)( Failed)?(?: \(([\w.-]+)\)|: ([\w.-]+)\S*)?(?: \('[^@]*(?:@(.*))?\))? //-",
    )
});
/// The start of an operation that has a name, in the usual form or the generic one.
static SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r#"^[\w.]+ (?:\w+ )*@(?:"([^"]+)"|([-\w.$]+))|^"[\w.]+"\(\).*\bsym_name = "([^"]+)""#,
    )
});

pub fn is_heading(line: &[u8]) -> bool {
    line.starts_with(HEADING.as_bytes())
}

pub fn heading_of(line: &[u8]) -> Option<Heading> {
    let title = String::from_utf8_lossy(line.strip_prefix(HEADING.as_bytes())?);
    Some(Heading::OfPass(pass_in(&TITLE.captures(&title)?).to_owned()))
}

/// The pass's name in the options if the title has that, and otherwise the name of its class.
fn pass_in<'a>(title: &Captures<'a>) -> &'a str {
    [4, 5, 2].into_iter().find_map(|group| title.get(group)).map_or("", |name| name.as_str())
}

fn symbol_of(line: &str) -> Option<&str> {
    SYMBOL.captures(line.trim_start())?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

pub fn read(log: &mut Log<'_>, importer: &mut Importer<'_>) -> Result<()> {
    let (mut text, mut inlining, mut is_first) = (Vec::new(), Inlining::default(), true);
    while let Some(line) = log.line() {
        let title = line
            .strip_prefix(HEADING.as_bytes())
            .map(|it| String::from_utf8_lossy(it).into_owned());
        let Some(title) = title.as_deref().and_then(|title| TITLE.captures(title)) else {
            importer.skip_line(log)?;
            continue;
        };
        importer.at_line(log.number());
        log.advance()?;
        let (mut operation, mut is_open) = (None, false);
        log.take_while(&mut text, |line| {
            if is_heading(line) {
                return false;
            }
            if is_open {
                is_open = !line.starts_with(b"}") || line.ends_with(b"{");
            } else if !line.is_empty() && !starts_with_any(line, &AROUND_OPERATION) {
                if operation.is_some() {
                    return false;
                }
                (operation, is_open) =
                    (Some(String::from_utf8_lossy(line).into_owned()), line.ends_with(b"{"));
            }
            true
        })?;

        let pass = pass_in(&title);
        let moment = if &title[1] == "After" { Moment::After(pass) } else { Moment::Before(pass) };
        let first_line = operation.as_deref().unwrap_or_default();
        let kind = first_line.split([' ', '(']).next().unwrap_or_default().trim_matches('"');
        let symbol = symbol_of(first_line);
        let unnamed =
            (symbol.is_none() && !["", "module", "builtin.module"].contains(&kind)).then_some(kind);
        let print = Print { moment, part: symbol.or(unnamed), language: &MLIR, text: &text };
        if is_open || operation.is_none() || (log.ends_within_line() && !text.ends_with(b"}\n")) {
            importer.add_cut(&Identity::default(), print, log)?;
            continue;
        }
        let compile = importer.compile_for(&Identity::default(), print)?;
        if let Some(kind) = unnamed {
            compile
                .doubt(print.part, &format!("the log does not say which {kind} a pass ran on"))?;
        }
        // Under `--mlir-print-ir-module-scope`, only the heading names the function.
        let is_on_function = print.part.is_some() || title.get(6).is_some();
        if std::mem::take(&mut is_first) {
            if first_line.starts_with('"') {
                compile.note_option("--mlir-print-op-generic")?;
            }
            for (mark, option) in OPTION_MARKS {
                if memchr::memmem::find(&text, mark.as_bytes()).is_some() {
                    compile.note_option(option)?;
                }
            }
        }
        // The print after the inliner comes when the passes that it runs are over, and only that lists it.
        if is_on_function && compile.open_pass.take_if(|(open, _)| open == INLINER).is_some() {
            compile.add_unseen_step(None, ENCLOSING_PASS)?;
            compile.may_have_changed_any(ENCLOSING_PASS);
        }
        let inlined_into = inlining.may_have_changed(print, is_on_function);
        for name in &inlined_into {
            compile.add_unseen_step(Some(name), ENCLOSING_PASS)?;
        }
        if print.part.is_none() && !inlined_into.is_empty() {
            compile.add_unseen_step(None, ENCLOSING_PASS)?;
        }
        match title.get(3) {
            Some(_) => compile.add_failed(pass, print.part, MLIR.extension, &text)?,
            None => _ = compile.add(print)?,
        }
    }
    Ok(())
}

/// The inliner runs a pipeline on a function, inlines, and runs that pipeline again. Its own heading comes only at the
/// end. So where a pass of a function leaves it naming other symbols than before, the inliner may be the cause.
#[derive(Default)]
struct Inlining {
    /// For each function, a hash of the symbols that it names.
    symbols: HashMap<String, Hash>,
}

impl Inlining {
    /// The functions in `print` that the inliner may have changed since their last print.
    fn may_have_changed(&mut self, print: Print<'_>, is_on_function: bool) -> Vec<String> {
        let mut changed = Vec::new();
        self.note_symbols(print.part, print.text, 0, &mut changed);
        if is_on_function { changed } else { Vec::new() }
    }

    /// Adds to `changed` the operation `name` and those within it, if they name other symbols than before.
    fn note_symbols(
        &mut self,
        name: Option<&str>,
        text: &[u8],
        depth: u32,
        changed: &mut Vec<String>,
    ) {
        if let Some(name) = name {
            let symbols =
                names_after(b'@', text).fold(Hash::default(), |all, at| all.and(&text[at]));
            if self.symbols.insert(name.to_owned(), symbols).is_some_and(|before| before != symbols)
            {
                changed.push(name.to_owned());
            }
        }
        if depth < MAX_NESTING {
            for (name, text) in outline(text).nested {
                self.note_symbols(Some(&name), &text, depth + 1, changed);
            }
        }
    }
}

/// The places of the names that begin with `sigil`.
fn names_after(sigil: u8, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
    memchr::memchr_iter(sigil, text)
        .map(move |at| at..at + 1 + text[at + 1..].iter().take_while(is_in_name).count())
}

/// The named operations within the one in `text`, each as MLIR prints it alone: not indented, and with no aliases.
fn outline(text: &[u8]) -> Outline<'_> {
    let aliases = MlirAliases::of(text);
    let (mut own, mut nested) = (Vec::new(), Vec::new());
    let mut all = lines(text);
    while let Some(line) = all.next() {
        own.extend_from_slice(line);
        let indent = line.len() - line.trim_ascii_start().len();
        let may_be_named = indent > 0 && line.ends_with(b"{") && !line[indent..].starts_with(b"%");
        let name =
            may_be_named.then(|| symbol_of(&String::from_utf8_lossy(line)).map(str::to_owned));
        let Some(name) = name.flatten() else { continue };
        own.truncate(own.len() - line.len());
        own.extend_from_slice(name.as_bytes());
        let mut piece = Vec::new();
        for line in [line].into_iter().chain(all.by_ref()) {
            let line = line.get(indent..).unwrap_or_default();
            piece.extend_from_slice(line);
            piece.push(b'\n');
            if line.starts_with(b"}") && !line.ends_with(b"{") {
                break;
            }
        }
        if !aliases.is_empty() {
            piece = aliases.expand(&String::from_utf8_lossy(&piece)).into_bytes();
        }
        nested.push((name, piece.into()));
    }
    // The generic form numbers the values of a whole module in one row.
    let is_generic = lines(text)
        .find(|line| !starts_with_any(line, &["#", "!"]))
        .is_some_and(|line| line.starts_with(b"\""));
    let own =
        if is_generic { hash_renumbered(&own, names_after(b'%', &own)) } else { Hash::of(&own) };
    Outline { nested, ..Outline::flat(own) }
}
