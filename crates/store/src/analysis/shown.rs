//! Which dump of a compile is meant by a PASS, or by none.

use super::facts::RACE;
use crate::{DumpFile, Origin, Shader, Status, Step, StepKind, select};
use anyhow::{Context, Result};
use shaderdump_format::index::Outcome;

pub struct Shown<'a> {
    pub file: &'a DumpFile,
    /// Says so if the file is not quite the one that was asked for.
    pub remark: Option<String>,
    /// What became of the compile, if that bears on this file.
    pub error: Option<String>,
    /// The byte of the file that the error names.
    pub offset: Option<u64>,
}

/// The input of a shader that failed or crashed. Else the last of its own dumps, unless that is only
/// the input and parts have more.
fn default_step(shader: &Shader) -> Option<usize> {
    let last = |test: fn(&Step) -> bool| {
        shader.steps.iter().rposition(|step| step.artifact().is_some() && test(step))
    };
    let is_blamed = shader.failure.is_some() || shader.in_flight().is_some();
    let blamed_input = last(Step::is_input).filter(|_| is_blamed);
    blamed_input.or(last(|step| step.part.is_none() && !step.is_input())).or(last(|_| true))
}

pub fn shown<'a>(shader: &'a Shader, pass: Option<&str>) -> Result<Shown<'a>> {
    let is_in_run = matches!(shader.origin, Origin::Run(_));
    let at = match pass {
        Some(pass) => select::step(shader, pass)?,
        None => default_step(shader)
            .with_context(|| format!("nothing of {} was dumped; try DUMP=all", shader.name))?,
    };
    let asked = &shader.steps[at];
    let mut back = [asked].into_iter().chain(shader.steps_before(at));
    let holder = back.find(|step| step.artifact().is_some() || step.is_unseen());
    // A failure's record leaves out dumps and early passes, so its input may be long out of date.
    let holder = holder.filter(|step| is_in_run || !step.is_input());
    let step = holder.filter(|_| asked.changed_nothing()).unwrap_or(asked);
    let file = step.file.as_ref().with_context(|| match is_in_run {
        true => {
            format!("the IR after {} was not dumped; try DUMP=all without PASSES", asked.title())
        }
        false => format!(
            "the failure holds no IR after `{}`; the flag fail_history saves each pass",
            asked.title()
        ),
    })?;

    // A run dumps the input as the host gave it, while a failure folder holds what was compiled.
    let replaced = shader.steps.iter().find(|other| {
        other.kind == StepKind::Override
            && (&other.name, other.run, &other.part) == (&step.name, step.run, &step.part)
    });
    let remark = match replaced.and_then(|replaced| replaced.text.as_deref()) {
        _ if asked.changed_nothing() => {
            let what = match asked.outcome {
                Some(Outcome::Skipped) => "was skipped",
                Some(Outcome::Abandoned) => "was abandoned",
                _ => "changed nothing",
            };
            Some(format!("{} {what}; this is {}", asked.title(), step.title()))
        }
        Some(path) if is_in_run => {
            Some(format!("the compile went on with {path} in place of this"))
        }
        Some(_) => Some("this is an override, and not what the host gave".to_owned()),
        None if shader.raced && step.kind == StepKind::Pass => Some(RACE.to_owned()),
        None => None,
    };
    let error = match (shader.status, shader.stopped_in()) {
        (_, None) => None,
        (Status::Failed, _) => Some(shader.ending()),
        _ if shader.stage_file().is_some_and(|compile| !compile.whereabouts().is_certain()) => {
            Some(shader.ending())
        }
        (_, Some(place)) => Some(format!("never left {place}")),
    };
    let is_what_failed = step.is_input() && !(is_in_run && replaced.is_some());
    Ok(Shown {
        file,
        remark,
        error: error.filter(|_| !is_in_run || step.is_input() || pass.is_none()),
        offset: shader.failure.as_ref().and_then(|failed| failed.offset).filter(|_| is_what_failed),
    })
}
