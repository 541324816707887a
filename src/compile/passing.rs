//! What is particular to passes: counting runs, skipping, and printing the IR after them.

use super::Compile;
use super::complaint::Site;
use super::dumping::{Dump, Written};
use super::history::Kept;
use super::ir::{LentIr, Output};
use super::plan::Work;
use super::scope::{Entry, Scope, ScopeRole};
use crate::catalog::{DebugFlag, DumpType};
use crate::format::hash::Hash;
use crate::format::index::{Kind, Line, Outcome};
use crate::format::records::PassRun;
use crate::gate::FULL;
use crate::host_call::host_call;
use crate::stats::Meter;
use std::cell::LazyCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A failure lists this many of the passes before it.
const MAX_LISTED_PASSES: usize = 256;

pub(crate) struct Skipped;

pub(crate) struct OpenPass {
    pub(super) run: u32,
    pub(super) optional: bool,
    pub(super) extension: &'static str,
    is_text: bool,
    /// `PASSES` and the dump types ask for the IR after it.
    is_dumped: bool,
    /// For `VERIFY_PROGRESS`.
    digest_before: Option<Hash>,
}

impl OpenPass {
    fn dump<'a>(&self, label: &'a str) -> Dump<'a> {
        let ty = if self.is_text { DumpType::PASS_IR_TEXT } else { DumpType::PASS_IR_BC };
        Dump {
            ty,
            label,
            run: self.run,
            extension: self.extension,
            is_text: self.is_text,
            is_input: false,
        }
    }
}

#[derive(Default)]
pub(super) struct PassLog {
    runs: BTreeMap<String, u32>,
    optional_runs: u64,
    pub(super) latest: VecDeque<PassRun>,
    pub(super) earlier: u64,
}

impl PassLog {
    fn push(&mut self, name: &str, run: u32, outcome: Outcome) {
        if self.latest.len() == MAX_LISTED_PASSES {
            self.latest.pop_front();
            self.earlier += 1;
        }
        self.latest.push_back(PassRun { name: name.to_owned(), run, part: None, outcome });
    }
}

pub(super) fn print(ir: &dyn LentIr) -> Output {
    host_call(|| ir.print()).and_then(|output| output)
}

impl Compile {
    /// Skipped runs count like the others, so `dce:2` means the same pass under any setting.
    pub(crate) fn open_pass(
        self: &Arc<Self>,
        name: &str,
        optional: bool,
        extension: &'static str,
        is_text: bool,
        ir: &dyn LentIr,
        site: Site,
    ) -> Result<Option<Box<Scope>>, Skipped> {
        let Some(_overhead) = self.enter() else { return Ok(None) };
        let (run, position) = {
            let log = &mut self.state.lock().passes;
            log.optional_runs += u64::from(optional);
            let runs = log.runs.entry(name.to_owned()).or_default();
            *runs = runs.saturating_add(1);
            (*runs, log.optional_runs)
        };
        let mut pass =
            OpenPass { run, optional, extension, is_text, is_dumped: false, digest_before: None };
        if self.plan.has(Work::CHOSEN) {
            self.context.watch.pass_began(&self.settings, name, run);
            if self.skips(name, &pass, position) {
                self.record_skip(name, run);
                return Err(Skipped);
            }
            pass.is_dumped = self.dumps_pass(name, &pass);
            self.before_pass(name, &mut pass, ir);
        }
        Ok(self.open_scope(name, ScopeRole::Pass(pass), site))
    }

    fn skips(&self, name: &str, pass: &OpenPass, position: u64) -> bool {
        let (reporter, run, shader) = (&self.context.reporter, pass.run, &self.name);
        if let Some(pattern) =
            self.settings.skip.iter().find(|pattern| pattern.matches(name, run, None))
        {
            if pass.optional {
                let text =
                    || format!("SKIP={pattern} skips passes, first {name}:{run} of {shader}");
                reporter.once(&format!("skip {pattern}"), text);
                return true;
            }
            let text =
                || format!("SKIP={pattern} cannot skip {name}, which is not an optional pass");
            reporter.once(&format!("required {pattern}"), text);
        }
        let limit = self.settings.pass_limit.filter(|limit| pass.optional && position > *limit);
        if let Some(limit) = limit {
            reporter.once("limit", || {
                format!("PASS_LIMIT={limit} skips passes, first {name}:{run} of {shader}")
            });
        }
        limit.is_some()
    }

    fn record_skip(&self, name: &str, run: u32) {
        let depth = {
            let mut state = self.state.lock();
            state.passes.push(name, run, Outcome::Skipped);
            state.scopes.depth()
        };
        self.record(|| {
            let meter = Meter::start();
            meter.stop();
            let line = self.timed(Line::new(Kind::Pass, name), meter);
            Line {
                run: Some(run),
                optional: true,
                outcome: Some(Outcome::Skipped),
                depth: Some(depth),
                ..line
            }
        });
    }

    fn dumps_pass(&self, name: &str, pass: &OpenPass) -> bool {
        let filter = &self.settings.passes;
        if !filter.is_empty() && !filter.iter().any(|pattern| pattern.matches(name, pass.run, None))
        {
            return false;
        }
        let dump = pass.dump(name);
        let other = if pass.is_text { DumpType::PASS_IR_BC } else { DumpType::PASS_IR_TEXT };
        if self.settings.location(dump.ty).is_empty() && !self.settings.location(other).is_empty() {
            self.context.reporter.once("pass form", || {
                format!("passes such as {name} print as {}, which DUMP lacks; `pass_ir` gives both forms", dump.ty)
            });
        }
        self.reaches(dump.ty, pass.is_text)
    }

    fn before_pass(&self, name: &str, pass: &mut OpenPass, ir: &dyn LentIr) {
        let before = LazyCell::new(|| print(ir));
        if self.plan.has(Work::VERIFIES_PROGRESS) {
            pass.digest_before = before.as_deref().ok().map(Hash::of);
        }
        let wants_before = pass.is_dumped && self.settings.flag(DebugFlag::DUMP_BEFORE_PASSES);
        if wants_before && !self.is_last_dump(pass.extension, &before) {
            self.dump_and_record(&pass.dump(&format!("before-{name}")), &before);
        }
    }

    /// Prints the IR for whoever wants it. Gives its dump, and the IR of a pass that was left early.
    pub(super) fn after_pass(
        &self,
        entry: &Entry,
        pass: &OpenPass,
        outcome: &mut Outcome,
        ir: Option<&dyn LentIr>,
    ) -> (Written, Option<Output>) {
        let mut result = (Written::default(), None);
        if let Some(ir) = ir {
            let after = LazyCell::new(|| print(ir));
            self.write_owed_ir(entry, || &after);
            let digest = || after.as_deref().ok().map(Hash::of);
            if let Some(before) =
                pass.digest_before.filter(|_| FULL && *outcome == Outcome::Unchanged)
            {
                if digest().is_some_and(|after| after != before) {
                    *outcome = Outcome::Misreported;
                    self.context.reporter.detail(&format!("misreported {}", entry.name), || {
                        format!(
                            "{} changed the IR of {} and reported no change",
                            entry.title(),
                            self.name
                        )
                    });
                }
            }
            if FULL && pass.is_dumped && *outcome != Outcome::Unchanged {
                // A pass that does not say is judged by what it prints.
                if *outcome == Outcome::Done && self.is_last_dump(pass.extension, &after) {
                    *outcome = Outcome::Unchanged;
                } else {
                    result.0 = self.write_dump(
                        &pass.dump(&entry.name),
                        after.as_deref().map_err(String::as_str),
                    );
                }
            }
            if self.plan.has(Work::HISTORY)
                && !matches!(*outcome, Outcome::Unchanged | Outcome::Failed)
            {
                let snapshot =
                    if pass.is_dumped { None } else { host_call(|| ir.snapshot()).unwrap_or(None) };
                self.keep_history(
                    entry,
                    snapshot.map_or_else(|| Kept::Printed(after.clone()), Kept::Clone),
                );
            }
            if *outcome == Outcome::Left && self.plan.has(Work::SAVES_FAILURE) {
                result.1 = Some(after.clone());
            }
        }
        let is_as_before = matches!(*outcome, Outcome::Unchanged | Outcome::Abandoned);
        if self.plan.has(Work::CHOSEN) && !pass.is_dumped && !is_as_before {
            self.forget_last_dump(pass.extension);
        }
        self.state.lock().passes.push(&entry.name, pass.run, *outcome);
        result
    }
}
