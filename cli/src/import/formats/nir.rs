//! Mesa's `NIR_DEBUG=print`. It prints the name of each pass before running it, and the shader afterwards only if the
//! pass reports progress.
//!
//! ```text
//! nir_opt_dce                   no progress
//! nir_opt_cse                   progress
//! shader: MESA_SHADER_COMPUTE
//! source_blake3: {0x5a4f3af0, ...}
//! ```
//!
//! Only the hash in a print says which shader it is of. So a name with no print is given to a shader only if the prints
//! on both sides of it are of that shader.

use crate::import::compile::Compile;
use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, count, lines, starts_with_any};
use crate::import::print::{Language, Moment, Print};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::text::{counted, some_of};
use shaderdump_store::Status;

static NIR: Language = Language { extension: "nir", outline: None };

const STAGE: &str = "shader: MESA_SHADER_";
const INVALID: &[u8] = b"NIR validation failed";
/// Stands for the pass of a print that follows no name, as when one pass has run another.
const UNNAMED: &str = "unnamed-pass";
/// No shader has this many passes in a row without progress. The limit bounds the memory.
const MAX_NAMES: usize = 100_000;

pub fn begins_print(line: &[u8]) -> bool {
    line.starts_with(STAGE.as_bytes())
}

/// Whether `line` is the name of a C function. With no underscore it is more likely a word of the application's.
fn is_name(line: &[u8]) -> bool {
    line.len() < 200
        && line.iter().all(|it| it.is_ascii_alphanumeric() || *it == b'_')
        && line.contains(&b'_')
}

/// The names since the last print, each with the number of its line.
type Names = Vec<(String, u64)>;

pub fn read(log: &mut Log<'_>, importer: &mut Importer<'_>) -> Result<()> {
    importer.ignores_errors = true;
    let (mut text, mut names, mut functions) = (Vec::new(), Names::new(), 0);
    // The validator's complaint, and its line. The shader that the validator prints next is the last pass's result.
    let mut complaint = None::<(Vec<u8>, u64)>;
    while let Some(line) = log.line() {
        if is_name(line) {
            if importer.has_crashed() || names.len() >= MAX_NAMES {
                add_last_names(&mut names, importer)?;
            }
            names.push((String::from_utf8_lossy(line).into_owned(), log.number()));
            log.advance()?;
            continue;
        }
        if !begins_print(line) {
            if line.starts_with(INVALID) && complaint.is_none() {
                complaint = Some((line.to_vec(), log.number()));
                log.advance()?;
            } else {
                importer.skip_line(log)?;
            }
            continue;
        }
        let start = log.number();
        let (pass, at) = names
            .pop_if(|(_, at)| *at + 1 == start || complaint.is_some())
            .unwrap_or((UNNAMED.into(), start));
        if importer.has_crashed() {
            add_last_names(&mut names, importer)?;
        }
        let is_closed = read_print(log, &mut text)?;
        let before = std::mem::replace(&mut functions, count(&text, "\nimpl "));
        let print = Print { moment: Moment::After(&pass), part: None, language: &NIR, text: &text };
        let (key, name, hash) = identify(&text);
        let identity = Identity { key, name: Some(&name), hash };

        // The hash of a print that breaks off may be missing. If so, nothing says whose it is.
        let is_whole = is_closed
            && !(log.is_at_end() && functions < before && importer.goes_on(&identity, print));
        if !is_whole && hash.is_none() && log.is_at_end() && importer.current_as_it_is().is_some() {
            names.push((pass, at));
            lines(&text).for_each(|line| importer.add_output(line, start));
            importer
                .current_as_it_is()
                .into_iter()
                .for_each(|it| it.end = Some(Status::Unfinished));
            break;
        }
        if importer.goes_on(&identity, print) || importer.current()?.is_none() {
            add_names(&mut names, &identity, importer)?;
        } else if let (Some((_, first)), all) =
            (names.first(), Vec::from_iter(names.iter().map(|it| &it.0)))
        {
            let (passes, some) = (counted(all.len(), "pass"), some_of(&all, 8));
            let why = format!(
                "{passes} made no progress between two shaders, and the log does not say on which: {some}"
            );
            importer.at_line(*first);
            importer.current()?.map(|compile| compile.say(Kind::Warning, &why)).transpose()?;
            importer.compile_for(&identity, print)?.say(Kind::Warning, &why)?;
            names.clear();
        }
        importer.at_line(at);
        let compile = importer.compile_for(&identity, print)?;
        if hash.is_none() {
            compile.doubt(
                None,
                "this shader has no hash of its source, so its prints may be of several shaders",
            )?;
        }
        if is_whole {
            compile.add(print)?;
        } else {
            importer.add_cut(&identity, print, log)?;
        }
        if let Some((line, number)) = complaint.take() {
            importer.add_output(&line, number);
        }
    }
    if let Some((line, number)) = complaint {
        importer.add_output(&line, number);
    }
    // The name of a pass may have been cut too.
    if log.ends_within_line() && names.last().is_some_and(|(_, at)| *at + 1 == log.number()) {
        names.pop();
        importer.current_as_it_is().into_iter().for_each(|it| it.end = Some(Status::Unfinished));
    }
    add_last_names(&mut names, importer)
}

/// Reads a shader. Returns whether it has a function, and the last one is closed.
fn read_print(log: &mut Log<'_>, text: &mut Vec<u8>) -> Result<bool> {
    let (mut is_first, mut is_in_function, mut has_function) = (true, false, false);
    log.take_while(text, |line| {
        if line.is_empty() || std::mem::take(&mut is_first) || (is_in_function && line[0] == b' ') {
            return true;
        }
        let is_past_end =
            has_function && !is_in_function && !starts_with_any(line, &["decl_", "impl "]);
        if is_past_end || begins_print(line) || is_name(line) {
            return false;
        }
        is_in_function = if is_in_function { line != b"}" } else { line.starts_with(b"impl ") };
        has_function |= is_in_function;
        true
    })?;
    Ok(has_function && !is_in_function)
}

/// The key, the name and the hash of the shader in `text`. The hash is the start of Mesa's own.
fn identify(text: &[u8]) -> (u64, String, Option<Hash>) {
    let field = |start: &str| {
        let value = lines(text).take(6).find_map(|line| line.strip_prefix(start.as_bytes()))?;
        Some(String::from_utf8_lossy(value).into_owned())
    };
    let source = field("source_blake3: {")
        .or_else(|| field("source_sha1: {"))
        .filter(|it| it.ends_with('}'));
    let source = source.unwrap_or_default();
    let words = source
        .split(", ")
        .take(2)
        .map(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let hash = words.fold(0, |hash, word| hash << 32 | u64::from(word.unwrap_or(0)));
    let hash = (hash != 0).then_some(Hash(hash));
    let stage = field(STAGE).unwrap_or_default().to_lowercase();
    let name = match (field("name: "), hash) {
        (Some(name), _) => format!("{name}-{stage}"),
        (None, Some(hash)) => format!("{stage}-{}", hash.short()),
        (None, None) => stage,
    };
    (Hash::of(source.as_bytes()).and(name.as_bytes()).0, name, hash)
}

fn add_idle_pass(compile: &mut Compile<'_>, name: &str) -> Result<()> {
    compile.add_unprinted(
        None,
        Line { outcome: Some(Outcome::Unchanged), ..Line::new(Kind::Pass, name) },
        None,
    )
}

fn add_names(
    names: &mut Names,
    identity: &Identity<'_>,
    importer: &mut Importer<'_>,
) -> Result<()> {
    for (name, at) in names.drain(..) {
        importer.at_line(at);
        add_idle_pass(importer.compile(identity)?, &name)?;
    }
    Ok(())
}

/// Gives the names that no print follows to the shader that printed last. If the log then ends in a crash or is cut,
/// the last of them may not have ended.
fn add_last_names(names: &mut Names, importer: &mut Importer<'_>) -> Result<()> {
    let has_crashed = importer.has_crashed();
    let is_cut = importer.current_as_it_is().is_some_and(|it| it.end.is_some());
    let open = names.pop_if(|_| has_crashed || is_cut);
    for (name, at) in names.drain(..) {
        importer.at_line(at);
        importer.current_as_it_is().map(|compile| add_idle_pass(compile, &name)).transpose()?;
    }
    if let Some(((name, at), compile)) = open.zip(importer.current_as_it_is()) {
        let why = format!(
            "{name} is the last pass that the log shows to begin, at line {at}; it may have ended, or be of a later shader"
        );
        compile.say(Kind::Warning, &why)?;
        compile.open_pass = Some((name, None));
    }
    importer.current()?;
    Ok(())
}
