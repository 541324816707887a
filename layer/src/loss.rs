//! Writes the crash folder of a lost device.
//!
//! The tracker is given its markers only now, and only for work that was submitted. So none has
//! expired, however old its command buffer is, and none names work that the GPU never got.

use crate::capture::shown_name;
use crate::settings::DUMPS;
use crate::settings::contained;
use crate::state::device::Device;
use crate::state::markers::{Markers, Standing};
use crate::state::objects::{Bound, Built};
use crate::state::recording::{Action, MAX_WORK, Recording};
use crate::state::recording::{Labels, SEPARATOR};
use crate::state::submissions::{MAX_SUBMISSIONS, Submission, Submitted};
use ash::vk;
use shaderdump::gpu::{CrashTracker, Progress, ShaderId, TrackerOptions};
use shaderdump::{bytes, text};
use shaderdump_format::pipeline::DESCRIPTION_LABEL;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

/// The report names this many pieces of work, and `in-flight.txt` all of them.
const MAX_REPORTED: usize = 200;
const SHADERS_PER_MARKER: usize = 64;
const MAX_PATH_CHARS: usize = 120;
const IN_FLIGHT_FILE: &str = "in-flight.txt";

/// One piece of work in flight.
struct Item {
    /// What it does, then where it is.
    title: String,
    frame: u64,
    bound: Option<Bound>,
    standing: Standing,
    /// A label that holds no draw or dispatch.
    is_label: bool,
}

#[derive(Default)]
struct Survey {
    items: Vec<Item>,
    notes: BTreeSet<String>,
}

/// Where a recording was submitted.
struct Place<'a> {
    submission: &'a Submission,
    title: &'a str,
    labels: Vec<&'a str>,
    outer_labels: Option<&'a Labels>,
    /// That of the render pass around a secondary buffer.
    standing: Standing,
    /// It may run more than once, so its marks may be those of another time.
    is_ambiguous: bool,
}

/// Gives `result` back. If it says that the device is lost, the folder is written first, and other
/// threads that learn of the loss wait for that.
pub(crate) fn checked(device: &Device, call: &str, result: vk::Result) -> vk::Result {
    if result == vk::Result::ERROR_DEVICE_LOST {
        device.loss.call_once(|| _ = contained(|| report(device, call)));
    }
    result
}

/// Deep labels must leave room in a marker's name for what they hold.
fn innermost(path: &str) -> String {
    match path.char_indices().rev().nth(MAX_PATH_CHARS) {
        Some((at, _)) => format!("...{}", &path[at..]),
        None => path.to_owned(),
    }
}

fn name_of(built: &Built) -> String {
    let name = built.name.lock().clone();
    if name.is_empty() { built.program.description.name.clone() } else { name }
}

impl Survey {
    fn of(device: &Device) -> Self {
        let (mut survey, markers) = (Self::default(), device.markers());
        let mut all = Vec::new();
        for queue in device.flight.lock().queues.values() {
            all.extend(queue.submissions.iter().map(|it| (queue.name.clone(), it.clone())));
            if queue.has_forgotten {
                survey.notes.insert(format!(
                    "only the last {MAX_SUBMISSIONS} submissions of a queue are known"
                ));
            }
        }
        all.sort_by_key(|(_, submission)| submission.number);
        let mut times = BTreeMap::<*const Recording, usize>::new();
        for Submitted { recording, .. } in all.iter().flat_map(|(_, it)| it.pending()) {
            *times.entry(Arc::as_ptr(recording)).or_default() += 1;
        }
        for (queue, submission) in &all {
            for Submitted { name, recording, outer_labels, has_fresh_marks } in submission.pending()
            {
                let buffer = if name.is_empty() { String::new() } else { format!("{name}, ") };
                let place = Place {
                    submission,
                    title: &format!("{buffer}submission {} to queue {queue}", submission.number),
                    labels: Vec::from_iter(submission.labels.as_deref()),
                    standing: Standing::Unknown,
                    outer_labels: Some(outer_labels),
                    is_ambiguous: !has_fresh_marks || times[&Arc::as_ptr(recording)] > 1,
                };
                survey.add(recording, &place, markers.as_deref());
                if recording.work.is_empty() {
                    survey.push(
                        "no draw or dispatch".to_owned(),
                        &place,
                        None,
                        Standing::Unknown,
                        true,
                    );
                }
            }
        }
        survey
    }

    fn add(&mut self, recording: &Recording, place: &Place<'_>, markers: Option<&Markers>) {
        if recording.is_cut {
            self.notes.insert(format!(
                "only the first {MAX_WORK} pieces of work in a command buffer are known"
            ));
        }
        let reached = markers.zip(recording.slot).filter(|_| !place.is_ambiguous);
        let reached = reached.map(|(markers, slot)| markers.read(slot));
        for work in &recording.work {
            let marked = reached.zip(work.mark).map(|(reached, mark)| reached.standing_of(mark));
            let standing = marked.unwrap_or(place.standing);
            let outer = place.outer_labels.and_then(|outer| outer.path_after(work.outer_ends));
            let own = outer.into_iter().chain(&work.labels).map(|path| &**path);
            let labels = place.labels.iter().copied().chain(own).collect();
            let place = Place { labels, standing, outer_labels: None, ..*place };
            match &work.action {
                Action::Execute(secondary) => {
                    let is_ambiguous = place.is_ambiguous || secondary.is_simultaneous;
                    self.add(secondary, &Place { is_ambiguous, ..place }, markers)
                }
                Action::Label => self.push("a label".to_owned(), &place, None, standing, true),
                Action::Run { command, count, bound } => {
                    let more =
                        if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
                    let names = Vec::from_iter(
                        bound.iter().flat_map(|all| all.iter()).map(|it| name_of(it)),
                    );
                    let with = if names.is_empty() {
                        "unknown shaders".to_owned()
                    } else {
                        names.join(" + ")
                    };
                    self.push(
                        format!("{command}{more} with {with}"),
                        &place,
                        bound.clone(),
                        standing,
                        false,
                    );
                }
            }
        }
    }

    fn push(
        &mut self,
        what: String,
        place: &Place<'_>,
        bound: Option<Bound>,
        standing: Standing,
        is_label: bool,
    ) {
        let labels = if place.labels.is_empty() {
            String::new()
        } else {
            innermost(&place.labels.join(SEPARATOR)) + ": "
        };
        let title = format!("{labels}{what}, in {}", place.title);
        self.items.push(Item { title, frame: place.submission.frame, bound, standing, is_label });
    }

    /// What was running or may have been. If that is nothing, the GPU stopped before the next mark.
    fn suspects(&self) -> Vec<&Item> {
        let with = |standing| self.items.iter().filter(move |item| item.standing == standing);
        let mut suspects = Vec::from_iter(with(Standing::Running));
        let is_marked = self.items.iter().any(|item| item.standing != Standing::Unknown);
        suspects.extend(with(Standing::Unknown).filter(|item| !item.is_label));
        if suspects.is_empty() {
            suspects.extend(with(Standing::Waiting).take(1));
        }
        if !is_marked || suspects.is_empty() {
            suspects.extend(with(Standing::Unknown).filter(|item| item.is_label));
        }
        suspects
    }

    fn listing(&self) -> String {
        self.items.iter().fold(String::new(), |mut listing, item| {
            let standing = match item.standing {
                Standing::Finished => "finished",
                Standing::Running => "running",
                Standing::Waiting => "not started",
                Standing::Unknown => "in flight",
            };
            _ = writeln!(
                listing,
                "{standing:12}{}",
                shaderdump_format::text::one_line(&item.title)
            );
            listing
        })
    }
}

fn add_shaders(
    tracker: &CrashTracker,
    built: &Built,
    notes: &mut BTreeSet<String>,
) -> Vec<ShaderId> {
    let (program, mut ids) = (&built.program, Vec::new());
    let label = format!(
        "{DESCRIPTION_LABEL}-{}",
        program.description.variant.as_deref().unwrap_or_default()
    );
    for (stage, code) in program.stages() {
        let Some(code) = code else {
            notes.insert(format!("the code of {} is not known", shown_name(stage)));
            continue;
        };
        let id = tracker.add_shader(&shown_name(stage), &stage.label, bytes("spv", &code.bytes));
        tracker.add_product(id, &label, text("json", &program.json()));
        ids.push(id);
    }
    ids
}

fn report(device: &Device, call: &str) {
    // The marks are read first, as some drivers keep running.
    let survey = Survey::of(device);
    let (info, mut notes) = (&device.info, survey.notes.clone());
    static TRACKER: OnceLock<CrashTracker> = OnceLock::new();
    let tracker = TRACKER.get_or_init(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.file_stem().unwrap_or_default().to_string_lossy();
        let name = if info.application.is_empty() { &program } else { info.application.as_str() };
        CrashTracker::start(
            &DUMPS,
            TrackerOptions::new(name, &info.application_version.to_string())
                .frames(2 * MAX_REPORTED),
        )
    });
    tracker.describe("device", &info.name);
    tracker.describe("driver", &info.driver);

    let suspects = survey.suspects();
    let last_finished = survey.items.iter().rfind(|item| item.standing == Standing::Finished);
    let mut known = BTreeMap::<*const Built, Vec<ShaderId>>::new();
    let mut shaders_of = |item: &Item| {
        let mut of_one = |built: &Arc<Built>| {
            let add = || add_shaders(tracker, built, &mut notes);
            known.entry(Arc::as_ptr(built)).or_insert_with(add).clone()
        };
        Vec::from_iter(item.bound.iter().flat_map(|all| all.iter()).flat_map(&mut of_one))
    };
    let mark = |item: &Item, shaders: &[ShaderId]| {
        tracker.go_to_frame(item.frame);
        tracker.marker(&item.title, shaders)
    };
    let finished = last_finished.map(|item| mark(item, &shaders_of(item)));
    let mut progress = finished.into_iter().fold(Progress::default(), Progress::finished);
    let (mut named, mut all) = (BTreeSet::new(), BTreeSet::new());
    for (at, item) in suspects.iter().enumerate() {
        let shaders = shaders_of(item);
        if at < MAX_REPORTED {
            progress = progress.unfinished(mark(item, &shaders));
            named.extend(shaders.iter().take(SHADERS_PER_MARKER).copied());
        }
        all.extend(shaders);
    }
    // Only the shaders that a marker names are saved, and the guilty one may be among the rest.
    for shaders in Vec::from_iter(all.difference(&named).copied()).chunks(SHADERS_PER_MARKER) {
        progress = progress
            .unfinished(tracker.marker(format_args!("more work in {IN_FLIGHT_FILE}"), shaders));
    }
    let is_unsure = suspects.iter().any(|item| item.standing == Standing::Unknown);
    let progress = progress.only_in_flight(is_unsure);
    tracker.go_to_frame(device.flight.lock().frame);

    let crash = tracker.device_lost(format_args!("{call} gave VK_ERROR_DEVICE_LOST"), progress);
    crash.add_file(IN_FLIGHT_FILE, survey.listing().as_bytes());
    if suspects.len() > MAX_REPORTED {
        notes.insert(format!(
            "{} more pieces of work are only in {IN_FLIGHT_FILE}",
            suspects.len() - MAX_REPORTED
        ));
    }
    let doubt = match device.markers() {
        _ if survey.items.is_empty() => {
            "no submission was in flight, so another program may have lost the device"
        }
        None => {
            "this work was submitted and not known to be done, so any of it may be the cause; SHADERDUMP_FLAGS=vulkan_markers narrows it down"
        }
        Some(_) if is_unsure => {
            "some of this work has no marker, or is in a command buffer for simultaneous use, so it may have finished or not begun"
        }
        Some(_) if suspects.iter().any(|item| item.standing == Standing::Waiting) => {
            "no marked work was running: the GPU stopped before the work that is named, such as in a copy or a wait"
        }
        Some(_) => "",
    };
    notes
        .iter()
        .map(String::as_str)
        .chain([doubt])
        .filter(|it| !it.is_empty())
        .for_each(|note| crash.add_note(note));
}
