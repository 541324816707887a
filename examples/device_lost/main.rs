//! Really loses a Vulkan device, and saves a crash folder that names the guilty marker and shader.
//!
//! FAIL_DUMP_PATH=target/failures cargo run --example device_lost --features vulkan
//!
//! It runs only on lavapipe, Mesa's CPU driver, which can be told to give a device up when a wait
//! takes too long. No real GPU is touched.
#![allow(unsafe_code)]

mod lavapipe;

use ash::vk;
use lavapipe::Lavapipe;
use naga::back::spv;
use naga::valid::Validator;
use shaderdump::gpu::vulkan::Breadcrumbs;
use shaderdump::gpu::{CrashTracker, ShaderId, TrackerOptions};
use shaderdump::{check, shader, spirv, text};
use std::error::Error;

/// Gives the stripped binary. The tracker also gets the source, and a binary with line numbers.
fn compile(
    tracker: &CrashTracker,
    name: &str,
    source: &str,
) -> Result<(Vec<u32>, ShaderId), Box<dyn Error>> {
    let sh = shader!(name, text("wgsl", source));
    let module = check!(sh, "parse", naga::front::wgsl::parse_str(source))?;
    let info = check!(
        sh,
        "validate",
        Validator::new(Default::default(), Default::default()).validate(&module)
    )?;
    let emit = |flags, debug_info| {
        spv::write_vec(
            &module,
            &info,
            &spv::Options { flags, debug_info, ..Default::default() },
            None,
        )
    };
    let stripped = check!(sh, "emit", emit(spv::WriterFlags::empty(), None))?;
    let lines = spv::DebugInfo {
        source_code: source,
        file_name: name,
        language: spv::SourceLanguage::WGSL,
    };
    let full = check!(sh, "emit", emit(spv::WriterFlags::DEBUG, Some(lines)))?;
    let id = tracker.add_compiled(&sh, "compute-0", spirv(&stripped));
    tracker.add_full_binary(id, spirv(&full));
    sh.finish();
    Ok((stripped, id))
}

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("MESA_VK_MAX_TIMEOUT", "4000") };
    let tracker =
        CrashTracker::start(shaderdump::registry(), TrackerOptions::new("device_lost", "1.0"));
    let (quick_code, quick) = compile(&tracker, "quick.wgsl", include_str!("quick.wgsl"))?;
    let (slow_code, slow) = compile(&tracker, "slow.wgsl", include_str!("slow.wgsl"))?;

    let gpu = Lavapipe::open()?;
    tracker.describe("device", &gpu.name);
    let (quick_pipeline, slow_pipeline) = (gpu.pipeline(&quick_code)?, gpu.pipeline(&slow_code)?);
    let work = [
        ("clear", quick_pipeline, quick, 1),
        ("simulate", slow_pipeline, slow, 60_000),
        ("resolve", quick_pipeline, quick, 1),
    ];

    // SAFETY: all handles are of one device, which lives until the process ends.
    let crash = unsafe {
        let breadcrumbs =
            Breadcrumbs::new(&tracker, &gpu.instance, gpu.physical, &gpu.device, &gpu.support)?;
        let result = gpu.submit_and_wait(|commands| {
            for (name, pipeline, shader, groups) in work {
                let marker = breadcrumbs.begin(commands, name, &[shader]);
                gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
                gpu.device.cmd_dispatch(commands, groups, groups.min(100), 1);
                breadcrumbs.end(commands, marker);
            }
        });
        if result != Err(vk::Result::ERROR_DEVICE_LOST) {
            return Err(format!("the device was not lost: {result:?}").into());
        }
        let crash =
            breadcrumbs.device_lost("vkWaitForFences returned VK_ERROR_DEVICE_LOST", gpu.queue);
        // lavapipe is still at work, and may yet write to the breadcrumbs.
        std::mem::forget(breadcrumbs);
        crash
    };
    if let Some(folder) = crash.folder() {
        println!("The device was lost. Explain it with: shaderdump crash {}", folder.display());
    }
    gpu.leave_running()
}
