//! `shaderdump run`: turns its options into variables, and runs the command with those.

mod summary;

use super::reading;
use crate::process::{
    CommandLine, Ending, Environment, JobRecorder, Observed, SHARED_PREFIX, Silence, Stopped,
    end_alike, parse_prefix, parse_timeout, pass_on,
};
use crate::replay::save_header_hashes;
use crate::stock::{FailedCommand, NoInput, TypedBuild};
use crate::term::{self, Out};
use crate::vulkan::enable_layer;
use anyhow::{Context, Result};
use shaderdump::DebugFlag;
use shaderdump::internal::machine;
use shaderdump_format::filter::{PassPattern, split_list};
use shaderdump_format::names;
use shaderdump_format::pipeline::{EXECUTABLES_FLAG, MARKERS_FLAG};
use shaderdump_format::records::Host;
use shaderdump_format::text::same_name;
use shaderdump_store::Warnings;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Run a command with dumping on, then say what was dumped and what failed
///
/// Unless a setting says otherwise, everything is dumped, metrics are recorded and failing shaders are
/// saved. How the command ended is recorded too. The summary goes to stderr, and the exit code is the
/// command's. If the command is a compiler with no shaderdump in it, and fails, its arguments, its
/// output and its sources are saved.
#[derive(clap::Args)]
pub struct Args {
    /// Dump types, each with locations: `pass_ir_text:ods,isa_bc` [default: all, unless a flag
    /// chooses what to record]
    #[arg(short, long, value_name = "TYPES", allow_hyphen_values = true)]
    dump: Vec<String>,
    /// Debug flags; `help` makes the compiler list them
    #[arg(short, long, allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Base folder for dumps
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Folder for failing shaders [default: `failures` in the base folder]
    #[arg(long, visible_alias = "failures", value_name = "FOLDER")]
    fail_dump_path: Option<PathBuf>,
    /// Shaders to dump and steer: name globs, hash prefixes, lo-hi hash ranges
    #[arg(short, long)]
    shaders: Vec<String>,
    /// Passes to dump: `dce,fold:2`
    #[arg(short, long, value_parser = parse_pass_list)]
    passes: Vec<String>,
    /// Optional passes to skip: `dce,fold:2`
    #[arg(long, value_name = "PASSES", value_parser = parse_pass_list)]
    skip: Vec<String>,
    /// Run only the first N optional passes of each chosen shader
    #[arg(long, value_name = "N")]
    pass_limit: Option<u64>,
    /// Folder of edited dumps that replace inputs and artifacts
    #[arg(long, visible_alias = "overrides", value_name = "FOLDER")]
    override_path: Option<PathBuf>,
    /// One of the compiler's own options
    #[arg(short, long = "opt", value_name = "NAME=VALUE", value_parser = parse_option)]
    options: Vec<(String, String)>,
    /// Settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Label for the run's statistics
    #[arg(long, value_name = "LABEL")]
    corpus: Option<String>,
    /// End the command, and all that it started, after this long; the exit code is then 124
    #[arg(short, long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Put the Vulkan layer under the command, so that each of its pipelines is a compile
    #[arg(long, conflicts_with = "prefix")]
    vulkan: bool,
    /// Serve as a compiler launcher: print nothing, end just as the command does, and by default only save failures
    #[arg(short, long)]
    quiet: bool,
    /// The compiler's own prefix for its variables
    #[arg(long, default_value = SHARED_PREFIX, value_parser = parse_prefix)]
    prefix: String,
    #[command(flatten)]
    command: CommandLine,
}

/// Checks a list of passes, so that a mistake shows before the command starts.
fn parse_pass_list(list: &str) -> Result<String, String> {
    for item in split_list(list) {
        PassPattern::parse(item)?;
    }
    Ok(list.to_owned())
}

/// Turns `rounds=2` into the key `OPT_ROUNDS` and its value.
fn parse_option(typed: &str) -> Result<(String, String), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("expected NAME=VALUE")?;
    let name = parse_prefix(&name.trim().replace('-', "_"))?;
    Ok((format!("OPT_{}", name.to_ascii_uppercase()), value.to_owned()))
}

impl Args {
    /// The variables for the command: the user's own, then the options, then the defaults of `run`.
    fn environment(&self) -> Result<Environment> {
        let mut environment = Environment::inherited(&self.prefix);
        let texts = [
            ("DUMP", self.dump.join(",")),
            ("FLAGS", self.flags.join(",")),
            ("SHADERS", self.shaders.join(",")),
            ("PASSES", self.passes.join(",")),
            ("SKIP", self.skip.join(",")),
            ("PASS_LIMIT", self.pass_limit.map(|limit| limit.to_string()).unwrap_or_default()),
            ("CORPUS", self.corpus.clone().unwrap_or_default()),
        ];
        for (key, value) in texts.into_iter().filter(|(_, value)| !value.is_empty()) {
            environment.set(key, value);
        }
        for (key, value) in &self.options {
            environment.set(key, value);
        }
        let paths = [
            ("DIR", &self.dir),
            ("FAIL_DUMP_PATH", &self.fail_dump_path),
            ("OVERRIDE_PATH", &self.override_path),
            ("CONFIG", &self.config),
        ];
        for (key, path) in paths {
            match path {
                Some(path) if path == Path::new("off") && key != "DIR" => {
                    environment.set(key, path)
                }
                // As the value of a variable, a folder named `0` would mean no folder too.
                Some(path) => environment.set(key, std::path::absolute(path)?),
                None => {}
            }
        }
        // A settings file that cannot be read is an error here, though the library would go on.
        environment.config()?;
        // Paths are made absolute, since the command may change its folder before it compiles.
        let settings = environment.settings();
        let absolute = [
            ("DIR", settings.base_folder()),
            ("FAIL_DUMP_PATH", settings.fail_dump_path().map(Path::to_owned)),
            ("OVERRIDE_PATH", settings.override_path()),
            ("CONFIG", settings.config().map(Path::to_owned)),
        ];
        for (key, path) in absolute {
            if let Some(path) = path
                && environment.has_variable(key)
            {
                environment.set(key, path);
            }
        }
        // Any flag means that the user has chosen what to dump, except those that only say how.
        let modes = [
            DebugFlag::TRUST_PROGRESS.name(),
            DebugFlag::FAIL_REUSE_FILES.name(),
            MARKERS_FLAG,
            EXECUTABLES_FLAG,
        ];
        let is_mode = |flag: &&str| modes.iter().any(|mode| same_name(flag, mode));
        let only_modes = match environment.variables_by_key().find(|(key, _)| key == "FLAGS") {
            Some((_, flags)) if split_list(&flags).iter().all(is_mode) => Some(flags),
            _ => None,
        };
        let has_chosen =
            environment.mentions("DUMP") || (only_modes.is_none() && environment.mentions("FLAGS"));
        if !has_chosen && !self.quiet {
            environment.set("DUMP", "all");
            let metrics = DebugFlag::SHADER_QUALITY_METRICS.name();
            match only_modes {
                Some(modes) => environment.set("FLAGS", format!("{modes},{metrics}")),
                None => environment.set("FLAGS", metrics),
            }
        }
        if !environment.mentions("FAIL_DUMP_PATH") {
            environment.set("FAIL_DUMP_PATH", environment.base().join(names::FALLBACK_FAILURES));
        }
        Ok(environment)
    }

    pub fn run(self, _: &mut Out) -> Result<ExitCode> {
        let mut environment = self.environment()?;
        let manifest = if self.vulkan { Some(enable_layer(&mut environment)?) } else { None };
        // With nothing to dump, a compile that succeeds leaves no file and costs no time.
        let is_launcher =
            self.quiet && !environment.mentions("DUMP") && !environment.mentions("FLAGS");
        let mut recorder = JobRecorder::begin(&self.command, &mut environment, is_launcher)?;
        // The compiler stays in the build's process group, so whatever ends the build ends that too.
        // The guard removes the scratch folders when it goes, so the layer's manifest needs it to stay.
        #[cfg(unix)]
        if is_launcher && self.timeout.is_none() && manifest.is_none() {
            crate::process::forgo_guard();
        }
        let before_ending = || recorder.note_running_compiles();
        let mut observed =
            match self.command.run_attached(&environment, self.timeout, before_ending) {
                Ok(observed) => observed,
                Err(error) => {
                    // These are the codes of a shell.
                    let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
                    let code = if cause == Some(io::ErrorKind::NotFound) { 127 } else { 126 };
                    recorder.give_up(code, &format!("{error:#}"));
                    if cause.is_none() || !self.quiet {
                        return Err(error);
                    }
                    term::error(format_args!("{error:#}"));
                    return Ok(ExitCode::from(code));
                }
            };
        let stopped = observed.stopped;
        let save = |silence: Silence<'_>| self.save_failure(silence, &environment, stopped);
        if !self.quiet {
            // An error in the summary must not hide the command's exit code.
            if let Err(error) = self.summarise(recorder, save, &environment, &mut observed) {
                term::warn(format_args!("{error:#}"));
            }
        } else if !is_launcher || !observed.stopped.ending().is_good() {
            let recorded = recorder.finish(&mut observed, save, &mut Warnings::default());
            _ = recorded.inspect(|it| save_header_hashes(&it.failures));
        }
        drop(manifest);
        match (observed.stopped.ending(), observed.lost_output) {
            (ending, Some(error)) if ending.is_good() => {
                Err(error).context("cannot write the command's output")
            }
            (ending, _) if self.quiet => Ok(end_alike(ending)),
            (ending, _) => Ok(pass_on(ending)),
        }
    }

    /// Saves a command that began no shader as a failure, if it failed and looks like a compiler.
    fn save_failure(
        &self,
        silence: Silence<'_>,
        environment: &Environment,
        stopped: Stopped,
    ) -> Result<()> {
        let (settings, Silence { record, pid, output }) = (environment.settings(), silence);
        let (Stopped::Ended(ending), Some(folder)) = (stopped, settings.fail_dump_path()) else {
            return Ok(());
        };
        // Ctrl-C and a closed pipe are no fault of the compiler.
        if self.vulkan
            || matches!(ending.through_a_shell(), Ending::Exit(0) | Ending::Signal(1 | 2 | 13 | 15))
        {
            return Ok(());
        }
        let typed = match TypedBuild::read(self.command.os_words(), None) {
            Err(error) if error.is::<NoInput>() => return Ok(()),
            typed => typed?,
        };
        let host = Host {
            exe: typed.program[typed.program.len() - 1].clone(),
            pid,
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            command_line: record.command_line.clone(),
            working_folder: record.working_folder.clone(),
            pid_space: record.pid_space,
        };
        let failed = FailedCommand {
            timeout: self.timeout,
            typed,
            ending,
            output,
            host,
            run_id: &record.run_id,
        };
        let Err(error) = failed.save(folder) else { return Ok(()) };
        // The library does the same. Even a launcher says so, since the user would look in vain.
        let fallback = machine::make_temp_fallback().map(|it| it.join(names::FALLBACK_FAILURES));
        match fallback.map_err(Into::into).and_then(|it| failed.save(&it).map(|()| it)) {
            Ok(fallback) => {
                term::warn(format_args!(
                    "the failure is saved in {}: {error:#}",
                    fallback.display()
                ));
                Ok(())
            }
            Err(_) => {
                if self.quiet {
                    term::warn(format_args!("the failure is not saved: {error:#}"));
                }
                Err(error)
            }
        }
    }

    fn summarise(
        &self,
        recorder: JobRecorder,
        on_silence: impl FnOnce(Silence<'_>) -> Result<()>,
        environment: &Environment,
        observed: &mut Observed,
    ) -> Result<()> {
        let (recorded, _) = reading::read(|_, warnings| {
            let recorded = recorder.finish(observed, on_silence, warnings)?;
            warnings.extend(recorded.job.beliefs());
            Ok(recorded)
        })?;
        save_header_hashes(&recorded.failures);
        let out = &mut anstream::stderr();
        summary::write(out, &recorded, environment, observed.stopped, self.vulkan)
    }
}
