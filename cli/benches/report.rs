//! How long Chromium takes to open a report of 10 shaders and one of 1,000. They are Vello's, as
//! source and as SPIR-V after each of eight passes. Opening ends with the frame after the whole file
//! has loaded and a shader's diff is drawn.
//!
//! cargo bench -p shaderdump-cli --bench report --features shaderdump/release

#[path = "../tests/cli/chromium.rs"]
mod chromium;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use rspirv::spirv::Op;
use shaderdump::{MemorySink, Printer, Registry, pass, shader, text};
use shaderdump_format::spirv::instructions;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 9;
const TIMER: &str = r#"addEventListener("load", async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(".line.removed")) await frame();
    await frame().then(frame);
    tellDriver(JSON.stringify(performance.now()));
})"#;

fn compiled(source: &str) -> Option<Vec<u32>> {
    let module = naga::front::wgsl::parse_str(source).ok()?;
    let info =
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).ok()?;
    naga::back::spv::write_vec(&module, &info, &Default::default(), None).ok()
}

fn drop_a_store(module: &mut Vec<u32>) {
    let store = instructions(module).flatten().find(|it| it.opcode == Op::Store as u32);
    if let Some(words) = store.map(|store| store.start..store.end()) {
        module.drain(words);
    }
}

/// Records a run of `shaders` compiles, and writes its report to `page`. Returns the seconds that
/// `shaderdump report` took.
fn make_report(page: &Path, modules: &[(&str, Vec<u32>)], shaders: usize) -> f64 {
    let (run, registry) =
        (page.with_extension("run"), Registry::new("BENCH").without_environment());
    registry.set_sink(MemorySink::default());
    registry.set_output_folder(&run);
    registry.set("DUMP", "all").expect("run this with --features shaderdump/release");
    for (number, (source, words)) in modules.iter().cycle().take(shaders).enumerate() {
        let source = format!("// {number}\n{source}");
        let sh = shader!(in registry, &format!("shader-{number}"), text("wgsl", &source));
        let (passes, mut module) = (sh.passes(Printer::spirv(Vec::<u32>::clone)), words.clone());
        for _ in 0..8 {
            pass!(passes, "dse", ir = &mut module, drop_a_store(ir));
        }
        sh.finish();
    }
    let (start, mut command) = (Instant::now(), Command::new(env!("CARGO_BIN_EXE_shaderdump")));
    command.args(["report", "--max-size", "500MiB", "-o"]).args([page, &run]);
    assert!(command.output().expect("the command starts").status.success());
    start.elapsed().as_secs_f64()
}

fn main() {
    let all = vello_shaders::SHADERS;
    let chosen =
        [all.pathtag_scan_small, all.bbox_clear, all.binning, all.clip_leaf, all.tile_alloc];
    let sources = Vec::from_iter(chosen.iter().map(|shader| &*shader.wgsl.code));
    let modules = Vec::from_iter(
        sources.iter().map(|source| (*source, compiled(source).expect("Vello compiles"))),
    );
    let folder = tempfile::tempdir().expect("a temp folder");
    let pages = [10, 1_000].map(|shaders| {
        let page = folder.path().join(format!("{shaders}.html"));
        (shaders, make_report(&page, &modules, shaders), page)
    });
    let mut times = [Vec::new(), Vec::new()];
    let mut browser = chromium::Browser::start();
    for _ in 0..ROUNDS {
        for ((_, _, page), times) in pages.iter().zip(&mut times) {
            browser.open(&format!("file://{}#shader=shader-7", page.display()), TIMER);
            times.push(browser.next_request().as_f64().expect("a time"));
            browser.call("Page.close", serde_json::json!({}));
        }
    }
    let medians =
        times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("{:>8} {:>8} {:>18} {:>12}", "shaders", "MB", "seconds to write", "ms to open");
    for ((shaders, seconds, page), ms) in pages.iter().zip(medians) {
        let megabytes = page.metadata().expect("the page is there").len() as f64 / 1e6;
        println!("{shaders:8} {megabytes:8.1} {seconds:18.2} {ms:12.0}");
    }
    println!("1,000 shaders open in {:.2}x the time of 10 (at most 3x)", medians[1] / medians[0]);
}
