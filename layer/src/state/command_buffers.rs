//! Command buffers, and the [`Recorder`] that turns their commands into a [`Recording`].
//!
//! The recorder also decides where marks go. With `VK_AMD_buffer_marker`, each draw and dispatch gets
//! its own mark. Without that extension a mark is a transfer between two barriers, which Vulkan does
//! not allow inside a render pass. So a whole render pass then gets one mark, which its draws share.

use super::device::{DEVICES, Device, DispatchKey};
use super::markers::{MarkerSlot, Markers};
use super::objects::{BindPoint, BoundPrograms, HandleMap, LiveProgram};
use super::recording::{Action, LabelPath, LabelStack, MAX_WORK, Recording, Work};
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use shaderdump::gpu::vulkan::marker_writer::Edge;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Every recorded command looks up its buffer. The map is split into this many shards, so that
/// threads that record at the same time seldom share a lock.
const SHARDS: usize = 61;

/// The alignment gives each shard's lock its own cache line.
#[repr(align(128))]
struct Shard(HandleMap<CommandBuffer>);

static BUFFERS: [Shard; SHARDS] = [const { Shard(HandleMap::new()) }; SHARDS];

fn shard(handle: vk::CommandBuffer) -> &'static HandleMap<CommandBuffer> {
    &BUFFERS[(handle.as_raw() % SHARDS as u64) as usize].0
}

/// What the layer keeps for a `VkCommandBuffer`.
pub(crate) struct CommandBuffer {
    pub(crate) device: Arc<Device>,
    pub(crate) recorder: Mutex<Recorder>,
}

impl CommandBuffer {
    /// Starts to track `handle`. It gets marks if `may_mark` is true and the device has a free slot.
    pub(crate) fn add(handle: vk::CommandBuffer, device: Arc<Device>, may_mark: bool) -> Arc<Self> {
        let mut recorder = Recorder::default();
        if let Some(markers) = device.markers()
            && may_mark
            && let Some(slot) = markers.allocate_slot()
        {
            recorder.marker_target = Some(MarkerTarget { markers, slot });
        }
        let buffer = Arc::new(Self { device, recorder: Mutex::new(recorder) });
        shard(handle).insert(handle, buffer.clone());
        buffer
    }

    pub(crate) fn get(handle: vk::CommandBuffer) -> Option<Arc<Self>> {
        shard(handle).get(handle)
    }

    /// Like [`get`](Self::get), but starts to track a buffer whose allocation the layer never saw.
    /// Otherwise the hooks could not find the next layer, and would drop the buffer's commands.
    ///
    /// # Safety
    /// `handle` is a live command buffer.
    pub(crate) unsafe fn get_or_add(handle: vk::CommandBuffer) -> Option<Arc<Self>> {
        if let Some(buffer) = Self::get(handle) {
            return Some(buffer);
        }
        // SAFETY: by this function's contract.
        let device = DEVICES.get(unsafe { DispatchKey::of(handle) })?;
        Some(Self::add(handle, device, false))
    }

    /// Stops tracking `handle`, retires its recording and frees its slot.
    pub(crate) fn remove(handle: vk::CommandBuffer) {
        if let Some(buffer) = shard(handle).remove(handle) {
            let mut recorder = buffer.recorder.lock();
            recorder.reset();
            if let Some(MarkerTarget { markers, slot }) = recorder.marker_target.take() {
                markers.free_slot(slot);
            }
        }
    }
}

/// Where the marks of one command buffer are written.
#[derive(Clone)]
struct MarkerTarget {
    markers: Arc<Markers>,
    slot: MarkerSlot,
}

/// A mark that a hook is to write into the command buffer, once it has unlocked the [`Recorder`].
pub(crate) struct Mark {
    target: MarkerTarget,
    number: u32,
}

impl Mark {
    /// # Safety
    /// `commands` is the buffer whose recorder returned this mark, and is still at the command that
    /// the mark was returned for.
    pub(crate) unsafe fn write(&self, commands: vk::CommandBuffer, edge: Edge) {
        // SAFETY: a recorder returns marks only where Vulkan allows them to be written.
        unsafe { self.target.markers.write(commands, self.target.slot, edge, self.number) }
    }
}

/// The part of a [`Recorder`] that starts afresh with each `vkBeginCommandBuffer`.
#[derive(Default)]
struct OpenRecording {
    recording: Recording,
    labels: LabelStack,
    /// Whether the innermost label holds no work yet.
    label_is_empty: bool,
    /// Indexed by [`BindPoint`].
    bound: [Option<BoundPrograms>; 5],
    /// For each bind point, the stages that have been bound since the last known command that ran its shaders.
    unused_stages: [vk::ShaderStageFlags; 5],
    /// The bound shader objects, by their `VkShaderStageFlagBits`.
    shader_objects: BTreeMap<u32, Arc<LiveProgram>>,
    /// The number of the latest mark, or 0.
    last_mark: u32,
    /// Also true between a suspended render pass and the one that resumes it, since Vulkan allows no
    /// mark there either.
    is_in_render_pass: bool,
    /// The mark of the open render pass, if it is marked as a whole.
    render_pass_mark: Option<u32>,
    /// Whether the open render pass will be suspended rather than ended.
    will_suspend: bool,
}

/// Follows the commands of one command buffer. Each method stands for the Vulkan command of its name.
#[derive(Default)]
pub(crate) struct Recorder {
    /// The debug name of the command buffer, or an empty string.
    pub(crate) name: String,
    /// The recording, from `vkEndCommandBuffer` until the buffer is reset.
    pub(crate) finished: Option<Arc<Recording>>,
    pub(crate) is_secondary: bool,
    open: OpenRecording,
    marker_target: Option<MarkerTarget>,
}

impl Recorder {
    pub(crate) fn reset(&mut self) {
        if let Some(recording) = self.finished.take() {
            recording.is_retired.store(true, Relaxed);
        }
        self.open = OpenRecording::default();
    }

    pub(crate) fn begin(&mut self, usage: vk::CommandBufferUsageFlags) {
        self.reset();
        self.open.recording.is_simultaneous =
            usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        self.open.is_in_render_pass =
            self.is_secondary && usage.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    }

    pub(crate) fn end(&mut self) {
        for point in
            [BindPoint::Graphics, BindPoint::Compute, BindPoint::RayTracing, BindPoint::Other]
        {
            self.rebind(point, vk::ShaderStageFlags::ALL);
        }
        let OpenRecording { mut recording, last_mark, labels, .. } = std::mem::take(&mut self.open);
        if last_mark > 0 {
            recording.slot = self.marker_target.as_ref().map(|target| target.slot);
        }
        recording.labels_left_open = labels;
        self.finished = Some(Arc::new(recording));
    }

    /// Call this before `stages` are bound anew. Shaders that no known command has used are kept all the same, since a
    /// command that is newer than the layer may have.
    fn rebind(&mut self, point: BindPoint, stages: vk::ShaderStageFlags) {
        let at = point as usize;
        if self.open.unused_stages[at].intersects(stages) {
            self.open.unused_stages[at] = vk::ShaderStageFlags::empty();
            if let Some(bound) = self.open.bound[at].clone().filter(|bound| !bound.is_empty()) {
                self.push(Action::Bind(bound), self.open.labels.path().cloned(), None);
            }
        }
        self.open.unused_stages[at] |= stages;
    }

    pub(crate) fn bind_pipeline(&mut self, point: BindPoint, pipeline: Option<BoundPrograms>) {
        self.rebind(point, vk::ShaderStageFlags::ALL);
        self.open.bound[point as usize] = pipeline;
        // A pipeline unbinds the shader objects of the same bind point.
        match point {
            BindPoint::Graphics => self.open.shader_objects.retain(|stage, _| is_compute(*stage)),
            BindPoint::Compute => self.open.shader_objects.retain(|stage, _| !is_compute(*stage)),
            BindPoint::RayTracing | BindPoint::Other | BindPoint::None => {}
        }
    }

    pub(crate) fn bind_shader_object(
        &mut self,
        stage: vk::ShaderStageFlags,
        object: Option<Arc<LiveProgram>>,
    ) {
        let point = BindPoint::of_stages(stage);
        self.rebind(point, stage);
        let (objects, stage) = (&mut self.open.shader_objects, stage.as_raw());
        match object {
            Some(object) => objects.insert(stage, object),
            None => objects.remove(&stage),
        };
        let at_point = objects.iter().filter(|(other, _)| is_compute(**other) == is_compute(stage));
        self.open.bound[point as usize] =
            Some(at_point.map(|(_, object)| object.clone()).collect());
    }

    pub(crate) fn begin_label(&mut self, label: &str) {
        self.open.labels.begin(label);
        self.open.label_is_empty = true;
    }

    pub(crate) fn end_label(&mut self) {
        if self.open.label_is_empty {
            self.push(Action::Label, self.open.labels.path().cloned(), None);
        }
        if !self.open.labels.end() {
            let ended = &mut self.open.recording.outer_labels_ended;
            *ended = ended.saturating_add(1);
        }
    }

    pub(crate) fn insert_label(&mut self, label: &str) {
        self.push(Action::Label, Some(self.open.labels.path_with(label)), None);
    }

    pub(crate) fn execute(&mut self, secondary: Arc<Recording>) {
        let labels = self.open.labels.path().cloned();
        self.push(Action::Execute(secondary), labels, self.open.render_pass_mark);
    }

    /// Records a draw, a dispatch or a ray trace, which reports call `command`. Returns the mark to
    /// write around the command, if the command gets a mark of its own.
    pub(crate) fn run_shaders(&mut self, command: &'static str, point: BindPoint) -> Option<Mark> {
        let may_mark = !self.open.is_in_render_pass || self.can_mark_in_render_passes();
        let own_mark = if may_mark { self.next_mark() } else { None };
        let mark = own_mark.as_ref().map(|own| own.number).or(self.open.render_pass_mark);
        self.open.unused_stages[point as usize] = vk::ShaderStageFlags::empty();
        let bound = &self.open.bound[point as usize];
        let labels = self.open.labels.path();
        if let Some(last) = self.open.recording.work.last_mut()
            && let Action::RunShaders { count, bound: last_bound, .. } = &mut last.action
            && !matches!(point, BindPoint::None)
            && last.mark == mark
            && last.outer_labels_ended == self.open.recording.outer_labels_ended
            && is_same_arc(last_bound.as_ref(), bound.as_ref())
            && is_same_arc(last.labels.as_ref(), labels)
        {
            *count = count.saturating_add(1);
        } else {
            let bound =
                if matches!(point, BindPoint::None) { Some([].into()) } else { bound.clone() };
            let action = Action::RunShaders { command, count: 1, bound, rebinds: None };
            self.push(action, labels.cloned(), mark);
        }
        own_mark
    }

    /// Like [`run_shaders`](Self::run_shaders), for generated commands. If they `may_bind`, the GPU picks their shaders.
    pub(crate) fn run_generated(&mut self, point: BindPoint, may_bind: bool) -> Option<Mark> {
        let mark = self.run_shaders("generated commands", point);
        if let Some(Work { action: Action::RunShaders { rebinds, .. }, .. }) =
            self.open.recording.work.last_mut()
            && may_bind
        {
            *rebinds = Some(point);
        }
        mark
    }

    /// Returns the mark to write before the render pass, if the render pass is marked as a whole.
    /// One that suspends or resumes gets none, since no command may come between its parts.
    pub(crate) fn begin_render_pass(&mut self, flags: vk::RenderingFlags) -> Option<Mark> {
        use vk::RenderingFlags as Flags;
        self.open.is_in_render_pass = true;
        self.open.will_suspend = flags.contains(Flags::SUSPENDING);
        let is_split = flags.intersects(Flags::SUSPENDING | Flags::RESUMING);
        let mark =
            if is_split || self.can_mark_in_render_passes() { None } else { self.next_mark() };
        self.open.render_pass_mark = mark.as_ref().map(|mark| mark.number);
        mark
    }

    /// Returns the mark to write after the render pass, if `begin_render_pass` returned one.
    pub(crate) fn end_render_pass(&mut self) -> Option<Mark> {
        self.open.is_in_render_pass = self.open.will_suspend;
        let number = self.open.render_pass_mark.take()?;
        Some(Mark { target: self.marker_target.clone()?, number })
    }

    fn push(&mut self, action: Action, labels: Option<LabelPath>, mark: Option<u32>) {
        let recording = &mut self.open.recording;
        self.open.label_is_empty = false;
        if recording.work.len() < MAX_WORK {
            let outer_labels_ended = recording.outer_labels_ended;
            recording.work.push(Work { action, labels, outer_labels_ended, mark });
        } else {
            recording.is_truncated = true;
        }
    }

    fn next_mark(&mut self) -> Option<Mark> {
        let target = self.marker_target.clone()?;
        self.open.last_mark += 1;
        Some(Mark { target, number: self.open.last_mark })
    }

    fn can_mark_in_render_passes(&self) -> bool {
        self.marker_target.as_ref().is_some_and(|target| target.markers.work_in_render_passes())
    }
}

fn is_compute(stage: u32) -> bool {
    stage == vk::ShaderStageFlags::COMPUTE.as_raw()
}

/// Compares addresses and not contents, since this runs for every draw.
fn is_same_arc<T: ?Sized>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(|it| Arc::as_ptr(it).addr()) == b.map(|it| Arc::as_ptr(it).addr())
}
