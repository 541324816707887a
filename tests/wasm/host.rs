//! A host for wasm32-unknown-unknown, which has no files, clock, threads or process id.
//! `.ci/platforms` builds it, and `run.js` runs it. Any panic is a trap.

use shaderdump::gpu::{CrashTracker, Progress, TrackerOptions};
use shaderdump::{
    DumpType, MemorySink, Printer, Registry, TrackingAllocator, attach, check, count, dump,
    message, metric, opt_pass, pass, shader, spirv, text,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator::new(std::alloc::System);

#[link(wasm_import_module = "test")]
unsafe extern "C" {
    fn print(text: *const u8, length: usize);
}

fn compile(registry: &Registry, source: &str) -> Result<u32, std::num::ParseIntError> {
    let sh = shader!(in *registry, "a", text("src", source));
    attach!(sh, "options", text("txt", "-O2"));
    assert_eq!((sh.override_text("input", "src"), sh.folder()), (None, None));
    let mut value = check!(sh, "parse", source.parse::<u32>())?;
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "double", ir = &mut value, *ir *= 2);
    opt_pass!(passes, "increment", ir = &mut value, *ir += 1);
    count!(sh, "folded");
    metric!(sh, "size", 1);
    message!(sh, "hello");
    dump!(sh, DumpType::ISA_BC, "code", spirv(&[0x0723_0203]));
    sh.finish();
    Ok(value)
}

/// Uses all that a host can, with `settings`, and gives what the sink heard.
fn exercise(settings: &[(&str, &str)]) -> MemorySink {
    let (registry, sink) = (&*Box::leak(Box::new(Registry::new("WASM"))), MemorySink::default());
    registry.set_sink(sink.clone());
    let failures = Arc::new(AtomicU32::new(0));
    let counter = failures.clone();
    registry.on_failure(move |_| _ = counter.fetch_add(1, Relaxed));
    for (name, value) in settings {
        // A path may be refused, as there is no working folder and no home.
        _ = registry.set(name, value);
    }
    let run = registry.begin_run();
    assert_eq!(compile(registry, "20"), Ok(41));
    assert!(compile(registry, "x").is_err());
    assert_eq!(failures.load(Relaxed), 1);
    registry.list_function("main");
    registry.note_cache_hit("b");
    assert_eq!((registry.function_section("main"), registry.output_folder()), (None, None));

    let tracker = CrashTracker::start(registry, TrackerOptions::new("viewer", "1"));
    let marker = tracker.marker("draw", &[tracker.add_shader("a", "a", spirv(&[0x0723_0203]))]);
    tracker.next_frame();
    let crash = tracker.device_lost("lost", Progress::default().unfinished(marker));
    assert!(crash.folder().is_none() && !crash.decode(|| Ok::<_, String>(Vec::new())));
    drop(run);
    sink
}

/// Gives the number of settings that were tried.
#[unsafe(no_mangle)]
pub extern "C" fn run() -> usize {
    std::panic::set_hook(Box::new(|info| {
        let text = info.to_string();
        // SAFETY: the pointer and length are those of `text`.
        unsafe { print(text.as_ptr(), text.len()) }
    }));
    shaderdump::install_panic_hook();
    assert_eq!(compile(shaderdump::registry(), "1"), Ok(3));
    // With no sink of the host's.
    shaderdump::registry().set("DUMP", "all:file+ods").unwrap();
    assert_eq!(compile(shaderdump::registry(), "1"), Ok(3));

    let heard = exercise(&[("DUMP", "all:ods")]).dumps();
    assert!(heard.iter().any(|block| block.ends_with("===\n41\n")), "{heard:?}");
    let said = exercise(&[("DUMP", "all")]).notices();
    let is_why = |notice: &&String| notice.contains("nothing is dumped: this target has no files");
    assert_eq!(said.iter().filter(is_why).count(), 1, "{said:?}");

    let mut tried = 0;
    for key in ["DIR", "FAIL_DUMP_PATH", "OVERRIDE_PATH", "CONFIG", "FUNCTION_LIST_PATH"] {
        for path in ["/absolute", "relative", "~/home"] {
            for list in ["read", "write"] {
                let all = [("DUMP", "all:file+ods"), ("FLAGS", "all"), ("FUNCTION_LIST", list)];
                exercise(&[&all[..], &[(key, path)]].concat());
                tried += 1;
            }
        }
    }
    tried
}
