//! A replay is the pipeline that the application made. The judges are the validation layer, and RADV's machine code.

use crate::rig::{Rig, holds, lavapipes, tools};
use serde_json::json;

const BUFFER: &str = "layout(binding = 0) buffer Data { uint at; float values[]; };";
const SAMPLED: &str = "layout(set = 1, binding = 0) uniform texture2D image; layout(set = 2, binding = 0) uniform sampler how;
    void main() { values[at] = textureLod(sampler2D(image, how), vec2(values[0]), 0).x; }";
const STORE: &str = "void main() { values[at] = values[at + 1] * 2; }";
const VERTEX: &str = "layout(location = 2) in uvec4 joints; void main() { gl_Position = vec4(joints); gl_PointSize = 1; }";
const COLOR: &str =
    "layout(location = 0) out vec4 color; void main() { color = sin(gl_FragCoord); }";

/// Each scene of `scenes.c`, with its stages.
const SCENES: [(&str, &[(&str, &str)]); 15] = [
    ("heap", &[("comp", SAMPLED)]),
    ("atomics", &[("comp", "void main() { atomicAdd(values[at], 0.5); }")]),
    ("robust", &[("comp", STORE)]),
    ("rotate", &[("comp", "void main() { values[at] = subgroupRotate(values[0], 3u); }")]),
    ("mutable", &[("comp", STORE)]),
    ("embedded", &[("comp", SAMPLED)]),
    (
        "ycbcr",
        &[(
            "comp",
            "layout(set = 1, binding = 0) uniform sampler2D video; void main() { values[at] = textureLod(video, vec2(0), 0).x; }",
        )],
    ),
    ("object", &[("comp", STORE)]),
    ("rays", &[("rgen", "#extension GL_EXT_ray_tracing : require\nvoid main() {}")]),
    ("libraries", &[("vert", VERTEX), ("frag", COLOR)]),
    // The scenes from here on need nothing that Mesa 22.3 lacks.
    ("checked", &[("comp", STORE)]),
    ("integers", &[("vert", VERTEX), ("frag", COLOR)]),
    ("discard", &[("vert", VERTEX)]),
    (
        "subpass",
        &[
            ("vert", VERTEX),
            (
                "frag",
                "layout(input_attachment_index = 0, binding = 0) uniform subpassInput before; layout(location = 0) out vec4 color; void main() { color = subpassLoad(before); }",
            ),
        ],
    ),
    (
        "points",
        &[
            ("vert", VERTEX),
            ("frag", COLOR),
            (
                "geom",
                "layout(points) in; layout(line_strip, max_vertices = 2) out; void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }",
            ),
        ],
    ),
];
const ON_ANY_DRIVER: usize = 10;

fn with_scenes(rig: Rig) -> Rig {
    let (source, vulkan) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layer/scenes.c"), tools().join("vulkan"));
    rig.run(&format!("cc -I{}/include {source} -l:libvulkan.so.1 -o scenes", vulkan.display()));
    for (scene, stages) in SCENES {
        for (stage, text) in stages {
            let extensions = "#extension GL_EXT_shader_atomic_float : enable\n#extension GL_KHR_shader_subgroup_rotate : enable";
            let start =
                if *stage == "comp" { format!("{extensions}\n{BUFFER}") } else { String::new() };
            std::fs::write(
                rig.path(&format!("{scene}.{stage}")),
                format!("#version 460\n{start}\n{text}\n"),
            )
            .unwrap();
            rig.run(&format!(
                "glslang -V --target-env vulkan1.2 {scene}.{stage} -o {scene}.{stage}.spv"
            ));
        }
    }
    rig
}

/// Leaves the running files of `scene` in a folder of that name, and returns the command that builds them.
fn crashed(rig: &Rig, scene: &str, options: &str) -> String {
    rig.expect(134, &format!("shaderdump run --vulkan -q {options} --dir d --failures {scene} -- ./scenes {scene} die; exit $?"));
    let input = rig
        .glob(&format!("{scene}/*.spv"))
        .into_iter()
        .find(|it| !it.contains("attachment"))
        .unwrap();
    format!("shaderdump-pipeline {scene}/*pipeline.json {input}")
}

#[test]
#[ignore = "needs both lavapipes, glslang and the validation layer"]
fn each_replay_is_valid_and_is_the_pipeline_that_was_saved() {
    for lavapipe in lavapipes() {
        let rig = with_scenes(Rig::on(&lavapipe));
        for (scene, _) in &SCENES[if lavapipe.is_new { 0 } else { ON_ANY_DRIVER }..] {
            rig.validated(0, &format!("./scenes {scene}"));
            let build = crashed(&rig, scene, "");
            let said = rig.validated(0, &build);
            assert!(
                !said.contains("not as saved") && said.contains("builds it"),
                "{scene}: {said}"
            );
            holds(
                &rig.run(&format!("shaderdump replay {scene} --vulkan --any-arguments --repeat 1")),
                &["1 fixed"],
            );

            // Under the layer, the replay is saved in its turn. Only the layer names a program.
            rig.run(&format!("rm -rf again; shaderdump run --vulkan --dir again -- {build}"));
            let mut saved = rig.json(&format!("{scene}/*pipeline.json"));
            let forget_own = |it: &mut serde_json::Value| {
                (it["device"]["program"], it["device"]["instance_extensions"]) = Default::default();
            };
            forget_own(&mut saved);
            let all = rig.glob("again/*/*/*pipeline.json").into_iter().map(|file| rig.json(&file));
            let mut again =
                Vec::from_iter(all.filter(|it| it["device"]["program"] == "shaderdump-pipeline"));
            again.iter_mut().for_each(forget_own);
            assert!(again.contains(&saved), "{scene}: {saved}\n{}", json!(again));
        }
    }
}

#[test]
#[ignore = "needs RADV, glslang and the validation layer"]
fn radv_makes_the_same_code_of_a_replay_as_of_the_application() {
    let rig = with_scenes(Rig::on_radv());
    for (scene, _) in &SCENES[ON_ANY_DRIVER..] {
        let run =
            |dir: &str| format!("shaderdump run --flags vulkan_executables --dir {scene}-{dir}");
        rig.validated(0, &format!("{} --vulkan -- ./scenes {scene}", run("app")));
        rig.validated(0, &format!("{} -- {}", run("replay"), crashed(&rig, scene, "")));
        let [app, replay] =
            ["app", "replay"].map(|dir| rig.run(&format!("cat {scene}-{dir}/*/*/*assembly.asm")));
        assert!(app.contains("s_endpgm") && app == replay, "{scene}:\n{app}\n{replay}");
    }
    holds(&rig.run("shaderdump stats points-app"), &["geometry.VGPRs", "fragment.Code size"]);
    holds(&rig.run("shaderdump grep s_endpgm --run checked-app"), &["compute-assembly"]);
    holds(
        &rig.run("shaderdump show --run checked-app '*' compute-nir-shader"),
        &["MESA_SHADER_COMPUTE"],
    );
}

#[test]
#[ignore = "needs both lavapipes, glslang and the validation layer"]
fn a_pipeline_with_a_gap_is_neither_the_same_nor_fixed() {
    let [old, new] = lavapipes();
    let rig = with_scenes(Rig::on(&new));
    let build = crashed(&rig, "mutable", "");
    let said =
        rig.shell(&format!("{} shaderdump replay mutable --vulkan", Rig::variables_for(&old)));
    holds(&String::from_utf8_lossy(&said.stdout), &["1 not compiled"]);

    // This is what the layer saves of a structure that it does not know. Without its sets, the pipeline crashes the driver.
    let (file, mut saved) =
        (rig.glob("mutable/*pipeline.json").remove(0), rig.json("mutable/*pipeline.json"));
    saved["unsaved"] = json!(["the structure 1999999000"]);
    std::fs::write(rig.path(&file), saved.to_string()).unwrap();
    holds(
        &rig.expect(1, "shaderdump replay mutable --vulkan"),
        &["1 not compiled", "it compiles, but that proves nothing"],
    );
    holds(
        &rig.run("shaderdump replay mutable --vulkan --allow-gaps --any-arguments --repeat 1"),
        &["1 fixed"],
    );
    saved["layout"]["sets"] = json!([]);
    std::fs::write(rig.path(&file), saved.to_string()).unwrap();
    holds(
        &rig.expect(139, &format!("{build}; exit $?")),
        &["not as saved: it had the structure 1999999000"],
    );
    holds(&rig.expect(1, "shaderdump replay mutable --vulkan"), &["1 not compiled", "signal 11"]);
    holds(&rig.expect(2, "shaderdump reduce mutable -o small.spv --vulkan"), &["--allow-gaps"]);
    holds(
        &rig.shell_text(&rig.with_validation(&build)),
        &["Validation Error: [ VUID-VkComputePipelineCreateInfo-layout"],
    );

    saved["state"]["pNext"] =
        json!([{ "sType": "VkPipelineRenderingCreateInfo", "pColorAttachmentFormats": [1] }]);
    std::fs::write(rig.path(&file), saved.to_string()).unwrap();
    holds(&rig.expect(2, &build), &["does not have the length that colorAttachmentCount gives"]);
}

#[test]
#[ignore = "needs both lavapipes, glslang and the validation layer"]
fn a_graphics_pipeline_of_an_earlier_release_gets_a_valid_state() {
    let rig = with_scenes(Rig::on(&lavapipes()[1]));
    for scene in ["integers", "subpass", "libraries"] {
        let build = crashed(&rig, scene, "");
        let mut saved = rig.json(&format!("{scene}/*pipeline.json"));
        saved.as_object_mut().unwrap().retain(|name, _| !["state", "libraries"].contains(&&**name));
        saved["device"].as_object_mut().unwrap().remove("features");
        std::fs::write(
            rig.path(&rig.glob(&format!("{scene}/*pipeline.json"))[0]),
            saved.to_string(),
        )
        .unwrap();
        holds(
            &rig.validated(0, &build),
            &["fixed-function state is not saved", "without the features"],
        );
        holds(&rig.expect(1, &format!("shaderdump replay {scene} --vulkan")), &["1 not compiled"]);
    }
}

#[test]
#[ignore = "needs both lavapipes, vkcube, ffmpeg, xvfb and the validation layer"]
fn the_pipelines_of_real_applications_replay_with_no_gap() {
    let lavapipe = &lavapipes()[0];
    let rig = Rig::for_applications_on(lavapipe);
    rig.run("shaderdump run --vulkan --dir d -- xvfb-run -a vkcube --c 1");
    rig.run(&format!("shaderdump run --vulkan --dir d -- {}", crate::applications::ffmpeg(64)));
    let folders = rig.glob("d/*/*/*pipeline.json");
    assert!(folders.len() >= 2, "{folders:?}");
    for (folder, _) in folders.iter().filter_map(|file| file.rsplit_once('/')) {
        let said = rig.validated(
            0,
            &format!("shaderdump-pipeline {folder}/*pipeline.json {folder}/0000-input.spv"),
        );
        assert!(!said.contains("not as saved"), "{said}");
    }
}
