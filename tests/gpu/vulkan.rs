//! A real device loss on lavapipe. What lavapipe lacks runs against a C test double.

use crate::rig::{OPTIONS, Rig, read};
use ash::vk;
use libloading::Library;
use serde_json::json;
use shaderdump::bytes;
use shaderdump::gpu::MarkerId;
use shaderdump::gpu::vulkan::{Breadcrumbs, Support};
use std::ffi::{CStr, c_char, c_void};
use std::process::Command;

fn instance_of(library: &Library) -> ash::Instance {
    // SAFETY: this is the function's type, and the double takes null handles.
    unsafe {
        let address = library
            .get::<extern "C" fn(usize, *const c_char) -> *const c_void>(b"double_address")
            .unwrap();
        ash::Instance::load_with(|name| address(0, name.as_ptr()), vk::Instance::null())
    }
}

/// Records on the double: `+name` begins a marker, `-` ends the innermost, `.name` is a checkpoint
/// alone, and `!` hangs the GPU. Then the device is lost.
fn lose_device(rig: &Rig, defines: &[&str], script: &[&str]) {
    let shader = rig.tracker.add_shader("blur", "compute-0", bytes("spv", b"code"));
    // SAFETY: the double takes null handles, and outlives what is loaded from it.
    unsafe {
        let library = Library::new(rig.double("vulkan", defines)).unwrap();
        let instance = instance_of(&library);
        let device = ash::Device::load(instance.fp_v1_0(), vk::Device::null());
        let mut support = Support::query(&instance, vk::PhysicalDevice::null(), true).unwrap();
        let extensions: Vec<_> =
            support.extensions().into_iter().map(|name| CStr::from_ptr(name)).collect();
        assert!(
            extensions.len() == 3 + usize::from(defines == ["BUFFER_MARKER"])
                && shaderdump::gpu::aftermath::DEVICE_EXTENSIONS
                    .iter()
                    .all(|name| extensions.contains(name))
        );
        let chain = support
            .enable(vk::DeviceCreateInfo::default())
            .p_next
            .cast::<vk::BaseInStructure<'_>>();
        assert_eq!(std::iter::successors(chain.as_ref(), |link| link.p_next.as_ref()).count(), 3);

        let breadcrumbs = Breadcrumbs::new(
            &rig.tracker,
            &instance,
            vk::PhysicalDevice::null(),
            &device,
            &support,
        )
        .unwrap();
        assert_eq!(breadcrumbs.works_in_render_passes(), defines == ["BUFFER_MARKER"]);
        let (commands, mut open) = (vk::CommandBuffer::null(), Vec::<MarkerId>::new());
        for step in script {
            match step.split_at(1) {
                ("+", name) => open.push(breadcrumbs.begin(commands, name, &[])),
                (".", name) => _ = breadcrumbs.checkpoint(commands, name, &[shader]),
                ("-", _) => breadcrumbs.end(commands, open.pop().unwrap()),
                _ => library.get::<extern "C" fn()>(b"double_hang").unwrap()(),
            }
        }
        breadcrumbs.device_lost("lost", vk::Queue::null());
    }
}

#[test]
fn breadcrumbs_name_the_last_finished_and_the_unfinished() {
    let long: Vec<_> = [["+early", "-"].repeat(20_000), vec!["+a", "-", "+b", "!"]].concat();
    let cases = [
        (&["+a", "-", "+b", "!", "-", "+c", "-"][..], json!(["a", "b", []])),
        (&["+a", "-", "!", "+b", "-", "+c", "-"], json!(["a", "b", []])),
        (&["+frame", "+a", "-", "+b", "!", "-", "-"], json!(["a", "frame", ["b"]])),
        (&["+frame", "+a", "-", "-", "!"], json!(["frame", null, []])),
        (&["!", "+a", "-"], json!([null, "a", []])),
        (&long, json!(["a", "b", []])),
    ];
    for (script, expected) in cases {
        let rig = Rig::new(OPTIONS);
        lose_device(&rig, &[], script);
        let (_, crash) = rig.crash();
        let others = Vec::from_iter(
            crash["other_unfinished"].as_array().unwrap().iter().map(|marker| &marker["name"]),
        );
        assert_eq!(
            json!([crash["last_finished"]["name"], crash["first_unfinished"]["name"], others]),
            expected
        );
    }
}

#[test]
fn buffer_markers_need_no_barrier() {
    let rig = Rig::new(OPTIONS);
    lose_device(&rig, &["BUFFER_MARKER"], &["+frame", "+a", "-", "+b", "-", "+c", "!", "-", "-"]);
    let (_, crash) = rig.crash();
    let markers =
        [&crash["last_finished"], &crash["first_unfinished"], &crash["other_unfinished"][0]];
    assert_eq!(markers.map(|marker| &marker["name"]), ["b", "frame", "c"]);
}

#[test]
fn shader_errors_are_reported_and_the_costly_features_are_a_choice() {
    let rig = Rig::new(OPTIONS);
    // SAFETY: as in `lose_device`. The chain holds the three structures that are read.
    let enabled = |choose: fn(Support) -> Support| unsafe {
        let library = Library::new(rig.double("vulkan", &[])).unwrap();
        let instance = instance_of(&library);
        let mut support =
            choose(Support::query(&instance, vk::PhysicalDevice::null(), true).unwrap());
        let config = &*support
            .enable(Default::default())
            .p_next
            .cast::<vk::DeviceDiagnosticsConfigCreateInfoNV<'_>>();
        let fault = (*config.p_next.cast::<vk::BaseInStructure<'_>>()).p_next;
        (
            config.flags.as_raw(),
            (*fault.cast::<vk::PhysicalDeviceFaultFeaturesEXT<'_>>()).device_fault_vendor_binary,
        )
    };
    assert_eq!(enabled(|support| support), (0b1111, 1));
    assert_eq!(
        enabled(|it| it.without_automatic_checkpoints().without_vendor_binary()),
        (0b1011, 0)
    );
}

#[test]
fn checkpoints_and_the_fault_are_saved() {
    for defines in [&[][..], &["INCOMPLETE"]] {
        let rig = Rig::new(OPTIONS);
        lose_device(&rig, defines, &["+pass", ".draw 1", "!", ".draw 2", "-"]);
        let (folder, crash) = rig.crash();
        let fault = &crash["fault"];
        assert_eq!(
            [
                &crash["checkpoints"][0]["marker"]["name"],
                &crash["shaders"][0]["name"],
                &fault["description"]
            ],
            ["draw 1", "blur", "page fault"]
        );
        assert_eq!(
            (&fault["vendor_id"], &fault["device_id"], &fault["incomplete"]),
            (&json!(0x1002), &json!(0x73bf), &json!(!defines.is_empty()))
        );
        assert_eq!(fault["vendor_faults"][0]["description"], "v".repeat(256));
        let text = read(&folder, &json!("crash.txt"));
        assert!(
            text.contains("invalid write in 0x800012345000 to 0x800012345fff")
                && text.contains("faulting instruction in 0x4000 to 0x4000"),
            "{text}"
        );
        assert_eq!(
            read(&folder, &json!("device-fault.txt")),
            "========== umr_waves ==========\nNo active waves!\n"
        );
    }
}

#[test]
fn a_driver_that_crashes_in_the_fault_query_loses_nothing() {
    let rig = Rig::after_death(|rig| lose_device(rig, &["CRASH"], &["+pass", ".draw", "!"]));
    let (_, crash) = rig.crash();
    assert_eq!(
        [&crash["first_unfinished"]["name"], &crash["shaders"][0]["name"]],
        ["pass", "blur"]
    );
    assert_eq!(crash["notes"], json!(["the device fault query began and did not return"]));
}

#[test]
#[ignore = "needs lavapipe"]
fn a_real_device_loss_names_the_slow_shader() {
    let rig = Rig::new(OPTIONS);
    let example =
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/device_lost");
    let output = Command::new(example)
        .env("FAIL_DUMP_PATH", rig.root.join("failed"))
        .env("HOME", &rig.root)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let (folder, crash) = rig.crash();
    assert_eq!(
        [&crash["last_finished"]["name"], &crash["first_unfinished"]["name"]],
        ["clear", "simulate"]
    );
    let [shader] = &crash["shaders"].as_array().unwrap()[..] else { panic!("{crash}") };
    assert_eq!(
        (&shader["name"], read(&folder, &shader["files"][1])),
        (&json!("slow.wgsl"), include_str!("../../examples/device_lost/slow.wgsl").into())
    );
}
