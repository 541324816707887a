//! What a `Shader` handle points to: the whole shader, or one of its parts.

use super::artifact::{Emit, IrRef, Printout, note};
use super::error::{CompileError, Site};
use super::info::{CompileRequest, Subject, Work};
use super::overrides::{OverrideForm, Wanted};
use super::state::Compile;
use super::steps::Part;
use crate::catalog::DumpType;
use crate::gate::FULL;
use crate::host_call::host_call;
use crate::per_process::PerProcess;
use crate::settings::Settings;
use crate::stats::{CounterKind, Overhead, Topic};
use shaderdump_format::index::{Kind, Outcome};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

enum Owner {
    /// Empty only while the unit is dropped.
    Whole(PerProcess<Box<Compile>>),
    /// A part keeps its shader from ending by being dropped.
    PartOf(Arc<Unit>),
}

pub(crate) struct Unit {
    owner: Owner,
    pub(super) part: Part,
    /// As it was in the process that began it. Only the context differs in a forked child.
    subject: Arc<Subject>,
    pub(super) has_ended: Arc<AtomicBool>,
    began_in_panic: bool,
    /// What C knows it by. It is never 0, and never used twice.
    #[cfg(feature = "capi")]
    serial: usize,
}

/// One entry into a compile.
pub(super) struct Visit<'a> {
    pub(super) compile: &'a Compile,
    _overhead: Overhead,
}

impl Unit {
    fn new(owner: Owner, part: Part, subject: Arc<Subject>) -> Arc<Self> {
        let began_in_panic = std::thread::panicking();
        Arc::new(Self {
            owner,
            part,
            subject,
            has_ended: Arc::default(),
            began_in_panic,
            #[cfg(feature = "capi")]
            serial: {
                static UNITS: std::sync::atomic::AtomicUsize =
                    std::sync::atomic::AtomicUsize::new(1);
                UNITS.fetch_add(1, Relaxed)
            },
        })
    }

    pub(super) fn begin(beginning: CompileRequest<'_>) -> Arc<Self> {
        let compile = Compile::begin(beginning);
        let subject = compile.subject.clone();
        Self::new(Owner::Whole(PerProcess::starting_with(compile)), Part::WHOLE, subject)
    }

    #[cold]
    pub(crate) fn part(self: &Arc<Self>, name: &str) -> Arc<Self> {
        let _overhead = Overhead::begin();
        Self::new(Owner::PartOf(self.whole().clone()), self.part.inner(name), self.subject.clone())
    }

    pub(crate) fn whole(self: &Arc<Self>) -> &Arc<Self> {
        match &self.owner {
            Owner::Whole(_) => self,
            Owner::PartOf(whole) => whole,
        }
    }

    pub(super) fn visit(&self) -> Visit<'_> {
        let _overhead = Overhead::begin();
        Visit { compile: self.compile(), _overhead }
    }

    /// For a caller that holds an [`Overhead`] already.
    pub(super) fn compile(&self) -> &Compile {
        match &self.owner {
            Owner::Whole(compiles) => compiles.get_or_inherit(|parent| parent.after_fork()),
            Owner::PartOf(whole) => whole.compile(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.subject.name
    }

    #[inline(always)]
    pub(crate) fn settings(&self) -> &Settings {
        &self.subject.settings
    }

    #[cold]
    pub(crate) fn cache_key(&self) -> u64 {
        self.settings().cache_key(&self.subject.setup.layers.catalog)
    }

    #[cold]
    pub(crate) fn wants(&self, ty: DumpType) -> bool {
        self.subject.wants(ty)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn dump_lazily(&self, ty: DumpType, make: impl FnOnce(Emit<'_>)) {
        if !self.wants(ty) {
            return;
        }
        let visit = self.visit();
        let dumper = &visit.compile.dumper;
        let made = host_call(|| {
            make(&mut |label, artifact| dumper.dump_artifact(ty, &self.part, label, artifact))
        });
        if let Err(cause) = made {
            dumper.dump_note(ty, &self.part, &cause);
        }
    }

    /// An IR that the host hands over outside any pass.
    #[cold]
    pub(crate) fn dump_ir(&self, ty: DumpType, label: &str, ir: IrRef<'_>) {
        let visit = self.visit();
        let ir = Printout::new(ir);
        if FULL {
            visit.compile.dumper.dump_ir(ty, &self.part, label, &ir);
        }
        visit.compile.capture.keep_in_history(&self.part, label, 1, &ir);
    }

    #[cold]
    pub(crate) fn folder_for_tool(&self) -> Option<PathBuf> {
        self.visit().compile.dumper.folder_for_tool(&self.part)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn message(&self, kind: Kind, text: impl FnOnce() -> String) {
        if self.wants(DumpType::DBG_MSG_TEXT) {
            let visit = self.visit();
            self.write_message(
                visit.compile,
                kind,
                &host_call(text).unwrap_or_else(|cause| note(&cause)),
            );
        }
    }

    fn write_message(&self, compile: &Compile, kind: Kind, text: &str) {
        let step = compile.steps.innermost(&self.part).filter(|step| self.part.holds(&step.part));
        let title = step.as_ref().map_or("", |step| &step.title);
        compile.messages.add(&compile.dumper, kind, &self.part, title, text);
        if self.has_ended.load(Relaxed) {
            compile.messages.save(&compile.dumper, &self.part);
        }
    }

    pub(crate) fn counts(&self, kind: CounterKind) -> bool {
        let topic = if kind == CounterKind::Counter { Topic::Counters } else { Topic::Metrics };
        self.subject.plan.reports_on(topic)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn count(&self, kind: CounterKind, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        if !self.counts(kind) {
            return;
        }
        let visit = self.visit();
        let mut count = |name: &str, value: f64| {
            if value.is_finite() {
                visit.compile.statistics.count(&self.part, kind, name, value);
            }
        };
        if let Err(cause) = host_call(|| make(&mut count)) {
            let text = || format!("a statistic of {} is missing: {cause}", self.name());
            visit.compile.subject.reporter().once("count", text);
        }
    }

    pub(crate) fn keeps_attachments(&self) -> bool {
        self.subject.plan.has(Work::KEEPS_INPUT)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn attach_lazily(&self, make: impl FnOnce(Emit<'_>)) {
        if !self.keeps_attachments() {
            return;
        }
        let visit = self.visit();
        let attach = |label: &str, extension: &str, bytes: &[u8]| {
            visit.compile.capture.attach(&self.part, label, extension, bytes);
        };
        let made = host_call(|| {
            make(&mut |label, artifact| attach(label, artifact.extension, &artifact.to_bytes()))
        });
        if let Err(cause) = made {
            attach("note", "txt", note(&cause).as_bytes());
        }
    }

    /// The input and the attachments, if they are kept.
    #[cfg(feature = "gpu")]
    pub(crate) fn inputs(&self) -> Option<super::capture::CompileInputs> {
        self.visit().compile.capture.inputs()
    }

    /// The bytes that replace an artifact, in `form`.
    #[cold]
    pub(crate) fn take_override(
        &self,
        label: &str,
        extension: &str,
        form: OverrideForm,
    ) -> Option<Vec<u8>> {
        if !self.settings().steers() {
            return None;
        }
        let (visit, wanted) = (self.visit(), Wanted { part: &self.part, label, extension, form });
        let taken = visit.compile.overrides.take(wanted)?;
        visit.compile.capture.note_override(wanted, &taken);
        Some(taken.bytes)
    }

    #[cold]
    pub(crate) fn fail(&self, complaint: CompileError, ir: Option<IrRef<'_>>) {
        let visit = self.visit();
        let ir = ir.map(Printout::new);
        visit.compile.fail(&self.part, complaint, ir.as_ref());
    }

    #[cold]
    pub(crate) fn failure_folder(&self) -> Option<PathBuf> {
        self.visit().compile.capture.folder().map(Path::to_owned)
    }

    /// From the panic hook. It fails the shader only if nothing will unwind and do so.
    pub(crate) fn note_panic(&self, message: &str, site: Site) {
        let visit = self.visit();
        visit.compile.capture.note_panic(message, site.clone());
        if cfg!(panic = "abort") {
            visit.compile.fail(&self.part, CompileError::panic(message, site), None);
        }
    }

    pub(super) fn finish(&self) {
        self.end(Outcome::Done);
    }

    fn end(&self, outcome: Outcome) {
        if self.has_ended.swap(true, Relaxed) {
            return;
        }
        let visit = self.visit();
        match self.owner {
            Owner::Whole(_) => visit.compile.end(),
            Owner::PartOf(_) => visit.compile.end_part(&self.part, outcome),
        }
    }

    /// The host lets go before `finish`. That fails a shader. It fails a part only in a panic,
    /// since an error that left it is reported further out, or else was no error.
    pub(crate) fn give_up(&self) {
        if self.has_ended.load(Relaxed) {
            return;
        }
        let compile = self.compile();
        if std::thread::panicking() && !self.began_in_panic {
            compile.fail(&self.part, compile.capture.panic_complaint(&self.subject.site), None);
        } else if !compile.capture.is_ours_to_end() {
            return;
        } else if self.part.is_whole() {
            compile.fail(&self.part, CompileError::left_early(), None);
        }
        self.end(Outcome::Left);
    }
}

#[cfg(feature = "capi")]
impl Unit {
    pub(crate) fn serial(&self) -> usize {
        self.serial
    }

    /// Whether `other` is this unit, or a part of this shader.
    pub(crate) fn holds(&self, other: &Arc<Self>) -> bool {
        [other.serial, other.whole().serial].contains(&self.serial)
    }

    pub(crate) fn catalog(&self) -> &crate::catalog::Catalog {
        &self.subject.setup.layers.catalog
    }

    pub(crate) fn context(&self) -> &Arc<crate::context::Context> {
        &self.subject.context
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        let _overhead = Overhead::begin();
        self.give_up();
        // Freed here, so that no pass is credited with it.
        self.owner = Owner::Whole(PerProcess::new());
    }
}
