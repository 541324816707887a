//! `shaderdump run`.

mod summary;
mod troubles;

use crate::process::FolderWatch;
use crate::process::{CommandLine, Environment, SHARED_PREFIX, parse_prefix, parse_timeout};
use crate::term::{self, Out};
use crate::vulkan::enable_layer;
use anyhow::Result;
use shaderdump::DebugFlag;
use shaderdump_format::filter::{PassPattern, split_list};
use shaderdump_format::names;
use shaderdump_format::pipeline::MARKERS_FLAG;
use shaderdump_format::text::same_name;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Run a command with dumping on, then say what was dumped and what failed
///
/// Unless a setting says otherwise, everything is dumped, metrics are recorded and failing shaders are
/// saved. The summary
/// goes to stderr, and the exit code is the command's.
#[derive(clap::Args)]
pub struct Args {
    /// Dump types, each with locations: `pass_ir_text:ods,isa_bc` [default: all, if no flag is set]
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
    #[arg(short, long, value_parser = pass_list)]
    passes: Vec<String>,
    /// Optional passes to skip: `dce,fold:2`
    #[arg(long, value_name = "PASSES", value_parser = pass_list)]
    skip: Vec<String>,
    /// Run only the first N optional passes of each chosen shader
    #[arg(long, value_name = "N")]
    pass_limit: Option<u64>,
    /// Folder of edited dumps that replace inputs and artifacts
    #[arg(long, visible_alias = "overrides", value_name = "FOLDER")]
    override_path: Option<PathBuf>,
    /// One of the compiler's own options
    #[arg(short, long = "opt", value_name = "NAME=VALUE", value_parser = option)]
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
    /// The compiler's own prefix for its variables
    #[arg(long, default_value = SHARED_PREFIX, value_parser = parse_prefix)]
    prefix: String,
    #[command(flatten)]
    command: CommandLine,
}

fn pass_list(list: &str) -> Result<String, String> {
    split_list(list).into_iter().try_for_each(|item| PassPattern::parse(item).map(drop))?;
    Ok(list.to_owned())
}

fn option(typed: &str) -> Result<(String, String), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("expected NAME=VALUE")?;
    let name = parse_prefix(&name.trim().replace('-', "_"))?;
    Ok((format!("OPT_{}", name.to_ascii_uppercase()), value.to_owned()))
}

impl Args {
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
            if let Some(path) = path {
                environment.set(key, path);
            }
        }
        // A settings file that cannot be read is an error here, where the library would go on.
        environment.config()?;
        // The command may change its working folder before it starts the compiler.
        let settings = environment.settings();
        let absolute = [
            ("DIR", settings.base_folder()),
            ("FAIL_DUMP_PATH", settings.fail_dump_path().map(Path::to_owned)),
            ("OVERRIDE_PATH", settings.override_path()),
            ("CONFIG", settings.config().map(Path::to_owned)),
        ];
        for (key, path) in absolute {
            if let Some(path) = path.filter(|_| environment.has_variable(key)) {
                environment.set(key, path);
            }
        }
        // The layer's markers say nothing of what is to be dumped.
        let flags = environment.variables_by_key().find(|(key, _)| key == "FLAGS");
        let markers = flags
            .map(|(_, flags)| flags)
            .filter(|flags| self.vulkan && same_name(flags, MARKERS_FLAG));
        if !environment.mentions("DUMP") && (markers.is_some() || !environment.mentions("FLAGS")) {
            environment.set("DUMP", "all");
            let flags =
                markers.as_deref().into_iter().chain([DebugFlag::SHADER_QUALITY_METRICS.name()]);
            environment.set("FLAGS", Vec::from_iter(flags).join(","));
        }
        if !environment.mentions("FAIL_DUMP_PATH") {
            environment.set("FAIL_DUMP_PATH", environment.base().join(names::FALLBACK_FAILURES));
        }
        Ok(environment)
    }

    pub fn run(self, _: &mut Out) -> Result<ExitCode> {
        let mut environment = self.environment()?;
        let _layer = self.vulkan.then(|| enable_layer(&mut environment)).transpose()?;
        let mut watch = FolderWatch::begin(&mut environment)?;
        let (stopped, pid) =
            self.command.run_attached(&environment, self.timeout, || watch.last_look())?;
        // Trouble with the summary must not hide the command's exit code.
        let summarised = watch.finish().and_then(|mut harvest| {
            harvest.note_deaths(stopped, pid);
            harvest.warnings.iter().for_each(term::warn);
            summary::write(&mut anstream::stderr(), &harvest, &environment, stopped, self.vulkan)
        });
        if let Err(error) = summarised {
            term::warn(format_args!("{error:#}"));
        }
        Ok(stopped.ending().pass_on())
    }
}
