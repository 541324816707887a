//! `shaderdump-pipeline`: builds a saved pipeline on the local driver, and never runs it.
//!
//! The program is an instrumented compiler like any other: it saves its failure, or leaves its running
//! files, under the same name and stage as the layer did. So `replay` and `reduce` run it as their
//! command. What it prints is for people only. The command reads the [`BuildEvent`]s instead, which say
//! how the pipeline differs from the saved one, and what the driver had to say.

// Each group imports only from the groups below it.
mod pipeline;

mod driver;

mod events;

use crate::capture::{Code, Compile, Program};
use anyhow::{Context, Result, bail, ensure};
use driver::Driver;
use shaderdump_format::pipeline::{
    BuildEvent, DISABLE_LAYER, Description, EVENTS_OPTION, stage_file,
};
use shaderdump_format::text::{block, decode, excerpt, one_line};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: shaderdump-pipeline [--stage LABEL] PIPELINE.json INPUT.spv
Builds a pipeline that the shaderdump layer saved, on the local driver, and never runs it.
INPUT.spv is its input, or the stage LABEL. Its other stages lie beside PIPELINE.json.
Exits 0 if the driver builds it, 1 if the driver refuses it, and 2 on trouble.";

const MAX_FILE_BYTES: u64 = 256 << 20;

/// An installed layer would record the pipeline a second time, and a driver that finds the pipeline in
/// its cache would compile nothing.
const VARIABLES: [(&str, &str); 3] =
    [(DISABLE_LAYER, "1"), ("MESA_SHADER_CACHE_DISABLE", "true"), ("__GL_SHADER_DISK_CACHE", "0")];

pub fn main() -> ExitCode {
    for (name, value) in VARIABLES {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var(name, value) };
    }
    match run(&Vec::from_iter(std::env::args_os().skip(1))) {
        Ok(code) => code,
        Err(error) => {
            let text = block(&format!("{error:#}")).into_owned();
            eprintln!("{text}");
            _ = events::report(&BuildEvent::GaveUp { text });
            ExitCode::from(2)
        }
    }
}

fn run(mut arguments: &[OsString]) -> Result<ExitCode> {
    if let [option, file, rest @ ..] = arguments
        && option == EVENTS_OPTION
    {
        events::open(Path::new(file))?;
        arguments = rest;
    }
    let (stage, description, input) = match arguments {
        [help] if help == "--help" || help == "-h" => {
            println!("{USAGE}");
            return Ok(ExitCode::SUCCESS);
        }
        [description, input] => (None, description, input),
        [option, stage, description, input] if option == "--stage" => {
            (stage.to_str(), description, input)
        }
        _ => bail!(USAGE),
    };
    build(read_saved(Path::new(description), Path::new(input), stage)?)
}

fn build(program: Program) -> Result<ExitCode> {
    let driver =
        Driver::open(&program.description.device).context("cannot use the local Vulkan driver")?;
    let prepared = pipeline::prepare(&driver, &program.description)?;
    let caveats =
        Vec::from_iter(driver.caveats.iter().chain(&prepared.caveats).map(|it| one_line(it)));
    for caveat in &caveats {
        events::report(&BuildEvent::Caveat { text: caveat.to_string() })?;
    }

    let mut compile = Compile::begin(program);
    compile.open();
    let built = prepared.build(&driver, &compile.program);
    match built {
        Ok(()) => println!("{} builds it", one_line(&driver.name)),
        Err(error) => {
            compile.refuse(error);
            println!("{} refuses it: VK_{error:?}", one_line(&driver.name));
        }
    }
    compile.finish();
    events::report(&BuildEvent::Finished)?;
    for caveat in &caveats {
        eprintln!("not as saved: {caveat}");
    }
    Ok(ExitCode::from(u8::from(built.is_err())))
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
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

/// Reads the description at `path` and the code of its stages. The files may be a stranger's.
///
/// `input` holds the code of the stage `label`, which by default is the pipeline's own input.
fn read_saved(path: &Path, input: &Path, label: Option<&str>) -> Result<Program> {
    let bytes = read_file(path)?;
    let parse = || Ok::<Description, anyhow::Error>(serde_json::from_str(&decode(&bytes)?)?);
    let mut description =
        parse().with_context(|| format!("{} is no saved pipeline", path.display()))?;
    ensure!(
        description.format <= shaderdump_format::VERSION,
        "{} is from a later shaderdump",
        path.display()
    );
    if let Some(label) = label {
        description.input = label.to_owned();
    }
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
        let file = if stage.label == description.input {
            input.to_owned()
        } else {
            path.with_file_name(stage_file(&name, &stage.label).context(
                "a stage has a bad label, or the file's name does not end in pipeline.json",
            )?)
        };
        codes.push(Some(Code::of(&read_file(&file)?)));
    }
    Ok(Program { description, codes })
}
