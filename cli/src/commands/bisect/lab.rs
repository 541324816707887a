//! Runs the command with some optional passes off, on top of the user's own settings.

use crate::experiment::launch::{CommandLine, Ending, Environment, Interrupt};
use crate::store::{Run, Shader, Warnings, place};
use crate::term;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use shaderdump::format::hash::Hash;
use shaderdump::format::layout;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

const OUTPUT_TAIL_BYTES: u64 = 2048;

/// Which optional passes run. Hash ranges also cover shaders that no earlier run has shown.
#[derive(Clone, Copy)]
pub enum Plan {
    AllOn,
    AllOff,
    /// Shaders with a higher hash run none.
    UpTo(Hash),
    /// As `UpTo`, and this shader runs only its first so many.
    Limit(Hash, usize),
    /// This shader alone runs none.
    Without(Hash),
}

impl Plan {
    fn sections(self) -> String {
        let limit =
            |shaders: &str, limit: usize| format!("[shader {shaders}]\nPASS_LIMIT={limit}\n");
        match self {
            Self::AllOn | Self::UpTo(Hash(u64::MAX)) => String::new(),
            Self::AllOff => limit("*", 0),
            Self::UpTo(hash) => limit(&format!("{}-{}", Hash(hash.0 + 1), Hash(u64::MAX)), 0),
            Self::Limit(hash, count) => {
                Self::UpTo(hash).sections() + &limit(&hash.to_string(), count)
            }
            Self::Without(hash) => limit(&hash.to_string(), 0),
        }
    }
}

/// One run of the command.
pub struct Trial {
    pub ending: Ending,
    /// One for each compiler process.
    pub runs: Vec<Run>,
    /// The end of what it printed.
    pub output: String,
}

impl Trial {
    pub fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.runs.iter().flat_map(|run| &run.shaders)
    }
}

pub struct Lab<'a> {
    pub command: &'a CommandLine,
    /// The settings under which the command is bad.
    pub user: Environment,
    keep_in: Option<&'a Path>,
    timeout: Duration,
    scratch: TempDir,
    interrupt: Interrupt,
    progress: ProgressBar,
    trials: u64,
}

impl<'a> Lab<'a> {
    pub fn new(
        command: &'a CommandLine,
        prefix: &str,
        keep_in: Option<&'a Path>,
        timeout: Duration,
    ) -> Result<Self> {
        Ok(Self {
            command,
            user: Environment::inherited(prefix),
            keep_in,
            timeout,
            interrupt: Interrupt::catch()?,
            scratch: TempDir::with_prefix("shaderdump-bisect-")
                .context("cannot make a temp folder")?,
            progress: term::progress("bisecting", 20),
            trials: 0,
        })
    }

    /// Tells the progress bar what is going on, and about how many runs are left.
    pub fn announce(&self, phase: &'static str, runs_left: u32) {
        self.progress.set_length(self.trials + u64::from(runs_left));
        self.progress.set_message(phase);
    }

    /// Gives the number of runs.
    pub fn close(self) -> u64 {
        self.trials
    }

    /// Runs for the index alone.
    pub fn trial(&mut self, plan: Plan) -> Result<Trial> {
        self.in_scratch(self.user.clone(), plan)
    }

    /// Runs with these settings changed and all else as the user has it.
    pub fn trial_with(&mut self, settings: &[(&str, String)]) -> Result<Trial> {
        let mut environment = self.user.clone();
        settings.iter().for_each(|(key, value)| environment.set(key, value));
        self.in_scratch(environment, Plan::AllOn)
    }

    /// Dumps one shader before and after `pass`, into a folder that stays.
    pub fn dump(&mut self, plan: Plan, shader: Hash, pass: &str) -> Result<Trial> {
        let base = self
            .keep_in
            .map_or_else(|| self.user.base(), |folder| Ok(std::path::absolute(folder)?))?;
        let mut environment = self.user.clone();
        environment.set("PASSES", pass);
        // `verify_progress` gets a dump out of a pass that wrongly reports no change.
        let dumps =
            format!("[shader {shader}]\nDUMP=all\nFLAGS=dump_before_passes,verify_progress\n");
        self.launch(environment, &(plan.sections() + &dumps), base)
    }

    fn in_scratch(&mut self, environment: Environment, plan: Plan) -> Result<Trial> {
        let base = TempDir::new_in(&self.scratch).context("cannot make a temp folder")?;
        self.launch(environment, &plan.sections(), base.path().to_owned())
    }

    fn launch(
        &mut self,
        mut environment: Environment,
        sections: &str,
        base: PathBuf,
    ) -> Result<Trial> {
        let config = self.scratch.path().join(format!("{}.conf", self.trials));
        let text = self.common_settings(&mut environment)? + sections;
        fs::write(&config, text).with_context(|| format!("cannot write {}", config.display()))?;
        environment.set("CONFIG", &config);
        environment.set("DIR", &base);

        let path = self.scratch.path().join("output");
        let log =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let ending =
            self.command.run_contained(&environment, log, self.timeout, &self.interrupt)?;
        self.trials += 1;
        self.progress.inc(1);

        let fallback =
            Some(layout::temp_fallback()).filter(|temp| *temp != base && layout::is_private(temp));
        let mut runs = Vec::new();
        for folder in [base].into_iter().chain(fallback).filter(|folder| folder.is_dir()) {
            for run in place::runs_in(&folder, &mut Warnings::default())? {
                let its_config = run.record.settings.get("CONFIG").map(Path::new);
                if folder.starts_with(&self.scratch) || its_config == Some(&config) {
                    runs.push(run.load()?);
                }
            }
        }
        let output = tail(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Trial { ending, runs, output })
    }

    /// The user's settings file, followed by what every trial needs.
    fn common_settings(&self, environment: &mut Environment) -> Result<String> {
        let mut text = environment.config()? + "\n[shader *]\nDUMP=all:off,dbg_msg_text\n";
        // Variables beat sections, so the user's limit becomes a section that ours can follow.
        if let Some(limit) = environment.variable("PASS_LIMIT") {
            text += &format!("PASS_LIMIT={}\n", limit.display().to_string().trim());
        }
        // These default to places under the base folder, which trials move.
        let base = self.user.base()?;
        if environment.mentions("FUNCTION_LIST")? && !environment.mentions("FUNCTION_LIST_PATH")? {
            environment.set("FUNCTION_LIST_PATH", base.join("FunctionDebug.txt"));
        }
        let flags = environment.setting("FLAGS")?.unwrap_or_default().display().to_string();
        let mut flags = flags.split([',', ';', ' ']);
        if flags.any(|flag| shaderdump::internal::text::same_name(flag, "shader_override"))
            && !environment.mentions("OVERRIDE_PATH")?
        {
            environment.set("OVERRIDE_PATH", base.join("ShaderOverride"));
        }
        environment.remove("PASS_LIMIT");
        environment.remove("DUMP");
        environment.set("PER_PROCESS", "on");
        environment.set("MAX_BYTES", "off");
        environment.set("FAIL_DUMP_PATH", "off");
        Ok(text)
    }
}

/// The last lines of a log, without the library's notices about the trial's settings.
fn tail(path: &Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start =
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_TAIL_BYTES)))?;
    file.take(OUTPUT_TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.split_inclusive('\n').skip(usize::from(start > 0));
    Ok(lines.filter(|line| !line.starts_with("shaderdump: ")).collect())
}
