//! Runs the user's command under a plan, on top of the user's own settings.
//!
//! A plan becomes `[shader]` sections at the end of a copy of the user's settings file. Variables
//! beat sections, so the user's `SKIP` and `PASS_LIMIT` move into that file too. Each run writes
//! only its index, into a folder that is removed once the index has been read.

use super::observe::{Compile, Observation};
use super::plan::{Plan, Rule, Shaders, Target, Workaround};
use crate::process::{
    CommandLine, Ending, Environment, Interrupt, MAX_CONFIG_BYTES, PassSelector, SHARED_PREFIX,
    ScratchDir, last_lines, list,
};
use anyhow::{Context, Result, ensure};
use shaderdump::internal::machine;
use shaderdump::internal::settings::Inspected;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_store::{Name, Run, Shader, Status, Step, Warnings, paths};
use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

/// Runs the user's command, and reads the index that its compiler wrote.
pub struct CommandRunner<'a> {
    command: &'a CommandLine,
    /// The settings under which the command is bad.
    pub user: Environment,
    timeout: Duration,
    scratch: ScratchDir,
    interrupt: Interrupt,
    /// How often the command has run.
    pub runs: u64,
    /// The end of the command's output, from the last run that failed.
    pub output: String,
    pub warnings: Warnings,
    /// Where the compiler calls a pass, by the hash of the shader and the title of the pass. A pass that
    /// crashes is in an index only when it is skipped, so this has the first of each row of skipped ones.
    locations: HashMap<(Hash, String), Name>,
}

impl<'a> CommandRunner<'a> {
    pub fn new(command: &'a CommandLine, prefix: &str, timeout: Duration) -> Result<Self> {
        Ok(Self {
            command,
            user: Environment::inherited(prefix),
            timeout,
            interrupt: Interrupt::catch()?,
            scratch: ScratchDir::new()?,
            runs: 0,
            output: String::new(),
            warnings: Warnings::default(),
            locations: HashMap::new(),
        })
    }

    /// Runs the command once under `plan`. This is what the search calls.
    pub fn observe(&mut self, plan: &Plan) -> Result<Observation> {
        let base = TempDir::new_in(self.scratch.path("")).context("cannot make a temp folder")?;
        let (environment, sections) = self.settings_for(plan);
        let (ending, runs) = self.launch(environment, &sections, base.path().to_owned())?;
        if self.runs == 1 {
            self.adopt_compiler_prefix(&runs);
        }
        for shader in runs.iter().flat_map(|run| &run.shaders) {
            self.note_locations(shader);
        }
        let compiles = runs.iter().flat_map(|run| &run.shaders).map(compile).collect();
        Ok(Observation { ending, is_instrumented: !runs.is_empty(), compiles })
    }

    fn note_locations(&mut self, shader: &Shader) {
        let mut skipping_in = None;
        for pass in shader.passes().filter(|pass| pass.optional) {
            let is_skipped = pass.outcome == Some(Outcome::Skipped);
            if let Some(location) = &pass.location
                && is_skipped
                && skipping_in != Some(&pass.part)
            {
                self.locations.insert((shader.hash, pass.title()), location.clone());
            }
            skipping_in = is_skipped.then_some(&pass.part);
        }
    }

    /// Where the compiler calls `pass`, if some run has skipped it.
    pub(super) fn location_of(&self, target: &Target, pass: &PassSelector) -> Option<Name> {
        let step = StepId::new(&*pass.name, pass.run, pass.named_part());
        self.locations.get(&(target.hash, step.title())).cloned()
    }

    /// Dumps the target before and after `pass`, into a base folder that stays.
    pub(super) fn dump(
        &mut self,
        plan: &Plan,
        target: &Target,
        pass: &PassSelector,
        base: PathBuf,
    ) -> Result<Vec<Run>> {
        let (mut environment, sections) = self.settings_for(plan);
        environment.set("PASSES", pass.spelt());
        // `verify_progress` beats the user's `trust_progress`, which would hide a pass that misreports.
        let dumps =
            format!("[shader {target}]\nDUMP=all\nFLAGS=dump_before_passes,verify_progress\n");
        Ok(self.launch(environment, &(sections + &dumps), base)?.1)
    }

    /// The settings that apply `workaround`, as the user would type them beside their own.
    pub fn settings_of(&self, workaround: &Workaround) -> Vec<(&'static str, String)> {
        // `SHADERS` would also confine the user's own `SKIP` and `PASS_LIMIT` to that one shader.
        let has_own = self.user.mentions("SKIP") || self.user.mentions("PASS_LIMIT");
        let mut settings = Vec::new();
        if let (Some(target), false) = (&workaround.shader, has_own) {
            settings.push(("SHADERS", target.to_string()));
        }
        let skip =
            self.skip_list(workaround.shader.as_ref(), std::slice::from_ref(&workaround.skip));
        settings.push(("SKIP", skip));
        settings
    }

    /// Switches to the compiler's own prefix if the user has variables under it, since those would
    /// beat the variables that we set under the shared prefix.
    fn adopt_compiler_prefix(&mut self, runs: &[Run]) {
        let mut prefixes = runs.iter().map(|run| run.files.record.prefix.as_str());
        if let Some(prefix) = prefixes.find(|it| *it != SHARED_PREFIX && self.user.uses_prefix(it))
        {
            self.user = Environment::inherited(prefix);
        }
    }

    fn users_settings(&self, target: Option<&Target>) -> Inspected {
        let common = self.user.settings();
        target.map(|target| common.for_shader(&target.name, target.hash)).unwrap_or(common)
    }

    /// The user's `SKIP` for a target, and then `passes`.
    fn skip_list(&self, target: Option<&Target>, passes: &[PassSelector]) -> String {
        let settings = self.users_settings(target);
        list(
            settings
                .skip()
                .iter()
                .map(ToString::to_string)
                .chain(passes.iter().map(PassSelector::spelt)),
        )
    }

    /// The variables and the sections that carry out a plan.
    fn settings_for(&self, plan: &Plan) -> (Environment, String) {
        let mut environment = self.user.clone();
        let sections = match plan {
            Plan::Rules(rules) => rules.iter().map(|rule| self.section(rule)).collect(),
            Plan::Workaround(workaround) => {
                for (key, value) in self.settings_of(workaround) {
                    environment.set(key, value);
                }
                String::new()
            }
        };
        (environment, sections)
    }

    fn section(&self, Rule { shaders, limit, skip }: &Rule) -> String {
        let target = if let Shaders::One(target) = shaders { Some(target) } else { None };
        let mut text = format!("[shader {shaders}]\n");
        if let Some(limit) = *limit {
            let own = self.users_settings(target).pass_limit().unwrap_or(u64::MAX);
            _ = writeln!(text, "PASS_LIMIT={}", own.min(limit as u64));
        }
        if !skip.is_empty() {
            _ = writeln!(text, "SKIP={}", self.skip_list(target, skip));
        }
        text
    }

    /// The user's settings file, followed by what every run needs.
    fn common_settings(&self, environment: &mut Environment) -> Result<String> {
        let mut text = environment.config()? + "\n[shader *]\nDUMP=all:off,dbg_msg_text\n";
        let settings = environment.settings();
        let limit = settings.pass_limit().map(|limit| limit.to_string()).unwrap_or_default();
        for (key, value) in [("PASS_LIMIT", limit), ("SKIP", list(settings.skip()))] {
            if environment.has_variable(key) {
                _ = writeln!(text, "{key}={}", if value.is_empty() { "off" } else { &value });
                environment.remove(key);
            }
        }
        // The function list and the overrides default to places under the base folder. Each run gets
        // another base folder, so their paths are pinned.
        environment.set("FUNCTION_LIST_PATH", settings.function_list_path());
        let sections = settings.sections();
        let mut all = sections.iter().chain([&settings]);
        let is_named = all.any(|settings| settings.typed().contains_key("OVERRIDE_PATH"));
        if let (Some(folder), false) = (settings.override_path(), is_named) {
            environment.set("OVERRIDE_PATH", folder);
        }
        environment.remove("DUMP");
        environment.set("PER_PROCESS", "on");
        environment.set("MAX_BYTES", "off");
        environment.set("FAIL_DUMP_PATH", "off");
        Ok(text)
    }

    /// Runs the command, and returns its ending and one stored run for each compiler process.
    fn launch(
        &mut self,
        mut environment: Environment,
        sections: &str,
        base: PathBuf,
    ) -> Result<(Ending, Vec<Run>)> {
        let text = self.common_settings(&mut environment)? + sections;
        // The library would ignore the file, and the run would pass for one under the plan.
        ensure!(
            text.len() as u64 <= MAX_CONFIG_BYTES,
            "the passes to skip do not fit in a settings file; compile fewer parts at once"
        );
        let config = self.scratch.write(format!("{}.conf", self.runs), text.as_bytes())?;
        environment.set("CONFIG", &config);
        environment.set("DIR", &base);

        let (ending, output) =
            self.command.run_contained(&environment, self.timeout, &self.interrupt)?;
        self.runs += 1;
        if !ending.is_good() {
            self.output = last_lines(&output).to_owned();
        }

        // A compiler that cannot write to `base` falls back to the temp folder, which others use too.
        let fallback = Some(machine::temp_fallback())
            .filter(|temp| *temp != base && machine::is_private(temp));
        let mut runs = Vec::new();
        for folder in [base].into_iter().chain(fallback).filter(|folder| folder.is_dir()) {
            let is_scratch = folder.starts_with(self.scratch.path(""));
            // Damage in the runs of other commands is no reason for a warning.
            let warnings = if is_scratch { &mut self.warnings } else { &mut Warnings::default() };
            for run in paths::runs_in(&folder, warnings)? {
                let its_config = run.record.settings.get("CONFIG").map(Path::new);
                if is_scratch || its_config == Some(&config) {
                    runs.push(run.load()?);
                }
            }
        }
        Ok((ending, runs))
    }
}

/// Lists the optional passes of `shader`.
fn compile(shader: &Shader) -> Compile {
    let mut steps: Vec<&Step> = shader.passes().filter(|pass| pass.optional).collect();
    // The index lists a pass after the passes that it encloses, but a limit counts it before them.
    steps.sort_by_key(|step| (&step.part, step.start_ns, step.depth));
    let sequences = steps
        .chunk_by(|a, b| a.part == b.part)
        .map(|sequence| sequence.iter().copied().map(PassSelector::of).collect());
    Compile {
        name: shader.name.clone(),
        hash: shader.hash,
        sequences: sequences.collect(),
        raced: shader.raced,
        is_unfinished: !matches!(shader.status, Status::Ok | Status::Failed),
    }
}
