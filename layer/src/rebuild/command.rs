//! The arguments, and one compile from start to end.

use super::driver::Driver;
use super::{pipeline, saved};
use crate::capture::Compile;
use anyhow::{Context, Result, bail};
use shaderdump_format::pipeline::{CAVEAT, DISABLE_LAYER};
use shaderdump_format::text::one_line;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: shaderdump-pipeline [--stage LABEL] PIPELINE.json INPUT.spv
Builds a pipeline that the shaderdump layer saved, on the local driver, and never runs it.
INPUT.spv is its input, or the stage LABEL. Its other stages lie beside PIPELINE.json.
Exits 0 if the driver builds it, 1 if the driver refuses it, and 2 on trouble.";

/// A driver that finds the pipeline in its cache compiles nothing.
const QUIET_SURROUNDINGS: [(&str, &str); 3] =
    [(DISABLE_LAYER, "1"), ("MESA_SHADER_CACHE_DISABLE", "true"), ("__GL_SHADER_DISK_CACHE", "0")];

pub fn main() -> ExitCode {
    for (name, value) in QUIET_SURROUNDINGS {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var(name, value) };
    }
    run(&Vec::from_iter(std::env::args_os().skip(1))).unwrap_or_else(|error| {
        eprintln!("{}", shaderdump_format::text::block(&format!("{error:#}")));
        ExitCode::from(2)
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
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
    let program = saved::read(Path::new(description), Path::new(input), stage)?;
    let driver =
        Driver::open(&program.description.device).context("cannot use the local Vulkan driver")?;
    let prepared = pipeline::prepare(&driver, &program.description)?;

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
    // These come last, since only the end of the output is read.
    driver
        .caveats
        .iter()
        .chain(&prepared.caveats)
        .for_each(|it| eprintln!("{CAVEAT}{}", one_line(it)));
    Ok(ExitCode::from(u8::from(built.is_err())))
}
