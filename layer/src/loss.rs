//! Writes the crash folder of a lost device.
//!
//! `VK_ERROR_DEVICE_LOST` comes from some later call, such as a wait, and says nothing of its cause.
//! This module leads from that error to the shaders that may have caused it, in three steps:
//!
//! 1. [`WorkList::of`] flattens the submissions in flight into one list of draws, dispatches and
//!    labels. Each item has the programs that were bound, and a status from the GPU's marks.
//! 2. [`WorkList::suspects`] picks the items that may be the cause.
//! 3. [`report`] gives a `CrashTracker` one marker for each suspect, with the suspect's shaders. The
//!    tracker then writes the folder, as it does for an application that calls it directly.
//!
//! For example, a command buffer dispatches `cull`, `light` and `blur`, and `light` hangs. With the
//! flag `vulkan_markers`, the marks say that `cull` finished and `blur` never started, so `light` is
//! the only suspect. Without the flag every status is unknown, and all three are suspects.
//!
//! A wait may succeed because the device is lost, so the last work that was reported done is listed too. That work,
//! and shaders that were bound with no known command after them, are suspects unless a mark shows what was running.
//!
//! The invariants:
//!
//! - The tracker gets its markers only here, and only for work that was submitted. So no marker has
//!   expired, however old its command buffer is, and none names work that the GPU never got.
//! - Marks that may come from another submission of the same command buffer are not believed.
//! - The report lists at most [`MAX_REPORTED`] suspects, but the shaders of all suspects go to the
//!   tracker. Whatever the report lacks or is unsure of, it says in a note.

use crate::capture::shown_name;
use crate::settings::{DUMPS, catch_panic};
use crate::state::device::Device;
use crate::state::markers::{Markers, WorkStatus};
use crate::state::objects::{BindPoint, BoundPrograms, LiveProgram, Objects};
use crate::state::recording::{Action, LABEL_SEPARATOR, LabelStack, MAX_WORK, Recording};
use crate::state::submissions::{MAX_SUBMISSIONS, Submission, SubmittedBuffer};
use ash::vk;
use shaderdump::gpu::{CrashTracker, MarkerId, Progress, ShaderId, TrackerOptions};
use shaderdump::{bytes, text};
use shaderdump_format::pipeline::{DESCRIPTION_LABEL, DeviceInfo};
use shaderdump_format::text::one_line;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

/// The report names this many suspects. [`IN_FLIGHT_FILE`] names all the work in flight.
const MAX_REPORTED: usize = 200;
/// The most shaders that the tracker keeps for one marker.
const SHADERS_PER_MARKER: usize = 64;
const MAX_PATH_CHARS: usize = 120;
const NO_CODE_REMEDY: &str = ", since it came from a module identifier or a binary; \
    delete the application's own shader cache, such as vkd3d-proton.cache, and run it again";
const IN_FLIGHT_FILE: &str = "in-flight.txt";

/// Returns `result`, which the Vulkan function `call` gave. If the device is lost, this first writes
/// the crash folder. Other threads that learn of the loss wait here until the folder is written.
pub(crate) fn check_for_loss(device: &Device, call: &CStr, result: vk::Result) -> vk::Result {
    if result == vk::Result::ERROR_DEVICE_LOST {
        device
            .loss_report
            .call_once(|| _ = catch_panic(|| report(device, &call.to_string_lossy())));
    }
    result
}

/// One piece of work in flight.
struct WorkItem {
    /// Such as `frame > shadows: draw with terrain, in submission 812 to queue 0`.
    title: String,
    frame: u64,
    submission: u64,
    bound: Option<BoundPrograms>,
    /// See [`Action::RunShaders`].
    rebinds: Option<BindPoint>,
    status: WorkStatus,
    kind: WorkKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkKind {
    InFlight,
    /// A wait, or the reuse of its command buffer, has said that the work is done.
    ReportedDone,
    /// See [`Action::Bind`].
    OnlyBound,
    /// A label or a command buffer that holds no draw or dispatch.
    Empty,
}

/// All the work in flight on a device, in the order of submission.
#[derive(Default)]
struct WorkList {
    items: Vec<WorkItem>,
    /// What the list lacks because of the layer's limits.
    notes: BTreeSet<String>,
}

/// Where a recording, or one piece of its work, lies within a submission.
struct Enclosing<'a> {
    submission: &'a Submission,
    /// Such as `submission 812 to queue 0`, after the command buffer's debug name if it has one.
    title: &'a str,
    /// The label paths around this point, from the outside in.
    labels: Vec<&'a str>,
    /// The labels that earlier command buffers left open. `None` once they are part of `labels`.
    outer_labels: Option<&'a LabelStack>,
    /// The status of work with no mark of its own, which is that of the marked render pass around it.
    status: WorkStatus,
    /// Whether the recording may run more than once, so that its marks may be from another run.
    has_ambiguous_marks: bool,
    is_reported_done: bool,
}

impl WorkList {
    fn of(device: &Device) -> Self {
        let mut list = Self::default();
        let markers = device.markers();
        let mut submissions = Vec::new();
        for queue in device.in_flight.lock().queues.values() {
            for (all, is_retired) in [(&queue.retired, true), (&queue.submissions, false)] {
                submissions
                    .extend(all.iter().map(|it| (queue.name.clone(), it.clone(), is_retired)));
            }
            if queue.has_dropped_submissions {
                list.notes.insert(format!(
                    "only the last {MAX_SUBMISSIONS} submissions of a queue are known"
                ));
            }
        }
        submissions.sort_by_key(|(_, submission, _)| submission.number);

        // How often each recording is in flight, and the last submission that has it.
        let mut uses = BTreeMap::<*const Recording, (usize, u64)>::new();
        for (_, submission, is_retired) in &submissions {
            for buffer in &submission.buffers {
                let (in_flight, last) = uses.entry(Arc::as_ptr(&buffer.recording)).or_default();
                *in_flight += usize::from(!is_retired && !submission.has_reused(buffer));
                *last = submission.number;
            }
        }

        for (queue, submission, is_retired) in &submissions {
            for buffer in &submission.buffers {
                let SubmittedBuffer { name, recording, outer_labels, has_fresh_marks } = buffer;
                let (in_flight, last) = uses[&Arc::as_ptr(recording)];
                let is_reused = submission.has_reused(buffer);
                let is_reported_done = *is_retired || is_reused;
                let is_later_used = is_reported_done && last != submission.number;
                // The later submission names the same shaders. With marks it may not, if it never began.
                if is_later_used && markers.is_none() {
                    continue;
                }
                let name = if name.is_empty() { String::new() } else { format!("{name}, ") };
                let done = if is_reported_done { ", reported done" } else { "" };
                let enclosing = Enclosing {
                    submission,
                    title: &format!(
                        "{name}submission {} to queue {queue}{done}",
                        submission.number
                    ),
                    labels: Vec::from_iter(submission.labels.as_deref()),
                    outer_labels: Some(outer_labels),
                    status: WorkStatus::Unknown,
                    has_ambiguous_marks: !has_fresh_marks
                        || in_flight > 1
                        || is_reused
                        || is_later_used,
                    is_reported_done,
                };
                let start = list.items.len();
                list.add_recording(recording, &enclosing, markers.as_deref());
                if is_reported_done {
                    let says_nothing = |it: &mut WorkItem| {
                        it.status == WorkStatus::Finished || it.kind == WorkKind::Empty
                    };
                    list.items.extract_if(start.., says_nothing).count();
                } else if recording.work.is_empty() {
                    list.items.push(enclosing.empty_item("no draw or dispatch"));
                }
            }
        }
        list
    }

    /// Adds the work of `recording`, and of the secondary command buffers that it executes.
    fn add_recording(
        &mut self,
        recording: &Recording,
        enclosing: &Enclosing<'_>,
        markers: Option<&Markers>,
    ) {
        if recording.is_truncated {
            self.notes.insert(format!(
                "only the first {MAX_WORK} pieces of work in a command buffer are known"
            ));
        }
        let progress = match (markers, recording.slot) {
            (Some(markers), Some(slot)) if !enclosing.has_ambiguous_marks => {
                Some(markers.read(slot))
            }
            _ => None,
        };
        for work in &recording.work {
            let status = match (progress, work.mark) {
                (Some(progress), Some(mark)) => progress.status_of(mark),
                _ => enclosing.status,
            };
            let outer =
                enclosing.outer_labels.and_then(|it| it.path_after(work.outer_labels_ended));
            let mut labels = enclosing.labels.clone();
            labels.extend(outer.into_iter().chain(&work.labels).map(|path| &**path));
            let mut here = Enclosing { labels, status, outer_labels: None, ..*enclosing };
            match &work.action {
                Action::Execute(secondary) => {
                    here.has_ambiguous_marks |= secondary.is_simultaneous;
                    self.add_recording(secondary, &here, markers);
                }
                Action::Bind(bound) => {
                    let item = here.item(
                        &format!("no known command with {}", program_names(bound)),
                        Some(bound.clone()),
                    );
                    self.items.push(WorkItem { kind: WorkKind::OnlyBound, ..item });
                }
                Action::Label => self.items.push(here.empty_item("a label")),
                Action::RunShaders { command, count, bound, rebinds } => {
                    let more =
                        if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
                    let programs = match bound.as_deref() {
                        None => " with unknown shaders".to_owned(),
                        Some([]) => String::new(),
                        Some(programs) => format!(" with {}", program_names(programs)),
                    };
                    let others = rebinds.map_or("", |_| " or any indirectly bindable shader");
                    let item =
                        here.item(&format!("{command}{more}{programs}{others}"), bound.clone());
                    self.items.push(WorkItem { rebinds: *rebinds, ..item });
                }
            }
        }
    }

    /// Returns the work that was running or may have been. If there is none, the GPU stopped between
    /// two marks, and the next work is named. Items with no draw or dispatch are named only if nothing
    /// has a mark, or if nothing else is left.
    fn suspects(&self) -> Vec<&WorkItem> {
        let with_status = |status| self.items.iter().filter(move |item| item.status == status);
        let unknown = |kind| with_status(WorkStatus::Unknown).filter(move |item| item.kind == kind);
        let mut suspects = Vec::from_iter(with_status(WorkStatus::Running));
        let has_running = !suspects.is_empty();
        suspects.extend(unknown(WorkKind::InFlight));
        if suspects.is_empty() {
            suspects.extend(with_status(WorkStatus::NotStarted).take(1));
        }
        let has_marks = self.items.iter().any(|item| item.status != WorkStatus::Unknown);
        if !has_marks || suspects.is_empty() {
            suspects.extend(unknown(WorkKind::Empty));
        }
        if !has_running {
            suspects.extend(unknown(WorkKind::OnlyBound).chain(unknown(WorkKind::ReportedDone)));
        }
        suspects
    }

    /// The text of [`IN_FLIGHT_FILE`].
    fn listing(&self) -> String {
        let mut listing = String::new();
        for item in &self.items {
            let status = match item.status {
                WorkStatus::Finished => "finished",
                WorkStatus::Running => "running",
                WorkStatus::NotStarted => "not started",
                WorkStatus::Unknown if item.kind == WorkKind::ReportedDone => "maybe done",
                WorkStatus::Unknown => "in flight",
            };
            _ = writeln!(listing, "{status:12}{}", one_line(&item.title));
        }
        listing
    }
}

impl Enclosing<'_> {
    /// Makes the item for work at this point. `what` says what the work does.
    fn item(&self, what: &str, bound: Option<BoundPrograms>) -> WorkItem {
        let labels = if self.labels.is_empty() {
            String::new()
        } else {
            shorten_path(&self.labels.join(LABEL_SEPARATOR)) + ": "
        };
        WorkItem {
            title: format!("{labels}{what}, in {}", self.title),
            frame: self.submission.frame,
            submission: self.submission.number,
            bound,
            rebinds: None,
            status: self.status,
            kind: if self.is_reported_done { WorkKind::ReportedDone } else { WorkKind::InFlight },
        }
    }

    fn empty_item(&self, what: &str) -> WorkItem {
        WorkItem { kind: WorkKind::Empty, ..self.item(what, None) }
    }
}

/// Keeps only the end of a long label path. The tracker cuts off a marker's name, and the rest of the
/// title must still fit.
fn shorten_path(path: &str) -> String {
    match path.char_indices().rev().nth(MAX_PATH_CHARS) {
        Some((at, _)) => format!("...{}", &path[at..]),
        None => path.to_owned(),
    }
}

/// Each program goes by its debug name, or else by the name of its compile.
fn program_names(programs: &[Arc<LiveProgram>]) -> String {
    let name_of = |live: &Arc<LiveProgram>| {
        let name = live.name.lock().clone();
        if name.is_empty() { live.program.description.name.clone() } else { name }
    };
    Vec::from_iter(programs.iter().map(name_of)).join(" + ")
}

/// Hands work items and their shaders to the tracker.
struct ReportBuilder<'a> {
    tracker: &'a CrashTracker,
    objects: &'a Objects,
    /// The shaders of each program that the tracker already has.
    added: BTreeMap<*const LiveProgram, Vec<ShaderId>>,
    notes: BTreeSet<String>,
}

impl ReportBuilder<'_> {
    /// Makes the markers for the last finished work and for the `suspects`.
    fn progress(&mut self, list: &WorkList, suspects: &[&WorkItem]) -> Progress {
        let mut progress = Progress::default();
        if let Some(item) = list.items.iter().rfind(|item| item.status == WorkStatus::Finished) {
            let shaders = self.add_shaders(item);
            progress = progress.finished(self.add_marker(item, &shaders));
        }
        let (mut in_markers, mut all) = (BTreeSet::new(), BTreeSet::new());
        for (index, item) in suspects.iter().enumerate() {
            let shaders = self.add_shaders(item);
            if index < MAX_REPORTED {
                progress = progress.unfinished(self.add_marker(item, &shaders));
                in_markers.extend(shaders.iter().take(SHADERS_PER_MARKER).copied());
            }
            all.extend(shaders);
        }
        // The tracker saves only the shaders that a marker names, and the guilty one may be among the
        // rest. So the rest get markers of their own.
        let rest = Vec::from_iter(all.difference(&in_markers).copied());
        for shaders in rest.chunks(SHADERS_PER_MARKER) {
            let marker =
                self.tracker.marker(format_args!("more work in {IN_FLIGHT_FILE}"), shaders);
            progress = progress.unfinished(marker);
        }
        progress
    }

    fn add_marker(&self, item: &WorkItem, shaders: &[ShaderId]) -> MarkerId {
        self.tracker.go_to_frame(item.frame);
        self.tracker.marker(&item.title, shaders)
    }

    /// Returns the shaders that `item` runs, and adds those that the tracker lacks.
    fn add_shaders(&mut self, item: &WorkItem) -> Vec<ShaderId> {
        let mut shaders = Vec::new();
        let bindable =
            item.rebinds.map(|point| self.objects.indirectly_bindable(point, item.submission));
        for live in
            item.bound.as_deref().unwrap_or_default().iter().chain(bindable.iter().flatten())
        {
            let key = Arc::as_ptr(live);
            if !self.added.contains_key(&key) {
                let ids = self.add_program(live);
                self.added.insert(key, ids);
            }
            shaders.extend(&self.added[&key]);
        }
        shaders
    }

    /// Adds each stage as a shader, with the program's `pipeline.json` as a product.
    fn add_program(&mut self, LiveProgram { program, .. }: &LiveProgram) -> Vec<ShaderId> {
        // Several pipelines may share a shader, so the variant keeps their descriptions apart.
        let variant = program.description.variant.as_deref().unwrap_or_default();
        let label = format!("{DESCRIPTION_LABEL}-{variant}");
        let mut ids = Vec::new();
        for (stage, code) in program.stages() {
            let name = shown_name(stage);
            let Some(code) = code else {
                let remedy = if stage.hash.is_some() { "" } else { NO_CODE_REMEDY };
                self.notes.insert(format!("the code of {name} is not known{remedy}"));
                continue;
            };
            let id = self.tracker.add_shader(&name, &stage.label, bytes("spv", &code.bytes));
            self.tracker.add_product(id, &label, text("json", &program.json()));
            ids.push(id);
        }
        ids
    }
}

/// The process's one tracker, which starts at the first loss.
fn tracker(info: &DeviceInfo) -> &'static CrashTracker {
    static TRACKER: OnceLock<CrashTracker> = OnceLock::new();
    TRACKER.get_or_init(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.file_stem().unwrap_or_default().to_string_lossy();
        let name = if info.application.is_empty() { &program } else { info.application.as_str() };
        let version = info.application_version.to_string();
        // Each reported item may be in a frame of its own, and none of their markers may expire.
        CrashTracker::start(&DUMPS, TrackerOptions::new(name, &version).frames(2 * MAX_REPORTED))
    })
}

fn report(device: &Device, call: &str) {
    // The marks are read first, since some drivers keep running after a loss.
    let list = WorkList::of(device);
    let tracker = tracker(&device.info);
    tracker.describe("device", &device.info.name);
    tracker.describe("driver", &device.info.driver);

    let suspects = list.suspects();
    let has_suspect = |status| suspects.iter().any(|item| item.status == status);
    let mut builder = ReportBuilder {
        tracker,
        objects: &device.objects,
        added: BTreeMap::new(),
        notes: list.notes.clone(),
    };
    let progress =
        builder.progress(&list, &suspects).only_in_flight(has_suspect(WorkStatus::Unknown));
    tracker.go_to_frame(device.in_flight.lock().frame);

    let crash = tracker.device_lost(format_args!("{call} gave VK_ERROR_DEVICE_LOST"), progress);
    crash.add_file(IN_FLIGHT_FILE, list.listing().as_bytes());
    if suspects.len() > MAX_REPORTED {
        let more = suspects.len() - MAX_REPORTED;
        builder.notes.insert(format!("{more} more pieces of work are only in {IN_FLIGHT_FILE}"));
    }
    for note in &builder.notes {
        crash.add_note(note);
    }
    if suspects.iter().any(|item| item.kind == WorkKind::ReportedDone) {
        crash.add_note("work that was reported done is named too, since a wait may succeed on a device that is lost");
    }
    let caveat = if list.items.is_empty() {
        "no submission was in flight, so another program may have lost the device"
    } else if device.markers().is_none() {
        "this work was submitted and not known to be done, so any of it may be the cause; SHADERDUMP_FLAGS=vulkan_markers narrows it down"
    } else if has_suspect(WorkStatus::Unknown) {
        "some of this work has no marker, or is in a command buffer for simultaneous use, so it may have finished or not begun"
    } else if has_suspect(WorkStatus::NotStarted) {
        "no marked work was running: the GPU stopped before the work that is named, such as in a copy or a wait"
    } else {
        return;
    };
    crash.add_note(caveat);
}
