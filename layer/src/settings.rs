//! The layer's registry, with its own flag and option.

use shaderdump::{DebugFlags, Options, Registry};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

#[derive(Clone, Copy, DebugFlags)]
enum Flag {
    /// Mark each draw and dispatch, so that a lost device names the one that was running. It slows the GPU.
    #[shaderdump(changes_code)]
    VulkanMarkers,
}

#[derive(Options)]
struct Limits {
    /// The MiB of SPIR-V that the Vulkan layer keeps for live modules and pipelines.
    #[shaderdump(default = 1024)]
    vulkan_memory: u32,
}

pub(crate) static DUMPS: Registry =
    Registry::new("SHADERDUMP").with_flags::<Flag>().with_options::<Limits>();

/// What the layer does. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Forwarding,
    Watching,
    Marking,
}

/// It never changes, since the loader keeps the functions that it was given.
pub(crate) static MODE: LazyLock<Mode> = LazyLock::new(|| match DUMPS.is_on() {
    false => Mode::Forwarding,
    true if DUMPS.flag(Flag::VulkanMarkers) => Mode::Marking,
    true => Mode::Watching,
});

pub(crate) static MEMORY_LIMIT: LazyLock<usize> =
    LazyLock::new(|| (DUMPS.options::<Limits>().vulkan_memory as usize).saturating_mul(1 << 20));

/// Runs our own part of a call. After a panic the call itself still goes on.
pub(crate) fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let note = |_: &_| DUMPS.notice("the Vulkan layer panicked, so what it saves may have gaps");
    catch_unwind(AssertUnwindSafe(work)).inspect_err(note).ok()
}
