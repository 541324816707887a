//! What is known of a compile beyond its steps, as `log` and the report both tell it.

use crate::{InFlight, InFlightState, Origin, Shader};
use shaderdump_format::records::{Host, RunRecord, VersionInfo};
use shaderdump_format::text::{command_line, counted, duration};
use shaderdump_format::{SavedFailure, StepId};
use std::collections::BTreeMap;

/// A label and its value, which may hold any text.
pub type Fact = (&'static str, String);

pub const RACE: &str = "passes ran on several threads without parts, so their order and run \
    numbers depend on timing; give each function a handle of its own with `Shader::part`";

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

fn known(facts: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

pub fn of_run(record: &RunRecord) -> Vec<Fact> {
    let process = process(Some(&record.host), Some(&record.version), &record.settings);
    known([("Started", record.started.clone())].into_iter().chain(process))
}

/// A time, with the `RUN_ID` that was set then.
fn sighting(time: Option<&String>, run_id: &Option<String>) -> String {
    match (time, run_id) {
        (Some(time), Some(id)) => format!("{time}, RUN_ID={id}"),
        _ => time.cloned().unwrap_or_default(),
    }
}

fn of_saved(SavedFailure { record, .. }: &SavedFailure) -> Vec<Fact> {
    let mut facts = vec![("Reported at", record.location.clone())];
    facts.extend(record.overrides.iter().map(|taken| {
        let label = StepId::new(
            &*taken.label,
            Some(taken.run).filter(|run| *run > 1),
            taken.part.as_deref(),
        )
        .title();
        ("Override", format!("{} replaced {label}", taken.file))
    }));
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
        ("First seen", sighting(Some(&record.time), &record.run_id)),
        ("Last seen", sighting(record.last_time.as_ref(), &record.last_run_id)),
        ("Run again", record.run_again.clone()),
    ]);
    facts.extend(process(Some(&record.host), Some(&record.version), &record.settings));
    facts
}

fn of_in_flight(compile: &InFlight) -> Vec<Fact> {
    let record = &compile.record;
    let doubt = match compile.state {
        InFlightState::Unknown => {
            "; it ran on another machine or in a container, and may still run there"
        }
        InFlightState::Crashed | InFlightState::Running => "",
    };
    let mut facts = vec![
        ("Process", format!("{}, pid {}{doubt}", record.exe, record.pid)),
        ("Started", sighting(record.started.as_ref(), &record.run_id)),
        ("Last seen", compile.last_seen().unwrap_or_default().to_owned()),
        ("On other threads", compile.other_threads().join(", ")),
        ("Earlier failure", record.earlier_failure.clone().unwrap_or_default()),
        ("Original input", record.original_input.clone().unwrap_or_default()),
    ];
    facts.extend(process(record.host.as_ref(), record.version.as_ref(), &record.settings));
    facts
}

/// Its later errors, and all that a failure folder says of it.
pub fn of_shader(shader: &Shader) -> Vec<Fact> {
    let later = shader.later_errors.iter();
    let later = later
        .map(|error| ("Later error", format!("in {}: {}", error.place(), error.error_with_ir())));
    let running = shader.running_ns.map(|ns| ("Running for", age(ns)));
    let stored = match &shader.origin {
        Origin::Saved(saved) => of_saved(saved),
        Origin::InFlight(compile) => of_in_flight(compile),
        Origin::Lines | Origin::Run(_) => {
            shader.running_files.as_deref().map_or_else(Vec::new, of_in_flight)
        }
    };
    let after_failure =
        shader.running_files.as_ref().filter(|_| shader.failure.is_some()).map(|running_files| {
            let verb =
                if running_files.state == InFlightState::Crashed { "crashed" } else { "last seen" };
            ("Afterwards", format!("{verb} in {}", running_files.open_steps().words()))
        });
    known(later.chain(after_failure).chain(running).chain(stored))
}

/// `1.50 s` or `2h 5m 7s`: for how long something has gone on.
pub fn age(ns: u64) -> String {
    match ns / 1_000_000_000 {
        0..60 => duration(ns),
        seconds => humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string(),
    }
}
