//! The text of `error.txt`, which describes a failure for a person.
//!
//! It has a list of fields (`shader:`, `stage:`, `error:` and so on), and then the commands to try
//! next. What happens after the folder is saved goes into a last section, "Since then".

use shaderdump_format::StepId;
use shaderdump_format::hash::ShaderId;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::FAILURE_RECORD;
use shaderdump_format::records::{FailureRecord, FailureUpdates};
use shaderdump_format::text::{block, one_line};
use std::fmt::Write;

/// A longer command most likely compiles a whole corpus. It is not shown, and stays in
/// `failure.json`.
const MAX_COMMAND_BYTES: usize = 600;

/// Starts the section that is rewritten later. The host's text cannot contain this heading, because
/// that text is indented.
const UPDATES_HEADING: &str = "\nSince then:\n\n";

/// Lines of a title and a value, with the values aligned.
#[derive(Default)]
struct Fields(String);

impl Fields {
    fn add(&mut self, title: &str, value: &str) {
        let indented = block(value.trim_end()).replace('\n', "\n           ");
        _ = writeln!(self.0, "{title:<10} {indented}");
    }

    fn add_step(&mut self, step: StepId<&str>, after: Option<&str>) {
        let stage = match (one_line(step.name), step.run) {
            (stage, Some(run)) => format!("{stage} (pass, run {run})"),
            (stage, None) if stage.is_empty() => "(outside any stage)".to_owned(),
            (stage, None) => stage.into_owned(),
        };
        self.add("stage:", &stage);
        if let Some(part) = step.part {
            self.add("part:", &one_line(part));
        }
        if let Some(pass) = after {
            self.add("after:", &one_line(pass));
        }
    }

    fn add_doubt(&mut self, may_belong_to: &[ShaderId]) {
        if may_belong_to.is_empty() {
            return;
        }
        let mut text =
            "this may be the wrong shader, since others were in progress on its thread:".to_owned();
        for ShaderId { name, hash } in may_belong_to {
            _ = write!(text, "\n{} ({hash})", one_line(name));
        }
        self.add("doubt:", &text);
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

/// The text for a new failure. `rerun_variables` is the variables of `record.run_again`, without
/// its command.
pub(crate) fn error_text(record: &FailureRecord, rerun_variables: &str) -> String {
    let mut fields = Fields::default();
    fields.add("shader:", &format!("{} ({})", one_line(&record.name), record.hash));
    if let Some(variant) = &record.variant {
        fields.add("variant:", variant);
    }
    fields.add_step(record.step(), record.after.as_deref());
    fields.add_errors(&record.errors);
    fields.add_doubt(&record.may_belong_to);
    if let Some(offset) = record.offset {
        let there = record.at_offset.as_ref().map(|there| format!(": {there}"));
        fields.add("offset:", &format!("byte {offset} ({offset:#x}){}", there.unwrap_or_default()));
    }
    fields.add("at:", &record.location);
    add_files(&mut fields, record);
    add_passes(&mut fields, record);
    add_host_details(&mut fields, record);
    fields.0 + &next_steps(record) + &rerun_advice(record, rerun_variables)
}

fn add_files(fields: &mut Fields, record: &FailureRecord) {
    let replaced = record.original_input.as_ref().map(|file| format!(", an override of {file}"));
    fields.add("input:", &format!("{}{}", record.input, replaced.unwrap_or_default()));
    if let Some(file) = &record.ir_before {
        fields.add("IR before:", file);
    }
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
    let mut lines = Vec::new();
    if record.earlier_passes > 0 {
        lines.push(format!("({} earlier ones)", record.earlier_passes));
    }
    for pass in &record.passes {
        let title = pass.step().title();
        lines.push(match pass.outcome {
            Outcome::Done => one_line(&title).into_owned(),
            outcome => format!("{} {}", one_line(&title), outcome.as_str()),
        });
    }
    if lines.is_empty() {
        lines.push("(none before it)".to_owned());
    }
    if record.raced {
        lines.push("(they ran on several threads, so their numbers depend on timing)".to_owned());
    }
    fields.add("passes:", &lines.join("\n"));
}

fn add_host_details(fields: &mut Fields, record: &FailureRecord) {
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

/// Says how to compile the shader again with all dumps.
fn rerun_advice(record: &FailureRecord, rerun_variables: &str) -> String {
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

/// Returns `text`, which came from [`error_text`], with a "Since then" section for `updates`. It
/// replaces any such section that `text` had.
pub(crate) fn with_updates(text: &str, updates: &FailureUpdates) -> String {
    let mut blocks = Vec::new();
    for later in &updates.later_errors {
        let mut fields = Fields::default();
        fields.add("later:", "the same compile went on, and failed again");
        fields.add_step(later.step(), later.after.as_deref());
        fields.add_errors(&later.errors);
        fields.add_doubt(&later.may_belong_to);
        fields.add("at:", &later.location);
        if let Some(file) = &later.ir_before {
            fields.add("IR before:", file);
        }
        if let Some(file) = &later.ir {
            fields.add("IR:", file);
        }
        blocks.push(fields.0);
    }
    let mut fields = Fields::default();
    if updates.later_errors_dropped > 0 {
        fields.add("later:", &format!("{} more errors", updates.later_errors_dropped));
    }
    if let Some(time) = &updates.last_time {
        fields.add_time("last seen:", time, updates.last_run_id.as_deref());
    }
    if !fields.0.is_empty() {
        blocks.push(fields.0);
    }
    let first_part = text.split(UPDATES_HEADING).next().unwrap_or(text);
    if blocks.is_empty() {
        return first_part.to_owned();
    }
    format!("{first_part}{UPDATES_HEADING}{}", blocks.join("\n"))
}
