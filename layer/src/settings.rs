//! The layer's registry, with its own flag and option, and the notice for a panic in the layer.

use shaderdump::{DebugFlag, DebugFlags, Options, Registry};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

#[derive(Clone, Copy, DebugFlags)]
enum Flag {
    /// Mark each draw and dispatch, so that a lost device names the one that was running. It slows the GPU.
    #[shaderdump(changes_code)]
    VulkanMarkers,
    /// Record the driver's statistics for each stage of a pipeline as metrics, and its listings as dumps.
    #[shaderdump(changes_code)]
    VulkanExecutables,
}

#[derive(Options)]
struct Limits {
    /// The MiB of SPIR-V that the Vulkan layer keeps for live modules and pipelines.
    #[shaderdump(default = 1024)]
    vulkan_memory: u32,
}

macro_rules! of_each_stage {
    ($($name:literal),*) => {
        &[$(
            concat!("vertex.", $name), concat!("tess-control.", $name), concat!("tess-evaluation.", $name),
            concat!("geometry.", $name), concat!("fragment.", $name), concat!("compute.", $name),
            concat!("task.", $name), concat!("mesh.", $name),
        )*]
    };
}

pub(crate) static DUMPS: Registry = Registry::new("SHADERDUMP")
    .with_flags::<Flag>()
    .with_options::<Limits>()
    .with_higher_is_better(of_each_stage!["Subgroups per SIMD"]);

/// Whether the flag `vulkan_executables` is on. Statistics are metrics, so it switches those on.
pub(crate) static WANTS_EXECUTABLES: LazyLock<bool> = LazyLock::new(|| {
    let is_on = DUMPS.flag(Flag::VulkanExecutables);
    if is_on {
        DUMPS.set_flag(DebugFlag::SHADER_QUALITY_METRICS, true);
    }
    is_on
});

/// How much the layer does. Each mode includes the modes before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    /// Nothing is switched on, so the layer installs no hooks.
    Forwarding,
    /// The layer saves pipelines and tracks submissions.
    Watching,
    /// The layer also makes the GPU write a mark around each draw and dispatch.
    Marking,
}

/// The mode is decided once, since the loader keeps the functions that it was given.
pub(crate) static MODE: LazyLock<Mode> = LazyLock::new(|| {
    if !DUMPS.is_on() {
        return Mode::Forwarding;
    }
    // The application never agreed to have its arguments recorded, and a launcher may pass it a
    // password under any name.
    let path = std::env::current_exe().unwrap_or_default();
    DUMPS.set_command_line(&[&path.file_name().unwrap_or_default().to_string_lossy()]);
    if DUMPS.flag(Flag::VulkanMarkers) { Mode::Marking } else { Mode::Watching }
});

/// The option `vulkan_memory`, in bytes.
pub(crate) static MEMORY_LIMIT: LazyLock<usize> =
    LazyLock::new(|| (DUMPS.options::<Limits>().vulkan_memory as usize).saturating_mul(1 << 20));

/// Runs the layer's own part of a Vulkan call. If `work` panics, this prints a notice and returns
/// `None`, and the caller still passes the call on.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(work));
    if result.is_err() {
        DUMPS.notice("the Vulkan layer panicked, so what it saves may have gaps");
    }
    result.ok()
}
