//! [`Compile`] decides what each print of the IR shows of its pass.
//!
//! A compiler prints only what a pass ran on: the module, one function or one loop. To diff each print against the
//! last one of its kind would blame the wrong pass. Here `sroa` would get the work of `globalopt`, and `globaldce`
//! that of `sroa`:
//!
//! ```text
//! the log                      the shader's own steps        the part `f`
//! after early-cse on f                                       early-cse:1
//! after globalopt on module    passes-on-functions:1         globalopt:1
//!                              globalopt:1
//! after sroa on f                                            sroa:1
//! after globaldce on module    passes-on-functions:2
//!                              before-globaldce
//!                              globaldce:1, unchanged
//! ```
//!
//! So each function is a part, and a print of the module is cut into its functions too. A pass that changed one of
//! those becomes a step of that part as well. The module's own sequence gets an edit with no dump wherever its
//! functions have changed, which tells every reader that the next diff has more than one author.
//!
//! The invariant is that a pass is `changed` or `unchanged` only if two prints prove it. Otherwise it is `done`, and
//! a step with no dump stands before it.

mod ending;
mod outcome;
mod printing;

use super::print::{Definitions, Moment, Print};
use super::selection::NamedPasses;
use super::writer::{CompileWriter, NewFile, NewStep, RunWriter, entry_of};
use anyhow::Result;
use printing::Printing;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{FRAGMENT, Kind, Line, Outcome, PRINTS_BEFORE_PASSES};
use shaderdump_format::names::before_label;
use shaderdump_store::Status;
use std::collections::{HashMap, HashSet};

/// Real IRs nest two or three deep.
pub const MAX_NESTING: u32 = 8;
pub const ON_MODULE: &str = "passes-on-module";
const UNPRINTED_PASSES: &str = "unprinted-passes";

/// The last dump of one sequence in one language.
#[derive(Clone, Copy)]
struct LastDump {
    extension: &'static str,
    text: Hash,
    own: Hash,
    numbers: Hash,
    definitions: Definitions,
    has_nested: bool,
    is_printed_alone: bool,
    /// The [`Compile::changes`] at which the dump was last seen to be current.
    seen_at: u64,
}

#[derive(Default)]
struct Sequence {
    last: Vec<LastDump>,
    /// The [`Compile::changes`] of the last change.
    changed_at: u64,
    /// A step since the last dump may have changed the IR, and shows at most a piece of it.
    has_unseen_step: bool,
    /// The [`Compile::changes`] at which the sequence last got a step for [`Compile::unseen`].
    told_at: u64,
    /// The log may print several things under this name.
    has_namesakes: bool,
}

/// Where a print stands within a larger one.
#[derive(Clone, Copy)]
struct Nesting {
    /// The run of the pass in the outermost sequence, which the others share.
    run: u32,
    depth: u32,
    /// Passes that the log lacks may have run since the last print.
    follows_gap: bool,
}

pub struct Compile<'w> {
    pub writer: CompileWriter<'w>,
    sequences: HashMap<String, Sequence>,
    /// Counts the changes to any sequence, and so serves as a clock.
    changes: u64,
    /// The last time at which a step may have changed any function, and what such steps are called in a function.
    unseen: (u64, &'static str),
    /// The first pass, and the hash of what it left.
    first: Option<(String, Hash)>,
    /// The parts in the print that is being recorded.
    parts_in_print: HashSet<String>,
    /// The functions that the heading of that print names, if it is of the whole module, and those of all such headings.
    scope: Vec<String>,
    in_any_scope: HashSet<String>,
    last_pass: Option<StepId>,
    /// The first error, and the pass before it.
    error: Option<(String, Option<StepId>)>,
    has_failed: bool,
    /// A pass that the log says has begun, and not that it has ended, with its part.
    pub open_pass: Option<(String, Option<String>)>,
    /// The log has printed the IR after some pass.
    reports_ends: bool,
    /// How the compile ends if no error or crash follows. `None` if the log does not say.
    pub end: Option<Status>,
    /// The passes so far, for as long as the log may have only some that were chosen by name.
    pub chosen_passes: Option<NamedPasses>,
    pub printing: Printing,
}

impl<'w> Compile<'w> {
    pub fn begin(run: &'w RunWriter, name: &str, hash: Hash) -> Result<Self> {
        let (sequences, changes, unseen, first, parts_in_print) = Default::default();
        let (last_pass, error, has_failed, open_pass, reports_ends, end) = Default::default();
        let writer = CompileWriter::begin(run, name, hash)?;
        Ok(Self {
            writer,
            sequences,
            changes,
            unseen,
            first,
            parts_in_print,
            scope: Vec::new(),
            in_any_scope: HashSet::new(),
            last_pass,
            error,
            has_failed,
            open_pass,
            reports_ends,
            end,
            chosen_passes: None,
            printing: Printing::default(),
        })
    }

    /// Whether `print` is what this compile began with, so that the same shader is being compiled again.
    pub fn begins_again(&self, print: Print<'_>) -> bool {
        let (Some((pass, hash)), Moment::After(now)) = (&self.first, print.moment) else {
            return false;
        };
        let has_moved_on = |it: &Sequence| {
            it.last.iter().any(|last| last.text != *hash || last.seen_at < self.changes)
        };
        pass == now
            && print.part.is_none()
            && self.sequences.get("").is_some_and(has_moved_on)
            && Hash::of(print.text) == *hash
    }

    /// Says that prints of `part` may be of different things, so that no pass is blamed for their differences.
    pub fn doubt(&mut self, part: Option<&str>, why: &str) -> Result<()> {
        if std::mem::replace(&mut entry_of(&mut self.sequences, part).has_namesakes, true) {
            return Ok(());
        }
        self.say(Kind::Warning, why)
    }

    /// Adds a message or a warning.
    pub fn say(&mut self, kind: Kind, text: &str) -> Result<()> {
        self.writer.add(NewStep {
            part: None,
            line: Line { text: Some(text.into()), ..Line::new(kind, "") },
            file: None,
        })
    }

    /// Records that the log was printed with `option`, so that `diff` takes no other log's prints for differences.
    pub fn note_option(&mut self, option: &'static str) -> Result<()> {
        if self.printing.options.contains(&option) {
            return Ok(());
        }
        self.printing.options.push(option);
        self.writer.record(None, Line::new(Kind::PrintOption, option))
    }

    /// Adds a step for the passes before the first print of `part`, unless there has been one.
    pub fn note_earlier_passes(&mut self, part: Option<&str>) -> Result<()> {
        if self.chosen_passes.is_some() || !entry_of(&mut self.sequences, part).last.is_empty() {
            return Ok(());
        }
        self.add_unseen_step(part, UNPRINTED_PASSES)
    }

    /// Returns what the pass did to the IR of `print`.
    pub fn add(&mut self, print: Print<'_>) -> Result<Outcome> {
        if let (None, Moment::After(pass)) = (&self.first, print.moment) {
            self.first = Some((pass.to_owned(), Hash::of(print.text)));
        }
        let follows_gap = self.follows_gap(print.moment);
        if let Moment::After(pass) = print.moment {
            self.note_option("prints after passes")?;
            self.end_open_pass(Some(pass))?;
        }
        let run = match print.moment {
            Moment::After(pass) => self.count_pass(print.part, pass),
            Moment::Before(pass) => self.begin_pass(pass, print.part).map(|()| 0)?,
            Moment::Input => 0,
        };
        self.parts_in_print.clear();
        let (nesting, before) = (Nesting { run, depth: 0, follows_gap }, self.changes);
        let outcome = self.record(print, nesting)?;
        if print.part.is_none() {
            self.printing.note_whole_print();
        }
        // A function lists each pass that ran on it, though the module was printed.
        for name in std::mem::take(&mut self.scope) {
            let unchanged = self.sequences.get(&name).filter(|it| it.changed_at <= before);
            if let (Some(last), Moment::After(pass)) =
                (unchanged.and_then(|it| it.last.last().copied()), print.moment)
            {
                let run = self.writer.next_run(Some(&name), pass, run);
                self.add_unchanged(
                    Print { part: Some(&name), ..print },
                    Nesting { run, ..nesting },
                    last.text,
                    Definitions::None,
                )?;
            }
        }
        Ok(outcome)
    }

    /// Whether passes that the log lacks may have run between the last print and one at `moment`.
    fn follows_gap(&self, moment: Moment<'_>) -> bool {
        let is_open = |pass: &str| self.open_pass.as_ref().is_some_and(|(open, _)| open == pass);
        self.chosen_passes.is_some() && !matches!(moment, Moment::After(pass) if is_open(pass))
    }

    fn begin_pass(&mut self, pass: &str, part: Option<&str>) -> Result<()> {
        self.note_option(PRINTS_BEFORE_PASSES)?;
        // A pass on an SCC begins once for each of its functions.
        self.end_open_pass(self.reports_ends.then_some(pass))?;
        self.open_pass = Some((pass.to_owned(), part.map(str::to_owned)));
        Ok(())
    }

    /// Adds the open pass with no IR, unless it is called `going_on`. The log has no print after it, or it runs other
    /// passes and may have edited the IR first.
    fn end_open_pass(&mut self, going_on: Option<&str>) -> Result<()> {
        let Some((ended, part)) = self.open_pass.take_if(|(open, _)| Some(&**open) != going_on)
        else {
            return Ok(());
        };
        let reports_ends = self.reports_ends;
        let line = Line { outcome: Some(Outcome::Done), ..Line::new(Kind::Pass, &ended) };
        self.add_unprinted(part.as_deref(), line, None)?;
        self.reports_ends = reports_ends;
        Ok(())
    }

    /// Adds the print of a loop before `pass`. `header` is the label of the loop's first block.
    pub fn add_loop_before(
        &mut self,
        pass: &str,
        print: Print<'_>,
        header: Option<String>,
    ) -> Result<()> {
        let Print { part, language, text, moment } = print;
        self.begin_pass(pass, part)?;
        if self.follows_gap(moment) {
            self.add_unseen_step(part, UNPRINTED_PASSES)?;
        }
        let label = before_label(pass);
        let line = Line {
            run: Some(self.writer.next_run(part, &label, 1)),
            extension: FRAGMENT.into(),
            text: header.map(Into::into),
            ..Line::new(Kind::Dump, &label)
        };
        let file = NewFile {
            dump_type: FRAGMENT,
            extension: language.extension,
            bytes: text,
            hash: Hash::of(text),
        };
        self.writer.add(NewStep { part, line, file: Some(file) })
    }

    /// Says which functions the pass of the next print ran on, where that print is of the whole module all the same.
    pub fn set_scope(&mut self, functions: &[&str]) {
        self.scope = functions.iter().map(|name| (*name).to_owned()).collect();
        self.in_any_scope.extend(self.scope.iter().cloned());
    }

    /// Whether a change to `function` in a print of the module may be that of passes which a filter on functions hides.
    fn may_be_filtered_out(&self, function: &String) -> bool {
        let is_in_scope = match self.scope[..] {
            [] => self.in_any_scope.is_empty() || self.in_any_scope.contains(function),
            _ => self.scope.contains(function),
        };
        !is_in_scope && self.sequences.contains_key(function)
    }

    /// Notes that the last pass may have changed functions that it did not print. `name` stands for it in those.
    pub fn may_have_changed_any(&mut self, name: &'static str) {
        self.changes += 1;
        self.unseen = (self.changes, name);
    }

    /// Adds a step with no dump, which stands for changes to `part` that the log does not show.
    pub fn add_unseen_step(&mut self, part: Option<&str>, name: &str) -> Result<()> {
        entry_of(&mut self.sequences, part).has_unseen_step = true;
        let run = Some(self.writer.next_run(part, name, 1));
        let line = Line { run, outcome: Some(Outcome::Done), ..Line::new(Kind::Edit, name) };
        self.writer.add(NewStep { part, line, file: None })
    }

    fn count_pass(&mut self, part: Option<&str>, pass: &str) -> u32 {
        (self.open_pass, self.reports_ends) = (None, true);
        // Prints may be so large that the start of a whole log shows only a few passes.
        self.chosen_passes.take_if(|all| all.add(pass));
        // Under `-print-module-scope`, LLVM compares the whole module even where it prints nothing.
        if let Some(part) = part.filter(|_| self.in_any_scope.is_empty()) {
            self.printing.note_pass(part, pass);
        }
        let run = self.writer.next_run(part, pass, 1);
        self.last_pass = Some(StepId::new(pass, Some(run), part).owned());
        run
    }

    /// Adds a form of the shader that no pass is known to have made, such as its input or its code.
    pub fn add_artifact(
        &mut self,
        label: &str,
        part: Option<&str>,
        file: NewFile<'_>,
    ) -> Result<()> {
        let line = Line {
            run: Some(self.writer.next_run(part, label, 1)),
            ..Line::new(Kind::Dump, label)
        };
        self.writer.add(NewStep { part, line, file: Some(file) })
    }

    /// Adds a pass of which the log has at most a piece of the IR. `line` has its name and its outcome.
    pub fn add_unprinted(
        &mut self,
        part: Option<&str>,
        mut line: Line<'_>,
        piece: Option<(&str, &[u8])>,
    ) -> Result<()> {
        if piece.is_some() && self.follows_gap(Moment::After(&line.name)) {
            self.add_unseen_step(part, UNPRINTED_PASSES)?;
            line.outcome = Some(Outcome::Done);
        }
        self.end_open_pass(Some(&line.name))?;
        let (unseen_at, unseen_name) = self.unseen;
        let sequence = entry_of(&mut self.sequences, part);
        let seen_at = sequence.last.iter().map(|last| last.seen_at).max();
        line.text_only = line.outcome == Some(Outcome::Unchanged)
            && self.in_any_scope.is_empty()
            && sequence.last.last().is_some_and(|last| last.definitions == Definitions::Unprinted);
        if part.is_some() && seen_at.is_some_and(|at| unseen_at > at.max(sequence.told_at)) {
            sequence.told_at = self.changes;
            self.add_unseen_step(part, unseen_name)?;
        }
        if line.outcome != Some(Outcome::Unchanged) {
            match part {
                Some(_) => self.changes += 1,
                None => self.may_have_changed_any(ON_MODULE),
            }
            let sequence = entry_of(&mut self.sequences, part);
            (sequence.changed_at, sequence.has_unseen_step) = (self.changes, true);
        }
        let line = Line { run: Some(self.count_pass(part, &line.name)), ..line };
        let file = piece.map(|(extension, bytes)| NewFile {
            dump_type: FRAGMENT,
            extension,
            bytes,
            hash: Hash::of(bytes),
        });
        self.writer.add(NewStep { part, line, file })
    }
}
