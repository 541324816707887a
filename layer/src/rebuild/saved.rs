//! Reads a saved pipeline, which may be a stranger's.

use crate::capture::{Code, Program};
use anyhow::{Context, Result, ensure};
use shaderdump_format::pipeline::{Description, stage_file};
use shaderdump_format::text::{decode, excerpt};
use std::path::Path;

const MAX_FILE_BYTES: u64 = 256 << 20;

fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let found = path.metadata()?;
        ensure!(
            found.is_file() && found.len() <= MAX_FILE_BYTES,
            "it is not a file of at most 256 MiB"
        );
        Ok(std::fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// `input` is the code of the stage `label`, or by default of the pipeline's own input.
pub(super) fn read(path: &Path, input: &Path, label: Option<&str>) -> Result<Program> {
    let bytes = bytes_of(path)?;
    let parse = || Ok::<Description, anyhow::Error>(serde_json::from_str(&decode(&bytes)?)?);
    let mut description =
        parse().with_context(|| format!("{} is no saved pipeline", path.display()))?;
    ensure!(
        description.format <= shaderdump_format::VERSION,
        "{} is from a later shaderdump",
        path.display()
    );
    description.input = label.map_or(description.input, str::to_owned);
    let labels = Vec::from_iter(description.stages.iter().map(|stage| stage.label.as_str()));
    ensure!(
        labels.contains(&description.input.as_str()),
        "it has no stage `{}`, only {}",
        excerpt(&description.input),
        excerpt(&labels.join(", "))
    );

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut codes = Vec::new();
    for stage in &description.stages {
        ensure!(
            stage.hash.is_some(),
            "the driver was given no code for its {} stage",
            excerpt(&stage.label)
        );
        let file = match stage.label == description.input {
            true => input.to_owned(),
            false => path.with_file_name(stage_file(&name, &stage.label).context(
                "a stage has a bad label, or the file's name does not end in pipeline.json",
            )?),
        };
        codes.push(Some(Code::of(&bytes_of(&file)?)));
    }
    Ok(Program { description, codes })
}
