//! Submitting work, learning that it is done, and learning that the device is lost.

use super::enter::enter;
use crate::chain::{find, items, text};
use crate::loss::checked;
use crate::settings::contained;
use crate::state::command_buffers::Buffer;
use crate::state::device::Device;
use crate::state::submissions::{Submission, Submitted};
use ash::vk;
use std::ffi::c_void;

fn submission(
    buffers: impl Iterator<Item = vk::CommandBuffer>,
    signals: Vec<(vk::Semaphore, u64)>,
) -> Submission {
    let recording = |commands| {
        let buffer = Buffer::known(commands)?;
        let recorder = buffer.recorder.lock();
        Some(Submitted {
            name: recorder.name.clone(),
            recording: recorder.finished.clone()?,
            ..Submitted::default()
        })
    };
    Submission {
        buffers: buffers.filter_map(recording).collect(),
        signals,
        ..Submission::default()
    }
}

/// They are listed before the driver gets them, since another thread may learn of the loss first.
fn submitted(
    device: &Device,
    (queue, fence): (vk::Queue, vk::Fence),
    read: impl FnOnce() -> Vec<Submission>,
    call: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let numbers = contained(|| {
        let (mut all, markers) = (read(), device.markers());
        match all.last_mut() {
            Some(last) => last.fence = fence,
            None => all.push(Submission { fence, ..Submission::default() }),
        }
        let mut flight = device.flight.lock();
        let submit = |mut submission: Submission| {
            for Submitted { recording, has_fresh_marks, .. } in &mut submission.buffers {
                let is_idle = || !(recording.is_simultaneous && flight.holds(recording));
                if let Some(markers) = markers.as_ref().filter(|_| is_idle()) {
                    recording.each_slot(&mut |slot| markers.clear(slot));
                    *has_fresh_marks = true;
                }
            }
            flight.submit(queue, submission)
        };
        Vec::from_iter(all.into_iter().map(submit))
    });
    let result = checked(device, "vkQueueSubmit", call());
    if result != vk::Result::SUCCESS {
        contained(|| device.flight.lock().withdraw(queue, &numbers.unwrap_or_default()));
    }
    result
}

pub(super) unsafe extern "system" fn submit<const AT: usize>(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueSubmit);
        let read = |info: &vk::SubmitInfo<'_>| {
            let timeline = find::<vk::TimelineSemaphoreSubmitInfo<'_>>(info.p_next);
            let values = timeline.map_or(&[][..], |it| {
                items(it.p_signal_semaphore_values, it.signal_semaphore_value_count)
            });
            let signals = items(info.p_signal_semaphores, info.signal_semaphore_count)
                .iter()
                .copied()
                .zip(values.iter().copied());
            submission(
                items(info.p_command_buffers, info.command_buffer_count).iter().copied(),
                signals.collect(),
            )
        };
        submitted(
            &device,
            (queue, fence),
            || items(infos, count).iter().map(read).collect(),
            || next(queue, count, infos, fence),
        )
    }
}

pub(super) unsafe extern "system" fn submit2<const AT: usize>(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2<'_>,
    fence: vk::Fence,
) -> vk::Result {
    use vk::PipelineStageFlags2 as Stage;
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueSubmit2);
        let read = |info: &vk::SubmitInfo2<'_>| {
            let signals =
                items(info.p_signal_semaphore_infos, info.signal_semaphore_info_count).iter();
            // One that waits only for some stages does not say that the work is done.
            let signals = signals
                .filter(|it| it.stage_mask.intersects(Stage::ALL_COMMANDS | Stage::BOTTOM_OF_PIPE));
            let buffers = items(info.p_command_buffer_infos, info.command_buffer_info_count).iter();
            submission(
                buffers.map(|it| it.command_buffer),
                signals.map(|it| (it.semaphore, it.value)).collect(),
            )
        };
        submitted(
            &device,
            (queue, fence),
            || items(infos, count).iter().map(read).collect(),
            || next(queue, count, infos, fence),
        )
    }
}

pub(super) unsafe extern "system" fn present<const AT: usize>(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueuePresentKHR);
        let result = checked(&device, "vkQueuePresentKHR", next(queue, info));
        device.flight.lock().frame += 1;
        result
    }
}

pub(super) unsafe extern "system" fn begin_label<const AT: usize>(
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueBeginDebugUtilsLabelEXT);
        contained(|| device.flight.lock().queue(queue).labels.begin(&text((*label).p_label_name)));
        next(queue, label);
    }
}

pub(super) unsafe extern "system" fn end_label<const AT: usize>(queue: vk::Queue) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueEndDebugUtilsLabelEXT);
        contained(|| device.flight.lock().queue(queue).labels.end());
        next(queue);
    }
}

/// Hooks that may learn of a loss. On success, the submissions for which the test holds are finished.
/// Later ones are left, since another thread may already have used the fence again.
macro_rules! waiting {
    ($($function:ident: $ty:ident($first:ident: $handle:ty $(, $argument:ident: $of:ty)*) $(= |$queue:pat_param, $submission:pat_param| $test:expr)?;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const AT: usize>($first: $handle $(, $argument: $of)*) -> vk::Result {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!($first, $ty);
                let _before = device.flight.lock().submitted;
                let result = next($first $(, $argument)*);
                $(if result == vk::Result::SUCCESS {
                    let holds = |$queue: vk::Queue, $submission: &Submission| $test;
                    contained(|| device.flight.lock().retire(|queue, it| it.number <= _before && holds(queue, it)));
                })?
                checked(&device, stringify!($ty).trim_start_matches("PFN_"), result)
            }
        }
    )*};
}

fn is_signalled(submission: &Submission, semaphore: vk::Semaphore, reached: u64) -> bool {
    submission.signals.iter().any(|(signalled, value)| *signalled == semaphore && *value <= reached)
}

/// # Safety
/// `info` is valid, and the wait for it has succeeded.
unsafe fn was_awaited(submission: &Submission, info: &vk::SemaphoreWaitInfo<'_>) -> bool {
    // SAFETY: by this function's contract.
    let (semaphores, values) = unsafe {
        (items(info.p_semaphores, info.semaphore_count), items(info.p_values, info.semaphore_count))
    };
    let are_all_reached =
        semaphores.len() == 1 || !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    are_all_reached
        && semaphores.iter().zip(values).any(|(it, value)| is_signalled(submission, *it, *value))
}

waiting! {
    wait_for_queue: PFN_vkQueueWaitIdle(idle: vk::Queue) = |queue, _| queue == idle;
    wait_for_device: PFN_vkDeviceWaitIdle(handle: vk::Device) = |_, _| true;
    wait_for_fences: PFN_vkWaitForFences(handle: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64)
        = |_, it| (all != vk::FALSE || count == 1) && items(fences, count).contains(&it.fence);
    fence_status: PFN_vkGetFenceStatus(handle: vk::Device, fence: vk::Fence) = |_, it| it.fence == fence;
    wait_for_semaphores: PFN_vkWaitSemaphores(handle: vk::Device, info: *const vk::SemaphoreWaitInfo<'_>, timeout: u64)
        = |_, it| was_awaited(it, &*info);
    semaphore_value: PFN_vkGetSemaphoreCounterValue(handle: vk::Device, semaphore: vk::Semaphore, value: *mut u64)
        = |_, it| is_signalled(it, semaphore, *value);
    bind_sparse: PFN_vkQueueBindSparse(queue: vk::Queue, count: u32, infos: *const vk::BindSparseInfo<'_>, fence: vk::Fence);
    event_status: PFN_vkGetEventStatus(handle: vk::Device, event: vk::Event);
    query_results: PFN_vkGetQueryPoolResults(handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize, data: *mut c_void, stride: u64, flags: vk::QueryResultFlags);
    acquire: PFN_vkAcquireNextImageKHR(handle: vk::Device, swapchain: vk::SwapchainKHR, timeout: u64, semaphore: vk::Semaphore, fence: vk::Fence, image: *mut u32);
    acquire2: PFN_vkAcquireNextImage2KHR(handle: vk::Device, info: *const vk::AcquireNextImageInfoKHR<'_>, image: *mut u32);
    wait_for_present: PFN_vkWaitForPresentKHR(handle: vk::Device, swapchain: vk::SwapchainKHR, id: u64, timeout: u64);
}
