//! How the runs grow with the input.

use crate::verdict;
use crate::workshop::{Workshop, number};
use std::os::unix::fs::PermissionsExt;

/// A chain of functions that each call the one before. `fault` is deep in the middle one.
fn chain(functions: usize, fault: &str) -> String {
    let function = |at: usize| {
        let (before, own) = (at - 1, if at == functions / 2 { fault } else { "" });
        format!(
            "fn f{at}(x: u32) -> u32 {{\n    var sum = f{before}(x + {at}u);\n    \
             for (var i = 0u; i < x; i++) {{\n        if sum > i {{ sum ^= i * {at}u; {own} }}\n    }}\n    return sum;\n}}\n"
        )
    };
    format!(
        "@group(0) @binding(0) var<storage, read_write> out: atomic<u32>;\nfn f0(x: u32) -> u32 {{ return x; }}\n{}\
         @compute @workgroup_size(1) fn main() {{ atomicStore(&out, f{functions}(1u)); }}\n",
        String::from_iter((1..=functions).map(function))
    )
}

fn runs_for_text(functions: usize) -> usize {
    let workshop = Workshop::new();
    workshop.compile(&workshop.write("chain.wgsl", &chain(functions, "x = sum;")));
    number(&workshop.reduce_with_compiler(&workshop.path("failures"), "ours.wgsl")["runs"])
}

fn runs_for_spirv(functions: usize) -> usize {
    let workshop = Workshop::new();
    workshop.compile(&workshop.write("chain.wgsl", &chain(functions, "atomicAdd(&out, sum);")));
    let script = workshop.write("test.sh", "#!/bin/sh\nspirv-dis \"$1\" | grep -q OpAtomicIAdd\n");
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).expect("our file");
    let module = workshop.path("code/chain.wgsl.spv");
    number(&workshop.reduce(&module, "ours.spv", &["--test".as_ref(), script.as_ref()])["runs"])
}

pub fn report() {
    println!();
    for (form, runs) in [("WGSL", runs_for_text as fn(usize) -> usize), ("SPIR-V", runs_for_spirv)]
    {
        let [small, large] = [30, 300].map(runs);
        let figure = format!("{:.1}x ({small} to {large})", large as f64 / small as f64);
        verdict(
            &format!("runs for ten times the {form}"),
            figure,
            "at most 10x",
            large <= 10 * small,
        );
    }
}
