//! What instrumentation costs, as ratios taken side by side. `docs/performance.md` has the method.
//!
//! cargo bench --bench cost --features release [-- PART...]
//!
//! The parts are `stripped`, `idle`, `failures`, `passes`, `dumps`, `threads`, `scale`, `sums` and
//! `build`. It needs Linux, valgrind and spirv-opt.

mod builds;
mod by_hand;
#[allow(dead_code)]
#[path = "../../examples/compile/compiler/mod.rs"]
mod compiler;
mod dumps;
mod failures;
mod idle;
mod passes;
#[allow(dead_code)]
#[path = "../../tests/outside/project.rs"]
mod project;
mod scale;
mod sums;
mod timing;
#[path = "../../tests/corpus/vello.rs"]
mod vello;

const PARTS: [(&str, fn()); 9] = [
    ("stripped", builds::stripped),
    ("idle", idle::report),
    ("failures", failures::report),
    ("passes", passes::report),
    ("dumps", dumps::report),
    ("threads", scale::threads),
    ("scale", scale::report),
    ("sums", sums::report),
    ("build", builds::cold),
];

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--site", site, count] => idle::run_site(site, count.parse().expect("a count")),
        ["--shaders", count] => scale::compile_many(count.parse().expect("a count")),
        chosen => {
            assert!(
                chosen.iter().all(|name| PARTS.iter().any(|(part, _)| part == name)),
                "no such part: {chosen:?}"
            );
            PARTS
                .iter()
                .filter(|(name, _)| chosen.is_empty() || chosen.contains(name))
                .for_each(|(_, part)| part());
        }
    }
}

/// Prints one figure, and whether it meets its target.
fn verdict(what: &str, figure: String, target: &str, is_met: bool) {
    println!("{what:58} {figure:>30}   {}  ({target})", if is_met { "met " } else { "MISS" });
}
