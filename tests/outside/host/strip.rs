//! One compiler, built with and without its instrumentation. Names that start with `marker` must
//! not reach a stripped binary.

#[cfg(feature = "instrumented")]
use shaderdump::*;
use std::hint::black_box;

/// Code that exists in the instrumented program only.
#[cfg(feature = "instrumented")]
macro_rules! instrumented {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "instrumented"))]
#[macro_use]
mod plain {
    macro_rules! instrumented {
        ($($code:tt)*) => {};
    }
    macro_rules! check {
        ($passes:expr, $name:expr, $ir:ident = $lent:expr, $body:expr) => {{
            let $ir = $lent;
            $body
        }};
        ($sh:expr, $name:expr, $body:expr) => {
            $body
        };
    }
    macro_rules! pass {
        ($passes:expr, $name:expr, $ir:ident = $lent:expr, $body:expr) => {{
            let $ir = $lent;
            $body
        }};
    }
    macro_rules! opt_pass {
        ($($arguments:tt)*) => { pass!($($arguments)*) };
    }
}

instrumented! {
    #[derive(Clone, Copy, DebugFlags)]
    enum Flag {
        /// marker help
        #[shaderdump(changes_code)]
        MarkerFlag,
    }

    #[derive(Clone, Copy, DumpTypes)]
    enum Dump {
        MarkerType,
    }

    #[derive(Options)]
    struct Knobs {
        #[shaderdump(default = 3, changes_code)]
        marker_option: u32,
    }

    static DUMPS: Registry = Registry::new("MARKER_PREFIX")
        .with_flags::<Flag>()
        .with_dump_types::<Dump>()
        .with_options::<Knobs>()
        .with_build_id("marker build");

    export_c_api!(in DUMPS, prefix = "host");
}

#[cfg(feature = "instrumented")]
#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator::new(std::alloc::System);

#[cfg(not(feature = "instrumented"))]
#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;

#[inline(never)]
fn parse(source: &str) -> Result<Vec<u32>, std::num::ParseIntError> {
    source.split(' ').map(str::parse).collect()
}

#[inline(never)]
fn lower(ir: &mut [u32], scale: u32) -> Result<(), std::num::ParseIntError> {
    ir.iter_mut().for_each(|word| *word *= scale);
    black_box("1").parse::<u8>().map(drop)
}

#[inline(never)]
fn verify(ir: &[u32]) -> Result<(), std::num::ParseIntError> {
    black_box(if ir.is_empty() { "" } else { "1" }).parse::<u8>().map(drop)
}

#[inline(never)]
fn dce(ir: &mut Vec<u32>) -> bool {
    ir.pop_if(|word| *word == 0).is_some()
}

#[inline(never)]
fn compile(source: &str) -> Result<Vec<u32>, std::num::ParseIntError> {
    #[cfg(not(feature = "instrumented"))]
    let scale = 3;
    instrumented! {
        let sh = shader!(in DUMPS, "marker shader", text("marker_ext", source), variant = "marker variant");
        attach!(sh, "marker attachment", text("txt", &format!("marker {source}")));
        let scale = sh.options::<Knobs>().marker_option;
        if let Some(edited) = sh.override_text("marker input", "txt") {
            return parse(&edited);
        }
        if sh.flag(Flag::MarkerFlag) || DUMPS.function_section("marker function").is_some() {
            return Ok(vec![sh.cache_key() as u32]);
        }
    }
    let mut module = check!(sh, "marker stage", parse(source))?;
    instrumented! {
        let passes = sh.passes(Printer::text("marker_ir", |ir: &Vec<u32>| format!("marker {ir:?}")).keeping_clones().verified_by(|ir: &Vec<u32>| ir.first().map(drop).ok_or("marker_invalid")));
        passes.dump(DumpType::TRANSLATED_IR_TEXT, "marker translated", &module);
    }
    pass!(passes, "marker pass", ir = &mut module, lower(ir, scale))?;
    while opt_pass!(passes, "marker optional pass", ir = &mut module, dce(ir)) {}
    check!(passes, "marker reading stage", ir = &module, verify(ir))?;
    instrumented! {
        let part = sh.part("marker part");
        let entered = part.enter();
        let boxed = Shader::current().passes(Printer::debug("marker_boxed").boxed());
        opt_pass!(boxed, "marker foreign pass", ir = &mut module, 'x', changed = |_| true, skipped = 'y');
        if module.len() > 9 {
            fail!(boxed, "marker error", ir = &module);
            part.recover();
        }
        drop(entered);
        let mut task = part.instrument(std::future::ready(()));
        _ = std::pin::Pin::new(&mut task).poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        part.finish();
        dump!(sh, Dump::MarkerType, "marker dump", spirv(&module));
        message!(sh, "marker message {}", module.len());
        count!(sh, "marker counter", module.len());
        metric!(sh, "marker metric", module.len());
        sh.finish();
    }
    Ok(module)
}

fn main() {
    instrumented! {
        install_panic_hook();
        let _run = DUMPS.begin_run();
        DUMPS.set_sink(LogSink);
        DUMPS.on_failure(|failure| eprintln!("marker hook {:?}", failure.folder()));
        DUMPS.set_command_line(&["marker program"]);
        DUMPS.set_corpus("marker corpus");
        DUMPS.list_function("marker function");
        _ = DUMPS.set_option("marker_option", "3");
        _ = registry().set("DIR", "marker folder");
        let tracker = gpu::CrashTracker::start(&DUMPS, gpu::TrackerOptions::new("marker app", "1"));
        let id = tracker.add_shader("marker gpu shader", "marker label", spirv(&[1]));
        let marker = tracker.marker(format_args!("marker draw {}", 1), &[id]);
        tracker.next_frame();
        if tracker.resolve(marker) == gpu::Resolved::Expired {
            tracker.device_lost("marker reason", gpu::Progress::default().unfinished(marker));
        }
        if DUMPS.should_bypass_cache() {
            DUMPS.note_cache_hit("marker cached");
        }
    }
    println!("{:?}", compile(black_box("1 2 0")));
}
