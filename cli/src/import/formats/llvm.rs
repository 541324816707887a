//! The headings of LLVM's `-print-after-all`, `-print-before-all` and `-print-changed`. `llvm_ir` reads what follows them.
//!
//! ```text
//! ; *** IR Dump After SROAPass on scale ***                      the new pass manager
//! *** IR Dump After Early CSE (early-cse) ***                    the old one, as in llc and DXC
//! # *** IR Dump After Greedy Register Allocator (greedy) ***:    machine IR
//! *** IR Dump After LICMPass on loop %l in function f omitted because no change ***
//! ```

use super::llvm_ir::{LlvmPrints, ON_CALLEES, Shape, note_callers};
use crate::import::importer::{Identity, Importer};
use crate::import::log::Log;
use crate::import::print::Moment;
use crate::import::selection::Heading;
use anyhow::{Result, ensure};
use shaderdump_format::index::{Kind, Line, Outcome};

/// The title of the first print of `-print-changed`.
const AT_START: &str = "Dump At Start";
const FILTERED_OUT: &str = " filtered out";

/// What stands between the stars, and the length of the heading. IR may follow on the same line.
fn heading(line: &[u8]) -> Option<(&[u8], usize)> {
    let bare = line.strip_prefix(b"; ").or(line.strip_prefix(b"# ")).unwrap_or(line);
    let title = bare.strip_prefix(b"*** IR ")?;
    let end = memchr::memmem::find(title, b" ***")?;
    let rest = &title[end + 4..];
    let is_ir = !rest.starts_with(b":") && !rest.starts_with(b" (");
    Some((&title[..end], line.len() - if is_ir { rest.len() } else { 0 }))
}

pub fn is_heading(line: &[u8]) -> bool {
    heading(line).is_some()
}

pub fn heading_of(line: &[u8]) -> Option<Heading> {
    let title = String::from_utf8_lossy(heading(line)?.0);
    Some(match pass_and_scope(without_start(&title)).0 {
        AT_START | "BitcodeWriterPass" => Heading::OfWholeLog,
        pass => Heading::OfPass(pass.to_owned()),
    })
}

/// Under `-print-module-scope`, the old pass manager ends a heading with `(function: NAME)`.
fn function_after_heading(line: &[u8]) -> Option<String> {
    let (_, name) = str::from_utf8(line).ok()?.strip_suffix(')')?.split_once("*** (function: ")?;
    Some(name.to_owned())
}

fn without_start(title: &str) -> &str {
    let starts = ["Dump After ", "Dump Before ", "Deleted After ", "Pass "];
    starts.iter().find_map(|start| title.strip_prefix(start)).unwrap_or(title)
}

/// Splits `NAME on SCOPE`. Of `Early CSE (early-cse)` it takes the id, which is what the options of LLVM call the pass.
fn pass_and_scope(title: &str) -> (&str, Option<&str>) {
    let is_id = |id: &str| id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    for (at, _) in title.match_indices(" (") {
        if let Some((id, rest)) = title[at + 2..].split_once(')')
            && is_id(id)
            && !id.is_empty()
            && !title[..at].ends_with(" on")
            && (rest.is_empty() || rest.starts_with(" on "))
        {
            return (id, rest.strip_prefix(" on "));
        }
    }
    title.split_once(" on ").map_or((title, None), |(pass, scope)| (pass, Some(scope)))
}

/// The functions that a pass ran on. It is `[None]` for the module, and where the heading does not say.
fn functions_in(scope: Option<&str>) -> Vec<Option<&str>> {
    match scope {
        None | Some("[module]") => vec![None],
        Some(scope) if scope.starts_with("loop ") || scope.starts_with("Loop at depth") => {
            vec![scope.split_once(" in function ").map(|(_, function)| function)]
        }
        Some(scope) => match scope.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
            Some(list) => list.split(", ").filter(|name| *name != "...").map(Some).collect(),
            None => vec![Some(scope)],
        },
    }
}

/// Whether `line`, which follows a heading, has the first column of a diff.
fn begins_diff(line: &[u8]) -> bool {
    matches!(line, [b' ' | b'+' | b'-'] | [b' ' | b'+' | b'-', b'#' | b';' | b'0'..=b'9' | b'a'..=b'z', ..])
}

/// The endings of a heading that has no IR below it, with what each says of the pass. A pass that is "ignored" only
/// runs other passes.
const NO_IR: [(&str, Option<Outcome>); 5] = [
    (" omitted because no change", Some(Outcome::Unchanged)),
    (" ignored", None),
    (FILTERED_OUT, Some(Outcome::Done)),
    (" (invalidated)", Some(Outcome::Changed)),
    (" invalidated", Some(Outcome::Changed)),
];

pub fn read(log: &mut Log<'_>, importer: &mut Importer<'_>) -> Result<()> {
    let mut prints = LlvmPrints::new(is_heading);
    // The first two lines of the module that is being compiled.
    let mut module = None;
    // Whether `-filter-print-funcs` or the like is known to hide passes, and the last SCC that a pass ran on.
    let (mut is_filtered, mut last_scc) = (false, String::new());
    // Whether the log is of a plain `-print-changed`.
    let mut names_unchanged = false;
    while let Some(line) = log.line() {
        let Some((title, length)) = heading(line) else {
            importer.skip_line(log)?;
            continue;
        };
        let title = String::from_utf8_lossy(title).into_owned();
        let has_ir_in_line = length < line.len();
        let is_bare = line.starts_with(b"***");
        let old_scope = function_after_heading(&line[..length]);
        importer.at_line(log.number());
        log.skip(length)?;
        let named = without_start(&title);
        let ending =
            NO_IR.iter().find_map(|(end, outcome)| Some((named.strip_suffix(end)?, *outcome)));
        let ending =
            ending.or(title.starts_with("Deleted").then_some((named, Some(Outcome::Changed))));
        let (pass, scope) = pass_and_scope(ending.map_or(named, |(named, _)| named));
        // The old pass manager names no scope. But only for an SCC does it print the IR in the heading's line.
        prints.is_on_scc = scope.map_or(has_ir_in_line, |scope| scope.starts_with('('));
        is_filtered |= title.ends_with(FILTERED_OUT);
        names_unchanged |=
            title == AT_START || ending.is_some_and(|it| it.1 == Some(Outcome::Unchanged));
        if let Some(scc) =
            scope.filter(|scope| is_filtered && prints.is_on_scc && *scope != last_scc)
        {
            scc.clone_into(&mut last_scc);
            importer.compile(&Identity::default())?.may_have_changed_any(ON_CALLEES);
        }
        // If its loop or SCC is gone, a pass of some releases prints the whole module.
        let prints_module =
            ending.is_some() && log.line().is_some_and(|it| it.starts_with(b"; ModuleID"));
        if let Some((_, outcome)) = ending.filter(|_| !prints_module) {
            let Some(outcome) = outcome else { continue };
            let compile = importer.compile(&Identity::default())?;
            for function in functions_in(scope) {
                // A function with no name cannot be told from others, so its change counts as one of the module.
                if function != Some("") || outcome != Outcome::Unchanged {
                    // LLVM has compared the IR itself, but only that of the functions that pass its filter.
                    let exact = !is_filtered || (function.is_some() && !prints.is_on_scc);
                    let line =
                        Line { outcome: Some(outcome), exact, ..Line::new(Kind::Pass, pass) };
                    compile.add_unprinted(function.filter(|name| !name.is_empty()), line, None)?;
                }
            }
            note_callers(pass, outcome, prints.is_on_scc, compile);
            continue;
        }

        let moment = match &title {
            _ if title == AT_START => Moment::Input,
            _ if title.starts_with("Dump Before ") => Moment::Before(pass),
            _ => Moment::After(pass),
        };
        ensure!(
            log.is_at_end() || !log.line().is_some_and(begins_diff),
            "it has the diffs of -print-changed=diff, and not the IR; use a plain -print-changed"
        );
        is_filtered |= prints.read(log)? == Shape::Functions && scope == Some("[module]");
        let names = prints.module_names();
        let mut functions =
            Vec::from_iter(functions_in(scope.or(old_scope.as_deref())).into_iter().flatten());
        if prints_module {
            functions.clear();
        }
        if functions.pop_if(|name| name.is_empty()).is_some() {
            prints.forget_function();
        }
        let is_other = names.is_some() && module.is_some() && names != module;
        if is_other || matches!(moment, Moment::Input) {
            importer.end_current()?;
        }
        module = names.clone().or(module);
        let name = names.as_ref().and_then(|[id, source]| source.as_deref().or(id.as_deref()));
        let identity = Identity { name, ..Identity::default() };
        prints.record(moment, &functions, &identity, log, importer)?;
        let Some(compile) = importer.current_as_it_is() else { continue };
        if is_filtered {
            compile.note_option("-filter-print-funcs")?;
        }
        if names_unchanged {
            compile.note_option("-print-changed")?;
        }
        // Before LLVM 18, `-print-after-all` has such headings too.
        compile.printing.looks_quiet =
            !names_unchanged && (compile.printing.looks_quiet || (is_bare && scope.is_some()));
    }
    Ok(())
}
