//! [`Unit`], which a `Shader` handle points to: the whole shader, or one of its parts.
//!
//! The methods here are the entry points behind the handle's methods. Most of them test whether
//! their work is switched on, take a [`CompileAccess`], and call one component of the [`Compile`].

use super::artifact::{Emit, IrRef, LazyIr, unprintable_note};
use super::error::{CompileError, Site};
use super::info::{CompileInfo, CompileRequest};
use super::overrides::{OverrideForm, OverrideRequest};
use super::state::Compile;
use super::steps::Part;
use crate::catalog::DumpType;
use crate::context::Work;
use crate::gate::FULL;
use crate::host_call::host_call;
use crate::per_process::PerProcess;
use crate::settings::Settings;
use crate::stats::{CounterKind, Overhead, Topic};
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

enum Owner {
    /// The shader itself owns the `Compile`. This is empty only while the unit is being dropped.
    Whole(PerProcess<Box<Compile>>),
    /// A part holds its shader, so dropping the shader's handle ends nothing while a part lives.
    PartOf(Arc<Unit>),
}

pub(crate) struct Unit {
    owner: Owner,
    pub(super) part: Part,
    /// The info of the process that began the compile. In a forked child only its `context` is out
    /// of date, so use that of [`Self::compile`] for notices and files.
    info: Arc<CompileInfo>,
    pub(super) has_ended: Arc<AtomicBool>,
    /// The unit was made during unwinding, as in a destructor. That panic is not its failure.
    began_in_panic: bool,
    /// The number by which C knows this unit. It is never 0, and never used twice.
    #[cfg(feature = "capi")]
    serial: usize,
}

/// The `Compile` of this process, with the [`Overhead`] that every entry point must hold.
pub(super) struct CompileAccess<'a> {
    pub(super) compile: &'a Compile,
    _overhead: Overhead,
}

impl Unit {
    fn new(owner: Owner, part: Part, info: Arc<CompileInfo>) -> Arc<Self> {
        let began_in_panic = std::thread::panicking();
        Arc::new(Self {
            owner,
            part,
            info,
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

    pub(super) fn begin(request: CompileRequest<'_>) -> Arc<Self> {
        let compile = Compile::begin(request);
        let info = compile.info.clone();
        Self::new(Owner::Whole(PerProcess::starting_with(compile)), Part::WHOLE, info)
    }

    #[cold]
    pub(crate) fn part(self: &Arc<Self>, name: &str) -> Arc<Self> {
        let _overhead = Overhead::begin();
        Self::new(Owner::PartOf(self.whole().clone()), self.part.inner(name), self.info.clone())
    }

    /// The unit of the shader itself.
    pub(crate) fn whole(self: &Arc<Self>) -> &Arc<Self> {
        match &self.owner {
            Owner::Whole(_) => self,
            Owner::PartOf(whole) => whole,
        }
    }

    pub(super) fn access(&self) -> CompileAccess<'_> {
        let _overhead = Overhead::begin();
        CompileAccess { compile: self.compile(), _overhead }
    }

    /// The `Compile` of this process. A forked child makes its own on first use. The caller must
    /// hold an [`Overhead`].
    pub(super) fn compile(&self) -> &Compile {
        match &self.owner {
            Owner::Whole(compiles) => compiles.get_or_inherit(|parent| parent.after_fork()),
            Owner::PartOf(whole) => whole.compile(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.info.name
    }

    #[inline(always)]
    pub(crate) fn settings(&self) -> &Settings {
        &self.info.settings
    }

    #[cold]
    pub(crate) fn cache_key(&self) -> u64 {
        self.settings().cache_key(&self.info.setup.layers.catalog)
    }

    #[cold]
    pub(crate) fn wants(&self, ty: DumpType) -> bool {
        self.info.wants(ty) || self.info.digests(ty)
    }

    /// Runs `make` and dumps what it emits, if dumps of type `ty` are asked for.
    #[cold]
    #[inline(never)]
    pub(crate) fn dump_lazily(&self, ty: DumpType, make: impl FnOnce(Emit<'_>)) {
        if !self.wants(ty) {
            return;
        }
        let access = self.access();
        let dumper = &access.compile.dumper;
        let made = host_call(|| {
            make(&mut |label, artifact| dumper.dump_artifact(ty, &self.part, label, artifact))
        });
        if let Err(cause) = made {
            dumper.dump_note(ty, &self.part, &cause);
        }
    }

    /// Dumps an IR that the host hands over outside any pass, and keeps it in the history.
    #[cold]
    pub(crate) fn dump_ir(&self, ty: DumpType, label: &str, ir: IrRef<'_>) {
        let access = self.access();
        let ir = LazyIr::new(ir);
        if FULL {
            access.compile.dumper.dump_ir(ty, &self.part, label, &ir);
        }
        access.compile.capture.keep_in_history(&self.part, label, 1, &ir);
    }

    #[cold]
    pub(crate) fn folder_for_tool(&self) -> Option<PathBuf> {
        self.access().compile.dumper.folder_for_tool(&self.part)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn message(&self, kind: Kind, text: impl FnOnce() -> String) {
        if self.wants(DumpType::DBG_MSG_TEXT) {
            let access = self.access();
            let text = host_call(text).unwrap_or_else(|cause| unprintable_note(&cause));
            self.write_message(access.compile, kind, &text);
        }
    }

    fn write_message(&self, compile: &Compile, kind: Kind, text: &str) {
        let step =
            compile.steps.innermost(&self.part).filter(|step| self.part.contains(&step.part));
        let title = step.map(|step| step.title()).unwrap_or_default();
        compile.messages.add(&compile.dumper, kind, &self.part, &title, text);
        // Messages are saved when their unit ends, so one that comes later is saved at once.
        if self.has_ended.load(Relaxed) {
            compile.messages.save(&compile.dumper, &self.part);
        }
    }

    /// Whether a table of this kind of statistic is asked for.
    pub(crate) fn counts(&self, kind: CounterKind) -> bool {
        let topic = if kind == CounterKind::Counter { Topic::Counters } else { Topic::Metrics };
        self.info.plan.reports_on(topic)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn count(&self, kind: CounterKind, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        if !self.counts(kind) {
            return;
        }
        let access = self.access();
        let mut count = |name: &str, value: f64| {
            if value.is_finite() {
                access.compile.statistics.count(&self.part, kind, name, value);
            }
        };
        if let Err(cause) = host_call(|| make(&mut count)) {
            let text = || format!("a statistic of {} is missing: {cause}", self.name());
            access.compile.info.reporter().once("count", text);
        }
    }

    pub(crate) fn keeps_attachments(&self) -> bool {
        self.info.plan.has(Work::KEEPS_INPUT)
    }

    /// Runs `make` and attaches what it emits, if attachments are kept.
    #[cold]
    #[inline(never)]
    pub(crate) fn attach_lazily(&self, make: impl FnOnce(Emit<'_>)) {
        if !self.keeps_attachments() {
            return;
        }
        let access = self.access();
        let attach = |label: &str, extension: &str, bytes: &[u8]| {
            if let Some(name) = access.compile.capture.attach(&self.part, label, extension, bytes) {
                access.compile.index.record(&self.part, || Line {
                    digest: Some(Hash::of(bytes)),
                    ..Line::new(Kind::Attachment, &name)
                });
            }
        };
        let made = host_call(|| {
            make(&mut |label, artifact| attach(label, artifact.extension, &artifact.to_bytes()))
        });
        if let Err(cause) = made {
            attach("note", "txt", unprintable_note(&cause).as_bytes());
        }
    }

    /// The input and the attachments, if they are kept.
    #[cfg(feature = "gpu")]
    pub(crate) fn inputs(&self) -> Option<super::capture::CompileInputs> {
        self.access().compile.capture.inputs()
    }

    /// Returns the bytes that replace the artifact `label`, in `form`, if the user has an override
    /// for it.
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
        let access = self.access();
        let request = OverrideRequest { part: &self.part, label, extension, form };
        let loaded = access.compile.overrides.take(request)?;
        access.compile.capture.note_override(request, &loaded);
        Some(loaded.bytes)
    }

    #[cold]
    pub(crate) fn fail(&self, error: CompileError, ir: Option<IrRef<'_>>) {
        let access = self.access();
        let ir = ir.map(LazyIr::new);
        access.compile.fail(&self.part, error, ir.as_ref());
    }

    #[cold]
    pub(crate) fn recover(self: &Arc<Self>) {
        if !self.whole().has_ended.load(Relaxed) {
            let access = self.access();
            access.compile.capture.recover(&self.part, &access.compile.passes);
        }
    }

    /// Notes that the host got this unit as the current one, while `others` were in progress on the
    /// same thread.
    pub(super) fn note_guess<'a>(&self, others: impl Iterator<Item = &'a Arc<Self>>) {
        let candidate = |other: &Arc<Self>| other.compile().capture.as_candidate(&other.has_ended);
        self.compile().capture.set_candidates(others.map(candidate).collect());
    }

    #[cold]
    pub(crate) fn failure_folder(&self) -> Option<PathBuf> {
        self.access().compile.capture.folder()
    }

    /// Called from the panic hook. Unwinding normally reports the panic, so this fails the shader
    /// only with `panic = "abort"`.
    pub(crate) fn note_panic(&self, message: &str, site: Site) {
        let access = self.access();
        access.compile.capture.note_panic(message, site.clone());
        if cfg!(panic = "abort") {
            access.compile.fail(&self.part, CompileError::panic(message, site), None);
        }
    }

    pub(super) fn finish(&self) {
        self.end(Outcome::Done);
    }

    pub(crate) fn withdraw(&self) {
        self.end(Outcome::Skipped);
    }

    pub(crate) fn leave_thread(&self) {
        self.access().compile.capture.leave_thread();
    }

    fn end(&self, outcome: Outcome) {
        if self.has_ended.swap(true, Relaxed) {
            return;
        }
        let access = self.access();
        match self.owner {
            Owner::Whole(_) => access.compile.end(outcome),
            Owner::PartOf(_) => access.compile.end_part(&self.part, outcome),
        }
    }

    /// Ends a unit whose handle is dropped before `finish`. That fails a shader. It fails a part
    /// only during a panic: an error that made the host leave a part is reported further out, or
    /// else the host has handled it.
    pub(crate) fn give_up(&self) {
        if self.has_ended.load(Relaxed) {
            return;
        }
        let compile = self.compile();
        if std::thread::panicking() && !self.began_in_panic {
            compile.fail(&self.part, compile.capture.panic_error(&self.info.site), None);
        } else if !compile.capture.is_ended_by_drop() {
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

    /// Whether `other` is this unit, or this unit is the shader that `other` is a part of.
    pub(crate) fn holds(&self, other: &Arc<Self>) -> bool {
        [other.serial, other.whole().serial].contains(&self.serial)
    }

    pub(crate) fn catalog(&self) -> &crate::catalog::Catalog {
        &self.info.setup.layers.catalog
    }

    pub(crate) fn context(&self) -> &Arc<crate::context::Context> {
        &self.info.context
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        let _overhead = Overhead::begin();
        self.give_up();
        // The `Compile` is freed while `_overhead` lives, so that the work counts for no pass.
        self.owner = Owner::Whole(PerProcess::new());
    }
}
