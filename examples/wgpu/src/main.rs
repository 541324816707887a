//! A wgpu application that saves its failing shaders and a lost device. See `capture.rs` for how.
//!
//! FAIL_DUMP_PATH=target/failures cargo run --manifest-path examples/wgpu/Cargo.toml -- lose
//!
//! It runs only on lavapipe, Mesa's CPU driver, which can be told to give a device up when a wait
//! takes too long. No real GPU is touched. With `destroy` it ends its device itself instead.

mod capture;

use pollster::block_on;
use shaderdump::gpu::{CrashTracker, TrackerOptions};
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

const QUICK: &str = include_str!("../../device_lost/quick.wgsl");
const SLOW: &str = include_str!("../../device_lost/slow.wgsl");
const BROKEN: [(&str, &str); 2] = [
    ("typo.wgsl", include_str!("../../shaders/broken/typo.wgsl")),
    // Valid WGSL that is over the device's limits, so only the pipeline fails.
    ("wide.wgsl", "@compute @workgroup_size(4096) fn main() {}\n"),
];

fn lavapipe() -> Result<wgpu::Adapter, &'static str> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let is_lavapipe = |adapter: &wgpu::Adapter| {
        let info = adapter.get_info();
        info.device_type == wgpu::DeviceType::Cpu && info.name.contains("llvmpipe")
    };
    let adapters = block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    let found = adapters.into_iter().find(is_lavapipe);
    found.ok_or("this example runs only on lavapipe: install Mesa's Vulkan drivers")
}

fn dispatch(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    groups: u32,
) -> wgpu::CommandBuffer {
    let state = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 256,
        usage: wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: state.as_entire_binding() }],
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.dispatch_workgroups(groups, groups.min(100), 1);
    drop(pass);
    encoder.finish()
}

fn main() -> Result<(), Box<dyn Error>> {
    let lose = match std::env::args().nth(1).as_deref() {
        Some("lose") => true,
        Some("destroy") => false,
        _ => return Err("say how the device ends: lose or destroy".into()),
    };
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("MESA_VK_MAX_TIMEOUT", "4000") };
    let adapter = lavapipe()?;
    let (device, queue) = block_on(adapter.request_device(&Default::default()))?;

    let tracker = CrashTracker::start(shaderdump::registry(), TrackerOptions::new("wgpu", "1.0"));
    tracker.describe("device", adapter.get_info().name);
    let watch = capture::Watch::new(&device, &tracker);

    for (name, source) in BROKEN {
        if let Err(error) = capture::pipeline(&device, &tracker, name, source) {
            eprintln!("{name}: {error}");
        }
    }
    let (quick, quick_id) = capture::pipeline(&device, &tracker, "quick.wgsl", QUICK)?;
    let (slow, slow_id) = capture::pipeline(&device, &tracker, "slow.wgsl", SLOW)?;

    let wait = || device.poll(wgpu::PollType::wait_indefinitely());
    watch.submit(&queue, tracker.marker("clear", &[quick_id]), dispatch(&device, &quick, 1));
    wait()?;
    if !lose {
        device.destroy();
        // The callback comes only with a poll.
        wait()?;
        return Ok(());
    }

    watch.submit(&queue, tracker.marker("simulate", &[slow_id]), dispatch(&device, &slow, 60_000));
    // wgpu calls back, and then panics.
    if let Ok(result) = catch_unwind(AssertUnwindSafe(wait)) {
        return Err(format!("the device was not lost: {result:?}").into());
    }
    println!("The device was lost. Explain it with: shaderdump crash");
    // lavapipe is still at work. Dropping the queue would wait for it, and `exit` would tear down
    // what its threads use.
    unsafe extern "C" {
        safe fn _exit(code: i32) -> !;
    }
    _exit(0)
}
