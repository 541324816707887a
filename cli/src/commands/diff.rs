//! `shaderdump diff`.

use super::DiffOptions;
use crate::analysis::diff;
use crate::analysis::{Comparer, Difference, Pair, Reason, pair_shaders};
use crate::store::{Run, Shader, place};
use crate::term::{self, BOLD, Out, counted, one_line};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use shaderdump::format::filter::ShaderPattern;
use shaderdump::format::hash::Hash;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Without --full, later shaders are named without their diffs.
const SHOWN_DIFFS: usize = 10;

/// For each shader, find the first pass whose result differs between two runs
///
/// Exits with 0 if they are the same, 1 if they differ and 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    run_a: PathBuf,
    run_b: PathBuf,
    /// Compare these shaders only: a name, a glob or a hash prefix
    #[arg(short, long)]
    shader: Option<String>,
    #[command(flatten)]
    diff: DiffOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding<'a> {
    shader: &'a str,
    hash: Hash,
    variant: Option<&'a str>,
    /// `name:N`, or a dump's label.
    pass: String,
    reason: Reason,
    /// How the compile ended in each run.
    endings: [String; 2],
    diff: Option<String>,
}

/// Opens two runs side by side.
pub(super) fn open_both(a: &Path, b: &Path) -> Result<(Run, Run)> {
    std::thread::scope(|scope| {
        let other = scope.spawn(|| place::open_run(Some(b)));
        let a = place::open_run(Some(a));
        Ok((a?, other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}

fn ending(shader: &Shader) -> String {
    match &shader.failure {
        Some(failed) => format!("failed in {}: {}", failed.place(), failed.error),
        None => shader.status.as_str().to_owned(),
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (a, b) = open_both(&self.run_a, &self.run_b)?;
        let mut pairs = pair_shaders(&a, &b);
        if let Some(typed) = &self.shader {
            let pattern = ShaderPattern::new(typed);
            pairs.retain(|pair| pattern.matches(&pair.shader().name, pair.shader().hash));
            ensure!(!pairs.is_empty(), "neither run has a shader `{typed}`");
        }
        for run in [&a, &b] {
            let has_dumps = run
                .shaders
                .iter()
                .flat_map(|shader| &shader.steps)
                .any(|step| step.artifact().is_some());
            ensure!(
                has_dumps,
                "{} has no dumps to compare; run it with DUMP=all",
                run.files.path().display()
            );
            if run.is_cut {
                term::warn(format_args!(
                    "{} stopped recording at its budget",
                    run.files.path().display()
                ));
            }
        }
        let comparer = Comparer { runs: [&a, &b], ids: self.diff.ids() };
        let (mut findings, mut only, mut same) = (Vec::new(), [Vec::new(), Vec::new()], 0);
        for pair in term::progress("comparing", pairs.len() as u64).wrap_iter(pairs.into_iter()) {
            match pair {
                Pair::OnlyA(shader) => only[0].push(shader),
                Pair::OnlyB(shader) => only[1].push(shader),
                Pair::Both(a, b) => match comparer.first_difference(a, b)? {
                    None => same += 1,
                    Some(found) => {
                        let with_diff = self.diff.full || self.json || findings.len() < SHOWN_DIFFS;
                        findings.push(self.finding(&comparer, [a, b], found, with_diff)?);
                    }
                },
            }
        }
        if self.json {
            term::json(
                &json!({ "same": same, "different": findings, "only_in_a": only[0], "only_in_b": only[1] }),
            )?;
        } else {
            self.write(out, &findings, &only, same)?;
        }
        Ok(ExitCode::from(u8::from(findings.len() + only[0].len() + only[1].len() > 0)))
    }

    fn finding<'a>(
        &self,
        comparer: &Comparer<'_>,
        shaders: [&'a Shader; 2],
        found: Difference<'_>,
        with_diff: bool,
    ) -> Result<Finding<'a>> {
        let diff = match found.files {
            [Some(a), Some(b)] if with_diff => {
                Some(diff::unified(&comparer.text(0, a)?, &comparer.text(1, b)?, self.diff.context))
            }
            _ => None,
        };
        let Shader { name, hash, variant, .. } = shaders[0];
        Ok(Finding {
            shader: name,
            hash: *hash,
            variant: variant.as_deref(),
            pass: found.at,
            reason: found.reason,
            endings: shaders.map(ending),
            diff,
        })
    }

    fn write(
        &self,
        out: &mut Out,
        findings: &[Finding<'_>],
        only: &[Vec<&Shader>; 2],
        same: usize,
    ) -> Result<()> {
        let mut by_pass = BTreeMap::<&str, usize>::new();
        for finding in findings {
            *by_pass.entry(&finding.pass).or_default() += 1;
            let remark = match finding.reason {
                Reason::Differs | Reason::EndsDifferently => "",
                Reason::PassOnlyInA => ", which only run A has",
                Reason::PassOnlyInB => ", which only run B has",
            };
            let (shader, pass) = (one_line(finding.shader), one_line(&finding.pass));
            writeln!(
                out,
                "{BOLD}{shader}{BOLD:#} {}: first differs at {BOLD}{pass}{BOLD:#}{remark}",
                finding.hash
            )?;
            if finding.endings[0] != finding.endings[1] {
                writeln!(
                    out,
                    "  A: {}\n  B: {}",
                    one_line(&finding.endings[0]),
                    one_line(&finding.endings[1])
                )?;
            }
            diff::write(out, finding.diff.as_deref().unwrap_or_default(), self.diff.limit())?;
        }
        for (shaders, run) in only.iter().zip(["A", "B"]) {
            for shader in shaders {
                writeln!(
                    out,
                    "{BOLD}{}{BOLD:#} {}: only in run {run}",
                    one_line(&shader.title()),
                    shader.hash
                )?;
            }
        }
        if findings.len() > SHOWN_DIFFS && !self.diff.full {
            writeln!(out, "Only the first {SHOWN_DIFFS} diffs are shown; --full shows all.")?;
        }
        let (different, alone) = (findings.len(), only[0].len() + only[1].len());
        writeln!(
            out,
            "{} the same, {different} different, {alone} in one run only",
            counted(same, "shader")
        )?;
        for (pass, count) in by_pass.iter().filter(|_| different > 1) {
            writeln!(out, "  {count} first at {}", one_line(pass))?;
        }
        Ok(())
    }
}
