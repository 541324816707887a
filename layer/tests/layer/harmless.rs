//! The layer changes nothing that the application or the driver can see.

use crate::double::*;
use crate::rig::{Rig, application, holds};
use ash::vk;
use std::ffi::CStr;

#[test]
fn with_nothing_set_the_loader_gets_the_drivers_own_functions() {
    application(|_| {
        let loader = Loader::new();
        let app = loader.app();
        let is_ours = |name: &CStr| unsafe {
            let given = loader.interface.pfn_get_device_proc_addr.unwrap()(
                app.device.handle(),
                name.as_ptr(),
            );
            given.map_or(0, |it| it as usize) != address(0, name.as_ptr()) as usize
        };
        let names = [
            c"vkCreateComputePipelines",
            c"vkCmdDraw",
            c"vkCmdBeginRenderPass",
            c"vkCmdCopyBuffer",
            c"vkCmdTraceRaysKHR",
        ];
        println!("hooked {:?}", names.map(|name| u8::from(is_ours(name))));
        assert!(app.compute(c"bad", &code(REFUSED)).is_err());
    });
    let rig = Rig::new();
    let said = rig.run("$APP");
    assert!(said.contains("hooked [0, 0, 0, 0, 0]") && !said.contains("shaderdump"), "{said}");
    assert_eq!(rig.glob("* .cache"), ["app.sh", "bin"]);
    holds(&rig.run("FAIL_DUMP_PATH=f $APP"), &["hooked [1, 1, 0, 0, 0]"]);
    holds(&rig.run("SHADERDUMP_FLAGS=vulkan_markers $APP"), &["hooked [1, 1, 1, 0, 0]"]);
}

#[test]
fn the_driver_gets_the_applications_own_structures_and_no_further_work() {
    application(|_| {
        let loader = Loader::new();
        HAS_BUFFER_MARKER.store(true, std::sync::atomic::Ordering::Relaxed);
        let app = loader.app();
        let unknown = vk::BaseInStructure {
            s_type: vk::StructureType::from_raw(1_999_999_000),
            ..Default::default()
        };
        let infos = [vk::ComputePipelineCreateInfo {
            p_next: (&raw const unknown).cast(),
            ..app.compute_info(app.module(&code(GOOD)))
        }];
        let pipeline = app.computes(&infos).unwrap()[0];
        app.wait(app.submit(app.primary(|commands| app.dispatch(commands, pipeline, 1)))).unwrap();
        let driver = driver();
        assert_eq!((driver.infos, &driver.extras[..]), (infos.as_ptr() as usize, &[][..]));
        assert_eq!(driver.extensions, ["VK_VENDOR_unknown"]);
    });
    let rig = Rig::new();
    rig.run("FAIL_DUMP_PATH=f SHADERDUMP_DUMP=all SHADERDUMP_FLAGS=all SHADERDUMP_DIR=d $APP");
    assert_eq!(rig.json("d/*/*/*pipeline.json")["unsaved"][0], "the structure 1999999000");
}

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn it_survives_threads_with_devices_of_their_own_and_being_loaded_again() {
    application(|_| {
        for round in 0..3 {
            let loader = Loader::new();
            let work = |thread: u32| {
                for _ in 0..5 {
                    let app = loader.app();
                    let pipeline = app.compute(c"good", &code(GOOD + thread)).unwrap();
                    app.wait(
                        app.submit(app.primary(|commands| app.dispatch(commands, pipeline, 1))),
                    )
                    .unwrap();
                    assert!(
                        app.compute(c"bad", &[&[round, thread][..], &code(REFUSED)].concat())
                            .is_err()
                    );
                    app.destroy();
                }
            };
            struct Shared<F>(F);
            unsafe impl<F> Sync for Shared<F> {}
            let work = &Shared(work);
            std::thread::scope(|threads| {
                for at in 0..4 {
                    threads.spawn(move || { work }.0(at));
                }
            });
        }
    });
    let rig = Rig::new();
    rig.run("FAIL_DUMP_PATH=f SHADERDUMP_DUMP=all SHADERDUMP_DIR=d $APP");
    assert_eq!(
        (rig.glob("f/*").len(), rig.glob("d/*").len(), rig.glob("d/*/good-*").len()),
        (12, 1, 60)
    );
}

#[test]
fn its_memory_does_not_grow_with_frames_or_with_objects_that_are_gone() {
    application(|_| {
        let loader = Loader::new();
        let app = loader.app();
        let frame = |number: u32| unsafe {
            let pipeline = app.compute(c"p", &[vec![number; 1000], code(GOOD)].concat()).unwrap();
            let commands = app.primary(|it| {
                for _ in 0..50 {
                    app.labelled(it, c"label", || app.dispatch(it, pipeline, 1));
                }
            });
            // The application never waits, so only freeing the buffer shows that its work is done.
            app.submit(commands);
            app.device.free_command_buffers(app.pool, &[commands]);
            app.device.destroy_pipeline(pipeline, None);
        };
        for number in 0..500 {
            frame(number);
        }
        let before = resident_kib();
        for number in 500..3000 {
            frame(number);
        }
        assert!(resident_kib() < before + 2000, "{before} to {}", resident_kib());
    });
    Rig::new().run("SHADERDUMP_SHADERS=none-such SHADERDUMP_DUMP=all $APP");
}
