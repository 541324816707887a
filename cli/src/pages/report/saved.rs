//! Tells what a failure folder holds as the steps of a compile.

use super::source::Compile;
use crate::store::failures::{InFlight, Liveness, SavedFailure};
use crate::store::{DumpFile, Failed, Shader, Status, Step, StepKind};
use shaderdump::format::hash::Hash;
use shaderdump::format::index::Outcome;
use shaderdump::format::layout::{INPUT_LABEL, NOTE_SUFFIX};
use shaderdump::format::names::{label_file, without_ordinal};
use std::path::Path;

/// The dump type of a file that is no state of the IR, and so is compared with nothing.
pub const ATTACHMENT: &str = "attachment";

fn step(kind: StepKind, name: &str, file: Option<DumpFile>) -> Step {
    Step {
        kind,
        name: name.into(),
        run: 1,
        optional: false,
        outcome: None,
        depth: 0,
        thread: 0,
        start_ns: 0,
        ns: 0,
        dump_ns: 0,
        file,
        memory: None,
        text: None,
    }
}

fn file(folder: &Path, name: &str) -> DumpFile {
    // The record is written first, and cannot know that a printer will fail.
    let note = format!("{name}{NOTE_SUFFIX}");
    let is_note = crate::store::files::inside(folder, &note).is_ok_and(|path| path.exists());
    let path = if is_note { note.into() } else { name.into() };
    DumpFile { path, dump_type: "".into(), bytes: 0, digest: Hash::default() }
}

pub fn failure(SavedFailure { folder, record }: SavedFailure) -> Compile {
    let dump = |label: &str, name: &str| step(StepKind::Dump, label, Some(file(&folder, name)));
    let mut history: Vec<DumpFile> =
        record.history.iter().map(|name| file(&folder, name)).collect();
    let mut passes: Vec<Step> = Vec::new();
    for pass in &record.passes {
        let is_its_own = |file: &DumpFile| {
            let name = file.path.strip_suffix(NOTE_SUFFIX).unwrap_or(&file.path);
            name.strip_prefix("history-").and_then(without_ordinal)
                == Some(&label_file(&pass.name, pass.run, file.extension()))
        };
        let file = history.iter().position(is_its_own).map(|at| history.remove(at));
        let outcome = Some(pass.outcome);
        passes.push(Step { run: pass.run, outcome, ..step(StepKind::Pass, &pass.name, file) });
    }

    let mut steps = vec![dump(INPUT_LABEL, &record.input)];
    // These are from before the passes that the record lists.
    steps.extend(history.iter().map(|file| step(StepKind::Dump, &file.path, Some(file.clone()))));
    passes.pop_if(|last| *last.name == record.stage && Some(last.run) == record.run);
    steps.extend(passes);
    if !record.stage.is_empty() {
        let kind = if record.run.is_some() { StepKind::Pass } else { StepKind::Stage };
        let ir = record.ir.as_ref().map(|name| file(&folder, name));
        let (run, outcome) = (record.run.unwrap_or(1), Some(Outcome::Failed));
        steps.push(Step { run, outcome, ..step(kind, &record.stage, ir) });
    }
    for name in &record.attachments {
        let file = DumpFile { dump_type: ATTACHMENT.into(), ..file(&folder, name) };
        steps.push(step(StepKind::Dump, name, Some(file)));
    }

    let mut facts = vec![("Reported at", record.location), ("Run again", record.run_again)];
    if record.earlier_passes > 0 || record.history_dropped > 0 {
        let (passes, dumps) = (record.earlier_passes, record.history_dropped);
        facts.push(("Not kept", format!("{passes} earlier passes and {dumps} earlier dumps")));
    }
    let failed = Failed {
        stage: record.stage,
        run: record.run,
        error: record.errors.join("\ncaused by: "),
        offset: record.offset,
        folder: None,
    };
    let shader = Shader {
        name: record.name,
        hash: record.hash,
        variant: record.variant,
        status: Status::Failed,
        failure: Some(Box::new(failed)),
        steps,
        ..Shader::default()
    };
    Compile { shader, folder, crashed: false, facts }
}

pub fn in_flight(
    folder: &Path,
    InFlight { state, stage, detail, record, .. }: InFlight,
) -> Compile {
    let crashed = state == Liveness::Crashed;
    let mut steps = vec![step(StepKind::Dump, INPUT_LABEL, Some(file(folder, &record.input)))];
    if !stage.is_empty() {
        let outcome = crashed.then_some(Outcome::Failed);
        steps.push(Step { outcome, ..step(StepKind::Stage, &stage, None) });
    }
    let mut facts =
        vec![("Process", format!("{}, pid {}", record.exe, record.pid)), ("Last seen", detail)];
    facts.retain(|(_, value)| !value.is_empty());
    let error = "The process died while it compiled this shader.".to_owned();
    let failed = Failed { stage, run: None, error, offset: None, folder: None };
    let shader = Shader {
        name: record.name,
        hash: record.hash,
        variant: record.variant,
        status: if crashed { Status::Failed } else { Status::Running },
        failure: crashed.then(|| Box::new(failed)),
        steps,
        ..Shader::default()
    };
    Compile { shader, folder: folder.to_owned(), crashed, facts }
}
