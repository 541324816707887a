//! `error.txt`: a failure for people.

use crate::format::hash::Hash;
use crate::format::index::Outcome;
use crate::format::records::{FailureRecord, Host};
use crate::settings::Layers;
use crate::text::{block, command_line, one_line};
use std::fmt::Write;

/// The command that compiles one shader again, as it was compiled now, with all dumps.
pub(super) fn run_again(layers: &Layers, name: &str, hash: Hash, host: &Host) -> String {
    let mut settings = layers.common.describe();
    settings.insert("DUMP".to_owned(), "all".to_owned());
    settings.insert("SHADERS".to_owned(), hash.to_string());
    // Choosing a shader that was not chosen must not switch skips on for it.
    if !layers.common.chooses(name, hash) {
        settings.retain(|key, _| key != "SKIP" && key != "PASS_LIMIT");
    }
    settings.retain(|key, _| key != "PASSES" && key != "RUN_ID");
    let prefix = &layers.prefix;
    let variables: Vec<_> =
        settings.into_iter().map(|(key, value)| (format!("{prefix}_{key}"), value)).collect();
    command_line(&variables, &host.command_line)
}

pub(super) fn error_text(record: &FailureRecord) -> String {
    let mut text = String::new();
    let mut field = |title: &str, value: &str| {
        _ = writeln!(
            text,
            "{title:<10} {}",
            block(value.trim_end()).replace('\n', "\n           ")
        );
    };
    field("shader:", &format!("{} ({})", one_line(&record.name), record.hash));
    if let Some(variant) = &record.variant {
        field("variant:", variant);
    }
    field(
        "stage:",
        &match (one_line(&record.stage), record.run) {
            (stage, Some(run)) => format!("{stage} (pass, run {run})"),
            (stage, None) if stage.is_empty() => "(outside any stage)".to_owned(),
            (stage, None) => stage.into_owned(),
        },
    );
    for (depth, error) in record.errors.iter().enumerate() {
        field(if depth == 0 { "error:" } else { "caused by:" }, error);
    }
    match (record.offset, &record.at_offset) {
        (Some(offset), Some(there)) => {
            field("offset:", &format!("byte {offset} ({offset:#x}): {there}"))
        }
        (Some(offset), None) => field("offset:", &format!("byte {offset} ({offset:#x})")),
        (None, _) => {}
    }
    field("at:", &record.location);
    let earlier =
        (record.earlier_passes > 0).then(|| format!("({} earlier ones)", record.earlier_passes));
    let passes = record.passes.iter().map(|pass| match pass.outcome {
        Outcome::Done => format!("{}:{}", one_line(&pass.name), pass.run),
        outcome => format!("{}:{} {}", one_line(&pass.name), pass.run, outcome.as_str()),
    });
    let passes: Vec<String> = earlier.into_iter().chain(passes).collect();
    field(
        "passes:",
        &if passes.is_empty() { "(none before it)".to_owned() } else { passes.join("\n") },
    );
    if record.history_dropped > 0 {
        field(
            "history:",
            &format!("the first {} dumps did not fit in memory", record.history_dropped),
        );
    }
    let build = if crate::gate::FULL { "" } else { ", with a debug build" };
    let folder = one_line(&record.host.working_folder);
    _ = write!(
        text,
        "\nTo run it again with all dumps{build}, in {folder}:\n\n  {}\n",
        record.run_again
    );
    text
}
