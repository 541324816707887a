//! What the layer saved beside a failure's input: the pipeline's description and its other stages.

use crate::process::CommandLine;
use anyhow::{Context, Result, bail};
use shaderdump_format::files;
use shaderdump_format::names::attachment_file;
use shaderdump_format::pipeline::{DESCRIPTION_FILE, StageLabel, StageLabels, stage_file};
use shaderdump_format::text::{decode, excerpt};
use shaderdump_store::{Output, Shader};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

#[derive(Clone)]
pub struct Pipeline {
    description: Vec<u8>,
    /// The label of the stage that is the input.
    pub input: String,
    /// The code of the others, by their labels.
    pub others: BTreeMap<String, Vec<u8>>,
}

impl Pipeline {
    pub fn of(shader: &Shader) -> Result<Self> {
        let attached = |name: &str| {
            let step = shader.steps.iter().find(|step| *step.name == *name);
            step.and_then(|step| step.file.as_ref()).map(|file| shader.read(file)).transpose()
        };
        let name = attachment_file(DESCRIPTION_FILE);
        let description = attached(&name)?.context("the Vulkan layer did not save it")?;
        let labels: StageLabels = files::parse_record(&decode(&description)?)
            .with_context(|| format!("cannot read its {name}"))?;
        let mut others = BTreeMap::new();
        for StageLabel { label } in labels.stages.into_iter().filter(|it| it.label != labels.input)
        {
            let file = stage_file(&name, &label).context("a stage of it has a bad label")?;
            others.extend(attached(&file)?.map(|code| (label, code)));
        }
        Ok(Self { description, input: labels.input, others })
    }

    /// Makes the stage `label` the input, and swaps its code with `input`.
    pub fn turn_to(&mut self, label: &str, input: &mut Vec<u8>) -> Result<()> {
        if label != self.input {
            let Some(code) = self.others.remove(label) else {
                let all =
                    Vec::from_iter([&self.input].into_iter().chain(self.others.keys()).cloned());
                bail!("it has no stage `{}`, only {}", excerpt(label), excerpt(&all.join(", ")));
            };
            let before = std::mem::replace(&mut self.input, label.to_owned());
            self.others.insert(before, std::mem::replace(input, code));
        }
        Ok(())
    }

    /// Writes all but the input beside `input`, and gives the command that builds it from there.
    pub fn write_beside(&self, input: &Path, builder: &Path) -> Result<CommandLine> {
        let name = format!(
            "{}.{DESCRIPTION_FILE}",
            input.file_name().unwrap_or_default().to_string_lossy()
        );
        let description = input.with_file_name(&name);
        Output::new(&description)?.write(&self.description)?;
        for (label, code) in &self.others {
            let file = stage_file(&name, label).context("a stage has a bad label")?;
            Output::new(&input.with_file_name(file))?.write(code)?;
        }
        let stage = ["--stage", &self.input]
            .map(OsString::from)
            .into_iter()
            .filter(|_| !self.others.is_empty());
        let words =
            [builder.into()].into_iter().chain(stage).chain([description.into(), input.into()]);
        Ok(CommandLine::new(words.collect()))
    }
}
