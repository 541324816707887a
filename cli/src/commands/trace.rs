//! `shaderdump trace`: writes a job's steps as a timeline for Perfetto.

use super::reading;
use crate::output_file::OutputFile;
use crate::term::{self, Out, one_line};
use anyhow::{Context, Result, ensure};
use shaderdump_store::Job;
use shaderdump_store::analysis::timeline::Timeline;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Tells an earlier trace from any other file.
const MARK: &str = r#""otherData":{"generator":"shaderdump"}"#;

/// Write a job's stages and passes as a timeline for Perfetto
#[derive(clap::Args)]
pub struct Args {
    run: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, default_value = "trace.json", value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (job, _) = reading::job(self.run.as_deref())?;
        let path = job.path.display();
        ensure!(
            !job.holds_only_failures(),
            "{path} holds failures, which have no times; trace a run"
        );
        let fill = |file: &mut File| write(&mut BufWriter::new(file), &job);
        if self.output.exists() && !self.output.is_file() {
            // A pipe or a device, such as /dev/stdout, holds nothing to lose.
            let written = File::create(&self.output).and_then(|mut file| fill(&mut file));
            written.with_context(|| format!("cannot write {}", self.output.display()))?;
        } else {
            OutputFile::marked(&self.output, MARK)?.write_with(fill)?;
        }
        writeln!(out, "Wrote {}; open it in Perfetto.", one_line(&self.output.to_string_lossy()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes `job` in Chrome's trace event format, one shader at a time, so that the events of a large
/// run are never all in memory.
fn write(file: &mut impl Write, job: &Job) -> io::Result<()> {
    let mut timelines = Timeline::of_runs(&job.runs);
    write!(file, r#"{{"displayTimeUnit":"ns",{MARK},"traceEvents":["#)?;
    for (at, timeline) in timelines.iter().enumerate() {
        file.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        term::write_json(file, &timeline.first_event())?;
    }
    let mut shaders = Vec::from_iter(&job.shaders);
    shaders.sort_by_key(|shader| shader.start_ns);
    for shader in term::progress("writing", shaders.len() as u64).wrap_iter(shaders.into_iter()) {
        let Some(run) = shader.run else { continue };
        for event in timelines[run].add(shader) {
            file.write_all(b",\n")?;
            term::write_json(file, &event)?;
        }
    }
    file.write_all(b"\n]}\n")?;
    file.flush()
}
