//! Our own application on real drivers and a real loader, and the command on what it leaves.

use crate::app::{App, stage};
use crate::rig::{LAYER, Lavapipe, Rig, application, holds, lavapipes};
use ash::vk::{self, ShaderStageFlags as Kind};

const RUN: &str = "shaderdump run --vulkan --dir d --";

/// This shader is at fault if the layout lacks the set `SET`. Its helpers and arithmetic play no part.
const COMPUTE: &str = "
layout(local_size_x = 64) in;
layout(constant_id = 3) const uint ROUNDS = 2;
layout(set = SET, binding = 0) buffer Data { float values[]; };
float smoothed(float x) { return x * x * (3.0 - 2.0 * x); }
void main() {
    float sum = 0.0;
    for (uint at = 0; at < ROUNDS; at++) sum += smoothed(values[gl_GlobalInvocationID.x + at]) * sin(float(at));
    values[gl_GlobalInvocationID.x] = sum > 1.0 ? sqrt(sum) : sum;
}";

const SHADERS: [(&str, &str, &str); 7] = [
    ("good.comp", "-DSET=0", COMPUTE),
    ("bad.comp", "-DSET=3", COMPUTE),
    ("idle.comp", "", "void main() {}"),
    ("good.vert", "", "void main() { gl_Position = vec4(float(gl_VertexIndex)); }"),
    (
        "bad.vert",
        "",
        "layout(set = 3, binding = 0) readonly buffer B { vec4 p[]; }; void main() { gl_Position = normalize(p[gl_VertexIndex]) * 2.0 + 1.0; }",
    ),
    ("good.frag", "", "layout(location = 0) out vec4 color; void main() { color = gl_FragCoord; }"),
    (
        "good.rgen",
        "--target-env vulkan1.2",
        "#extension GL_EXT_ray_tracing : require\nvoid main() {}",
    ),
];

fn rig_on(lavapipe: &Lavapipe) -> Rig {
    let rig = Rig::on(lavapipe);
    for (name, options, source) in SHADERS {
        std::fs::write(rig.path(name), format!("#version 460\n{source}\n")).unwrap();
        rig.run(&format!("glslangValidator -V {options} {name} -o {name}.spv"));
    }
    rig
}

fn code(name: &str) -> Vec<u32> {
    ash::util::read_spv(&mut std::fs::File::open(format!("{name}.spv")).unwrap()).unwrap()
}

/// `parts` is empty for a whole pipeline.
fn graphics(
    app: &App,
    parts: vk::GraphicsPipelineLibraryFlagsEXT,
    stages: &[vk::PipelineShaderStageCreateInfo<'_>],
) -> ash::prelude::VkResult<vk::Pipeline> {
    let (vertices, depth, blending) = Default::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let (areas, scissors) = ([Default::default()], [Default::default()]);
    let viewports =
        vk::PipelineViewportStateCreateInfo::default().viewports(&areas).scissors(&scissors);
    let (mut library, mut rendering) = (
        vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts),
        vk::PipelineRenderingCreateInfo::default(),
    );
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(stages)
        .vertex_input_state(&vertices)
        .input_assembly_state(&assembly)
        .viewport_state(&viewports)
        .rasterization_state(&rasterization)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blending)
        .push_next(&mut rendering);
    app.graphics(if parts.is_empty() {
        info
    } else {
        info.flags(vk::PipelineCreateFlags::LIBRARY_KHR).push_next(&mut library)
    })
}

fn whole_graphics(app: &App, vertex: &[u32]) -> ash::prelude::VkResult<vk::Pipeline> {
    let stages = [
        stage(Kind::VERTEX, app.module(vertex)),
        stage(Kind::FRAGMENT, app.module(&code("good.frag"))),
    ];
    graphics(app, Default::default(), &stages)
}

#[test]
#[ignore = "needs both lavapipes, glslang and spirv-tools"]
fn of_a_batch_that_crashed_the_guilty_pipeline_is_reduced() {
    application(|_| {
        let app = App::on_lavapipe();
        let info = |name, file| app.compute_info(app.name(app.module(&code(file)), name));
        _ = app.computes(&[info(c"idle", "idle.comp"), info(c"guilty", "bad.comp")]);
    });
    let rig = rig_on(&lavapipes()[0]);
    holds(
        &rig.expect(139, &format!("SHADERDUMP_FLAGS=vulkan_markers {RUN} $APP; exit $?")),
        &["Dumped 2 shaders"],
    );
    holds(
        &rig.run("shaderdump reduce d/failures -o small.spv --vulkan"),
        &["leaving out 1 bystander", "Reduced guilty"],
    );
    holds(&rig.expect(1, "shaderdump replay d/failures --vulkan"), &["1 same, 1 bystander"]);
    let through_the_application = "shaderdump replay d/failures -- shaderdump run --vulkan -- $APP";
    holds(&rig.expect(1, through_the_application), &["1 same, 1 bystander", "bystander     idle"]);
    let no_driver = "VK_DRIVER_FILES=/dev/null shaderdump reduce d/failures -o other.spv --vulkan";
    holds(&rig.expect(2, no_driver), &["cannot use the local Vulkan driver"]);
}

#[test]
#[ignore = "needs both lavapipes, glslang and spirv-tools"]
fn a_segfault_in_the_driver_becomes_a_few_lines_in_two_commands() {
    application(|_| _ = App::on_lavapipe().compute(c"filter", &code("bad.comp")));
    for lavapipe in lavapipes() {
        let rig = rig_on(&lavapipe);
        holds(
            &rig.expect(139, &format!("{RUN} $APP; exit $?")),
            &["was in vkCreateComputePipelines when its process died"],
        );
        assert_eq!(rig.bytes("d/failures/running-*.spv"), rig.bytes("bad.comp.spv"));
        holds(
            &rig.run("shaderdump reduce d/failures -o small.spv --vulkan"),
            &["dies of signal 11"],
        );
        let listing = rig
            .run("spirv-val --target-env vulkan1.3 small.spv && spirv-dis --no-header small.spv");
        assert!(listing.lines().count() < 30 && listing.contains("DescriptorSet 3"), "{listing}");
        rig.expect(139, "shaderdump-pipeline small.spv.pipeline.json small.spv; exit $?");
        holds(&rig.expect(1, "shaderdump replay d/failures --vulkan"), &["1 same"]);

        // Adding the missing sets fixes the pipeline. On another device, `replay` cannot tell that.
        let file = rig.path(&rig.glob("d/failures/*pipeline.json")[0]);
        let mut saved = rig.json("d/failures/*pipeline.json");
        saved["layout"]["sets"] = vec![saved["layout"]["sets"][0].clone(); 4].into();
        std::fs::write(&file, saved.to_string()).unwrap();
        // Another thread of the application may have crashed, while `shaderdump-pipeline` has no other work.
        holds(&rig.expect(1, "shaderdump replay d/failures --vulkan"), &["had other threads"]);
        holds(&rig.run("shaderdump replay d/failures --vulkan --any-arguments"), &["1 fixed"]);
        rig.expect(
            139,
            "FAIL_DUMP_PATH=own shaderdump-pipeline small.spv.pipeline.json small.spv; exit $?",
        );
        rig.run("cp d/failures/*pipeline.json own/*pipeline.json");
        holds(&rig.run("shaderdump replay own --vulkan --repeat 1"), &["1 fixed"]);
        let own = rig.path(&rig.glob("own/*pipeline.json")[0]);
        for (field, value, code, verdict) in [
            ("had_other_state", true.into(), 1, "or a cache"),
            ("call", "vkCreateShaderModule".into(), 0, "1 fixed"),
        ] {
            let mut edited = saved.clone();
            edited[field] = value;
            std::fs::write(&own, edited.to_string()).unwrap();
            holds(&rig.expect(code, "shaderdump replay own --vulkan --repeat 1"), &[verdict]);
        }
        for saved in ["own", "small.spv"] {
            holds(&rig.expect(2, &format!("shaderdump-pipeline {saved}")), &["has a saved layout"]);
        }
        saved["device"]["vendor_id"] = 1.into();
        std::fs::write(&file, saved.to_string()).unwrap();
        holds(
            &rig.expect(1, "shaderdump replay d/failures --vulkan"),
            &["1 not compiled", "it was saved on"],
        );
        saved["stages"].as_array_mut().unwrap().push(serde_json::json!({"label": "../../x"}));
        std::fs::write(&file, saved.to_string()).unwrap();
        holds(&rig.expect(2, "shaderdump reduce d/failures -o other.spv --vulkan"), &["bad label"]);
    }
}

#[test]
#[ignore = "needs both lavapipes, glslang and spirv-tools"]
fn any_stage_of_a_graphics_pipeline_can_be_reduced_and_fixed() {
    application(|_| _ = whole_graphics(&App::on_lavapipe(), &code("bad.vert")));
    for lavapipe in lavapipes() {
        let rig = rig_on(&lavapipe);
        rig.expect(139, &format!("{RUN} $APP; exit $?"));
        holds(
            &rig.expect(2, "shaderdump reduce d/failures -o small.spv --vulkan --stage mesh"),
            &["only fragment, vertex"],
        );
        holds(
            &rig.run("shaderdump reduce d/failures -o small.spv --vulkan --stage vertex"),
            &["--stage vertex small.spv.pipeline.json"],
        );
        assert!(rig.bytes("small.spv").len() < rig.bytes("bad.vert.spv").len() / 2);
        rig.expect(
            139,
            "shaderdump-pipeline --stage vertex small.spv.pipeline.json small.spv; exit $?",
        );
        rig.run("cp good.vert.spv d/failures/*vertex.spv");
        holds(
            &rig.run("shaderdump replay d/failures --vulkan --any-arguments --repeat 1"),
            &["1 fixed"],
        );
    }
}

#[test]
#[ignore = "needs both lavapipes, glslang and spirv-tools"]
fn the_application_itself_serves_for_reducing_too() {
    application(|_| _ = App::on_lavapipe().compute(c"filter", &code("bad.comp")));
    let rig = rig_on(&lavapipes()[0]);
    rig.expect(139, &format!("{RUN} $APP; exit $?"));
    holds(
        &rig.run("shaderdump reduce d/failures -o small.spv -- shaderdump run --vulkan -- $APP"),
        &["Reduced filter"],
    );
    assert!(rig.bytes("small.spv").len() < rig.bytes("bad.comp.spv").len() / 3);
    rig.run("spirv-val --target-env vulkan1.3 small.spv");
}

#[test]
#[ignore = "needs both lavapipes and glslang"]
fn libraries_inline_code_objects_and_ray_tracing_work_on_real_drivers() {
    application(|scene| {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        let app = App::on_lavapipe();
        let of = |kind, name| [stage(kind, app.module(&code(name)))];
        let libraries = [
            graphics(
                &app,
                Part::VERTEX_INPUT_INTERFACE | Part::PRE_RASTERIZATION_SHADERS,
                &of(Kind::VERTEX, "good.vert"),
            )
            .unwrap(),
            graphics(
                &app,
                Part::FRAGMENT_SHADER | Part::FRAGMENT_OUTPUT_INTERFACE,
                &of(Kind::FRAGMENT, "good.frag"),
            )
            .unwrap(),
        ];
        let mut link = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        app.graphics(vk::GraphicsPipelineCreateInfo::default().push_next(&mut link)).unwrap();
        if scene == "true" {
            let words = code("good.comp");
            let mut inline = vk::ShaderModuleCreateInfo::default().code(&words);
            let info = app.compute_info(vk::ShaderModule::null());
            app.computes(&[info.stage(info.stage.push_next(&mut inline))]).unwrap();
            assert!(app.ray_tracing(&of(Kind::RAYGEN_KHR, "good.rgen")).as_raw() >= 0);
            let wrong = app.ray_tracing(&[of(Kind::RAYGEN_KHR, "good.rgen")[0].name(c"mian")]);
            eprintln!("a wrong entry gives {wrong:?}");
            _ = app.objects(Default::default(), &[(Kind::COMPUTE, &code("bad.comp"))]);
        }
    });
    for lavapipe in lavapipes() {
        let rig = rig_on(&lavapipe);
        let said = rig.expect(
            if lavapipe.is_new { 139 } else { 0 },
            &format!("{RUN} $APP {}; exit $?", lavapipe.is_new),
        );
        assert_eq!(rig.bytes("d/*/fragment-*/*-vertex.spv"), rig.bytes("good.vert.spv"), "{said}");
        if lavapipe.is_new {
            assert_eq!(rig.bytes("d/failures/running-*.spv"), rig.bytes("bad.comp.spv"));
            holds(
                &rig.run("cat d/*_*/*/*pipeline.json"),
                &[
                    "vkCreateComputePipelines",
                    "vkCreateRayTracingPipelinesKHR",
                    "vkCreateShadersEXT",
                ],
            );
            let replayed = rig.expect(1, "shaderdump replay d/failures --vulkan");
            holds(&replayed, &["dies of signal 11 in vkCreateShadersEXT", "2 same"]);
        }
    }
}

#[test]
#[ignore = "needs both lavapipes and glslang"]
fn markers_tell_how_far_a_real_driver_got() {
    application(|_| unsafe {
        let app = App::on_lavapipe();
        let [first, second] = [c"first", c"second"]
            .map(|name| app.name(app.compute(name, &code("idle.comp")).unwrap(), name));
        app.wait(app.submit(app.primary(|it| app.dispatch(it, first, 1)))).unwrap();
        let (event, host) = (
            app.device.create_event(&Default::default(), None).unwrap(),
            vk::PipelineStageFlags::HOST,
        );
        let commands = app.primary(|it| {
            app.dispatch(it, first, 1);
            app.device.cmd_wait_events(
                it,
                &[event],
                host,
                vk::PipelineStageFlags::ALL_COMMANDS,
                &[],
                &[],
                &[],
            );
            app.dispatch(it, second, 1);
        });
        assert_eq!(app.wait(app.submit(commands)), Err(vk::Result::ERROR_DEVICE_LOST));
        _ = app.device.set_event(event);
    });
    for lavapipe in lavapipes() {
        let rig = rig_on(&lavapipe);
        rig.shell(&format!("MESA_VK_MAX_TIMEOUT=3000 SHADERDUMP_FLAGS=vulkan_markers {RUN} $APP"));
        let report = rig.text("d/failures/crash-*/crash.txt");
        holds(
            &report,
            &[
                "first unfinished: dispatch with second",
                "last finished:    dispatch with first",
                "no marked work was running",
            ],
        );
    }
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn the_installed_layer_needs_only_variables_and_the_command_finds_it() {
    application(|_| assert!(App::on_lavapipe().compute(c"cut", &code("good.comp")[..5]).is_err()));
    let rig = rig_on(&lavapipes()[1]);
    rig.run(&format!("rm bin/{LAYER} bin/shaderdump-pipeline"));
    if ["/usr/lib", "/usr/local/lib"]
        .iter()
        .all(|lib| !std::path::Path::new(lib).join(LAYER).exists())
    {
        holds(
            &rig.expect(2, &format!("{RUN} true")),
            &["layer/install", "cargo build --release -p shaderdump-layer"],
        );
    }
    // The loader looks in a folder that is a link.
    rig.run("mkdir -p .local elsewhere/deep/data && ln -s ../elsewhere/deep/data .local/share");
    let mut install = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/install"));
    install
        .arg("--debug")
        .arg(rig.path(".local"))
        .env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/c"));
    assert!(install.output().unwrap().status.success());
    install
        .env("HOME", rig.path("").components().as_path())
        .env("XDG_DATA_HOME", rig.path("data"))
        .env("CARGO", "true");
    assert!(install.output().unwrap().status.success());
    rig.run("XDG_DATA_HOME=$PWD/data ENABLE_SHADERDUMP_LAYER=1 FAIL_DUMP_PATH=by-xdg $APP; ls by-xdg/fail-*");
    rig.run("FAIL_DUMP_PATH=off-by-default $APP; ENABLE_SHADERDUMP_LAYER=1 FAIL_DUMP_PATH=f $APP");
    assert_eq!((rig.glob("off-by-default").len(), rig.glob("f/fail-cut-*").len()), (0, 1));
    holds(&rig.run(&format!("ENABLE_SHADERDUMP_LAYER=1 {RUN} $APP")), &["Dumped 1 shader ("]);
    assert_eq!(rig.glob("d/*_*").len(), 1);
    holds(&rig.expect(1, "shaderdump replay f --vulkan"), &["1 same"]);
}
