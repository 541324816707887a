//! What the page says of one compile, apart from its dumps.

use super::data::{self, Content, Failure, Side};
use super::labels::{clipped, label, shown_facts};
use shaderdump_store::analysis::facts;
use shaderdump_store::analysis::totals::own_times;
use shaderdump_store::{DumpFile, Shader, Status, Step, StepKind};

/// Stands where a crash would have its error.
pub const DEATH: &str = "The process died while it compiled this shader.";

/// Messages have a list of their own, so their file is not shown either.
fn is_shown(step: &Step) -> bool {
    match step.kind {
        StepKind::Stage | StepKind::Pass => true,
        StepKind::Dump => {
            step.artifact().is_some() || step.file.as_ref().is_none_or(DumpFile::is_attachment)
        }
        StepKind::Override | StepKind::Message | StepKind::Warning => false,
    }
}

fn message(step: &Step) -> Option<String> {
    let kind = match step.kind {
        StepKind::Override => "override: ",
        StepKind::Warning => "warning: ",
        StepKind::Message => "",
        _ => return None,
    };
    let place = step.title();
    let place = if place.is_empty() { place } else { format!("{place}: ") };
    Some(clipped(&format!("{kind}{place}{}", step.text.as_deref().unwrap_or_default())))
}

/// The page numbers steps by their places in this list.
pub fn shown_steps(shader: &Shader) -> Vec<&Step> {
    shader.steps.iter().filter(|step| is_shown(step)).collect()
}

pub fn failure(shader: &Shader) -> Option<Failure> {
    let error = match (shader.saved(), &shader.failure) {
        (Some(saved), _) => Some(saved.record.errors.join("\ncaused by: ")),
        (None, Some(failed)) => Some(failed.error.clone()),
        (None, None) => (shader.status == Status::Crashed).then(|| DEATH.to_owned()),
    };
    error.zip(shader.stopped_in()).map(|(error, place)| Failure {
        place: label(&place),
        error: clipped(&error),
        offset: shader.failure.as_ref().and_then(|failed| failed.offset),
    })
}

pub fn outline(shader: &Shader) -> Side {
    let timed = shader.steps.iter().zip(own_times(&shader.steps));
    let steps = timed.filter(|(step, _)| is_shown(step)).map(|(step, ns)| data::Step {
        kind: step.kind,
        title: label(&step.title()),
        part: step.part.as_deref().map(label),
        outcome: step.outcome,
        depth: step.depth,
        ns,
        attached: step.file.as_ref().is_some_and(DumpFile::is_attachment),
        content: Content::default(),
    });
    let memory = shader.memory.iter().flat_map(|memory| {
        [("allocations", memory.allocations as f64), ("peak bytes", memory.peak_bytes as f64)]
    });
    let metrics = shader.metrics.iter().chain(&shader.counters).map(|(name, n)| (&**name, *n));
    let saved_in = shader.failure.as_ref().and_then(|failed| failed.folder.clone());
    let mut facts = facts::of_shader(shader);
    facts.extend(saved_in.filter(|_| shader.saved().is_none()).map(|folder| ("Saved in", folder)));
    let race = shader.raced.then(|| format!("warning: {}", facts::RACE));
    Side {
        status: shader.status,
        ns: shader.ns,
        failure: failure(shader),
        steps: steps.collect(),
        facts: shown_facts(&facts),
        metrics: metrics.chain(memory).map(|(name, value)| (label(name), value)).collect(),
        messages: race.into_iter().chain(shader.steps.iter().filter_map(message)).collect(),
        marks: Vec::new(),
    }
}
