//! A compile's state, its start and its end.

use super::complaint::{Complaint, Site};
use super::dumping::Dumps;
use super::failing::Capture;
use super::passing::PassLog;
use super::plan::{Plan, Work};
use super::scope::Scopes;
use super::{Artifact, current};
use crate::catalog::DumpType;
use crate::context::{Context, Setup};
use crate::format::hash::Hash;
use crate::format::index::{Kind, Line, Outcome};
use crate::format::layout::INPUT_LABEL;
use crate::format::names::safe_extension;
use crate::gate::FULL;
use crate::host_call::{display, host_call};
use crate::os;
use crate::os::locks::Mutex;
use crate::output::Run;
use crate::settings::Settings;
use crate::stats::{self, Meter, Overhead, Reading, Topic};
use once_cell::race::OnceBox;
use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) struct Compile {
    pub(crate) name: String,
    pub(crate) hash: Hash,
    pub(crate) variant: Option<String>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) input: Input,
    pub(super) context: Arc<Context>,
    pub(super) setup: Arc<Setup>,
    pub(super) plan: Plan,
    pub(super) site: Site,
    pub(super) meter: Meter,
    pub(super) state: Mutex<State>,
    recording: OnceBox<Option<Recording>>,
    pid: u32,
    began_in_panic: bool,
    ended: AtomicBool,
}

pub(crate) struct Input {
    pub(crate) extension: String,
    pub(crate) is_text: bool,
    /// Empty unless the plan keeps it.
    pub(crate) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) scopes: Scopes,
    pub(super) passes: PassLog,
    pub(super) dumps: Dumps,
    pub(super) capture: Capture,
}

/// The compile's place in a run's index.
pub(super) struct Recording {
    pub(super) run: Arc<Run>,
    id: u64,
    announced: AtomicBool,
}

impl Compile {
    pub(crate) fn begin(
        context: Arc<Context>,
        setup: Arc<Setup>,
        name: &str,
        input: Artifact<'_>,
        variant: Option<&dyn Display>,
        site: Site,
    ) -> Arc<Self> {
        let (bytes, variant) = (input.to_bytes(), variant.map(display));
        let hash = Hash::of_shader(&bytes, variant.as_deref());
        let settings = setup.layers.for_shader(name, hash);
        let plan = Plan::new(&setup, &settings, settings.chooses(name, hash));
        let kept = if plan.has(Work::KEEPS_INPUT) { bytes.into_owned() } else { Vec::new() };
        let compile = Arc::new(Self {
            name: name.to_owned(),
            input: Input {
                extension: safe_extension(input.extension),
                is_text: input.is_text(),
                bytes: kept,
            },
            hash,
            variant,
            settings,
            context,
            setup,
            plan,
            site,
            meter: Meter::start(),
            state: Mutex::default(),
            recording: OnceBox::new(),
            pid: os::process_id(),
            began_in_panic: std::thread::panicking(),
            ended: AtomicBool::new(false),
        });
        compile.write_running_files();
        compile.context.watch.shader_began(&compile.setup.layers, &compile.settings, name, hash);
        if compile.plan.has(Work::INDEXED) {
            compile.start_recording();
        }
        let ty = if input.is_text() { DumpType::ASM_TEXT } else { DumpType::ASM_BC };
        if compile.wants(ty) {
            compile.dump_artifact(ty, INPUT_LABEL, input, true);
        }
        current::enter(&compile);
        compile
    }

    /// `None` in a forked child, which must leave its parent's compile and files alone.
    pub(super) fn enter(&self) -> Option<Overhead> {
        let overhead = Overhead::begin();
        (self.pid == os::process_id()).then_some(overhead)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    #[cold]
    pub(crate) fn cache_key(&self) -> u64 {
        self.settings.cache_key(&self.setup.layers.catalog)
    }

    /// Puts the compile into the index, if it is not there yet.
    pub(super) fn start_recording(&self) -> Option<&Recording> {
        let recording = self.recording.get_or_init(|| {
            let record = |run: Arc<Run>| Recording {
                id: run.next_shader_id(),
                run,
                announced: false.into(),
            };
            Box::new(self.context.run(&self.setup).map(record))
        });
        let recording = recording.as_ref()?;
        if !recording.announced.swap(true, Relaxed) {
            let corpus = Some(self.settings.corpus.as_str()).filter(|corpus| !corpus.is_empty());
            self.record(|| Line {
                hash: Some(self.hash),
                variant: self.variant.as_deref().map(Cow::from),
                corpus: corpus.map(Cow::from),
                ..self.timed(Line::new(Kind::Shader, &self.name), self.meter)
            });
        }
        Some(recording)
    }

    pub(super) fn recording(&self) -> Option<&Recording> {
        if FULL { self.recording.get()?.as_ref() } else { None }
    }

    /// Adds a line to the index, if the compile is in one.
    pub(super) fn record<'a>(&self, line: impl FnOnce() -> Line<'a>) {
        if let Some(recording) = self.recording() {
            recording.run.record(&Line { id: Some(recording.id), ..line() });
        }
    }

    pub(super) fn timed<'a>(&self, line: Line<'a>, meter: Meter) -> Line<'a> {
        let run_start = self.recording().map_or(0, |recording| recording.run.start_ns);
        Line {
            thread: Some(meter.thread),
            start_ns: Some(meter.start_ns.saturating_sub(run_start)),
            ..line
        }
    }

    pub(super) fn measured<'a>(&self, line: Line<'a>, reading: Reading) -> Line<'a> {
        let with_memory = self.plan.reports_on(Topic::Memory) && stats::is_tracking();
        Line {
            ns: Some(reading.ns),
            dump_ns: Some(reading.dump_ns),
            allocations: with_memory.then_some(reading.allocations),
            allocated_bytes: with_memory.then_some(reading.allocated_bytes),
            peak_bytes: with_memory.then_some(reading.peak_bytes),
            ..line
        }
    }

    #[cold]
    pub(crate) fn finish(&self) {
        let Some(_overhead) = self.enter() else { return };
        if self.ended.swap(true, Relaxed) {
            return;
        }
        current::leave(self);
        let (reading, outcome, (running, history)) = {
            let mut state = self.state.lock();
            let outcome = if state.capture.has_failed { Outcome::Failed } else { Outcome::Done };
            (state.scopes.total(self.meter), outcome, state.capture.release())
        };
        if let Some(running) = running {
            running.remove();
        }
        _ = host_call(|| drop(history));
        if FULL {
            self.write_messages();
            self.write_statistics(reading);
            self.record(|| Line {
                outcome: Some(outcome),
                ..self.measured(Line::new(Kind::End, ""), reading)
            });
            self.context.watch.shader_ended();
        }
    }
}

impl Drop for Compile {
    fn drop(&mut self) {
        let Some(_overhead) = self.enter() else { return };
        if !self.has_ended() {
            let is_panic = std::thread::panicking() && !self.began_in_panic;
            self.fail(if is_panic {
                self.panic_complaint(self.site)
            } else {
                Complaint::left_early()
            });
            self.finish();
        }
        // Freed here, so that no pass is credited with it.
        let state = std::mem::take(self.state.get_mut());
        self.input.bytes = Vec::new();
        _ = host_call(|| drop(state));
    }
}
