//! `examples/spirv-passes` under the command, on real modules.

use crate::project::{PACKAGE, PREFIX, Project};
use serde_json::Value;
use std::path::Path;

/// `edit` may change the source first. The command is `./shaderdump`, and the modules are in `samples`.
fn example(edit: impl FnOnce(String) -> String) -> Project {
    let project = Project::of("examples/spirv-passes", &PREFIX);
    std::fs::write(project.path("main.cpp"), edit(project.read("main.cpp"))).unwrap();
    let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("shaderdump");
    let samples = Path::new(PACKAGE).join("../../shared/data/vulkan-samples");
    std::os::unix::fs::symlink(built, project.path("shaderdump")).unwrap();
    project.run(&format!("cp -r '{}' samples", samples.display()));
    project.run(
        "cmake -B build -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'",
    );
    project.run("cmake --build build");
    project
}

fn modules(project: &Project) -> Vec<String> {
    project.run("find samples -name '*.spv' | sort").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs cmake, spirv-tools, and the folder shared"]
fn the_example_runs_over_the_samples_and_the_command_reads_it() {
    let project = example(|source| source);
    let modules = modules(&project);
    assert!(modules.len() > 300);
    project
        .shell(&format!("./shaderdump run --dir run -- build/spirv-passes {}", modules.join(" ")));
    let listed: Value = serde_json::from_str(&project.run("./shaderdump list run --json")).unwrap();
    let shaders = listed["shaders"].as_array().unwrap();
    assert_eq!(shaders.len(), modules.len());
    println!("{}", shaders[0]);
}
