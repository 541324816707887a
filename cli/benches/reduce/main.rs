//! How small `reduce` gets its inputs, and in how many runs. `docs/performance.md` has the method.
//!
//! cargo bench -p shaderdump-cli --bench reduce [-- FOLDER_OF_MODULES]
//!
//! It needs spirv-reduce, spirv-val and spirv-dis on the `PATH`.

mod growth;
mod modules;
mod planted;
#[path = "../../../tests/corpus/vello.rs"]
mod vello;
mod workshop;

use std::path::Path;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/vulkan-samples");

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    if let [flag, failure, candidate] = &arguments[..]
        && flag == modules::JUDGE
    {
        std::process::exit(i32::from(!modules::judge(failure.as_ref(), candidate.as_ref())));
    }
    workshop::build_compiler();
    modules::report(Path::new(arguments.first().map_or(SAMPLES, String::as_str)));
    planted::report();
    growth::report();
}

fn verdict(what: &str, figure: String, target: &str, is_met: bool) {
    println!("{what:46} {figure:>32}   {}  ({target})", if is_met { "met " } else { "MISS" });
}
