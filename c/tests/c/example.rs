//! `examples/spirv-passes` under the command, on real modules.

use crate::project::{PREFIX, Project};
use crate::shared;
use serde_json::Value;

const SAMPLES: &str = "data/vulkan-samples";

/// `edit` may change the source first. The command is `./shaderdump`, and the modules are in `samples`.
fn example(edit: impl FnOnce(String) -> String) -> Project {
    let project = Project::of("examples/spirv-passes", &PREFIX);
    std::fs::write(project.path("main.cpp"), edit(project.read("main.cpp"))).unwrap();
    let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("shaderdump");
    let samples = shared::path(SAMPLES);
    std::os::unix::fs::symlink(built, project.path("shaderdump")).unwrap();
    project.run(&format!("cp -r '{}' samples", samples.display()));
    project.run(
        "cmake -B build -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'",
    );
    project.run("cmake --build build");
    project
}

#[test]
#[ignore = "needs cmake, spirv-tools, and the folder shared"]
fn the_example_runs_over_the_samples_and_the_command_reads_it() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let project = example(|source| source);
    project.shell("./shaderdump run --dir run -- build/spirv-passes samples/*.spv");
    let listed: Value = serde_json::from_str(&project.run("./shaderdump list run --json")).unwrap();
    let shaders = listed["shaders"].as_array().unwrap();
    assert_eq!(shaders.len().to_string(), project.run("ls samples/*.spv | wc -l"));

    // It fails on just what the validator of the same package rejects.
    let failed = shaders.iter().filter(|shader| !shader["failure"].is_null());
    let mut failed = Vec::from_iter(failed.map(|shader| shader["name"].as_str().unwrap()));
    failed.sort();
    let validator = "$(pkg-config --variable=prefix SPIRV-Tools)/bin/spirv-val";
    let rejected = format!("V={validator}; for m in samples/*.spv; do $V $m >&2 || echo $m; done");
    assert_eq!(failed.join("\n"), project.run(&rejected));
    assert!(failed.len() < shaders.len() / 10);

    let log = project.run("./shaderdump log 'samples/ssao-ssao.frag.spv' --run run");
    assert!(log.contains("ssa-rewrite:1") && log.contains("OpPhi"), "{log}");
    project.run("./shaderdump report run --shaders '*ssao*' -o page.html");
    project.run("./shaderdump check run --shader '*ssao*' -- spirv-val {}");
}

/// One pass gives the first `OpFMul` another opcode.
const FAULT: &str = r#"
    if (name == "redundancy-elimination")
        for (size_t at = header_words; at < result.size(); at += result[at] >> 16)
            if (result[at] == (5 << 16 | 133)) { result[at] = 5 << 16 | OPCODE; break; }
    module.swap(result);"#;

fn with_fault(opcode: u32) -> Project {
    let fault = FAULT.replace("OPCODE", &opcode.to_string());
    example(|source| source.replace("module.swap(result);", &fault))
}

const OP_FMOD: u32 = 141;
const OP_IMUL: u32 = 132;

#[test]
#[ignore = "needs cmake, spirv-tools, and the folder shared"]
fn bisect_finds_a_planted_miscompile() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let test = "build/spirv-passes samples/ssao-ssao.frag.spv -o out.spv && ! spirv-dis out.spv | grep -q OpFMod";
    let found = with_fault(OP_FMOD).run(&format!("./shaderdump bisect --json -- sh -c '{test}'"));
    let found: Value = serde_json::from_str(&found).unwrap();
    assert_eq!([&found["verdict"], &found["pass"]], ["found", "redundancy-elimination:1"]);
}

#[test]
#[ignore = "needs cmake, spirv-tools, and the folder shared"]
fn the_verifier_blames_a_planted_fault_and_reduce_shrinks_it() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let project = with_fault(OP_IMUL);
    let input = "samples/ssao-ssao.frag.spv";
    project.shell(&format!(
        "FAIL_DUMP_PATH=failures SHADERDUMP_FLAGS=verify_each build/spirv-passes {input}"
    ));
    let failure = project.failure("samples_ssao-ssao.frag.spv~");
    assert_eq!([&failure["kind"], &failure["stage"]], ["invalid_ir", "redundancy-elimination"]);
    let folder = failure["folder"].as_str().unwrap();
    project.run(&format!("./shaderdump reduce '{folder}' -o small.spv -- build/spirv-passes {{}}"));
    let size = |file: &str| project.path(file).metadata().unwrap().len();
    assert!(size("small.spv") < size(input) / 8);
    project.run("spirv-val small.spv && spirv-dis small.spv | grep -q OpFMul");
}
