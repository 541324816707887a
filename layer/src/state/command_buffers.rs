//! Command buffers while they are recorded.

use super::device::{DEVICES, Device};
use super::markers::{Markers, Slot};
use super::objects::{Bound, Built};
use super::recording::{Action, MAX_WORK, Recording, Work};
use super::recording::{Labels, Path};
use super::{device::Family, objects::Directory};
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use shaderdump::gpu::vulkan::marks::Edge;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Threads that record at once seldom meet at one lock.
const SHARDS: usize = 61;

#[repr(align(128))]
struct Shard(Directory<Buffer>);

static BUFFERS: [Shard; SHARDS] = [const { Shard(Directory::new()) }; SHARDS];

fn shard(commands: vk::CommandBuffer) -> &'static Directory<Buffer> {
    &BUFFERS[(commands.as_raw() % SHARDS as u64) as usize].0
}

#[derive(Clone, Copy)]
pub(crate) enum BindPoint {
    Graphics,
    Compute,
    RayTracing,
}

pub(crate) struct Buffer {
    pub(crate) device: Arc<Device>,
    pub(crate) recorder: Mutex<Recorder>,
}

impl Buffer {
    pub(crate) fn add(
        commands: vk::CommandBuffer,
        device: Arc<Device>,
        may_mark: bool,
    ) -> Arc<Self> {
        let markers = device.markers().filter(|_| may_mark);
        let markers = markers.and_then(|markers| Some((markers.take_slot()?, markers)));
        let buffer = Arc::new(Self {
            device,
            recorder: Mutex::new(Recorder { markers, ..Recorder::default() }),
        });
        shard(commands).insert(commands, buffer.clone());
        buffer
    }

    pub(crate) fn known(commands: vk::CommandBuffer) -> Option<Arc<Self>> {
        shard(commands).get(commands)
    }

    /// One that we never saw allocated is taken in, so that no command is lost.
    ///
    /// # Safety
    /// `commands` is a command buffer.
    pub(crate) unsafe fn of(commands: vk::CommandBuffer) -> Option<Arc<Self>> {
        // SAFETY: by this function's contract.
        let device = || DEVICES.get(unsafe { Family::of(commands) });
        Self::known(commands).or_else(|| Some(Self::add(commands, device()?, false)))
    }

    pub(crate) fn remove(commands: vk::CommandBuffer) {
        if let Some(buffer) = shard(commands).remove(commands) {
            let mut recorder = buffer.recorder.lock();
            recorder.reset();
            recorder.markers.take().into_iter().for_each(|(slot, markers)| markers.give_back(slot));
        }
    }
}

/// What starts afresh with each recording.
#[derive(Default)]
struct Draft {
    recording: Recording,
    labels: Labels,
    /// Whether the innermost label holds no work yet.
    label_is_empty: bool,
    bound: [Option<Bound>; 3],
    objects: BTreeMap<u32, Arc<Built>>,
    marks: u32,
    is_in_render_pass: bool,
    render_pass_mark: Option<u32>,
    /// No command may come between this render pass and the one that resumes it.
    will_suspend: bool,
}

/// A mark that the caller is to record, once it holds no lock.
pub(crate) struct Mark {
    markers: Arc<Markers>,
    slot: Slot,
    number: u32,
}

impl Mark {
    /// # Safety
    /// `commands` is the buffer that gave this mark, at the point that it was given for.
    pub(crate) unsafe fn write(&self, commands: vk::CommandBuffer, edge: Edge) {
        // SAFETY: a recorder gives marks only where they are allowed.
        unsafe { self.markers.write(commands, self.slot, edge, self.number) }
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) name: String,
    /// `None` while it is being recorded.
    pub(crate) finished: Option<Arc<Recording>>,
    draft: Draft,
    markers: Option<(Slot, Arc<Markers>)>,
}

impl Recorder {
    pub(crate) fn reset(&mut self) {
        self.finished.take().inspect(|it| it.is_retired.store(true, Relaxed));
        self.draft = Draft::default();
    }

    pub(crate) fn begin(&mut self, usage: vk::CommandBufferUsageFlags) {
        self.reset();
        self.draft.recording.is_simultaneous =
            usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        self.draft.is_in_render_pass =
            usage.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    }

    pub(crate) fn end(&mut self) {
        let Draft { recording, marks, labels, .. } = std::mem::take(&mut self.draft);
        let slot = self.markers.as_ref().filter(|_| marks > 0).map(|(slot, _)| *slot);
        self.finished = Some(Arc::new(Recording { slot, left_open: labels, ..recording }));
    }

    pub(crate) fn bind_pipeline(&mut self, point: BindPoint, pipeline: Option<Bound>) {
        self.draft.bound[point as usize] = pipeline;
        // A pipeline unbinds the shader objects of its kind.
        let is_compute = |stage: u32| stage == vk::ShaderStageFlags::COMPUTE.as_raw();
        match point {
            BindPoint::Graphics => self.draft.objects.retain(|stage, _| is_compute(*stage)),
            BindPoint::Compute => self.draft.objects.retain(|stage, _| !is_compute(*stage)),
            BindPoint::RayTracing => {}
        }
    }

    pub(crate) fn bind_object(&mut self, stage: vk::ShaderStageFlags, object: Option<Arc<Built>>) {
        let (objects, compute) = (&mut self.draft.objects, vk::ShaderStageFlags::COMPUTE.as_raw());
        match object {
            Some(object) => objects.insert(stage.as_raw(), object),
            None => objects.remove(&stage.as_raw()),
        };
        let is_compute = stage.as_raw() == compute;
        let of_its_kind = objects.iter().filter(|(stage, _)| (**stage == compute) == is_compute);
        let point = if is_compute { BindPoint::Compute } else { BindPoint::Graphics };
        self.draft.bound[point as usize] = Some(of_its_kind.map(|(_, it)| it.clone()).collect());
    }

    pub(crate) fn begin_label(&mut self, label: &str) {
        self.draft.labels.begin(label);
        self.draft.label_is_empty = true;
    }

    pub(crate) fn end_label(&mut self) {
        if self.draft.label_is_empty {
            self.push(Action::Label, self.draft.labels.path().cloned(), None);
        }
        if !self.draft.labels.end() {
            self.draft.recording.outer_ends = self.draft.recording.outer_ends.saturating_add(1);
        }
    }

    pub(crate) fn insert_label(&mut self, label: &str) {
        self.push(Action::Label, Some(self.draft.labels.with(label)), None);
    }

    pub(crate) fn execute(&mut self, secondary: Arc<Recording>) {
        self.push(
            Action::Execute(secondary),
            self.draft.labels.path().cloned(),
            self.draft.render_pass_mark,
        );
    }

    fn push(&mut self, action: Action, labels: Option<Path>, mark: Option<u32>) {
        let recording = &mut self.draft.recording;
        self.draft.label_is_empty = false;
        if recording.work.len() < MAX_WORK {
            recording.work.push(Work { action, labels, outer_ends: recording.outer_ends, mark });
        } else {
            recording.is_cut = true;
        }
    }

    fn mark(&self, number: u32) -> Option<Mark> {
        self.markers.clone().map(|(slot, markers)| Mark { markers, slot, number })
    }

    fn next_mark(&mut self) -> Option<Mark> {
        let mark = self.mark(self.draft.marks + 1)?;
        self.draft.marks += 1;
        Some(mark)
    }

    fn marks_within_render_passes(&self) -> bool {
        self.markers.as_ref().is_some_and(|(_, markers)| markers.work_in_render_passes())
    }

    /// A draw or a dispatch. Gives the mark to put around it, if it gets one of its own.
    pub(crate) fn run(&mut self, command: &'static str, point: BindPoint) -> Option<Mark> {
        let may_mark = !self.draft.is_in_render_pass || self.marks_within_render_passes();
        let own = may_mark.then(|| self.next_mark()).flatten();
        let mark = own.as_ref().map(|own| own.number).or(self.draft.render_pass_mark);
        let (bound, labels) = (&self.draft.bound[point as usize], self.draft.labels.path());
        if let Some(Work {
            action: Action::Run { count, bound: before, .. },
            labels: under,
            mark: marked,
            outer_ends,
        }) = self.draft.recording.work.last_mut()
            && (*marked == mark
                && *outer_ends == self.draft.recording.outer_ends
                && is_same(before.as_ref(), bound.as_ref())
                && is_same(under.as_ref(), labels))
        {
            *count = count.saturating_add(1);
        } else {
            self.push(
                Action::Run { command, count: 1, bound: bound.clone() },
                labels.cloned(),
                mark,
            );
        }
        own
    }

    /// Where its draws cannot be marked, the render pass is. Gives the mark to put before it.
    pub(crate) fn begin_render_pass(&mut self, flags: vk::RenderingFlags) -> Option<Mark> {
        use vk::RenderingFlags as Is;
        self.draft.is_in_render_pass = true;
        self.draft.will_suspend = flags.contains(Is::SUSPENDING);
        let is_whole = !flags.intersects(Is::SUSPENDING | Is::RESUMING);
        let mark =
            (is_whole && !self.marks_within_render_passes()).then(|| self.next_mark()).flatten();
        self.draft.render_pass_mark = mark.as_ref().map(|mark| mark.number);
        mark
    }

    /// Gives the mark to put after it.
    pub(crate) fn end_render_pass(&mut self) -> Option<Mark> {
        self.draft.is_in_render_pass = self.draft.will_suspend;
        let number = self.draft.render_pass_mark.take()?;
        self.mark(number)
    }
}

fn is_same<T: ?Sized>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(|it| Arc::as_ptr(it).addr()) == b.map(|it| Arc::as_ptr(it).addr())
}
