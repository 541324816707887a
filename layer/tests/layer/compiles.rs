//! Every route by which SPIR-V reaches a driver, on the double.

use crate::app::{App, bytes, stage};
use crate::double::*;
use crate::rig::{Rig, application, holds};
use ash::vk::{self, ShaderStageFlags as Kind};
use serde_json::json;
use shaderdump_format::stage_file::EXITING;

const UNKNOWN: vk::Result = vk::Result::ERROR_UNKNOWN;

fn on_double(scene: impl FnOnce(&App, &str)) -> Rig {
    application(|name| {
        let loader = Loader::new();
        let app = loader.app();
        scene(&app, name);
        app.destroy();
    });
    Rig::new()
}

#[test]
fn a_refusal_is_saved_with_all_that_describes_it_and_a_success_leaves_nothing() {
    let rig = on_double(|app, _| {
        app.compute(c"good", &code(GOOD)).unwrap();
        app.name(app.layout, c"main layout");
        let entries = [(7, 0, 4), (8, 4, 8), (9, 100, 4)].map(|(constant_id, offset, size)| {
            vk::SpecializationMapEntry { constant_id, offset, size }
        });
        let data = bytes(&[42, 1, 1]);
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let mut info = app.compute_info(app.name(app.module(&code(REFUSED)), c"blur"));
        info.stage = info.stage.specialization_info(&constants).name(c"mian");
        assert_eq!(app.computes(&[info]), Err(UNKNOWN));
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.glob("f/*").len(), 1);
    assert_eq!(rig.bytes("f/fail-blur-*/input.spv"), bytes(&code(REFUSED)));
    // The application has arguments, which are none of our business.
    let host = &rig.json("f/*/failure.json")["host"];
    assert_eq!(host["command_line"], json!([host["exe"]]));
    holds(
        &rig.text("f/*/error.txt"),
        &[
            "vkCreateComputePipelines",
            "VK_ERROR_UNKNOWN: the module has no compute entry point `mian`",
            "replay . --vulkan",
        ],
    );
    let saved = rig.json("f/*/attachment-pipeline.json");
    assert_eq!(
        saved["stages"][0]["constants"],
        json!([{"id": 7, "size": 4, "bits": 42}, {"id": 8, "size": 8, "bits": 0x1_0000_0001_u64}])
    );
    let (layout, device) = (&saved["layout"], &saved["device"]);
    assert_eq!(
        json!([
            layout["name"],
            layout["sets"][0]["bindings"][0]["type_name"],
            layout["push_constants"][0]["size"]
        ]),
        json!(["main layout", "STORAGE_BUFFER", 16])
    );
    assert_eq!(
        json!([device["name"], device["driver"], device["application"], device["extensions"]]),
        json!(["double", "version 0x42", "viewer", ["VK_VENDOR_unknown"]])
    );
}

#[test]
fn a_pipeline_says_if_the_driver_had_more_than_a_replay_gives_it() {
    let rig = on_double(|app, scene| {
        if scene == "module" {
            app.module(&code(GOOD));
        }
        let cache = vk::Handle::from_raw(u64::from(scene == "cache"));
        let info = app.compute_info(app.module(&code(REFUSED)));
        assert!(unsafe { app.device.create_compute_pipelines(cache, &[info], None) }.is_err());
    });
    for scene in ["alone", "module", "cache"] {
        rig.run(&format!("FAIL_DUMP_PATH={scene} $APP {scene}"));
        let saved = rig.json(&format!("{scene}/*/attachment-pipeline.json"));
        assert_eq!(saved["had_other_state"] == true, scene != "alone", "{scene}");
    }
}

#[test]
fn a_crash_in_the_driver_leaves_the_code_by_every_route() {
    let rig = on_double(|app, route| {
        let (deadly, mut inline) = (code(ABORTS), vk::ShaderModuleCreateInfo::default());
        match route {
            "module" => _ = app.module(&code(ABORTS_AS_MODULE)),
            "pipeline" => _ = app.compute(c"", &deadly),
            "inline" => {
                inline = inline.code(&deadly);
                let stage = stage(Kind::COMPUTE, vk::ShaderModule::null()).push_next(&mut inline);
                _ = app.computes(&[app.compute_info(vk::ShaderModule::null()).stage(stage)]);
            }
            "object" => _ = app.objects(Default::default(), &[(Kind::COMPUTE, &deadly)]),
            _ => _ = app.ray_tracing(&[stage(Kind::RAYGEN_KHR, app.module(&deadly))]),
        }
    });
    for (route, call, outcome) in [
        ("module", "vkCreateShaderModule", ABORTS_AS_MODULE),
        ("pipeline", "vkCreateComputePipelines", ABORTS),
        ("inline", "vkCreateComputePipelines", ABORTS),
        ("object", "vkCreateShadersEXT", ABORTS),
        ("deferred", "vkCreateRayTracingPipelinesKHR", ABORTS),
    ] {
        rig.expect(134, &format!("FAIL_DUMP_PATH={route} $APP {route}; exit $?"));
        assert_eq!(rig.bytes(&format!("{route}/running-*.spv")), bytes(&code(outcome)), "{route}");
        assert_eq!(rig.json(&format!("{route}/running-*pipeline.json"))["call"], call);
    }
}

#[test]
fn of_a_batch_only_those_fail_that_the_driver_refused() {
    let rig = on_double(|app, _| {
        let info = |name, outcome| app.compute_info(app.name(app.module(&code(outcome)), name));
        assert_eq!(
            app.computes(&[info(c"a", GOOD), info(c"b", REFUSED), info(c"c", GOOD)]),
            Err(UNKNOWN)
        );
        assert_eq!(
            app.computes(&[info(c"d", NOT_CACHED)]),
            Err(vk::Result::PIPELINE_COMPILE_REQUIRED)
        );
        let stops = info(c"e", REFUSED).flags(vk::PipelineCreateFlags::EARLY_RETURN_ON_FAILURE);
        assert_eq!(app.computes(&[stops, info(c"untried", GOOD)]), Err(UNKNOWN));
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(
        Vec::from_iter(rig.glob("f/*").iter().map(|it| &it[..9])),
        ["f/fail-b-", "f/fail-e-"]
    );
    assert_eq!(rig.json("f/fail-b-*/attachment-pipeline.json")["batch"], 3);

    // What the driver only looked up in its cache, or never tried, is no compile.
    rig.run("SHADERDUMP_DUMP=all SHADERDUMP_DIR=d $APP");
    let index = rig.text("d/*/index.jsonl");
    assert_eq!(
        [r#""outcome":"skipped""#, r#""kind":"end""#].map(|it| index.matches(it).count()),
        [2, 6]
    );
}

#[test]
fn the_error_of_several_shader_objects_is_that_of_the_first_that_is_missing() {
    let rig = on_double(|app, _| {
        let codes = [code(GOOD), code(REFUSED), [&[0][..], &code(REFUSED)].concat()];
        assert_eq!(
            app.objects(Default::default(), &codes.each_ref().map(|it| (Kind::COMPUTE, &it[..]))),
            Err(UNKNOWN)
        );
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.bytes("f/*/input.spv"), bytes(&code(REFUSED)));
}

#[test]
fn pipelines_that_differ_in_their_state_are_saved_apart() {
    let rig = on_double(|app, _| {
        let stages = [stage(Kind::VERTEX, app.module(&code(REFUSED)))];
        let (plain, only_cached) =
            (Default::default(), vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        for (width, flags) in [(1.0, plain), (2.0, plain), (2.0, only_cached)] {
            let state = vk::PipelineRasterizationStateCreateInfo::default().line_width(width);
            let info = vk::GraphicsPipelineCreateInfo::default()
                .flags(flags)
                .stages(&stages)
                .rasterization_state(&state);
            assert_eq!(app.graphics(info), Err(UNKNOWN));
        }
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.glob("f/*").len(), 2);
}

#[test]
fn code_that_a_binary_replaces_is_not_read() {
    let rig = on_double(|app, _| {
        let mut gone =
            vk::ShaderModuleCreateInfo { p_code: 8 as _, code_size: 64, ..Default::default() };
        let binaries = [PIPELINE_BINARY_INFO as usize, 0, 1, 8];
        let info = app.compute_info(vk::ShaderModule::null());
        let info = vk::ComputePipelineCreateInfo {
            p_next: binaries.as_ptr().cast(),
            ..info.stage(info.stage.push_next(&mut gone))
        };
        app.computes(&[info]).unwrap();
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
}

#[test]
fn a_handle_that_equal_objects_share_lives_until_the_last_is_destroyed() {
    let rig = on_double(|app, _| unsafe {
        driver().shares_handles = true;
        let bindings = [vk::DescriptorSetLayoutBinding::default().binding(5)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sets = [(); 2].map(|()| app.device.create_descriptor_set_layout(&info, None).unwrap());
        app.device.destroy_descriptor_set_layout(sets[0], None);
        let layout = app.device.create_pipeline_layout(
            &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets[1..]),
            None,
        );
        assert_eq!(
            app.computes(&[app.compute_info(app.module(&code(REFUSED))).layout(layout.unwrap())]),
            Err(UNKNOWN)
        );
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.json("f/*/*pipeline.json")["layout"]["sets"][0]["bindings"][0]["binding"], 5);
}

#[test]
#[cfg(target_env = "gnu")]
fn a_compile_in_the_background_is_no_crash_if_the_application_quits_well() {
    let rig = on_double(|app, status| {
        std::thread::scope(|threads| {
            threads.spawn(|| app.compute(c"slow", &code(SLOW)));
            while driver().compiled.is_empty() {
                std::thread::yield_now();
            }
            std::process::exit(status.parse().unwrap());
        })
    });
    rig.run("FAIL_DUMP_PATH=f SHADERDUMP_DUMP=all SHADERDUMP_DIR=d $APP 0");
    assert!(
        rig.glob("f/*").is_empty() && rig.text("d/*/index.jsonl").contains("{\"kind\":\"exit\"}\n")
    );
    rig.expect(3, "FAIL_DUMP_PATH=f $APP 3");
    assert_eq!(rig.bytes("f/running-slow-*.spv"), bytes(&code(SLOW)));
    holds(&rig.text("f/*.stage"), &[EXITING]);
}

#[test]
#[cfg(target_env = "gnu")]
fn nor_are_the_compiles_that_a_pool_begins_while_the_process_exits() {
    extern "C" fn linger() {
        std::thread::sleep(std::time::Duration::from_millis(30));
    }
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    let rig = on_double(|app, _| {
        atexit(linger);
        std::thread::scope(|threads| {
            threads.spawn(|| app.compute(c"first", &code(100)));
        });
        std::thread::scope(|threads| {
            threads.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                app.compute(c"slow", &code(SLOW))
            });
            std::process::exit(0);
        })
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.glob("f/*"), [""; 0]);
}

#[test]
#[cfg(target_env = "gnu")]
fn a_compile_stays_if_the_process_dies_while_its_exit_handlers_wait() {
    extern "C" fn die() {
        std::process::abort();
    }
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    let rig = on_double(|app, _| {
        atexit(die);
        std::thread::scope(|threads| {
            threads.spawn(|| app.compute(c"slow", &code(SLOW)));
            while driver().compiled.is_empty() {
                std::thread::yield_now();
            }
            std::process::exit(0);
        })
    });
    rig.expect(134, "FAIL_DUMP_PATH=f $APP; exit $?");
    assert_eq!(rig.bytes("f/running-slow-*.spv"), bytes(&code(SLOW)));
}

/// Starts a ray tracing pipeline that the driver will refuse, and returns its deferred operation.
unsafe fn defer(app: &App, made: &mut vk::Pipeline) -> vk::DeferredOperationKHR {
    let operations = ash::khr::deferred_host_operations::Device::new(&app.instance, &app.device);
    let stages = Box::leak(Box::new([stage(Kind::RAYGEN_KHR, app.module(&code(REFUSED)))]));
    let info = Box::leak(Box::new(vk::RayTracingPipelineCreateInfoKHR::default().stages(stages)));
    let create = ash::khr::ray_tracing_pipeline::Device::new(&app.instance, &app.device)
        .fp()
        .create_ray_tracing_pipelines_khr;
    unsafe {
        let operation = operations.create_deferred_operation(None).unwrap();
        _ = create(
            app.device.handle(),
            operation,
            Default::default(),
            1,
            info,
            std::ptr::null(),
            made,
        );
        operation
    }
}

#[test]
#[cfg(target_env = "gnu")]
fn nor_is_a_deferred_compile_if_the_thread_that_began_it_quits() {
    let rig = on_double(|app, status| {
        unsafe { defer(app, &mut vk::Pipeline::null()) };
        std::process::exit(status.parse().unwrap());
    });
    rig.run("FAIL_DUMP_PATH=f $APP 0");
    assert!(rig.glob("f/*").is_empty());
    rig.expect(3, "FAIL_DUMP_PATH=f $APP 3");
    holds(&rig.text("f/*.stage"), &[EXITING]);
}

#[test]
fn the_results_of_a_deferred_operation_are_read_before_the_application_learns_of_its_end() {
    let rig = on_double(|app, _| unsafe {
        let operations =
            ash::khr::deferred_host_operations::Device::new(&app.instance, &app.device);
        let mut made = vk::Pipeline::null();
        let operation = defer(app, &mut made);
        assert_eq!(operations.get_deferred_operation_max_concurrency(operation), 0);
        // The application uses the memory for something else.
        std::ptr::write_volatile(&mut made, vk::Handle::from_raw(1));
        assert_eq!(operations.get_deferred_operation_result(operation), Err(UNKNOWN));
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.glob("f/fail-raygen-*").len(), 1);
}

#[test]
fn a_linked_pipeline_has_the_stages_of_its_libraries_whose_modules_are_gone() {
    let rig = on_double(|app, _| {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        let library = |part, stages: *const vk::PipelineShaderStageCreateInfo<'static>| {
            let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
            // The driver ignores these pointers, so they may be anything.
            let info = vk::GraphicsPipelineCreateInfo {
                p_stages: stages,
                stage_count: 1,
                p_color_blend_state: 8 as _,
                ..Default::default()
            };
            app.graphics(info.flags(vk::PipelineCreateFlags::LIBRARY_KHR).push_next(&mut parts))
                .unwrap()
        };
        let stages = [
            stage(Kind::VERTEX, app.module(&code(101))),
            stage(Kind::FRAGMENT, app.module(&code(102))),
        ];
        let all = [
            library(Part::VERTEX_INPUT_INTERFACE, 8 as _),
            library(Part::PRE_RASTERIZATION_SHADERS, &stages[0]),
            library(Part::FRAGMENT_SHADER, &stages[1]),
        ];
        for stage in &stages {
            unsafe { app.device.destroy_shader_module(stage.module, None) };
        }
        let mut link = vk::PipelineLibraryCreateInfoKHR::default().libraries(&all);
        assert_eq!(
            app.graphics(vk::GraphicsPipelineCreateInfo::default().push_next(&mut link)),
            Err(UNKNOWN)
        );
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.bytes("f/fail-fragment-*/input.spv"), bytes(&code(102)));
    assert_eq!(rig.bytes("f/*/attachment-vertex.spv"), bytes(&code(101)));
}

#[test]
fn shader_objects_and_deferred_compiles_fail_like_any_other() {
    let rig = on_double(|app, _| {
        let linked = [(Kind::VERTEX, &code(GOOD)[..]), (Kind::FRAGMENT, &code(REFUSED))];
        assert_eq!(app.objects(vk::ShaderCreateFlagsEXT::LINK_STAGE, &linked), Err(UNKNOWN));
        let miss = |outcome| stage(Kind::MISS_KHR, app.module(&code(outcome)));
        assert_eq!(app.ray_tracing(&[miss(GOOD)]), vk::Result::SUCCESS);
        assert_eq!(
            app.ray_tracing(&[
                stage(Kind::RAYGEN_KHR, app.module(&code(101))),
                miss(102),
                miss(REFUSED)
            ]),
            UNKNOWN
        );
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.glob("f/*").len(), 2);
    assert_eq!(rig.bytes("f/fail-fragment-*/attachment-vertex.spv"), bytes(&code(GOOD)));
    assert_eq!(rig.bytes("f/fail-raygen-*/attachment-miss-2.spv"), bytes(&code(REFUSED)));

    // An edited attachment is an override, so the refusal that the application expects does not come.
    rig.run("cp f/fail-raygen-*/attachment-miss.spv f/fail-raygen-*/attachment-miss-2.spv");
    holds(&rig.expect(101, "SHADERDUMP_OVERRIDE_PATH=f $APP"), &["left: SUCCESS"]);
}

#[test]
fn dumps_hold_every_shader_and_an_override_replaces_one_stage() {
    let rig = on_double(|app, _| {
        app.compute(c"blur", &code(101)).unwrap();
        let stages = [
            stage(Kind::VERTEX, app.module(&code(102))),
            stage(Kind::FRAGMENT, app.name(app.module(&code(103)), c"shade")),
        ];
        app.graphics(vk::GraphicsPipelineCreateInfo::default().stages(&stages)).unwrap();
        app.objects(Default::default(), &[(Kind::COMPUTE, &code(104))]).unwrap();
        assert_eq!(
            app.ray_tracing(&[stage(Kind::RAYGEN_KHR, app.module(&code(105)))]),
            vk::Result::SUCCESS
        );
        app.name(app.module(&code(106)), c"unused");
        let driver = driver();
        println!("compiled {:?}, and {} modules are left", driver.compiled, driver.modules.len());
    });
    let dumping = "SHADERDUMP_DUMP=all SHADERDUMP_PER_PROCESS=off";
    holds(
        &rig.run(&format!("{dumping} SHADERDUMP_DIR=d $APP")),
        &["compiled [101, 102, 103, 104, 105], and 4 modules"],
    );
    assert_eq!(rig.glob("d/*/*.spv").len(), 6);
    assert_eq!(rig.bytes("d/unused-*/0000-input.spv"), bytes(&code(106)));
    rig.run(&format!("{dumping} SHADERDUMP_DIR=one SHADERDUMP_SHADERS=blur $APP"));
    assert_eq!(rig.glob("one/*/").len(), 1);

    for (file, outcome) in [
        ("d/blur-*/*.spv", 201),
        ("d/shade-*/*vertex.spv", 202),
        ("d/compute-*/*.spv", 204),
        ("d/raygen-*/*.spv", 205),
    ] {
        std::fs::write(rig.path(&rig.glob(file)[0]), bytes(&code(outcome))).unwrap();
    }
    holds(
        &rig.run("SHADERDUMP_OVERRIDE_PATH=d $APP"),
        &["compiled [201, 202, 103, 204, 205], and 4 modules"],
    );
}

#[test]
fn past_the_memory_limit_it_says_so_and_destroyed_objects_make_room() {
    let rig = on_double(|app, _| {
        let large =
            |outcome, salt| [vec![0x0723_0203, salt], vec![0; 100_000], vec![outcome]].concat();
        for salt in 0..20 {
            let pipeline = app.compute(c"", &large(GOOD, salt)).unwrap();
            unsafe { app.device.destroy_pipeline(pipeline, None) };
        }
        eprintln!("so far");
        let modules = [0, 1, 2].map(|salt| app.module(&large(REFUSED, salt)));
        for module in &modules {
            assert_eq!(app.computes(&[app.compute_info(*module)]), Err(UNKNOWN));
        }
    });
    let said = rig.run("FAIL_DUMP_PATH=f SHADERDUMP_OPT_VULKAN_MEMORY=1 $APP");
    let (before, after) = said.split_once("so far").unwrap();
    assert!(!before.contains("keeps at most"), "{said}");
    holds(after, &["keeps at most 1 MiB of SPIR-V, so pipelines of further modules are not saved"]);
    assert_eq!(rig.glob("f/*").len(), 2);
}

#[test]
fn a_pipeline_of_format_1_is_read_whole() {
    let (rig, saved) =
        (Rig::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1"));
    rig.run(&format!("cp '{saved}'/* ."));
    let build = "shaderdump-pipeline attachment-pipeline.json input.spv";
    holds(&rig.expect(2, build), &["cannot use the local Vulkan driver"]);
    holds(
        &rig.expect(2, &format!("sed -i 's/\"format\": 1/\"format\": 99/' *.json; {build}")),
        &["from a later shaderdump"],
    );
}
