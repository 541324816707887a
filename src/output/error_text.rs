//! `error.txt`: a failure for people.

use shaderdump_format::StepId;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::FAILURE_RECORD;
use shaderdump_format::records::{FailureRecord, FailureUpdates};
use shaderdump_format::text::{block, one_line};
use std::fmt::Write;

/// A longer command is most likely over a whole corpus, and is left to `failure.json`.
const MAX_COMMAND_BYTES: usize = 600;

/// Starts the part that is rewritten later. A host's text cannot hold it, since that is indented.
const SEQUEL_HEADING: &str = "\nSince then:\n\n";

#[derive(Default)]
struct Fields(String);

impl Fields {
    fn add(&mut self, title: &str, value: &str) {
        let indented = block(value.trim_end()).replace('\n', "\n           ");
        _ = writeln!(self.0, "{title:<10} {indented}");
    }

    fn add_step(&mut self, stage: &str, run: Option<u32>, part: Option<&str>) {
        let stage = match (one_line(stage), run) {
            (stage, Some(run)) => format!("{stage} (pass, run {run})"),
            (stage, None) if stage.is_empty() => "(outside any stage)".to_owned(),
            (stage, None) => stage.into_owned(),
        };
        self.add("stage:", &stage);
        if let Some(part) = part {
            self.add("part:", &one_line(part));
        }
    }

    fn add_errors(&mut self, errors: &[String]) {
        for (depth, error) in errors.iter().enumerate() {
            self.add(if depth == 0 { "error:" } else { "caused by:" }, error);
        }
    }

    fn add_time(&mut self, title: &str, time: &str, run_id: Option<&str>) {
        match run_id {
            Some(run_id) => self.add(title, &format!("{time}, with RUN_ID {}", one_line(run_id))),
            None => self.add(title, time),
        }
    }
}

/// `rerun_variables` are the variables of `record.run_again`, without its command.
pub(crate) fn error_text(record: &FailureRecord, rerun_variables: &str) -> String {
    let mut fields = Fields::default();
    fields.add("shader:", &format!("{} ({})", one_line(&record.name), record.hash));
    if let Some(variant) = &record.variant {
        fields.add("variant:", variant);
    }
    fields.add_step(&record.stage, record.run, record.part.as_deref());
    fields.add_errors(&record.errors);
    if let Some(offset) = record.offset {
        let there = record.at_offset.as_ref().map(|there| format!(": {there}"));
        fields.add("offset:", &format!("byte {offset} ({offset:#x}){}", there.unwrap_or_default()));
    }
    fields.add("at:", &record.location);
    add_files(&mut fields, record);
    add_passes(&mut fields, record);
    add_circumstances(&mut fields, record);
    fields.0 + &next_steps(record) + &advice(record, rerun_variables)
}

fn add_files(fields: &mut Fields, record: &FailureRecord) {
    let replaced = record.original_input.as_ref().map(|file| format!(", an override of {file}"));
    fields.add("input:", &format!("{}{}", record.input, replaced.unwrap_or_default()));
    record.ir_before.iter().for_each(|file| fields.add("IR before:", file));
    match &record.ir {
        Some(file) if record.history.contains(file) => {
            fields.add("IR:", &format!("{file}, the last that the compiler handed over"));
        }
        Some(file) => fields.add("IR:", file),
        None => {}
    }
    if record.history_dropped > 0 {
        let dropped = record.history_dropped;
        fields.add("history:", &format!("the first {dropped} dumps did not fit in memory"));
    }
}

fn add_passes(fields: &mut Fields, record: &FailureRecord) {
    let earlier =
        (record.earlier_passes > 0).then(|| format!("({} earlier ones)", record.earlier_passes));
    let passes = record.passes.iter().map(|pass| {
        let title = StepId::new(&*pass.name, Some(pass.run), pass.part.as_deref()).title();
        match pass.outcome {
            Outcome::Done => one_line(&title).into_owned(),
            outcome => format!("{} {}", one_line(&title), outcome.as_str()),
        }
    });
    let mut lines: Vec<String> = earlier.into_iter().chain(passes).collect();
    if lines.is_empty() {
        lines.push("(none before it)".to_owned());
    }
    if record.raced {
        lines.push("(they ran on several threads, so their numbers depend on timing)".to_owned());
    }
    fields.add("passes:", &lines.join("\n"));
}

fn add_circumstances(fields: &mut Fields, record: &FailureRecord) {
    let settings = record.settings.iter().map(|(key, value)| format!("{key}={}", one_line(value)));
    fields.add("settings:", &settings.collect::<Vec<_>>().join("\n"));
    let (host, version) = (&record.host, &record.version);
    let build = [&version.build_id, &version.configuration, &host.os, &host.arch];
    let build: Vec<&str> =
        build.into_iter().filter(|fact| !fact.is_empty()).map(|fact| &**fact).collect();
    fields.add("compiler:", &format!("{} ({})", host.exe, build.join(", ")));
    fields.add_time("time:", &record.time, record.run_id.as_deref());
}

fn next_steps(record: &FailureRecord) -> String {
    let extension = record.input.rsplit('.').next().unwrap_or_default();
    let compiler = shaderdump_format::pipeline::compiler_for(&record.stage);
    format!(
        "\nTo see whether it still fails, and to shrink it, in this folder:\n\n  \
         shaderdump replay . {compiler}\n  \
         shaderdump reduce . -o reduced.{extension} {compiler}\n"
    )
}

fn advice(record: &FailureRecord, rerun_variables: &str) -> String {
    let build = if crate::gate::FULL { "" } else { ", with a debug build" };
    let arguments = record.host.command_line.len().checked_sub(1);
    if arguments.is_some() && record.run_again.len() <= rerun_variables.len() + MAX_COMMAND_BYTES {
        let (folder, command) = (one_line(&record.host.working_folder), &record.run_again);
        return format!("\nTo run it again with all dumps{build}, in {folder}:\n\n  {command}\n");
    }
    let whole_command = match arguments {
        Some(count) => format!("The whole command, of {count} arguments, is in {FAILURE_RECORD}."),
        None => "The compiler does not record its command line.".to_owned(),
    };
    format!(
        "\nTo run it again with all dumps{build}, compile {} from this folder with:\n\n  \
         {rerun_variables}\n\n{whole_command}\n",
        record.original_input.as_ref().unwrap_or(&record.input)
    )
}

/// `text` from [`error_text`], ending in what happened since, in place of any such end that it had.
pub(crate) fn with_sequel(text: &str, sequel: &FailureUpdates) -> String {
    let mut blocks = Vec::new();
    for later in &sequel.later_errors {
        let mut fields = Fields::default();
        fields.add("later:", "the same compile went on, and failed again");
        fields.add_step(&later.stage, later.run, later.part.as_deref());
        fields.add_errors(&later.errors);
        fields.add("at:", &later.location);
        later.ir_before.iter().for_each(|file| fields.add("IR before:", file));
        later.ir.iter().for_each(|file| fields.add("IR:", file));
        blocks.push(fields.0);
    }
    let mut fields = Fields::default();
    if sequel.later_errors_dropped > 0 {
        fields.add("later:", &format!("{} more errors", sequel.later_errors_dropped));
    }
    if let Some(time) = &sequel.last_time {
        fields.add_time("last seen:", time, sequel.last_run_id.as_deref());
    }
    blocks.extend(Some(fields.0).filter(|block| !block.is_empty()));
    let first_part = text.split(SEQUEL_HEADING).next().unwrap_or(text);
    format!("{first_part}{SEQUEL_HEADING}{}", blocks.join("\n"))
}
