//! What `run` says when the command has ended.

use super::troubles;
use crate::process::WrittenFiles;
use crate::process::{Ending, Environment, SILENCE_CAUSES, Stopped, list};
use crate::term::{BOLD, RED, counted, one_line};
use anyhow::Result;
use shaderdump_format::text::{self, units};
use shaderdump_store::{Run, Shader};
use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

/// Longer lists are for `shaderdump list`.
const MAX_LISTED: usize = 10;

const LAYER_SILENCE_CAUSES: &str = "  \
- The command made no Vulkan pipeline from SPIR-V.
  - The layer was not loaded, as in a 32-bit program or a container. VK_LOADER_DEBUG=layer says why.
  - It hands its work to a launcher that runs already: install the layer, and set variables there.";

pub fn write(
    out: &mut impl Write,
    harvest: &WrittenFiles,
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
    if harvest.runs.is_empty() {
        explain_silence(out, harvest, environment, is_under_layer)?;
    }
    write_some(out, harvest.runs.iter().map(describe_run).collect())?;
    let troubles = harvest.troubles();
    if !troubles.is_empty() {
        // One shader may fail in two places, or fail and then crash.
        let shaders: HashSet<_> = troubles.iter().map(|it| (&it.name, it.hash)).collect();
        writeln!(out, "{RED}{} did not compile:{RED:#}", counted(shaders.len(), "shader"))?;
        let lines = troubles::lines(&troubles, &harvest.cut_short, stopped);
        write_some(out, lines.iter().map(|line| format!("  {line}")).collect())?;
    }
    let is_open = |shader: &&Shader| shader.failure.is_none();
    if stopped.is_cut_short() && !troubles.iter().any(is_open) && !harvest.runs.is_empty() {
        writeln!(out, "No shader was being compiled then, of those that the settings show.")?;
    }
    let kept_at = |shader: &&'_ Shader| {
        let saved = shader.failure.as_ref().and_then(|failed| failed.folder.as_deref());
        let path = shader.in_flight().map(|it| it.stage_file.as_path()).or(saved.map(Path::new));
        path?.parent().map(Path::to_owned)
    };
    let failure_folder = troubles.iter().find_map(kept_at);
    let run = harvest.runs.last().map(|run| run.files.path());
    let typed = |command: &str, folder: &Path| {
        let words = ["shaderdump".to_owned(), command.to_owned(), folder.display().to_string()];
        text::command_line(&[], &words)
    };
    if let Some(crash) = harvest.crashes.first() {
        writeln!(
            out,
            "{RED}A GPU device was lost.{RED:#} Next: {BOLD}{}{BOLD:#}",
            typed("crash", crash)
        )?;
    }
    for folder in failure_folder.iter().chain(&run) {
        writeln!(out, "Next: {BOLD}{}{BOLD:#}", typed("list", folder))?;
    }
    if let Some(folder) = &failure_folder {
        let compiler = if is_under_layer { "--vulkan" } else { "-- COMPILER {}" };
        writeln!(
            out,
            "To shrink them: {BOLD}{} -o reduced/ {compiler}{BOLD:#}",
            typed("reduce", folder)
        )?;
        writeln!(out, "After a fix: {BOLD}{} {compiler}{BOLD:#}", typed("replay", folder))?;
    }
    Ok(())
}

fn write_some(out: &mut impl Write, lines: Vec<String>) -> Result<()> {
    for line in lines.iter().take(MAX_LISTED) {
        writeln!(out, "{}", one_line(line))?;
    }
    if lines.len() > MAX_LISTED {
        writeln!(out, "  and {} more", lines.len() - MAX_LISTED)?;
    }
    Ok(())
}

fn describe_run(run: &Run) -> String {
    let files = || run.shaders.iter().flat_map(Shader::files);
    format!(
        "Dumped {} ({}, {}) to {}{}",
        counted(run.shaders.len(), "shader"),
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

fn explain_silence(
    out: &mut impl Write,
    harvest: &WrittenFiles,
    environment: &Environment,
    is_under_layer: bool,
) -> Result<()> {
    writeln!(out, "{BOLD}Nothing was dumped.{BOLD:#} The possible causes:")?;
    let settings = environment.settings();
    if !settings.shaders().is_empty() {
        writeln!(out, "  - SHADERS={} matched no shader.", one_line(&list(settings.shaders())))?;
    }
    let asks_for_all =
        settings.typed().get("DUMP").is_some_and(|dump| dump.starts_with("all:file"));
    if !asks_for_all {
        writeln!(out, "  - The dump types and flags ask for no file: try --dump all.")?;
    }
    if harvest.kept.is_empty() && harvest.crashes.is_empty() {
        writeln!(out, "{}", if is_under_layer { LAYER_SILENCE_CAUSES } else { SILENCE_CAUSES })?;
    } else if asks_for_all && !is_under_layer {
        writeln!(
            out,
            "  - The build has the feature `release-failures`, which saves failures only."
        )?;
    }
    Ok(())
}
