//! `list`, an all-same `diff` and `stats A B` beside `diff -rq`, on 1,000 and 10,000 shaders of 20
//! passes. Every shader is hurt in one metric, so `stats` compares the passes of each as well.
//!
//! cargo bench -p shaderdump-cli --bench scale --features shaderdump/release

mod child;

use child::{Cost, measure};
use shaderdump::{MemorySink, Printer, Registry, metric, pass, shader, text};
use std::path::Path;

fn make_run(folder: &Path, shaders: u32, extra_cost: u32) {
    let registry = Registry::new("BENCH").without_environment();
    registry.set_sink(MemorySink::default());
    registry.set_output_folder(folder);
    registry.set("DUMP", "all").expect("run this with --features shaderdump/release");
    registry.set("FLAGS", "shader_quality_metrics").expect("a flag");
    for number in 0..shaders {
        let mut ir = format!("shader {number}\n").repeat(100);
        let sh = shader!(in registry, &format!("shader-{number}"), text("src", &ir));
        let passes = sh.passes(Printer::display("ir"));
        for step in 0..20 {
            pass!(
                passes,
                &format!("pass-{}", step % 10),
                ir = &mut ir,
                ir.push_str("one more line\n")
            );
        }
        metric!(sh, "instructions", 100 + number + extra_cost);
        metric!(sh, "spills", number % 3);
        sh.finish();
    }
}

fn costs(shaders: u32) -> [Cost; 4] {
    let folder = tempfile::tempdir().expect("a temp folder");
    let [a, b] = ["a", "b"].map(|name| folder.path().join(name).display().to_string());
    std::thread::scope(|scope| {
        [(&a, 0), (&b, 1)].map(|(run, extra_cost)| {
            drop(scope.spawn(move || make_run(Path::new(run), shaders, extra_cost)))
        })
    });
    let ours = env!("CARGO_BIN_EXE_shaderdump");
    [
        measure("diff", &["-rq", &a, &b]),
        measure(ours, &["list", &a]),
        measure(ours, &["diff", &a, &b]),
        measure(ours, &["stats", &a, &b]),
    ]
}

fn main() {
    let (small, large) = (costs(1_000), costs(10_000));
    println!(
        "{:16} {:>10} {:>12} {:>10} {:>18}",
        "10,000 shaders", "seconds", "x diff -rq", "peak MB", "x 1,000 shaders"
    );
    for (at, name) in ["diff -rq", "shaderdump list", "shaderdump diff", "shaderdump stats"]
        .into_iter()
        .enumerate()
    {
        let Cost { seconds, peak_bytes } = large[at];
        let (to_peer, growth) = (seconds / large[0].seconds, seconds / small[at].seconds);
        println!("{name:16} {seconds:10.3} {to_peer:12.2} {:10.0} {growth:18.1}", peak_bytes / 1e6);
    }
    println!(
        "stats takes {:.2}x the time of diff (at most 2x)",
        large[3].seconds / large[2].seconds
    );
}
