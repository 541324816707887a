//! A real shader compiler, instrumented: WGSL or SPIR-V through naga, then passes of its own.
//!
//! cargo run --example compile -- [-o FOLDER] [-j THREADS] [--cache FOLDER] FILE_OR_FOLDER...
//!
//! `SHADERDUMP_FLAGS=help` lists what can be set. It goes on after a failure, and then exits with 1.

mod arguments;
mod cache;
mod compiler;

use arguments::{Arguments, Job};
use compiler::Source;
use shaderdump::{Registry, TrackingAllocator};
use std::error::Error;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, panic, thread};

static DUMPS: Registry = compiler::registry();

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator::new(std::alloc::System);

// Lets a debugger or a preloaded library steer the compiler.
#[cfg(feature = "capi")]
shaderdump::export_c_api!(in DUMPS);

fn compile_file(job: &Job, arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let input = fs::read(&job.path)?;
    let source = match job.path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("spv") => Source::Spirv(&input),
        _ => Source::Wgsl(std::str::from_utf8(&input)?),
    };
    let compile = || Ok(compiler::to_bytes(&compiler::compile(&DUMPS, &job.name, source)?));
    let code =
        cache::get_or_compile(&DUMPS, arguments.cache.as_deref(), &job.name, &input, compile)?;
    if let Some(folder) = &arguments.output {
        let path = folder.join(format!("{}.spv", job.name));
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, code)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    shaderdump::install_panic_hook();
    let _run = DUMPS.begin_run();
    let arguments = match Arguments::parse(std::env::args_os().skip(1)) {
        Ok(arguments) => arguments,
        Err(error) => {
            eprintln!("error: {error}\nusage: {}", arguments::USAGE);
            return ExitCode::from(2);
        }
    };
    if DUMPS.corpus().is_empty() && DUMPS.should_bypass_cache() {
        DUMPS.set_corpus(&arguments.corpus);
    }
    let (next, failed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some(job) = arguments.jobs.get(next.fetch_add(1, Relaxed)) {
            let result =
                panic::catch_unwind(|| compile_file(job, &arguments).map_err(|e| e.to_string()));
            if let Err(error) = result.unwrap_or_else(|_| Err("the compiler panicked".to_owned())) {
                eprintln!(
                    "error: {}: {}",
                    job.name.escape_debug(),
                    error.replace(char::is_control, " ")
                );
                failed.fetch_add(1, Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..arguments.threads {
            scope.spawn(work);
        }
    });
    let failed = failed.into_inner();
    eprintln!("{} compiled, {failed} failed", arguments.jobs.len() - failed);
    ExitCode::from(u8::from(failed > 0))
}
