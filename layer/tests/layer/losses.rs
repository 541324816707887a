//! A lost device, on the double.

use crate::app::{App, bytes};
use crate::double::*;
use crate::rig::{Rig, application, holds};
use ash::vk;
use serde_json::Value;
use std::sync::atomic::Ordering::Relaxed;

const LOST: Result<(), vk::Result> = Err(vk::Result::ERROR_DEVICE_LOST);
const MARKING: &str = "FAIL_DUMP_PATH=f SHADERDUMP_FLAGS=vulkan_markers";

/// The scene `amd` has `VK_AMD_buffer_marker`.
fn on_double(scene: impl FnOnce(&App)) -> Rig {
    application(|name| {
        HAS_BUFFER_MARKER.store(name == "amd", Relaxed);
        let loader = Loader::new();
        let app = loader.app();
        scene(&app);
        let driver = driver();
        println!("{:?} {}.", driver.extensions, driver.extras.join(" "));
    });
    Rig::new()
}

/// Returns the crash record and the names of its unfinished work, and removes the crash folder.
fn take_crash(rig: &Rig) -> (Value, Vec<String>) {
    let crash = rig.json("f/crash-viewer-*/crash.json");
    let unfinished = [&crash["first_unfinished"]]
        .into_iter()
        .chain(crash["other_unfinished"].as_array().unwrap());
    let names = unfinished.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect();
    rig.run("rm -rf last; mv f/crash-* last");
    (crash, names)
}

#[test]
fn it_names_what_was_in_flight_or_just_done_and_never_what_was_not_submitted() {
    let rig = on_double(|app| {
        let [done, blur, shade, idle] =
            [(c"done", 101), (c"blur", 102), (c"shade", 103), (c"idle", 104)]
                .map(|(name, outcome)| app.compute(name, &code(outcome)).unwrap());
        app.name(app.queue, c"main");
        app.name(shade, c"lighting");
        let secondary = app.record(vk::CommandBufferLevel::SECONDARY, Default::default(), |it| {
            app.labelled(it, c"inner", || app.dispatch(it, shade, HANG))
        });
        let frame = app.primary(|it| {
            app.labelled(it, c"frame", || {
                app.dispatch(it, blur, 1);
                unsafe { app.device.cmd_dispatch(it, 1, 1, 1) };
                unsafe { app.device.cmd_execute_commands(it, &[secondary]) };
                app.dispatch(it, blur, 1);
            })
        });
        app.wait(app.submit(app.primary(|it| app.dispatch(it, done, 1)))).unwrap();
        app.primary(|it| app.dispatch(it, idle, 1));
        unsafe {
            app.utils.queue_begin_debug_utils_label(
                app.queue,
                &vk::DebugUtilsLabelEXT::default().label_name(c"level 2"),
            )
        };
        let fence = app.submit(app.name(frame, c"scene"));
        unsafe { app.device.destroy_pipeline(shade, None) };
        assert_eq!([app.wait(fence), app.wait(fence)], [LOST; 2]);
    });
    holds(&rig.run("FAIL_DUMP_PATH=f $APP amd"), &[r#"["VK_VENDOR_unknown"] ."#]);
    let (crash, names) = take_crash(&rig);
    let within =
        |work: &str| format!("level 2 > frame{work}, in scene, submission 2 to queue main");
    let hung = within(" > inner: dispatch with lighting");
    assert_eq!(
        names,
        [
            within(": dispatch and 1 more with blur"),
            hung.clone(),
            within(": dispatch with blur"),
            "dispatch with done, in submission 1 to queue main, reported done".to_owned()
        ]
    );
    assert_eq!(crash["reason"], "vkWaitForFences gave VK_ERROR_DEVICE_LOST");
    assert_eq!(
        (rig.glob("last/shaders/*").len(), rig.bytes("last/shaders/shade-*/compute.spv")),
        (3, bytes(&code(103)))
    );
    holds(&rig.text("last/crash.txt"), &["any of it may be the cause"]);

    for (scene, extras) in [
        ("amd", "\"VK_AMD_buffer_marker\"] memory marker marker marker"),
        ("plain", "unknown\"] memory barrier fill barrier"),
    ] {
        holds(&rig.run(&format!("{MARKING} $APP {scene}")), &[extras]);
        let (crash, names) = take_crash(&rig);
        assert_eq!(
            (names, &crash["last_finished"]["name"]),
            (vec![hung.clone()], &within(": dispatch with blur").into())
        );
        assert_eq!(rig.glob("last/shaders/*").len(), 1);
        let standings = Vec::from_iter(
            rig.text("last/in-flight.txt").lines().map(|line| line[..12].trim().to_owned()),
        );
        assert_eq!(standings, ["finished", "finished", "running", "not started"]);
    }
}

#[test]
fn a_command_buffer_keeps_its_names_however_often_it_is_submitted() {
    let rig = on_double(|app| unsafe {
        let [old, hanging] = [c"old", c"hanging"]
            .map(|name| app.compute(name, &code(GOOD + name.count_bytes() as u32)).unwrap());
        let reused = app.primary(|it| app.labelled(it, c"sky", || app.dispatch(it, old, 1)));
        let swapchain = ash::khr::swapchain::Device::new(&app.instance, &app.device);
        for _ in 0..2000 {
            app.submit(reused);
            swapchain.queue_present(app.queue, &Default::default()).unwrap();
        }
        app.submit(app.primary(|it| app.dispatch(it, hanging, HANG)));
        app.submit(reused);
        assert_eq!(app.device.queue_wait_idle(app.queue), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    let (crash, names) = take_crash(&rig);
    assert_eq!(
        names,
        [
            "dispatch with hanging, in submission 2001 to queue 0",
            "sky: dispatch with old, in submission 2002 to queue 0"
        ]
    );
    assert_eq!(crash["first_unfinished"]["frame"], 2000);
    rig.run(&format!("{MARKING} $APP"));
    assert_eq!(take_crash(&rig).1, names[..1]);
    holds(&rig.text("last/in-flight.txt"), &["not started sky"]);
}

#[test]
fn a_timeline_semaphore_says_what_is_done() {
    let rig = on_double(|app| unsafe {
        let (pipeline, semaphores) =
            (app.compute(c"p", &code(GOOD)).unwrap(), [vk::Handle::from_raw(9)]);
        let submit = |value: u64, groups| {
            let (values, commands) =
                ([value], [app.primary(|it| app.dispatch(it, pipeline, groups))]);
            let mut timeline =
                vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
            let info = vk::SubmitInfo::default()
                .command_buffers(&commands)
                .signal_semaphores(&semaphores)
                .push_next(&mut timeline);
            app.device.queue_submit(app.queue, &[info], vk::Fence::null()).unwrap();
        };
        let wait = |value| {
            app.device.wait_semaphores(
                &vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[value]),
                0,
            )
        };
        for value in 1..=3 {
            submit(value, 1);
        }
        wait(2).unwrap();
        submit(4, HANG);
        assert_eq!(wait(4), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(
        take_crash(&rig).1,
        [
            "3 to queue 0",
            "4 to queue 0",
            "1 to queue 0, reported done",
            "2 to queue 0, reported done"
        ]
        .map(|end| format!("dispatch with p, in submission {end}"))
    );
}

#[test]
fn draws_are_marked_one_by_one_only_with_buffer_markers() {
    let rig = on_double(|app| unsafe {
        let commands = app.primary(|it| {
            app.device.cmd_begin_render_pass(it, &Default::default(), vk::SubpassContents::INLINE);
            for (label, vertices) in [(c"a", 3), (c"b", HANG)] {
                app.labelled(it, label, || app.device.cmd_draw(it, vertices, 1, 0, 0));
            }
            app.device.cmd_end_render_pass(it);
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    let labels = |rig: &Rig| String::from_iter(take_crash(rig).1.iter().map(|name| &name[..1]));
    holds(&rig.run(&format!("{MARKING} $APP amd")), &["memory ( marker marker marker marker )."]);
    assert_eq!(labels(&rig), "b");
    holds(
        &rig.run(&format!("{MARKING} $APP")),
        &["memory barrier fill barrier ( ) barrier fill barrier."],
    );
    assert_eq!(labels(&rig), "ab");
}

#[test]
fn marks_are_not_trusted_where_a_command_buffer_may_run_twice() {
    let rig = on_double(|app| {
        use vk::CommandBufferLevel as Level;
        let [p, hanging] = [(c"p", 101), (c"hanging", 102)]
            .map(|(name, outcome)| app.compute(name, &code(outcome)).unwrap());
        let twice = |level| {
            app.record(level, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE, |it| {
                app.dispatch(it, p, 1)
            })
        };
        let (secondary, primary) = (twice(Level::SECONDARY), twice(Level::PRIMARY));
        // The buffer is submitted again before it is known to be done, so its marks are not cleared.
        let first = app.submit(primary);
        app.submit(primary);
        app.wait(first).unwrap();
        let commands = app.primary(|it| unsafe {
            app.device.cmd_execute_commands(it, &[secondary]);
            app.dispatch(it, hanging, HANG);
            app.device.cmd_execute_commands(it, &[secondary]);
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run(&format!("{MARKING} $APP"));
    assert_eq!(take_crash(&rig).0["only_in_flight"], true);
    let standings = Vec::from_iter(
        rig.text("last/in-flight.txt").lines().map(|line| line[..12].trim().to_owned()),
    );
    assert_eq!(standings, ["maybe done", "in flight", "in flight", "running", "in flight"]);
}

#[test]
fn work_whose_wait_succeeded_is_a_suspect_if_the_loss_shows_late() {
    let rig = on_double(|app| unsafe {
        driver().reports_late = true;
        let run = |name, outcome, groups| {
            let pipeline = app.compute(name, &code(outcome)).unwrap();
            let commands = [app.primary(|it| app.dispatch(it, pipeline, groups))];
            let submitted = app.device.queue_submit(
                app.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            );
            app.device.queue_wait_idle(app.queue).unwrap();
            if name == c"guilty" && driver().extensions.len() > 1 {
                app.device.free_command_buffers(app.pool, &commands);
            }
            submitted
        };
        for outcome in 101..110 {
            run(c"old", outcome, 1).unwrap();
        }
        run(c"guilty", 110, HANG).unwrap();
        assert_eq!(run(c"innocent", 111, 1), LOST);
    });
    let guilty = "dispatch with guilty, in submission 10 to queue 0, reported done";
    rig.run("FAIL_DUMP_PATH=f $APP");
    let names = take_crash(&rig).1;
    assert_eq!((names.len(), &names[4][..]), (5, guilty));
    assert_eq!(rig.bytes("last/shaders/guilty-*/compute.spv"), bytes(&code(110)));
    rig.run(&format!("{MARKING} $APP"));
    assert_eq!(take_crash(&rig).1, [guilty]);
    // The marks of a command buffer that is gone say nothing.
    rig.run(&format!("{MARKING} $APP amd"));
    assert_eq!(take_crash(&rig).1, ["dispatch with innocent, in submission 11 to queue 0", guilty]);
}

#[test]
fn newer_commands_name_their_shaders_and_so_does_a_bind_with_no_known_command() {
    let rig = on_double(|app| unsafe {
        let function = |name: &std::ffi::CStr| {
            app.instance.get_device_proc_addr(app.device.handle(), name.as_ptr())
        };
        let generated: extern "system" fn(vk::CommandBuffer, u32, &[usize; 4]) =
            std::mem::transmute(function(c"vkCmdExecuteGeneratedCommandsEXT"));
        let by_address: extern "system" fn(vk::CommandBuffer, usize) =
            std::mem::transmute(function(c"vkCmdDispatchIndirect2KHR"));
        let builds = ash::khr::acceleration_structure::Device::new(&app.instance, &app.device);
        let bind = |it, name, outcome| {
            app.device.cmd_bind_pipeline(
                it,
                vk::PipelineBindPoint::COMPUTE,
                app.compute(name, &code(outcome)).unwrap(),
            )
        };
        let commands = app.primary(|it| {
            bind(it, c"unknown", 101);
            bind(it, c"generated", 102);
            generated(it, 0, &[0, 0, vk::ShaderStageFlags::COMPUTE.as_raw() as usize, 0]);
            builds.cmd_build_acceleration_structures(it, &[], &[]);
            bind(it, c"addressed", 103);
            by_address(it, 8);
            app.device.cmd_draw(it, HANG, 1, 0, 0);
            bind(it, c"last", 104);
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    let expected = [
        "generated commands with generated",
        "acceleration structure build",
        "dispatch with addressed",
        "draw with unknown shaders",
        "no known command with unknown",
        "no known command with last",
    ];
    assert_eq!(
        take_crash(&rig).1,
        expected.map(|work| format!("{work}, in submission 1 to queue 0"))
    );
    assert_eq!(rig.glob("last/shaders/*").len(), 4);
}

#[test]
fn generated_commands_with_an_execution_set_save_each_shader_that_they_may_bind() {
    let rig = on_double(|app| unsafe {
        let name = c"vkCmdExecuteGeneratedCommandsEXT".as_ptr();
        let generated: extern "system" fn(vk::CommandBuffer, u32, &[usize; 4]) =
            std::mem::transmute(app.instance.get_device_proc_addr(app.device.handle(), name));
        let bindable = |name, outcome| {
            let flags = vk::PipelineCreateFlags2KHR::from_raw(0x40_0000_0000);
            let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default().flags(flags);
            let info = app.compute_info(app.name(app.module(&code(outcome)), name));
            app.computes(&[info.push_next(&mut flags)]).unwrap()[0]
        };
        let first = bindable(c"first", 101);
        app.compute(c"direct", &code(102)).unwrap();
        let commands = app.primary(|it| {
            app.device.cmd_bind_pipeline(it, vk::PipelineBindPoint::COMPUTE, first);
            app.device.cmd_dispatch(it, HANG, 1, 1);
            generated(it, 0, &[0, 0, vk::ShaderStageFlags::COMPUTE.as_raw() as usize, 7]);
        });
        // An execution set may be filled after the commands are recorded.
        let later = bindable(c"later", 103);
        app.device.destroy_pipeline(bindable(c"earlier", 105), None);
        let compute = vk::ShaderStageFlags::COMPUTE;
        app.objects(vk::ShaderCreateFlagsEXT::from_raw(0x80), &[(compute, &code(104))]).unwrap();
        driver().reports_late = true;
        assert_eq!(app.wait(app.submit(commands)), Ok(()));
        app.device.destroy_pipeline(later, None);
        assert_eq!(app.device.queue_submit(app.queue, &[], vk::Fence::null()), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    holds(&take_crash(&rig).1[0], &["with first or any indirectly bindable shader"]);
    let saved = rig.glob("last/shaders/*").join(" ");
    holds(&saved, &["/first-", "/later-", "/compute-"]);
    assert!(!saved.contains("direct") && !saved.contains("earlier"), "{saved}");
}

#[test]
fn a_primary_buffer_gets_marks_whatever_it_says_of_render_passes() {
    let rig = on_double(|app| {
        let pipeline = app.compute(c"p", &code(GOOD)).unwrap();
        let commands = app.record(
            vk::CommandBufferLevel::PRIMARY,
            vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE,
            |it| {
                app.dispatch(it, pipeline, 1);
                app.dispatch(it, pipeline, HANG);
            },
        );
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run(&format!("{MARKING} $APP"));
    holds(&rig.text("f/*/in-flight.txt"), &["finished", "running"]);
}

#[test]
fn a_module_identifier_leads_to_its_code_or_to_a_remedy() {
    let rig = on_double(|app| unsafe {
        let functions = ash::ext::shader_module_identifier::Device::new(&app.instance, &app.device);
        let (module, mut known) =
            (app.module(&code(101)), vk::ShaderModuleIdentifierEXT::default());
        (functions.fp().get_shader_module_identifier_ext)(app.device.handle(), module, &mut known);
        app.device.destroy_shader_module(module, None);
        let commands = app.primary(|it| {
            for identifier in [known.identifier_as_slice(), b"from an earlier run"] {
                let mut link = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT::default()
                    .identifier(identifier);
                let info = app.compute_info(vk::ShaderModule::null());
                app.dispatch(
                    it,
                    app.computes(&[info.stage(info.stage.push_next(&mut link))]).unwrap()[0],
                    HANG,
                );
            }
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(rig.bytes("f/*/shaders/*/compute.spv"), bytes(&code(101)));
    holds(&rig.text("f/*/crash.txt"), &["delete the application's own shader cache"]);
}

#[test]
fn a_label_may_span_command_buffers() {
    let rig = on_double(|app| unsafe {
        let pipeline = app.compute(c"p", &code(GOOD)).unwrap();
        let begin = |it, name| {
            app.utils.cmd_begin_debug_utils_label(
                it,
                &vk::DebugUtilsLabelEXT::default().label_name(name),
            )
        };
        app.wait(app.submit(app.primary(|it| {
            begin(it, c"frame");
            begin(it, c"sky");
        })))
        .unwrap();
        let commands = app.primary(|it| {
            for groups in [1, 1, HANG] {
                app.dispatch(it, pipeline, groups);
                app.utils.cmd_end_debug_utils_label(it);
            }
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    let expected = ["frame > sky: ", "frame: ", ""]
        .map(|labels| format!("{labels}dispatch with p, in submission 2 to queue 0"));
    assert_eq!(take_crash(&rig).1, expected);
}

#[test]
fn every_shader_in_flight_is_saved_however_many_there_are() {
    let rig = on_double(|app| {
        let groups = |number| if number == 299 { HANG } else { 1 };
        let run = |it, number| {
            app.dispatch(it, app.compute(c"", &code(GOOD + number)).unwrap(), groups(number))
        };
        let commands = app.primary(|it| {
            for number in 0..300 {
                run(it, number);
            }
        });
        assert_eq!(app.wait(app.submit(commands)), LOST);
    });
    rig.run("FAIL_DUMP_PATH=f $APP");
    assert_eq!(take_crash(&rig).1.len(), 202);
    assert_eq!(
        (rig.glob("last/shaders/*").len(), rig.text("last/in-flight.txt").lines().count()),
        (300, 300)
    );
}
