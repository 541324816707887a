//! `shaderdump-pipeline`: builds a saved pipeline, or bare modules, on the local driver, and never runs them.
//!
//! The program is an instrumented compiler like any other: it saves its failure, or leaves its running
//! files, under the same name and stage as the layer did. So `replay` and `reduce` run it as their
//! command. What it prints is for people only. The command reads the [`BuildEvent`]s instead, which say
//! how the pipeline differs from the saved one, and what the driver had to say.

// Each group imports only from the groups below it.
mod corpus;

mod bare;
mod pipeline;

mod saved;

mod derived;

mod driver;
mod interface;

mod events;
mod features;

use crate::capture::{Compile, Program};
use crate::executables;
use anyhow::{Context, Result, bail};
use ash::vk::Handle;
use bare::BarePipeline;
use corpus::{BUILT, ONE_OPTION};
use driver::{Adapter, Driver};
use pipeline::Builder;
use shaderdump_format::pipeline::{BuildEvent, DISABLE_LAYER, EVENTS_OPTION};
use shaderdump_format::text::{block, one_line};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: shaderdump-pipeline [--stage LABEL] PIPELINE.json INPUT.spv
       shaderdump-pipeline MODULE_OR_FOLDER...
Builds pipelines on the local driver, and never runs them.

The first form builds one that the shaderdump layer saved. INPUT.spv is its input, or the stage LABEL.
Its other stages lie beside PIPELINE.json.

The second builds each compute module, and each vertex module with the fragment module of the same name,
such as sky.vert.spv and sky.frag.spv. Their layout and their state are derived from them.

Exits 0 if the driver builds all that it is given, 1 if it refuses any, and 2 on trouble.";

/// An installed layer would record the pipeline a second time, and a driver that finds the pipeline in
/// its cache would compile nothing.
const VARIABLES: [(&str, &str); 3] =
    [(DISABLE_LAYER, "1"), ("MESA_SHADER_CACHE_DISABLE", "true"), ("__GL_SHADER_DISK_CACHE", "0")];
const NO_DRIVER: &str = "cannot use the local Vulkan driver";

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
    let is_json = |path: &OsString| {
        Path::new(path).extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
    };
    match arguments {
        [help] if help == "--help" || help == "-h" => {
            println!("{USAGE}");
            Ok(ExitCode::SUCCESS)
        }
        [description, input] if is_json(description) => {
            build_saved(description.as_ref(), input.as_ref(), None)
        }
        [option, stage, description, input] if option == "--stage" => {
            build_saved(description.as_ref(), input.as_ref(), stage.to_str())
        }
        [option, pipeline] if option == ONE_OPTION => {
            let pipeline: BarePipeline = serde_json::from_slice(pipeline.as_encoded_bytes())?;
            let adapter = Adapter::open(&Default::default()).context(NO_DRIVER)?;
            match pipeline.derive(adapter) {
                Ok((driver, program)) => build(&driver, program),
                Err(error) => {
                    println!("{}", one_line(&format!("{error:#}")));
                    Ok(ExitCode::from(corpus::NOT_BUILT))
                }
            }
        }
        paths
            if !paths.is_empty()
                && !paths
                    .iter()
                    .any(|it| is_json(it) || it.as_encoded_bytes().starts_with(b"-")) =>
        {
            corpus::build_all(paths)
        }
        _ => bail!(USAGE),
    }
}

fn build_saved(description: &Path, input: &Path, stage: Option<&str>) -> Result<ExitCode> {
    let mut program = saved::read(description, input, stage)?;
    let (device, mut gaps) =
        (program.description.device.clone(), saved::gaps(&program.description));
    saved::upgrade(&mut program)?;
    if !device.program.is_empty() && !device.program.contains('\0') {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("MESA_DRICONF_EXECUTABLE_OVERRIDE", &device.program) };
    }
    let adapter = Adapter::open(&device).context(NO_DRIVER)?;
    if (adapter.properties.vendor_id, adapter.properties.device_id)
        != (device.vendor_id, device.device_id)
    {
        let text =
            one_line(&format!("it was saved on {}, and this is {}", device.name, adapter.name))
                .into_owned();
        eprintln!("note: {text}");
        events::report(&BuildEvent::Caveat { text })?;
    }
    let (driver, lacking) = adapter.create_like(&device).context("cannot make its device")?;
    gaps.extend(lacking);
    for gap in &gaps {
        let text = one_line(gap).into_owned();
        eprintln!("not as saved: {text}");
        events::report(&BuildEvent::Gap { text })?;
    }
    build(&driver, program)
}

fn build(driver: &Driver, program: Program) -> Result<ExitCode> {
    let build = Builder::new(driver).prepare(&program)?;
    let mut compile = Compile::begin_as(program, true);
    compile.open();
    let (built, name) = (build(&compile.program.codes), one_line(&driver.adapter.name));
    match built {
        Ok(pipeline) => {
            compile.close();
            if let Some(executables) = &driver.executables
                && !pipeline.is_null()
                && !compile.program.is_library()
            {
                // SAFETY: `Builder` has given the pipeline the flags for that.
                unsafe { executables::record(executables, pipeline, &compile.shader) };
            }
            println!("{name} {BUILT}");
        }
        Err(error) => {
            compile.refuse(error);
            println!("{name} refuses it: VK_{error:?}");
        }
    }
    compile.finish();
    events::report(&BuildEvent::Finished)?;
    Ok(ExitCode::from(u8::from(built.is_err())))
}
