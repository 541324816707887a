//! Opening and closing stages and passes.

use super::Compile;
use super::complaint::{Complaint, Site};
use super::current;
use super::failing::Blame;
use super::ir::LentIr;
use super::passing::OpenPass;
use super::plan::Work;
use crate::format::index::{Kind, Line, Outcome};
use crate::stats::{Meter, NodeId, Reading, ScopeKind, Tally, thread_number};
use std::sync::Arc;

pub(crate) enum ScopeRole {
    Stage,
    Pass(OpenPass),
}

/// How the host ended a stage or pass.
pub(crate) enum Ending {
    /// With what it said of changing the IR.
    Returned(Option<bool>),
    Failed(Complaint),
    Abandoned,
    /// By `?`, `return`, `break` or a panic.
    Dropped,
}

/// An open stage or pass, owned by its guard.
pub(crate) struct Scope {
    compile: Arc<Compile>,
    entry: Entry,
    role: ScopeRole,
    depth: u32,
    meter: Meter,
    began_in_panic: bool,
}

/// What the compile knows of an open scope.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) id: u64,
    pub(super) name: Arc<str>,
    /// For a pass: its run, and the extension of its IR.
    pub(super) pass: Option<(u32, &'static str)>,
    pub(super) site: Site,
    thread: u32,
    node: NodeId,
}

impl Entry {
    /// `parse`, or `dce:2` as in `SKIP`.
    pub(super) fn title(&self) -> String {
        match self.pass {
            Some((run, _)) => format!("{}:{run}", self.name),
            None => self.name.to_string(),
        }
    }
}

#[derive(Default)]
pub(super) struct Scopes {
    /// Oldest first. Each thread's entries nest.
    open: Vec<Entry>,
    opened: u64,
    /// The outermost scopes, summed: those on the thread that began the compile, and the others.
    at_home: Reading,
    elsewhere: Reading,
    pub(super) tally: Tally,
}

impl Scopes {
    fn on_thread(&self, thread: u32) -> impl DoubleEndedIterator<Item = &Entry> {
        self.open.iter().filter(move |entry| entry.thread == thread)
    }

    pub(super) fn depth(&self) -> u32 {
        self.on_thread(thread_number()).count() as u32
    }

    /// The innermost scope of this thread, or else of any.
    pub(super) fn innermost(&self) -> Option<&Entry> {
        self.on_thread(thread_number()).next_back().or(self.open.last())
    }

    /// The whole compile. Its meter sees one thread, so the scopes of the others are added.
    pub(super) fn total(&self, meter: Meter) -> Reading {
        let whole = meter.stop();
        if meter.thread == thread_number() {
            let mut total = whole;
            total.add(Reading { ns: 0, dump_ns: 0, ..self.elsewhere });
            return Reading { ns: whole.ns.saturating_sub(self.elsewhere.dump_ns), ..total };
        }
        let mut total = self.at_home;
        total.add(self.elsewhere);
        Reading { ns: whole.ns.saturating_sub(total.dump_ns), ..total }
    }
}

impl Compile {
    #[cold]
    pub(crate) fn open_scope(
        self: &Arc<Self>,
        name: &str,
        role: ScopeRole,
        site: Site,
    ) -> Option<Box<Scope>> {
        let _overhead = self.enter()?;
        let (kind, pass) = match &role {
            ScopeRole::Stage => (ScopeKind::Stage, None),
            ScopeRole::Pass(pass) => (ScopeKind::Pass, Some((pass.run, pass.extension))),
        };
        let thread = thread_number();
        let mut state = self.state.lock();
        let scopes = &mut state.scopes;
        let node = match self.plan.reports.is_empty() {
            true => NodeId::TOTAL,
            false => {
                let parent = scopes.innermost().map_or(NodeId::TOTAL, |entry| entry.node);
                scopes.tally.node(parent, kind, name)
            }
        };
        scopes.opened += 1;
        let entry = Entry { id: scopes.opened, name: name.into(), pass, site, thread, node };
        let depth = scopes.depth();
        scopes.open.push(entry.clone());
        state.capture.scope_opened(&entry);
        drop(state);
        current::enter(self);
        let began_in_panic = std::thread::panicking();
        Some(Box::new(Scope {
            compile: self.clone(),
            entry,
            role,
            depth,
            meter: Meter::start(),
            began_in_panic,
        }))
    }
}

impl Scope {
    /// `ir` is the IR after a pass, where the host still has it.
    #[cold]
    #[inline(never)]
    pub(crate) fn close(self: Box<Self>, ending: Ending, ir: Option<&dyn LentIr>) {
        // Declared first, so that freeing the scope is still counted as ours.
        let Some(_overhead) = self.compile.enter() else { return };
        let scope = self;
        let Self { compile, entry, role, depth, meter, began_in_panic } = &*scope;
        let reading = meter.stop();
        let (mut outcome, complaint) = match ending {
            Ending::Returned(None) => (Outcome::Done, None),
            Ending::Returned(Some(true)) => (Outcome::Changed, None),
            Ending::Returned(Some(false)) => (Outcome::Unchanged, None),
            Ending::Abandoned => (Outcome::Abandoned, None),
            Ending::Failed(complaint) => (Outcome::Failed, Some(complaint)),
            Ending::Dropped if std::thread::panicking() && !began_in_panic => {
                (Outcome::Failed, Some(compile.panic_complaint(entry.site)))
            }
            Ending::Dropped => (Outcome::Left, None),
        };
        // The error is on disk before any printer runs.
        let hooks = complaint
            .and_then(|complaint| compile.save_failure(complaint, Some(entry), ir.is_some()));
        let mut after = None;
        if let ScopeRole::Pass(pass) = role {
            after = Some(compile.after_pass(entry, pass, &mut outcome, ir));
        }
        if let Some(hooks) = hooks {
            compile.complete_failure(hooks);
        }
        let (dump, left_ir) = after.unwrap_or_default();
        compile.record(|| {
            let line = match role {
                ScopeRole::Stage => Line::new(Kind::Stage, &entry.name),
                ScopeRole::Pass(pass) => Line {
                    run: Some(pass.run),
                    optional: pass.optional,
                    ..Line::new(Kind::Pass, &entry.name)
                },
            };
            let line = Line { outcome: Some(outcome), depth: Some(*depth), ..dump.onto(line) };
            compile.measured(compile.timed(line, *meter), reading)
        });
        current::leave(compile);

        let mut state = compile.state.lock();
        let super::state::State { scopes, capture, .. } = &mut *state;
        scopes.open.retain(|open| open.id != entry.id);
        if entry.node != NodeId::TOTAL {
            scopes.tally.add(entry.node, 1, reading);
        }
        if *depth == 0 {
            let is_home = meter.thread == compile.meter.thread;
            (if is_home { &mut scopes.at_home } else { &mut scopes.elsewhere }).add(reading);
        }
        if compile.plan.has(Work::SAVES_FAILURE)
            || outcome == Outcome::Left
            || capture.left.is_some()
        {
            let left =
                (outcome == Outcome::Left).then(|| Blame { entry: entry.clone(), ir: left_ir });
            capture.scope_closed(entry, left, scopes.innermost());
        }
    }
}
