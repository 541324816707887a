//! What is known of a run or a compile beyond its steps, as labelled lines for `log` and the
//! report.

use crate::{InFlight, InFlightState, Job, JobEnding, RecordedCommand, Shader};
use shaderdump_format::records::{Host, RunRecord, VersionInfo};
use shaderdump_format::text::{command_line, counted, duration};
use shaderdump_format::{SavedFailure, StepId};
use std::collections::BTreeMap;

/// A label and its value, which may hold any text.
pub type Fact = (&'static str, String);

/// The warning for a shader whose `raced` is set.
pub const RACE: &str = "passes ran on several threads without parts, so their order and run \
    numbers depend on timing; give each function a handle of its own with `Shader::part`";

/// The facts about the process, which runs, failures and running files all record.
fn process(
    host: Option<&Host>,
    version: Option<&VersionInfo>,
    settings: &BTreeMap<String, String>,
) -> [Fact; 4] {
    let of_host = |tell: fn(&Host) -> String| host.map(tell).unwrap_or_default();
    [
        ("Command", of_host(|host| command_line(&[], &host.command_line))),
        ("Settings", command_line(&Vec::from_iter(settings.clone()), &[])),
        ("Build", version.map(|version| version.build_id.clone()).unwrap_or_default()),
        ("Host", of_host(|host| format!("{} {}, pid {}", host.os, host.arch, host.pid))),
    ]
}

/// Drops the facts that have no value.
fn known(facts: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// The facts about a job as a whole. Those of a process are from its last run.
pub fn of_job(job: &Job) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(RunRecord { started, host, version, settings, .. }) =
        job.runs.last().map(|run| &run.files.record)
    {
        facts.push(("Started", started.clone()));
        facts.extend(process(Some(host), Some(version), settings));
    } else if job.commands.is_empty() {
        return vec![("Folder", job.path.display().to_string())];
    }
    if let Some(RecordedCommand { record, .. }) = job.commands.last() {
        facts.retain(|(label, _)| !["Started", "Command"].contains(label));
        let typed = command_line(&[], &record.command_line);
        facts.splice(..0, [("Started", record.started.clone()), ("Command", typed)]);
    }
    if job.runs.len() > 1 {
        facts.push(("Processes", job.runs.len().to_string()));
    }
    if job.ending() != JobEnding::Unknown {
        facts.push(("Ending", job.ending().to_string()));
    }
    known(facts)
}

/// A time, with the `RUN_ID` that was set then.
fn time_with_run_id(time: Option<&String>, run_id: &Option<String>) -> String {
    match (time, run_id) {
        (Some(time), Some(id)) => format!("{time}, RUN_ID={id}"),
        _ => time.cloned().unwrap_or_default(),
    }
}

fn of_saved(SavedFailure { record, .. }: &SavedFailure) -> Vec<Fact> {
    let mut facts = vec![("Reported at", record.location.clone())];
    for taken in &record.overrides {
        let run = if taken.run > 1 { Some(taken.run) } else { None };
        let step = StepId::new(&*taken.label, run, taken.part.as_deref());
        facts.push(("Override", format!("{} replaced {step}", taken.file)));
    }
    let dropped = [
        (record.earlier_passes, "earlier pass"),
        (record.history_dropped, "earlier dump"),
        (record.later_errors_dropped, "later error"),
    ];
    let dropped = dropped.iter().filter(|(count, _)| *count > 0);
    let dropped = Vec::from_iter(dropped.map(|(count, noun)| counted(*count as usize, noun)));
    facts.extend([
        ("Original input", record.original_input.clone().unwrap_or_default()),
        ("Not kept", dropped.join(", ")),
        ("First seen", time_with_run_id(Some(&record.time), &record.run_id)),
        ("Last seen", time_with_run_id(record.last_time.as_ref(), &record.last_run_id)),
        ("Run again", record.run_again.clone()),
    ]);
    facts.extend(process(Some(&record.host), Some(&record.version), &record.settings));
    facts
}

fn of_in_flight(compile: &InFlight) -> Vec<Fact> {
    let record = &compile.record;
    let doubt = match compile.may_run_elsewhere() {
        true => "; it ran on another machine or in a container, and may still run there",
        false => "",
    };
    let mut facts = vec![
        ("Process", format!("{}, pid {}{doubt}", record.exe, record.pid)),
        ("Started", time_with_run_id(record.started.as_ref(), &record.run_id)),
        ("Doubt", compile.doubt().unwrap_or_default()),
        ("Last seen", compile.last_seen().unwrap_or_default().to_owned()),
        ("On other threads", compile.other_threads().join(", ")),
        ("Earlier failure", record.earlier_failure.clone().unwrap_or_default()),
        ("Original input", record.original_input.clone().unwrap_or_default()),
    ];
    facts.extend(process(record.host.as_ref(), record.version.as_ref(), &record.settings));
    facts
}

/// The later and the withdrawn errors of `shader`, and all that a failure folder says of it.
pub fn of_shader(shader: &Shader) -> Vec<Fact> {
    let mut facts = Vec::new();
    facts.extend(shader.failure.as_ref().and_then(|error| Some(("Doubt", error.doubt()?))));
    for (label, errors) in [("Later error", &shader.later_errors), ("Recovered", &shader.recovered)]
    {
        for error in errors {
            let doubt = error.doubt().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
            facts.push((
                label,
                format!("{}: {}{doubt}", error.steps().phrase(), error.error_with_ir()),
            ));
        }
    }
    // The compile reported an error, went on, and then never ended.
    if let (Some(_), Some(compile)) = (&shader.failure, &shader.running_files) {
        let verb = if compile.state == InFlightState::Crashed {
            Shader::crash_words([shader])
        } else {
            "last seen"
        };
        facts.push(("Afterwards", format!("{verb} {}", compile.open_steps().phrase())));
    }
    if let Some(ns) = shader.running_ns {
        facts.push(("Running for", age(ns)));
    }
    if let Some(saved) = shader.saved() {
        facts.extend(of_saved(saved));
    } else if let Some(compile) = shader.stage_file() {
        facts.extend(of_in_flight(compile));
    }
    known(facts)
}

/// For how long something has gone on, as `1.50 s` or `2h 5m 7s`.
pub fn age(ns: u64) -> String {
    match ns / 1_000_000_000 {
        0..60 => duration(ns),
        seconds => humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string(),
    }
}
