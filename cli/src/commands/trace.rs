//! `shaderdump trace`: the Trace Event JSON that Perfetto opens.

use crate::store::{Run, Shader, Status, StepKind, place};
use crate::term::{self, Out, one_line};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Write a run's stages and passes as a timeline for Perfetto
#[derive(clap::Args)]
pub struct Args {
    run: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, default_value = "trace.json", value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let run = place::open_run(self.run.as_deref())?;
        let written =
            File::create(&self.output).and_then(|file| write(&mut BufWriter::new(file), &run));
        written.with_context(|| format!("cannot write {}", self.output.display()))?;
        writeln!(out, "Wrote {}; open it in Perfetto.", one_line(&self.output.to_string_lossy()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// When a compile and all its steps were over.
fn end_ns(shader: &Shader) -> u64 {
    let steps = shader.steps.iter().map(|step| step.start_ns + step.ns + step.dump_ns);
    steps.fold(shader.start_ns + shader.ns + shader.dump_ns, u64::max)
}

fn write(file: &mut impl Write, run: &Run) -> io::Result<()> {
    let host = &run.files.record.host;
    let named = |what: &str, track: u64, name: &str| json!({ "ph": "M", "name": what, "pid": host.pid, "tid": track, "args": { "name": name } });
    write!(
        file,
        "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}",
        named("process_name", 0, &host.exe)
    )?;
    let mut shaders = Vec::from_iter(&run.shaders);
    shaders.sort_by_key(|shader| shader.start_ns);
    // Slices on a track must nest. Compiles that overlap on one thread get a track each.
    let mut tracks: Vec<(u32, u64)> = Vec::new();
    for shader in term::progress("writing", shaders.len() as u64).wrap_iter(shaders.into_iter()) {
        let mut events = Vec::new();
        let mut threads: Vec<u32> =
            shader.steps.iter().map(|step| step.thread).chain([shader.thread]).collect();
        threads.sort_unstable();
        threads.dedup();
        for thread in threads.into_iter().filter(|thread| *thread != 0) {
            let free = tracks
                .iter()
                .position(|&(owner, until)| owner == thread && until <= shader.start_ns);
            let track = free.unwrap_or_else(|| {
                tracks.push((thread, 0));
                events.push(named("thread_name", tracks.len() as u64, &format!("thread {thread}")));
                tracks.len() - 1
            });
            tracks[track].1 = end_ns(shader);
            events.extend(slices(shader, thread).map(|mut slice| {
                (slice["pid"], slice["tid"]) = (host.pid.into(), (track + 1).into());
                slice
            }));
        }
        events.iter().try_for_each(|event| write!(file, ",\n{event}"))?;
    }
    file.write_all(b"\n]}\n")?;
    file.flush()
}

/// Outer slices come first. Lengths are wall time, so that they nest; `work_ns` leaves out dumping.
fn slices(shader: &Shader, thread: u32) -> impl Iterator<Item = Value> {
    let slice = |name: &str, category: &str, start_ns: u64, wall_ns: u64, args: Value| json!({ "ph": "X", "name": name, "cat": category, "ts": start_ns as f64 / 1e3, "dur": wall_ns as f64 / 1e3, "args": args });
    let args = json!({ "hash": shader.hash, "status": shader.status, "work_ns": (shader.status == Status::Ok).then_some(shader.ns) });
    let whole =
        slice(&shader.title(), "shader", shader.start_ns, end_ns(shader) - shader.start_ns, args);
    let is_timed = |kind| matches!(kind, StepKind::Pass | StepKind::Stage);
    let mut steps = Vec::from_iter(
        shader.steps.iter().filter(|step| step.thread == thread && is_timed(step.kind)),
    );
    steps.sort_by_key(|step| (step.start_ns, step.depth));
    [whole].into_iter().chain(steps.into_iter().map(move |step| {
        let args = json!({ "run": step.run, "outcome": step.outcome, "work_ns": step.ns, "memory": step.memory });
        slice(&step.name, if step.kind == StepKind::Pass { "pass" } else { "stage" }, step.start_ns, step.ns + step.dump_ns, args)
    }))
}
