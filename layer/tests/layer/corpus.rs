//! `shaderdump-pipeline` on bare modules, with RADV's compiler and no GPU.

use crate::app::stage;
use crate::rig::{Rig, application, holds, lavapipes, tools};
use crate::shared;
use ash::vk::{self, ShaderStageFlags as Kind};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

const RUN: &str = "shaderdump run --flags vulkan_executables";

fn write_modules(rig: &Rig) {
    let sources = [
        ("sky.vert", "layout(location = 1) in ivec2 cell; layout(location = 2) in mat2 turn; layout(location = 0) out vec2 uv;
            layout(push_constant) uniform Frame { mat4 view; float time[3]; };
            void main() { uv = turn * vec2(cell); gl_Position = view * vec4(uv, time[2], 1); }"),
        ("sky.frag", "layout(location = 0) in vec2 uv; layout(set = 2, binding = 5) uniform sampler2D clouds[3];
            layout(input_attachment_index = 1, binding = 0) uniform isubpassInputMS before; layout(location = 1) out uvec2 id;
            void main() { id = uvec2(texture(clouds[1], uv).xy) + subpassLoad(before, 0).x; }"),
        ("lone.frag", "layout(location = 3) in vec2 uv; layout(location = 0) out vec2 color; void main() { color = uv; }"),
        ("sum.comp", "layout(binding = 0) buffer Data { float values[]; }; float twice(float x) { return x * 2; }
            void main() { for (int at = 0; at < 4; at++) values[at] = twice(values[at + 4]); }"),
    ];
    rig.run("mkdir in");
    for (name, text) in sources {
        std::fs::write(rig.path(name), format!("#version 460\n{text}\n")).unwrap();
        rig.run(&format!("glslang -V {name} -o in/{name}.spv"));
    }
}

#[test]
#[ignore = "needs RADV, both lavapipes, glslang and the validation layer"]
fn each_module_is_built_or_says_why_not() {
    let rigs = [Rig::on_radv(), Rig::on(&lavapipes()[0]), Rig::on(&lavapipes()[1])];
    for rig in &rigs {
        write_modules(rig);
        rig.run("echo text >in/text.spv; head -c 50 in/sum.comp.spv >in/cut.spv");
        holds(
            &rig.validated(0, "shaderdump-pipeline in"),
            &[
                "Built 2 pipelines; 0 failed in the driver; 3 not built",
                "lone: not built: no vertex module",
                "text: not built: it is no SPIR-V",
                "cut: not built",
            ],
        );
        holds(
            &rig.expect(2, "shaderdump-pipeline in/sky.vert.spv in/lone.frag.spv"),
            &["reads more at location 3"],
        );
    }
    holds(
        &rigs[1].run(&format!("{RUN} --dir d -- shaderdump-pipeline in/sum.comp.spv")),
        &["records nothing on llvmpipe"],
    );

    let rig = &rigs[0];
    for (text, why) in [
        (
            "shared vec4 all[2][4096]; void main() { all[1][2].x = 1; }",
            "131072 bytes of shared memory",
        ),
        ("layout(local_size_x = 1024, local_size_y = 2) in; void main() {}", "2048 invocations"),
    ] {
        std::fs::write(rig.path("big.comp"), format!("#version 460\n{text}\n")).unwrap();
        rig.run("glslang -V big.comp -o big.spv");
        holds(&rig.expect(2, "shaderdump-pipeline big.spv"), &["not built", why]);
    }

    // An id that is not defined crashes RADV.
    rig.run(r#"spirv-dis --raw-id in/sum.comp.spv | sed -E 's/(OpFMul %[0-9]+) %[0-9]+/\1 %999/' | spirv-as --target-env spv1.0 --preserve-numeric-ids -o in/bad.spv -"#);
    holds(
        &rig.expect(1, &format!("{RUN} --dir d -- shaderdump-pipeline in")),
        &["bad: the driver", "Built 2 pipelines; 1 failed", "-o reduced/ --vulkan"],
    );
    holds(&rig.expect(1, "shaderdump replay d/failures --vulkan"), &["1 same"]);
    rig.run(
        "shaderdump reduce d/failures -o cut.spv --vulkan & until [ -e cut.spv ]; do sleep 0.01; done
        kill $!; wait; test -e cut.spv.pipeline.json",
    );
    rig.run("shaderdump reduce d/failures -o small.spv --vulkan");
    let listing = rig.run("spirv-dis small.spv");
    holds(&listing, &["LocalSize", "OpMemoryModel"]);
    assert!(
        listing.ends_with("OpReturn\n               OpFunctionEnd\n")
            || listing.contains("OpReturnValue"),
        "{listing}"
    );
}

#[test]
#[ignore = "needs RADV, glslang, spirv-tools and the validation layer"]
fn entry_points_stay_apart_and_a_second_source_is_compiled() {
    let rig = Rig::on_radv();
    let sources = [
        ("vert", "void main() { gl_Position = vec4(1); }"),
        (
            "comp",
            "layout(constant_id = 0) const int N = 3; layout(binding = 0) buffer B { int x; } all[N * 2]; void main() { all[5].x = 1; }",
        ),
        (
            "frag",
            "layout(location = 0) out vec4 a; layout(location = 0, index = 1) out vec4 b; void main() { a = vec4(1); b = sin(gl_FragCoord); }",
        ),
    ];
    for (stage, text) in sources {
        std::fs::write(rig.path(&format!("x.{stage}")), format!("#version 460\n{text}\n")).unwrap();
        rig.run(&format!("glslang -V x.{stage} -o {stage}.spv"));
    }
    rig.run(&format!(
        "{}/programs/bin/spirv-link --target-env spv1.0 vert.spv frag.spv comp.spv -o all.spv",
        tools().display()
    ));
    rig.validated(0, &format!("{RUN} --dir d -- shaderdump-pipeline all.spv"));
    holds(&rig.text("d/*/*/*fragment-assembly.asm"), &["v_sin"]);
    let folders = rig.glob("d/*/all-*");
    assert!(
        folders.len() == 2 && folders[0].rsplit('/').next() != folders[1].rsplit('/').next(),
        "{folders:?}"
    );
}

/// A plain program: it builds the pipeline in the dump folder `folder` with the layout, the formats and the state that
/// the manual describes, and prints what the driver says of it.
unsafe fn print_statistics(instance: &ash::Instance, device: &ash::Device, folder: &Path) {
    let file = |end: &str| {
        folder
            .read_dir()
            .unwrap()
            .flatten()
            .map(|it| it.path())
            .find(|it| it.to_str().unwrap().ends_with(end))
    };
    let saved: Value =
        serde_json::from_slice(&std::fs::read(file("pipeline.json").unwrap()).unwrap()).unwrap();
    let number = |it: &Value| it.as_u64().unwrap_or(0) as u32;
    let each = |it: &Value| it.as_array().cloned().unwrap_or_default().into_iter();
    let pass = &saved["state"]["renderPass"];
    if pass["pNext"][0].is_object()
        || number(&pass["pSubpasses"][0]["inputAttachmentCount"]) > 0
        || saved["device"]["extensions"][1].is_string()
    {
        return;
    }
    unsafe {
        let module = |end: &str| {
            let code =
                ash::util::read_spv(&mut std::fs::File::open(file(end).unwrap()).unwrap()).unwrap();
            device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
                .unwrap()
        };
        let sets = Vec::from_iter(each(&saved["layout"]["sets"]).map(|set| {
            let bindings =
                Vec::from_iter(each(&set["bindings"]).map(|it| vk::DescriptorSetLayoutBinding {
                    binding: number(&it["binding"]),
                    descriptor_type: vk::DescriptorType::from_raw(number(&it["type"]) as i32),
                    descriptor_count: number(&it["count"]),
                    stage_flags: Kind::from_raw(number(&it["stages"])),
                    ..Default::default()
                }));
            device
                .create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
                .unwrap()
        }));
        let ranges = Vec::from_iter(each(&saved["layout"]["push_constants"]).map(|it| {
            vk::PushConstantRange {
                stage_flags: Kind::from_raw(number(&it["stages"])),
                offset: 0,
                size: number(&it["size"]),
            }
        }));
        let layout = device
            .create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default()
                    .set_layouts(&sets)
                    .push_constant_ranges(&ranges),
                None,
            )
            .unwrap();
        let (flags, cache) =
            (vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR, vk::PipelineCache::null());
        let pipeline = if saved["input"] == "compute" {
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(flags)
                .layout(layout)
                .stage(stage(Kind::COMPUTE, module("input.spv")));
            device.create_compute_pipelines(cache, &[info], None)
        } else {
            let (input, format) = (&saved["state"]["pVertexInputState"], |it: &Value| {
                vk::Format::from_raw(number(&it["format"]) as i32)
            });
            let attributes =
                Vec::from_iter(each(&input["pVertexAttributeDescriptions"]).map(|it| {
                    vk::VertexInputAttributeDescription {
                        location: number(&it["location"]),
                        binding: 0,
                        format: format(&it),
                        offset: number(&it["offset"]),
                    }
                }));
            let bindings = [vk::VertexInputBindingDescription::default()
                .stride(number(&input["pVertexBindingDescriptions"][0]["stride"]))];
            let colors = Vec::from_iter(
                each(&pass["pSubpasses"][0]["pColorAttachments"])
                    .map(|it| format(&pass["pAttachments"][number(&it["attachment"]) as usize])),
            );
            let masks = vec![
                vk::PipelineColorBlendAttachmentState::default()
                    .color_write_mask(vk::ColorComponentFlags::RGBA);
                colors.len()
            ];
            device.create_graphics_pipelines(
                cache,
                &[vk::GraphicsPipelineCreateInfo::default()
                    .flags(flags)
                    .layout(layout)
                    .stages(&[
                        stage(Kind::VERTEX, module("vertex.spv")),
                        stage(Kind::FRAGMENT, module("input.spv")),
                    ])
                    .vertex_input_state(
                        &vk::PipelineVertexInputStateCreateInfo::default()
                            .vertex_binding_descriptions(&bindings)
                            .vertex_attribute_descriptions(&attributes),
                    )
                    .input_assembly_state(
                        &vk::PipelineInputAssemblyStateCreateInfo::default()
                            .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
                    )
                    .viewport_state(
                        &vk::PipelineViewportStateCreateInfo::default()
                            .viewport_count(1)
                            .scissor_count(1),
                    )
                    .rasterization_state(
                        &vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
                    )
                    .multisample_state(
                        &vk::PipelineMultisampleStateCreateInfo::default()
                            .rasterization_samples(vk::SampleCountFlags::TYPE_1),
                    )
                    .depth_stencil_state(
                        &vk::PipelineDepthStencilStateCreateInfo::default()
                            .depth_test_enable(true)
                            .depth_write_enable(true)
                            .depth_compare_op(vk::CompareOp::LESS),
                    )
                    .color_blend_state(
                        &vk::PipelineColorBlendStateCreateInfo::default().attachments(&masks),
                    )
                    .dynamic_state(
                        &vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&[
                            vk::DynamicState::VIEWPORT,
                            vk::DynamicState::SCISSOR,
                        ]),
                    )
                    .push_next(
                        &mut vk::PipelineRenderingCreateInfo::default()
                            .color_attachment_formats(&colors)
                            .depth_attachment_format(vk::Format::D16_UNORM),
                    )],
                None,
            )
        };
        let (pipeline, driver) = (
            pipeline.unwrap()[0],
            ash::khr::pipeline_executable_properties::Device::new(instance, device),
        );
        for (index, executable) in (0..).zip(
            driver
                .get_pipeline_executable_properties(
                    &vk::PipelineInfoKHR::default().pipeline(pipeline),
                )
                .unwrap(),
        ) {
            let info =
                vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
            for it in driver.get_pipeline_executable_statistics(&info).unwrap() {
                let (stage, name) = (
                    format!("{:?}", executable.stages).to_lowercase(),
                    it.name_as_c_str().unwrap().to_str().unwrap(),
                );
                println!(
                    "plain\t{}\t{stage}.{name}\t{}",
                    saved["name"].as_str().unwrap(),
                    it.value.u64
                );
            }
        }
    }
}

fn plain_program(run: &str) {
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance = entry
            .create_instance(&vk::InstanceCreateInfo::default().application_info(&about), None)
            .unwrap();
        let (names, queues) = (
            [ash::khr::pipeline_executable_properties::NAME.as_ptr()],
            [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])],
        );
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        let device = instance
            .create_device(instance.enumerate_physical_devices().unwrap()[0], &info, None)
            .unwrap();
        let folders = |path: &Path| {
            Vec::from_iter(
                path.read_dir().unwrap().flatten().map(|it| it.path()).filter(|it| it.is_dir()),
            )
        };
        for folder in folders(run.as_ref()).iter().flat_map(|run| folders(run)) {
            print_statistics(&instance, &device, &folder);
        }
    }
}

/// Builds the modules in `in` before and after `spirv-opt -O`, and compares `stats` with the plain program. Returns what
/// the first build printed, and how many pipelines were compared.
fn compare_with_plain_program(rig: &Rig) -> (String, usize) {
    rig.run(r#"mkdir opt; for file in in/*.spv; do spirv-opt -O $file -o opt/${file#in/} 2>/dev/null || cp $file opt; done"#);
    let said = rig.validated(0, &format!("{RUN} --dir a -- shaderdump-pipeline in"));
    rig.run(&format!("{RUN} --dir b -- shaderdump-pipeline opt"));
    let plain = ["a", "b"].map(|run| {
        let printed = rig.run(&format!("MESA_SHADER_CACHE_DISABLE=true $APP {run}"));
        let rows =
            printed.lines().filter_map(|line| line.strip_prefix("plain\t")?.rsplit_once('\t'));
        BTreeMap::from_iter(
            rows.filter(|(key, _)| !key.contains("hash"))
                .map(|(key, value)| (key.to_owned(), value.parse::<f64>().unwrap())),
        )
    });
    let mut names = Vec::from_iter(plain[0].keys().filter_map(|key| Some(key.split_once('\t')?.0)));
    names.dedup();
    // `stats` is to cover the same pipelines as the plain program. Each has a run of its own.
    for folder in rig.glob("a/*/*/ b/*/*/") {
        let [side, run, shader, ..] = Vec::from_iter(folder.split('/'))[..] else {
            panic!("{folder}")
        };
        if !names.contains(&shader.rsplit_once('-').unwrap().0) {
            std::fs::remove_dir_all(rig.path(side).join(run)).unwrap();
        }
    }
    let stats: Value =
        serde_json::from_slice(&rig.shell("shaderdump stats a b --json").stdout).unwrap();
    let metrics = stats["metrics"].as_object().unwrap();
    assert!(metrics.len() > 15 && metrics.keys().all(|name| !name.contains("hash")), "{stats}");
    for (metric, totals) in metrics.iter().filter(|(name, _)| *name != "words") {
        for (side, plain) in ["a", "b"].into_iter().zip(&plain) {
            let sum: f64 = plain
                .iter()
                .filter(|(key, _)| key.ends_with(&format!("\t{metric}")))
                .map(|(_, value)| value)
                .sum();
            assert_eq!(totals[side].as_f64(), Some(sum), "{metric} in {side}");
        }
    }
    (said, names.len())
}

#[test]
#[ignore = "needs RADV, glslang, spirv-tools and the validation layer"]
fn stats_has_the_numbers_that_radv_gives_a_plain_program() {
    application(plain_program);
    let rig = Rig::on_radv();
    write_modules(&rig);
    assert_eq!(compare_with_plain_program(&rig).1, 1);
    if shared::lacks(&["data/vulkan-samples"]) {
        return;
    }
    let (rig, samples) = (Rig::on_radv(), shared::path("data/vulkan-samples"));
    rig.run(&format!("mkdir in; cp '{}'/*.spv in", samples.display()));
    let (said, compared) = compare_with_plain_program(&rig);
    let pairs = rig
        .glob("in/*.vert.spv")
        .into_iter()
        .filter(|it| rig.path(&it.replace(".vert.", ".frag.")).exists());
    let all = pairs.count() + rig.glob("in/*.comp.spv").len();
    let built: usize =
        said.split_once("Built ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    println!("{built} of {all} are built, and {compared} compared");
    assert!(built * 10 >= all * 9 && compared * 10 >= built * 8, "{said}");
}
