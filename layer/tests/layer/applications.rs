//! Applications that know nothing of us, on both lavapipes, beside GFXReconstruct and the validation layer.

use crate::rig::{Rig, holds, lavapipes, tools};
use std::collections::BTreeSet;

const VKCUBE: &str = "xvfb-run -a vkcube --c 5";
const RUN: &str = "shaderdump run --vulkan --dir d";

pub fn ffmpeg(size: u32) -> String {
    let filters = "format=yuv420p,hwupload,avgblur_vulkan,hwdownload,format=yuv420p";
    format!(
        "ffmpeg -nostdin -v error -init_hw_device vulkan=vk:0 -filter_hw_device vk -f lavfi -i testsrc=s={size}x{size}:d=0.1 -vf {filters} -f md5 -"
    )
}

#[test]
#[ignore = "needs both lavapipes, vkcube, ffmpeg, xvfb and gfxreconstruct"]
fn they_run_unchanged_and_dump_what_gfxreconstruct_extracts() {
    for lavapipe in lavapipes() {
        for app in [VKCUBE, &ffmpeg(64)] {
            let rig = Rig::for_applications_on(&lavapipe);
            let (plain, layered) = (rig.shell(app), rig.shell(&format!("{RUN} -- {app}")));
            assert!(plain.status.success() && layered.status.success(), "{plain:?} {layered:?}");
            let own_lines = |out: &[u8]| {
                Vec::from_iter(
                    String::from_utf8_lossy(out)
                        .lines()
                        .filter(|it| !it.starts_with("shaderdump: "))
                        .map(str::to_owned),
                )
            };
            assert_eq!(own_lines(&plain.stdout), own_lines(&layered.stdout));
            assert!(rig.glob("d/failures/*").is_empty());

            rig.run(&format!("VK_INSTANCE_LAYERS=VK_LAYER_LUNARG_gfxreconstruct GFXRECON_CAPTURE_FILE=all.gfxr GFXRECON_CAPTURE_FILE_TIMESTAMP=false {app}"));
            rig.run("gfxrecon-extract --dir theirs all.gfxr");
            let contents = |pattern| {
                BTreeSet::from_iter(
                    rig.glob(pattern).iter().map(|file| std::fs::read(rig.path(file)).unwrap()),
                )
            };
            let (ours, theirs) = (contents("d/*/*/*.spv"), contents("theirs/*"));
            assert!(
                !ours.is_empty() && ours == theirs,
                "{app}: {} against {}",
                ours.len(),
                theirs.len()
            );
            holds(&rig.run("shaderdump stats d"), &["vkCreate"]);
            rig.run("shaderdump trace d -o trace.json && grep -q vkCreate trace.json");
        }
    }
}

#[test]
#[ignore = "needs both lavapipes, vkcube, ffmpeg, xvfb and the validation layer"]
fn the_validation_layer_below_ours_has_nothing_new_to_say() {
    for lavapipe in lavapipes() {
        for app in [VKCUBE, &ffmpeg(64)] {
            let rig = Rig::for_applications_on(&lavapipe);
            let messages = |before: &str| {
                let said = rig.run(&format!("VK_LOADER_DEBUG=layer VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation {before} {app}"));
                let stack = said.rsplit_once("vkCreateDevice layer callstack").unwrap().1;
                assert!(stack.find("SHADERDUMP") < stack.find("KHRONOS_validation"), "{stack}");
                let ids = said
                    .split("Validation ")
                    .skip(1)
                    .filter_map(|it| Some(it.split_once("[ ")?.1.split_once(" ]")?.0.to_owned()));
                BTreeSet::from_iter(ids)
            };
            let plain = messages("");
            rig.run(&format!("{RUN} -- {app} && mv d/*_* edits"));
            for options in ["", "--flags vulkan_markers", "--override-path edits"] {
                assert_eq!(messages(&format!("{RUN} {options} --")), plain, "{app} {options}");
            }
        }
    }
}

const WGPU_BUG: &str = r#"
import wgpu
device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(code="""
@group(0) @binding(0) var<storage, read_write> out: array<vec2<f32>>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    const corners = array<vec2<f32>, 3>(vec2(0.0, 0.5), vec2(-0.5, -0.5), vec2(0.5, -0.5));
    out[0] = corners[id.x] * 2.0;
    out[1] = corners[id.y] + out[2];
}""")
device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": "main"})
"#;

#[test]
#[ignore = "needs both lavapipes, wgpu 0.21 and spirv-tools"]
fn the_bug_of_wgpu_leaves_its_invalid_module_and_shrinks_to_its_cause() {
    for lavapipe in lavapipes() {
        let rig = Rig::on(&lavapipe);
        std::fs::write(rig.path("bug.py"), WGPU_BUG).unwrap();
        // The real interpreter, since a version manager's stand-in needs its home folder.
        let python = std::process::Command::new("python3")
            .args(["-c", "import sys; print(sys.executable, end='')"])
            .output()
            .unwrap()
            .stdout;
        let line = format!(
            "PYTHONPATH={}/wgpu-0.21.1 {RUN} -- {} bug.py",
            tools().display(),
            String::from_utf8(python).unwrap()
        );
        holds(
            &rig.expect(1, &line),
            &["Parent device is lost", "VK_ERROR_UNKNOWN", "-o reduced/ --vulkan"],
        );
        holds(&rig.expect(1, "shaderdump replay d/failures --vulkan"), &["1 same"]);
        rig.run("shaderdump reduce d/failures -o small.spv --vulkan");
        for file in ["d/failures/*/input.spv", "small.spv"] {
            holds(&rig.expect(1, &format!("spirv-val {file}")), &["has not been defined"]);
        }
        assert!(rig.bytes("small.spv").len() < rig.bytes("d/failures/*/input.spv").len() / 4);
        holds(&rig.run("spirv-dis small.spv"), &["LocalSize", "OpMemoryModel", "OpFunctionEnd"]);
        holds(
            &rig.expect(1, "shaderdump-pipeline small.spv.pipeline.json small.spv"),
            &["wrong kind of value"],
        );
    }
}

#[test]
#[ignore = "needs both lavapipes and ffmpeg"]
fn the_lost_device_of_ffmpeg_names_its_shader() {
    for lavapipe in lavapipes() {
        let rig = Rig::for_applications_on(&lavapipe);
        // Which wait is too long depends on the machine, and the first comes before any dispatch.
        let lose = |milliseconds: u32| {
            let said = rig.shell(&format!(
                "rm -rf d; MESA_VK_MAX_TIMEOUT={milliseconds} timeout -s KILL 60 {RUN} -- {}",
                ffmpeg(256)
            ));
            let is_lost = String::from_utf8_lossy(&said.stderr).contains("Next: shaderdump crash");
            Some(
                is_lost.then(|| rig.json("d/failures/crash-*/crash.json"))?["shaders"][0]["name"]
                    .as_str()?
                    .to_owned(),
            )
        };
        let shader =
            [1, 4, 16, 64].repeat(4).into_iter().find_map(lose).expect("no crash names a shader");
        assert_eq!(
            rig.bytes(&format!("d/failures/crash-*/shaders/{shader}-*/compute.spv")),
            rig.bytes(&format!("d/*/{shader}-*/0000-input.spv"))
        );
        holds(
            &rig.run("shaderdump crash d/failures"),
            &[
                &format!("dispatch with {shader}"),
                "VK_ERROR_DEVICE_LOST",
                "The device was lost with",
            ],
        );
    }
}
