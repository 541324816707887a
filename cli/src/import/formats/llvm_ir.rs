//! Reads one print of LLVM IR or machine IR, for the formats `llvm` and `igc`.
//!
//! Nothing marks the end of a print. It goes on for as long as its lines can belong to it: within a function any line
//! can, and outside one only a few kinds.

use crate::import::compile::{Compile, ON_MODULE};
use crate::import::importer::{Identity, Importer};
use crate::import::log::{Log, count, lines, starts_with_any};
use crate::import::print::{Definitions, Language, Moment, Outline, Print, hash_renumbered};
use anyhow::Result;
use memchr::memmem;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{FRAGMENT, Kind, Line, Outcome};
use std::collections::HashSet;
use std::ops::Range;

static IR: Language = Language { extension: "ll", outline: Some(outline) };
static MACHINE_IR: Language = Language { extension: "mir", outline: Some(machine_outline) };

const MODULE_ID: &str = "; ModuleID = ";
const SOURCE_NAME: &str = "source_filename = ";
const MACHINE_CODE: &str = "# Machine code for function ";
const FUNCTION_STARTS: [&str; 3] = ["define ", "; Function Attrs:", "; Materializable"];
const LOOP_HEADINGS: [&str; 3] = ["; Preheader:", "; Loop:", "; Exit blocks"];
const IN_MODULE: [&str; 12] = [
    "; ",
    "!",
    "@",
    "%",
    "$",
    "^",
    "de",
    "attributes ",
    "target ",
    SOURCE_NAME,
    "module asm ",
    "uselistorder",
];
/// The old pass manager prints this for the node of its call graph that stands for all outside callers.
const NO_FUNCTION: &[u8] = b"Printing <null> Function";

/// The starts of the names of LLVM's own passes on the call graph, and whether such a pass changes the callers of a
/// function that it changes.
const ON_CALL_GRAPH: [(&str, bool); 14] = [
    ("argumentpromotion", true),
    ("argpromotion", true),
    ("coroannotationelide", true),
    ("openmp", true),
    ("always-inline", false),
    ("amdgpu-annotate-kernel-features", false),
    ("coro-split", false),
    ("corosplit", false),
    ("dummycgscc", false),
    ("function-attrs", false),
    ("inline", false),
    ("invalidateanalysis", false),
    ("postorderfunctionattrs", false),
    ("requireanalysis", false),
];
/// The step that stands for what passes on other SCCs did to a function.
pub const ON_CALLEES: &str = "passes-on-callees";
/// The part for machine IR whose function has no name, as `@0` has not.
const UNNAMED: &str = "unnamed-functions";

/// Notes that functions may have changed which `pass` did not print. Any unknown pass on an SCC may change callers.
pub fn note_callers(pass: &str, outcome: Outcome, is_on_scc: bool, compile: &mut Compile<'_>) {
    let name = pass.to_ascii_lowercase();
    let may_change_callers = match ON_CALL_GRAPH.iter().find(|(start, _)| name.starts_with(start)) {
        Some((_, changes_callers)) => *changes_callers && outcome != Outcome::Unchanged,
        None => is_on_scc,
    };
    if may_change_callers {
        compile.may_have_changed_any(ON_CALLEES);
    }
}

/// What a print is of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Nothing,
    Module,
    Functions,
    MachineFunction,
    /// Some blocks of a function: a loop, or a region as `structurizecfg` gets it.
    Blocks,
}

impl Shape {
    fn of(first_line: &[u8]) -> Self {
        match first_line {
            line if starts_with_any(line, &[MODULE_ID, SOURCE_NAME, "target "]) => Self::Module,
            line if starts_with_any(line, &FUNCTION_STARTS) || line.starts_with(b"declare ") => {
                Self::Functions
            }
            line if line.starts_with(MACHINE_CODE.as_bytes()) => Self::MachineFunction,
            line if starts_with_any(line, &LOOP_HEADINGS) => Self::Blocks,
            line if starts_with_any(line, &["  ", "; <label>"]) || label_of(line).is_some() => {
                Self::Blocks
            }
            _ => Self::Nothing,
        }
    }

    /// Whether `line`, which is in no function and is not the first, goes on with a print of this shape.
    fn admits(self, line: &[u8]) -> bool {
        match self {
            Self::Module => {
                starts_with_any(line, &IN_MODULE) && !line.starts_with(MODULE_ID.as_bytes())
            }
            Self::Functions | Self::Blocks => Self::of(line) == self,

            Self::MachineFunction | Self::Nothing => false,
        }
    }
}

fn label_of(line: &[u8]) -> Option<&[u8]> {
    let end = if line.starts_with(b"\"") {
        memmem::find(line, b"\":")? + 1
    } else {
        memchr::memchr(b':', line)?
    };
    let (label, rest) = (&line[..end], line[end + 1..].trim_ascii_start());
    ((label.starts_with(b"\"") || !label.contains(&b' '))
        && (rest.is_empty() || rest.starts_with(b";")))
    .then_some(label)
}

/// Reads the prints of one log, one after another.
#[derive(Default)]
pub struct LlvmPrints {
    /// `None` if each print has a file of its own.
    is_heading: Option<fn(&[u8]) -> bool>,
    text: Vec<u8>,
    shape: Shape,
    is_whole: bool,
    functions_in_module: usize,
    /// The function of the last print, if that was of one function or one loop.
    last_function: Option<String>,
    loops: KnownBlocks,
    /// The pass that is being read runs on the call graph.
    pub is_on_scc: bool,
    /// Such a pass has run since the last pass of the module.
    is_in_call_graph_walk: bool,
    /// The last print of a module has fewer functions than the one before.
    has_lost_function: bool,
    /// The last print after a pass was of machine IR.
    follows_machine_ir: bool,
}

impl LlvmPrints {
    pub fn new(is_heading: fn(&[u8]) -> bool) -> Self {
        Self { is_heading: Some(is_heading), ..Self::default() }
    }

    /// Reads the print that begins at the current line.
    pub fn read(&mut self, log: &mut Log<'_>) -> Result<Shape> {
        let mut has_no_function = false;
        while let Some(line) = log.line().filter(|line| line.is_empty() || *line == NO_FUNCTION) {
            has_no_function |= !line.is_empty();
            log.advance()?;
        }
        let (shape, is_heading) = (log.line().map_or(Shape::Nothing, Shape::of), self.is_heading);
        let (mut is_first, mut is_in_function) = (shape != Shape::Nothing, false);
        log.take_while(&mut self.text, |line| {
            if is_in_function && (line.is_empty() || line[0] == b' ') {
                return true;
            }
            let belongs = is_in_function
                || std::mem::take(&mut is_first)
                || line.is_empty()
                || shape.admits(line);
            if !belongs || is_heading.is_some_and(|is_heading| is_heading(line)) {
                return false;
            }
            is_in_function = match is_in_function {
                true => line != b"}" && !line.starts_with(b"# End machine code"),
                false => starts_with_any(line, &["define ", MACHINE_CODE]),
            };
            true
        })?;
        self.shape = shape;
        self.is_on_scc |= has_no_function;
        let is_empty = has_no_function && shape == Shape::Nothing;
        self.is_whole =
            !is_in_function && (!log.is_at_end() || is_empty || self.is_whole_at_end(log));
        if shape == Shape::Module {
            let functions = count(&self.text, "\ndefine ");
            self.has_lost_function =
                functions < std::mem::replace(&mut self.functions_in_module, functions);
        }
        Ok(shape)
    }

    /// Whether the print, which is the last thing in `log`, shows no sign of being cut between two functions.
    fn is_whole_at_end(&self, log: &Log<'_>) -> bool {
        let is_closed = self.text.ends_with(b"}\n") || self.text.ends_with(b")\n");
        match self.shape {
            Shape::Nothing => false,
            Shape::MachineFunction => true,
            Shape::Functions => is_closed,
            Shape::Blocks => !log.ends_within_line() && is_whole_loop(&self.text),
            Shape::Module => {
                let numbers = || numbered_ids(&self.text);
                let is_definition = |id: &Range<usize>| self.text[id.end..].starts_with(b" = ");
                let defined = HashSet::<_>::from_iter(
                    numbers().filter(is_definition).map(|id| &self.text[id]),
                );
                // Attributes and metadata come last.
                let has_all_functions =
                    count(&self.text, "\ndefine ") >= self.functions_in_module.max(1);
                (is_closed || !log.ends_within_line())
                    && (has_all_functions || !defined.is_empty())
                    && numbers().all(|id| defined.contains(&self.text[id]))
            }
        }
    }

    /// Says that a loop which comes next may be of any function.
    pub fn forget_function(&mut self) {
        self.last_function = None;
    }

    /// The id and the source file in the first lines of the print, if that is of a module and has more than those.
    pub fn module_names(&self) -> Option<[Option<String>; 2]> {
        if self.shape != Shape::Module || (!self.is_whole && lines(&self.text).nth(2).is_none()) {
            return None;
        }
        Some([MODULE_ID, SOURCE_NAME].map(|start| {
            let quoted =
                lines(&self.text).take(2).find_map(|line| line.strip_prefix(start.as_bytes()))?;
            let name = String::from_utf8_lossy(quoted).trim_matches(['"', '\'']).to_owned();
            (!name.is_empty() && name != "<stdin>").then_some(name)
        }))
    }

    /// Adds the print that was read last. `scope` has the functions that its heading names.
    pub fn record(
        &mut self,
        moment: Moment<'_>,
        scope: &[&str],
        identity: &Identity<'_>,
        log: &Log<'_>,
        importer: &mut Importer<'_>,
    ) -> Result<()> {
        let (text, language) =
            (&self.text[..], if self.shape == Shape::MachineFunction { &MACHINE_IR } else { &IR });
        let named = scope.last().copied();
        let functions =
            if self.shape == Shape::Functions { functions_of(text) } else { Vec::new() };
        let function = match self.shape {
            Shape::Module => None,
            Shape::MachineFunction => machine_function(text)
                .map(|name| if name.is_empty() { UNNAMED.to_owned() } else { name }),
            Shape::Functions if functions.len() == 1 => Some(functions[0].0.clone()),
            // The old pass manager does not name their function. It has just run a pass such as `lcssa` on that.
            Shape::Blocks => named.map(str::to_owned).or(self.last_function.take()),
            Shape::Functions | Shape::Nothing => named.map(str::to_owned),
        };
        let print = Print { moment, part: function.as_deref(), language, text };
        match (self.shape, moment) {
            _ if !self.is_whole => importer.add_cut(identity, print, log)?,
            (Shape::Module | Shape::MachineFunction, _) => {
                let compile = importer.compile_for(identity, print)?;
                if print.part == Some(UNNAMED) {
                    compile.doubt(
                        print.part,
                        "the log does not say which of the functions with no name a pass ran on",
                    )?;
                }
                let is_module = self.shape == Shape::Module;
                // Under `-print-changed`, `llc` prints none of its passes on LLVM IR.
                if !is_module {
                    compile.note_earlier_passes(print.part)?;
                }
                compile.set_scope(if is_module { scope } else { &[] });
                // LLVM erases the functions that the inliner has emptied when its walk ends, and prints nothing then.
                if is_module
                    && self.has_lost_function
                    && self.is_in_call_graph_walk
                    && !self.is_on_scc
                {
                    compile.add_unseen_step(None, ON_CALLEES)?;
                }
                compile.add(print)?;
                // Such a pass, as the machine outliner, prints only LLVM IR, whatever it does to machine IR.
                if is_module
                    && scope.is_empty()
                    && self.follows_machine_ir
                    && matches!(moment, Moment::After(_))
                {
                    compile.may_have_changed_any(ON_MODULE);
                }
                self.is_in_call_graph_walk &= !is_module || !scope.is_empty();
            }
            (Shape::Functions, _) => {
                let compile = importer.compile(identity)?;
                for (name, place) in &functions {
                    let text = if functions.len() == 1 { text } else { &text[place.clone()] };
                    let outcome = compile.add(Print { part: Some(name), text, ..print })?;
                    if let Moment::After(pass) = moment {
                        note_callers(pass, outcome, self.is_on_scc, compile);
                    }
                }
            }
            (Shape::Blocks, Moment::After(pass)) => {
                let (outcome, header) = self.loops.outcome_of(text);
                let (outcome, extension) = (Some(outcome), FRAGMENT.into());
                let line = Line {
                    outcome,
                    extension,
                    text: header.map(Into::into),
                    ..Line::new(Kind::Pass, pass)
                };
                importer.compile(identity)?.add_unprinted(
                    print.part,
                    line,
                    Some((IR.extension, text)),
                )?;
            }
            // A pass of the new pass manager always prints what it ran on, unless the option has asked for less.
            (Shape::Nothing, Moment::After(pass)) if named.is_some() => {
                let line = Line { outcome: Some(Outcome::Done), ..Line::new(Kind::Pass, pass) };
                importer.compile(identity)?.add_unprinted(named, line, None)?;
            }
            (Shape::Blocks, Moment::Before(pass)) => {
                importer.compile(identity)?.add_loop_before(pass, print, header_of(text))?
            }
            (Shape::Blocks | Shape::Nothing, _) => {}
        }
        if matches!(
            (self.shape, moment),
            (Shape::Module | Shape::Functions, _) | (Shape::Blocks, Moment::Before(_))
        ) {
            self.loops.replace_text(&mut self.text);
        }
        self.last_function = function;
        self.is_in_call_graph_walk |= self.is_on_scc;
        if matches!(moment, Moment::After(_)) && self.shape != Shape::Module {
            self.follows_machine_ir = self.shape == Shape::MachineFunction;
        }
        Ok(())
    }
}

/// Tells whether a pass changed a loop, from the blocks that the log has shown of the loop's function.
#[derive(Default)]
struct KnownBlocks {
    /// The last print of a function or a module, or of a loop before a pass.
    text: Vec<u8>,
    /// The blocks of `text` and of the loops since. Few prints are followed by a loop, so this is filled late.
    hashes: HashSet<Hash>,
    /// The header of the last loop since `text`, and whether any of those loops has changed.
    last_header: Option<String>,
    has_changed: bool,
}

impl KnownBlocks {
    fn replace_text(&mut self, text: &mut Vec<u8>) {
        std::mem::swap(&mut self.text, text);
        (self.hashes, self.last_header, self.has_changed) = Default::default();
    }

    /// Also returns the label of the loop's header.
    fn outcome_of(&mut self, print: &[u8]) -> (Outcome, Option<String>) {
        if self.hashes.is_empty() {
            self.hashes = block_hashes(&self.text).collect();
        }
        let header = header_of(print);
        let new_blocks = block_hashes(print).filter(|hash| self.hashes.insert(*hash)).count();
        // A change to one loop may renumber the values of another.
        let is_comparable = (header.is_some() && self.last_header == header)
            || !(self.has_changed || self.text.is_empty());
        self.has_changed |= new_blocks > 0;
        self.last_header.clone_from(&header);
        match new_blocks {
            0 => (Outcome::Unchanged, header),
            _ => (if is_comparable { Outcome::Changed } else { Outcome::Done }, header),
        }
    }
}

/// The label of the header of the loop in `print`.
fn header_of(print: &[u8]) -> Option<String> {
    let start = memmem::find(print, b"; Loop:\n").map_or(0, |at| at + 8);
    let header = lines(&print[start..]).find(|line| !line.is_empty()).and_then(label_of);
    header.map(|label| String::from_utf8_lossy(label).into_owned())
}

/// Whether `print` has every block that its loop branches to, and ends with the last instruction of a block.
fn is_whole_loop(print: &[u8]) -> bool {
    let labels = HashSet::<_>::from_iter(lines(print).filter_map(label_of));
    let exits = memmem::find(print, b"; Exit blocks").unwrap_or(print.len());
    let is_printed = |at: usize| {
        let name = print[at + 7..].split(|byte| b", \n".contains(byte)).next();
        name.is_some_and(|name| labels.contains(name))
    };
    let terminators = ["  br ", "  ret ", "  unreachable", "  resume ", "  ]"];
    memmem::find_iter(&print[..exits], b"label %").all(is_printed)
        && lines(print).last().is_some_and(|last| starts_with_any(last, &terminators))
}

fn block_hashes(text: &[u8]) -> impl Iterator<Item = Hash> {
    let (mut blocks, mut block) = (Vec::new(), Vec::new());
    for line in lines(text).chain([&b""[..]]) {
        if line.is_empty()
            || line == b"}"
            || starts_with_any(line, &LOOP_HEADINGS)
            || line.starts_with(b"define ")
        {
            blocks.extend((!block.is_empty()).then(|| fingerprint(&block)));
            block.clear();
        } else {
            block.extend_from_slice(line);
            block.push(b'\n');
        }
    }
    blocks.into_iter()
}

fn machine_function(text: &[u8]) -> Option<String> {
    let rest = lines(text).next()?.strip_prefix(MACHINE_CODE.as_bytes())?;
    let name = memmem::rfind(rest, b": ")
        .map_or(rest.strip_suffix(b":").unwrap_or(rest), |end| &rest[..end]);
    Some(String::from_utf8_lossy(name).into_owned())
}

/// Leaves out the slot indexes, such as `16B`. LLVM prints them only while that analysis is at hand.
fn machine_outline(text: &[u8]) -> Outline<'_> {
    let mut plain = Vec::with_capacity(text.len());
    for line in lines(text) {
        let rest = &line[line.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        plain.extend_from_slice(rest.strip_prefix(b"B\t").unwrap_or(line).trim_ascii_start());
        plain.push(b'\n');
    }
    Outline { definitions: Definitions::Lowered, ..Outline::flat(Hash::of(&plain)) }
}

/// The name and the place of each function that `text` defines, with the comment on its attributes.
fn functions_of(text: &[u8]) -> Vec<(String, Range<usize>)> {
    let later = memmem::find_iter(text, b"\ndefine ").map(|at| at + 1);
    let (mut functions, mut last_end) = (Vec::new(), 0);
    for define in text.starts_with(b"define ").then_some(0).into_iter().chain(later) {
        let (true, Some(at_sign)) = (define >= last_end, memchr::memchr(b'@', &text[define..]))
        else {
            continue;
        };
        let name = &text[define + at_sign + 1..];
        let name = match name.strip_prefix(b"\"") {
            Some(quoted) => quoted.split(|byte| b"\"\n".contains(byte)).next(),
            None => name.split(|byte| b"(\n".contains(byte)).next(),
        };
        let above =
            memchr::memrchr(b'\n', &text[..define.saturating_sub(1)]).map_or(0, |at| at + 1);
        let start = if above >= last_end && text[above..].starts_with(b"; Function Attrs:") {
            above
        } else {
            define
        };
        last_end = memmem::find(&text[define..], b"\n}\n").map_or(text.len(), |at| define + at + 3);
        functions.push((
            String::from_utf8_lossy(name.unwrap_or_default()).into_owned(),
            start..last_end,
        ));
    }
    functions
}

fn outline(text: &[u8]) -> Outline<'_> {
    let numbers = numbered_ids(text).map(|id| &text[id]).fold(Hash::default(), Hash::and);
    if starts_with_any(text, &FUNCTION_STARTS) {
        let refers = numbered_ids(text).next().is_some();
        let definitions = if refers { Definitions::Unprinted } else { Definitions::None };
        return Outline { own: fingerprint(text), numbers, definitions, nested: Vec::new() };
    }
    let (mut own, mut nested, mut end) = (Hash::default(), Vec::new(), 0);
    for (name, place) in functions_of(text) {
        own = own.and(&text[end..place.start]).and(name.as_bytes());
        end = place.end;
        nested.push((name, text[place].into()));
    }
    let tail = &text[end..];
    let starts =
        ["\nattributes #", "\n!"].iter().filter_map(|it| memmem::find(tail, it.as_bytes()));
    let definitions = Definitions::Printed(Hash::of(&tail[starts.min().unwrap_or(tail.len())..]));
    Outline { own: own.and(tail), numbers, definitions, nested }
}

/// The places of the ids of metadata and attribute groups, such as `!5` and `#2`.
fn numbered_ids(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut is_quoted = false;
    memchr::memchr3_iter(b'!', b'#', b'"', text).filter_map(move |at| {
        is_quoted ^= text[at] == b'"';
        let digits = text[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0 && !is_quoted && text[at] != b'"').then_some(at..at + 1 + digits)
    })
}

/// A hash of `text` with its [`numbered_ids`] counted afresh. LLVM numbers those differently for a function that it
/// prints alone, and whenever another function gains or loses one.
fn fingerprint(text: &[u8]) -> Hash {
    hash_renumbered(text, numbered_ids(text))
}
