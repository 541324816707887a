//! Hooks that submit work, that learn that work is done, or that may learn that the device is lost.
//!
//! `state::submissions` explains how the layer tracks the work in flight.

use super::enter::{Allocator, enter};
use crate::chain::{find, items, text};
use crate::loss::check_for_loss;
use crate::settings::catch_panic;
use crate::state::command_buffers::CommandBuffer;
use crate::state::device::Device;
use crate::state::submissions::{Submission, SubmittedBuffer, TimelineSignal};
use ash::vk;
use std::ffi::c_void;

/// Describes one `VkSubmitInfo`. A command buffer whose recording the layer lacks is left out.
fn submission(
    buffers: impl Iterator<Item = vk::CommandBuffer>,
    signals: Vec<TimelineSignal>,
) -> Submission {
    let submitted_buffer = |handle| {
        let buffer = CommandBuffer::get(handle)?;
        let recorder = buffer.recorder.lock();
        Some(SubmittedBuffer {
            name: recorder.name.clone(),
            recording: recorder.finished.clone()?,
            ..SubmittedBuffer::default()
        })
    };
    Submission {
        buffers: buffers.filter_map(submitted_buffer).collect(),
        signals,
        ..Submission::default()
    }
}

/// The body of both submit hooks. `read` describes the submissions, and `call` calls the next layer.
///
/// The submissions are listed before the driver gets them, since another thread may learn of the loss
/// before `call` returns.
fn track_submit(
    device: &Device,
    queue: vk::Queue,
    fence: vk::Fence,
    read: impl FnOnce() -> Vec<Submission>,
    call: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let numbers = catch_panic(|| list_submissions(device, queue, fence, read()));
    let result = check_for_loss(device, c"vkQueueSubmit", call());
    if result != vk::Result::SUCCESS {
        catch_panic(|| device.in_flight.lock().withdraw(queue, &numbers.unwrap_or_default()));
    }
    result
}

/// Adds `submissions` to the work in flight, clears their marks, and returns their numbers.
fn list_submissions(
    device: &Device,
    queue: vk::Queue,
    fence: vk::Fence,
    mut submissions: Vec<Submission>,
) -> Vec<u64> {
    let markers = device.markers();
    match submissions.last_mut() {
        Some(last) => last.fence = fence,
        // A fence that is submitted alone still signals that the queue's earlier work is done.
        None => submissions.push(Submission { fence, ..Submission::default() }),
    }
    let mut in_flight = device.in_flight.lock();
    let mut numbers = Vec::with_capacity(submissions.len());
    for mut submission in submissions {
        if let Some(markers) = &markers {
            for SubmittedBuffer { recording, has_fresh_marks, .. } in &mut submission.buffers {
                let may_be_running = recording.is_simultaneous && in_flight.contains(recording);
                if !may_be_running {
                    recording.visit_slots(&mut |slot| markers.clear(slot));
                    *has_fresh_marks = true;
                }
            }
        }
        numbers.push(in_flight.submit(queue, submission));
    }
    numbers
}

pub(super) unsafe extern "system" fn submit<const INDEX: usize>(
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
            let semaphores = items(info.p_signal_semaphores, info.signal_semaphore_count);
            let signals = semaphores
                .iter()
                .zip(values)
                .map(|(&semaphore, &value)| TimelineSignal { semaphore, value });
            let buffers = items(info.p_command_buffers, info.command_buffer_count);
            submission(buffers.iter().copied(), signals.collect())
        };
        track_submit(
            &device,
            queue,
            fence,
            || items(infos, count).iter().map(read).collect(),
            || next(queue, count, infos, fence),
        )
    }
}

pub(super) unsafe extern "system" fn submit2<const INDEX: usize>(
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
            // A signal that follows only some pipeline stages does not say that all the work is done.
            let signals = signals
                .filter(|it| it.stage_mask.intersects(Stage::ALL_COMMANDS | Stage::BOTTOM_OF_PIPE));
            let buffers = items(info.p_command_buffer_infos, info.command_buffer_info_count).iter();
            submission(
                buffers.map(|it| it.command_buffer),
                signals
                    .map(|it| TimelineSignal { semaphore: it.semaphore, value: it.value })
                    .collect(),
            )
        };
        track_submit(
            &device,
            queue,
            fence,
            || items(infos, count).iter().map(read).collect(),
            || next(queue, count, infos, fence),
        )
    }
}

pub(super) unsafe extern "system" fn present<const INDEX: usize>(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueuePresentKHR);
        let result = check_for_loss(&device, c"vkQueuePresentKHR", next(queue, info));
        device.in_flight.lock().frame += 1;
        result
    }
}

pub(super) unsafe extern "system" fn begin_label<const INDEX: usize>(
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueBeginDebugUtilsLabelEXT);
        catch_panic(|| {
            device.in_flight.lock().queue(queue).labels.begin(&text((*label).p_label_name))
        });
        next(queue, label);
    }
}

pub(super) unsafe extern "system" fn end_label<const INDEX: usize>(queue: vk::Queue) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(queue, PFN_vkQueueEndDebugUtilsLabelEXT);
        catch_panic(|| device.in_flight.lock().queue(queue).labels.end());
        next(queue);
    }
}

/// Defines hooks of calls that may return `VK_ERROR_DEVICE_LOST`.
///
/// A row may end with a closure of a queue and a submission. The closure says whether the success of
/// the call proves that the submission has finished. Submissions from after the call began are never
/// retired, since another thread may already have used the fence again.
macro_rules! wait_hooks {
    ($($function:ident: $ty:ident($first:ident: $handle:ty $(, $argument:ident: $of:ty)*) $(= |$queue:pat_param, $submission:pat_param| $test:expr)?;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>($first: $handle $(, $argument: $of)*) -> vk::Result {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!($first, $ty);
                let _last_number = device.in_flight.lock().last_number;
                let result = next($first $(, $argument)*);
                $(if result == vk::Result::SUCCESS {
                    let is_finished = |$queue: vk::Queue, $submission: &Submission| $test;
                    catch_panic(|| device.in_flight.lock().retire(|queue, it| it.number <= _last_number && is_finished(queue, it)));
                })?
                check_for_loss(&device, device.function_name(INDEX), result)
            }
        }
    )*};
}

/// Whether a successful `vkWaitSemaphores` proves that `submission` has finished. A wait for any one
/// of several semaphores proves nothing, since it does not say which was reached.
///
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
        && semaphores.iter().zip(values).any(|(it, value)| submission.has_signalled(*it, *value))
}

wait_hooks! {
    wait_for_queue: PFN_vkQueueWaitIdle(idle: vk::Queue) = |queue, _| queue == idle;
    wait_for_device: PFN_vkDeviceWaitIdle(handle: vk::Device) = |_, _| true;
    wait_for_fences: PFN_vkWaitForFences(handle: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64)
        = |_, it| (all != vk::FALSE || count == 1) && items(fences, count).contains(&it.fence);
    fence_status: PFN_vkGetFenceStatus(handle: vk::Device, fence: vk::Fence) = |_, it| it.fence == fence;
    wait_for_semaphores: PFN_vkWaitSemaphores(handle: vk::Device, info: *const vk::SemaphoreWaitInfo<'_>, timeout: u64)
        = |_, it| was_awaited(it, &*info);
    semaphore_value: PFN_vkGetSemaphoreCounterValue(handle: vk::Device, semaphore: vk::Semaphore, value: *mut u64)
        = |_, it| it.has_signalled(semaphore, *value);
    bind_sparse: PFN_vkQueueBindSparse(queue: vk::Queue, count: u32, infos: *const vk::BindSparseInfo<'_>, fence: vk::Fence);
    event_status: PFN_vkGetEventStatus(handle: vk::Device, event: vk::Event);
    query_results: PFN_vkGetQueryPoolResults(handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize, data: *mut c_void, stride: u64, flags: vk::QueryResultFlags);
    acquire: PFN_vkAcquireNextImageKHR(handle: vk::Device, swapchain: vk::SwapchainKHR, timeout: u64, semaphore: vk::Semaphore, fence: vk::Fence, image: *mut u32);
    acquire2: PFN_vkAcquireNextImage2KHR(handle: vk::Device, info: *const vk::AcquireNextImageInfoKHR<'_>, image: *mut u32);
    wait_for_present: PFN_vkWaitForPresentKHR(handle: vk::Device, swapchain: vk::SwapchainKHR, id: u64, timeout: u64);
    swapchain_with_info: PFN_SwapchainWithInfo(handle: vk::Device, swapchain: vk::SwapchainKHR, info: *mut c_void);
    create_swapchain: PFN_vkCreateSwapchainKHR(handle: vk::Device, info: *const vk::SwapchainCreateInfoKHR<'_>, allocator: Allocator<'_>, created: *mut vk::SwapchainKHR);
    create_swapchains: PFN_vkCreateSharedSwapchainsKHR(handle: vk::Device, count: u32, infos: *const vk::SwapchainCreateInfoKHR<'_>, allocator: Allocator<'_>, created: *mut vk::SwapchainKHR);
    swapchain_status: PFN_vkGetSwapchainStatusKHR(handle: vk::Device, swapchain: vk::SwapchainKHR);
    swapchain_counter: PFN_vkGetSwapchainCounterEXT(handle: vk::Device, swapchain: vk::SwapchainKHR, counter: vk::SurfaceCounterFlagsEXT, value: *mut u64);
    past_timing_google: PFN_vkGetPastPresentationTimingGOOGLE(handle: vk::Device, swapchain: vk::SwapchainKHR, count: *mut u32, timings: *mut vk::PastPresentationTimingGOOGLE);
    past_timing: PFN_vkGetPastPresentationTimingEXT(handle: vk::Device, info: *const c_void, timings: *mut c_void);
}
