//! What `shaderdump run` says when the command has ended: what was dumped, what did not compile, and
//! what to type next.

use crate::process::{CutShort, Ending, Environment, RecordedJob, SILENCE_CAUSES, Stopped, list};
use crate::stock::SavedBuild;
use crate::term::{BOLD, RED, counted, headline, one_line, some_of};
use anyhow::Result;
use shaderdump_format::pipeline::is_vulkan_call;
use shaderdump_format::text::{self, units};
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::groups::{Group, groups};
use shaderdump_store::{Job, JobEnding, Run, Shader, Status, StepError};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

/// Longer lists are for `shaderdump list`.
const MAX_LISTED: usize = 10;
/// A group of more shaders than this gets one line, with this many of their names.
const MAX_NAMED: usize = 3;

/// Takes the place of [`SILENCE_CAUSES`] under `--vulkan`.
const LAYER_SILENCE_CAUSES: &str = "  \
- The command made no Vulkan pipeline from SPIR-V.
  - The layer was not loaded, as in a 32-bit program or a container. VK_LOADER_DEBUG=layer says why.
  - It hands its work to a launcher that runs already: install the layer, and set variables there.";

pub fn write(
    out: &mut impl Write,
    RecordedJob { job, cut_short, .. }: &RecordedJob,
    environment: &Environment,
    stopped: Stopped,
    is_under_layer: bool,
) -> Result<()> {
    match stopped {
        Stopped::Ended(ending) if ending.is_good() => {}
        Stopped::Ended(Ending::TimedOut) => {
            writeln!(out, "{BOLD}The command timed out, and was killed.{BOLD:#}")?;
        }
        Stopped::Ended(ending) => writeln!(out, "{BOLD}The command {ending}.{BOLD:#}")?,
        Stopped::Interrupted(signal) => {
            writeln!(out, "{BOLD}The command was ended on signal {signal}.{BOLD:#}")?;
        }
    }
    if job.ending() == JobEnding::ExitMissing && !stopped.is_cut_short() {
        writeln!(out, "{BOLD}Under the command, {}.{BOLD:#}", job.ending())?;
    }
    // The layer saves a module that fails, and starts no run for it.
    let is_explained = |shader: &Shader| is_under_layer || is_of_stock_compiler(shader);
    if job.runs.is_empty() && !job.shaders.iter().any(is_explained) {
        explain_silence(out, job, environment, is_under_layer)?;
    }
    let mut by_run = vec![Vec::new(); job.runs.len()];
    for shader in &job.shaders {
        if let Some(run) = shader.run {
            by_run[run].push(shader);
        }
    }
    write_some(
        out,
        job.runs.iter().zip(&by_run).map(|(run, shaders)| describe_run(run, shaders)).collect(),
    )?;
    let not_compiled = not_compiled(job);
    if !not_compiled.is_empty() {
        // One shader may fail in two places, or fail and then crash.
        let shaders: HashSet<_> = not_compiled.iter().map(|it| (&it.name, it.hash)).collect();
        writeln!(out, "{RED}{} did not compile:{RED:#}", counted(shaders.len(), "shader"))?;
        let lines = describe_all(&not_compiled, cut_short, stopped);
        write_some(out, lines.iter().map(|line| format!("  {line}")).collect())?;
    }
    let is_unfinished = |shader: &&Shader| shader.failure.is_none();
    if stopped.is_cut_short() && !not_compiled.iter().any(is_unfinished) && !job.runs.is_empty() {
        writeln!(out, "No shader was being compiled then, of those that the settings show.")?;
    }
    write_next_steps(out, job, &not_compiled, is_under_layer)
}

fn is_of_stock_compiler(shader: &Shader) -> bool {
    SavedBuild::of(shader).is_some()
}

/// The compiles that did not end well. Of those that fail alike on one input, it has the first.
fn not_compiled(job: &Job) -> Vec<&Shader> {
    let mut shaders = Vec::from_iter(job.shaders.iter().filter(|shader| match shader.status {
        Status::Ok => false,
        // The budget may have cut a good end out of the index.
        Status::Unfinished => !shader.is_cut,
        Status::Failed | Status::Crashed | Status::Running => true,
    }));
    let mut seen = HashSet::new();
    shaders.retain(|&shader| {
        let stage = shader.failure.as_ref().map(|error| (&error.step.name, &error.step.part));
        seen.insert((&shader.name, shader.hash, stage))
    });
    shaders
}

/// The folder of failures that holds `shader`, if one does.
fn failure_folder_of(shader: &Shader) -> Option<&Path> {
    match shader.stage_file() {
        Some(compile) => compile.stage_file.parent(),
        None => Path::new(shader.failure.as_ref()?.folder.as_deref()?).parent(),
    }
}

/// Suggests the commands to type next.
fn write_next_steps(
    out: &mut impl Write,
    job: &Job,
    not_compiled: &[&Shader],
    is_under_layer: bool,
) -> Result<()> {
    let failure_folder = not_compiled.iter().find_map(|shader| failure_folder_of(shader));
    let run = job.runs.first().map(|_| job.path.clone());
    let typed = |command: &str, folder: &Path| {
        let words = ["shaderdump".to_owned(), command.to_owned(), folder.display().to_string()];
        text::command_line(&[], &words)
    };
    if let Some(crash) = job.gpu_crashes.first() {
        writeln!(
            out,
            "{RED}A GPU device was lost.{RED:#} Next: {BOLD}{}{BOLD:#}",
            typed("crash", &crash.folder)
        )?;
    }
    for folder in [failure_folder, run.as_deref()].into_iter().flatten() {
        writeln!(out, "Next: {BOLD}{}{BOLD:#}", typed("list", folder))?;
    }
    if let Some(folder) = failure_folder {
        let is_in_driver = |shader: &&Shader| {
            shader
                .stopped_in()
                .is_some_and(|open| open.steps.iter().any(|step| is_vulkan_call(step.name)))
        };
        let compiler = if is_under_layer || not_compiled.iter().any(is_in_driver) {
            "--vulkan"
        } else if not_compiled.iter().copied().any(is_of_stock_compiler) {
            "--recorded-arguments -- COMPILER"
        } else {
            "-- COMPILER ITS_OPTIONS {}"
        };
        writeln!(
            out,
            "To shrink them: {BOLD}{} -o reduced/ {compiler}{BOLD:#}",
            typed("reduce", folder)
        )?;
        writeln!(out, "After a fix: {BOLD}{} {compiler}{BOLD:#}", typed("replay", folder))?;
    }
    Ok(())
}

/// Writes the first [`MAX_LISTED`] of `lines`, and counts the rest.
fn write_some(out: &mut impl Write, lines: Vec<String>) -> Result<()> {
    for line in lines.iter().take(MAX_LISTED) {
        writeln!(out, "{}", one_line(line))?;
    }
    if lines.len() > MAX_LISTED {
        writeln!(out, "  and {} more", lines.len() - MAX_LISTED)?;
    }
    Ok(())
}

fn describe_run(run: &Run, shaders: &[&Shader]) -> String {
    let files = || shaders.iter().flat_map(|shader| shader.files());
    format!(
        "Dumped {} ({}, {}) to {}{}",
        counted(shaders.len(), "shader"),
        counted(files().count(), "file"),
        units::size(files().fold(0, |sum, file| file.bytes.saturating_add(sum))),
        run.files.path().display(),
        match (run.is_cut, run.is_live) {
            (true, _) => "; the budget ran out, so raise MAX_BYTES or choose --shaders",
            (_, true) => "; its process still runs",
            _ => "",
        }
    )
}

/// Lists why the command may have left no run.
fn explain_silence(
    out: &mut impl Write,
    job: &Job,
    environment: &Environment,
    is_under_layer: bool,
) -> Result<()> {
    writeln!(out, "{BOLD}Nothing was dumped.{BOLD:#} The possible causes:")?;
    if job.ending().is_bad() && job.shaders.is_empty() {
        writeln!(out, "  - The command ended before it began a shader.")?;
    }
    let settings = environment.settings();
    if !settings.shaders().is_empty() {
        writeln!(out, "  - SHADERS={} matched no shader.", one_line(&list(settings.shaders())))?;
    }
    let asks_for_all =
        settings.typed().get("DUMP").is_some_and(|dump| dump.starts_with("all:file"));
    if !asks_for_all {
        writeln!(out, "  - The dump types and flags ask for no file: try --dump all.")?;
    }
    if job.shaders.is_empty() && job.gpu_crashes.is_empty() {
        writeln!(out, "{}", if is_under_layer { LAYER_SILENCE_CAUSES } else { SILENCE_CAUSES })?;
    } else if asks_for_all && !is_under_layer {
        writeln!(
            out,
            "  - The build has the feature `release-failures`, which saves failures only."
        )?;
    }
    Ok(())
}

/// The lines about the shaders that did not compile. The compiles in `cut_short` come first, with the
/// oldest at the top, since that one is the likeliest to have hung.
fn describe_all(
    not_compiled: &[&Shader],
    cut_short: &HashMap<PathBuf, CutShort>,
    stopped: Stopped,
) -> Vec<String> {
    let age_of =
        |shader: &Shader| cut_short.get(&shader.stage_file()?.stage_file).map(|it| it.running_ns);
    let (mut cut, rest): (Vec<&Shader>, Vec<&Shader>) =
        not_compiled.iter().partition(|shader| age_of(shader).is_some());
    cut.sort_by_key(|shader| Reverse(age_of(shader)));
    let when = match stopped {
        Stopped::Ended(Ending::TimedOut) => "when the time ran out",
        _ => "when the command was ended",
    };
    let cut = cut.into_iter().map(|shader| {
        let since = age_of(shader).flatten().map(|ns| format!(", {} into its compile", age(ns)));
        format!(
            "{} was {} {when}{}",
            shader.title(),
            last_position(shader),
            since.unwrap_or_default()
        )
    });
    cut.chain(groups(rest).iter().flat_map(describe_group)).collect()
}

fn describe_group(group: &Group<'_>) -> Vec<String> {
    if group.members.len() <= MAX_NAMED {
        return group.members.iter().map(|shader| describe_one(shader)).collect();
    }
    let titles: Vec<String> = group.members.iter().map(|shader| shader.title()).collect();
    let error = group.headline();
    let colon = if error.is_empty() { "" } else { ": " };
    vec![format!("{}{colon}{error} ({})", group.title(), some_of(&titles, MAX_NAMED))]
}

fn failure_line(failed: &StepError) -> String {
    let doubt = failed.doubt().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
    format!("failed {}: {}{doubt}", failed.steps().phrase(), headline(&failed.error))
}

fn describe_one(shader: &Shader) -> String {
    let title = shader.title();
    match (&shader.failure, shader.status) {
        (Some(failed), _) => {
            let crash = shader.stage_file().filter(|_| shader.has_crashed());
            let then = crash.map(|it| {
                format!(", and then {} {}", Shader::crash_words([shader]), it.open_steps().phrase())
            });
            format!("{title} {}{}", failure_line(failed), then.unwrap_or_default())
        }
        (None, Status::Running) => format!("{title} is still {}", last_position(shader)),
        // The shader's process has exited, or is on another machine and may be alive.
        (None, Status::Unfinished) if shader.stage_file().is_some() => {
            let detail = shader.stage_file().and_then(|it| it.last_seen());
            let detail = detail.map(|it| format!(": {}", headline(it))).unwrap_or_default();
            format!("{title} was last seen {}{detail}", last_position(shader))
        }
        (None, _) => {
            let message = shader.stage_file().and_then(|it| it.record.crash_message.as_ref());
            let message = message.map(|it| format!(": {}", headline(it))).unwrap_or_default();
            format!("{title} was {} when its process died{message}", last_position(shader))
        }
    }
}

/// Says where a compile stopped, as in `in dce:2`. Only the running files in a failure folder name the
/// pass that is open. A run's index names only the last pass that ended.
fn last_position(shader: &Shader) -> String {
    let Some(compile) = shader.stage_file() else {
        let last = shader.passes().max_by_key(|pass| pass.end_ns());
        return last
            .map_or("unfinished".to_owned(), |it| format!("unfinished after {}", it.title()));
    };
    let place = compile.open_steps();
    match compile.other_threads() {
        [] => place.phrase(),
        others => {
            format!("{}, and on other threads in {},", place.phrase(), some_of(others, MAX_NAMED))
        }
    }
}
