//! A compile's lines in the index of its run, `index.jsonl`.

use super::artifact::LazyIr;
use super::info::CompileInfo;
use super::steps::Part;
use crate::context::Work;
use crate::gate::FULL;
use crate::output::Run;
use crate::stats::{self, Meter, Reading, Topic};
use once_cell::race::OnceBox;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::safe_extension;
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Writes the lines of one compile. While the compile is in no index, it drops them.
pub(super) struct IndexWriter {
    info: Arc<CompileInfo>,
    /// Measures the whole compile, from its start.
    pub(super) meter: Meter,
    /// Unset until the compile joins an index. It holds `None` if no run could be started.
    entry: OnceBox<Option<IndexEntry>>,
}

/// The run that a compile has joined.
struct IndexEntry {
    run: Arc<Run>,
    /// The compile's number in the run, which each of its lines carries.
    id: u64,
    /// The compile's first line, which names the shader, is written.
    is_announced: AtomicBool,
}

impl IndexWriter {
    pub(super) fn new(info: Arc<CompileInfo>) -> Self {
        if info.plan.has(Work::TIMED) {
            stats::start_clocks();
        }
        Self { info, meter: Meter::start(), entry: OnceBox::new() }
    }

    /// Puts the compile into the index if it is not there yet, even if its plan does not ask for
    /// that. This starts the run if need be.
    pub(super) fn start(&self) -> Option<&Arc<Run>> {
        let info = &self.info;
        let entry = self.entry.get_or_init(|| {
            let entry = |run: Arc<Run>| IndexEntry {
                id: run.next_shader_id(),
                run,
                is_announced: false.into(),
            };
            Box::new(info.context.run(&info.setup).map(entry))
        });
        let entry = entry.as_ref()?;
        if !entry.is_announced.swap(true, Relaxed) {
            let corpus = Some(info.settings.corpus.as_str()).filter(|corpus| !corpus.is_empty());
            self.record(&Part::WHOLE, || Line {
                hash: Some(info.hash),
                other_shaders: Some(info.other_shaders()),
                variant: info.variant.as_deref().map(Cow::from),
                corpus: corpus.map(Cow::from),
                exact: info.plan.has(Work::HASHES_TEXT) || info.plan.has(Work::HASHES_BINARY),
                ..self.timed(Line::new(Kind::Shader, &info.name), self.meter)
            });
        }
        Some(&entry.run)
    }

    fn entry(&self) -> Option<&IndexEntry> {
        // A forked child joins its own run here, with its first line.
        if self.info.plan.has(Work::INDEXED) && self.entry.get().is_none() {
            self.start();
        }
        if FULL { self.entry.get()?.as_ref() } else { None }
    }

    /// The run whose index holds the compile.
    pub(super) fn run(&self) -> Option<&Arc<Run>> {
        self.entry().map(|entry| &entry.run)
    }

    /// Adds a line to the index, if the compile is in one.
    pub(super) fn record<'a>(&self, part: &'a Part, line: impl FnOnce() -> Line<'a>) {
        if let Some(entry) = self.entry() {
            let mut line = line();
            line.id = Some(entry.id);
            line.part = part.name().map(Cow::from);
            entry.run.record(&line);
        }
    }

    /// Adds the thread and the start time of `meter` to `line`.
    pub(super) fn timed<'a>(&self, line: Line<'a>, meter: Meter) -> Line<'a> {
        let run_start = self.run().map_or(0, |run| run.start_ns);
        Line {
            thread: Some(meter.thread),
            start_ns: Some(meter.start_ns.saturating_sub(run_start)),
            ..line
        }
    }

    /// Adds the durations of `reading` to `line`, and its memory figures if those are asked for.
    pub(super) fn measured<'a>(&self, line: Line<'a>, reading: Reading) -> Line<'a> {
        let with_memory = self.info.plan.reports_on(Topic::Memory) && stats::is_tracking();
        Line {
            ns: Some(reading.ns),
            dump_ns: Some(reading.dump_ns),
            allocations: with_memory.then_some(reading.allocations),
            allocated_bytes: with_memory.then_some(reading.allocated_bytes),
            peak_bytes: with_memory.then_some(reading.peak_bytes),
            ..line
        }
    }
}

/// Puts the hash of `ir` into a line. An IR that cannot be printed has no hash.
pub(super) fn add_digest(line: &mut Line<'_>, ir: &LazyIr<'_>) {
    if let Some(digest) = ir.digest() {
        line.digest = Some(digest);
        line.extension = safe_extension(ir.extension()).into();
    }
}
