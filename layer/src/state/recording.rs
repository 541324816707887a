//! What a recorded command buffer holds, as far as the report of a lost device needs it: its draws
//! and dispatches, and the debug labels around them.
//!
//! A label may begin in one command buffer and end in a later one on the same queue. So a
//! [`Recording`] knows only the labels that it began itself, and counts the *outer* labels that it
//! ends. The queue works out at each submission which labels those are.

use super::markers::MarkerSlot;
use super::objects::{BindPoint, BoundPrograms};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// The most pieces of [`Work`] that a recording keeps.
pub(crate) const MAX_WORK: usize = 1 << 14;

/// The contents of a command buffer between `vkBeginCommandBuffer` and `vkEndCommandBuffer`.
///
/// Submissions share the recording, so its labels and programs live as long as a submission does.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) work: Vec<Work>,
    /// Whether work past [`MAX_WORK`] was left out.
    pub(crate) is_truncated: bool,
    /// Where the GPU writes the marks. `None` if the recording has no marks.
    pub(crate) slot: Option<MarkerSlot>,
    /// How many labels of earlier command buffers this recording ends.
    pub(crate) outer_labels_ended: u32,
    /// The labels that this recording leaves open for later command buffers.
    pub(crate) labels_left_open: LabelStack,
    /// Whether the command buffer may be submitted again before it has finished.
    pub(crate) is_simultaneous: bool,
    /// The number of the last submission that holds this recording, or 0.
    pub(crate) latest_submission: AtomicU64,
    /// Whether the command buffer has since been reset or freed. Vulkan forbids that while the
    /// buffer is in flight, so a retired recording has finished.
    pub(crate) is_retired: AtomicBool,
}

impl Recording {
    /// Visits this recording's slot, and the slots of the secondary buffers that it executes.
    pub(crate) fn visit_slots(&self, visit: &mut dyn FnMut(MarkerSlot)) {
        if let Some(slot) = self.slot {
            visit(slot);
        }
        for work in &self.work {
            if let Action::Execute(secondary) = &work.action {
                secondary.visit_slots(visit);
            }
        }
    }
}

/// One entry of a recording. Consecutive draws or dispatches with the same labels, programs and mark
/// share an entry.
pub(crate) struct Work {
    pub(crate) action: Action,
    /// The labels around the work that began in the same recording.
    pub(crate) labels: Option<LabelPath>,
    /// How many labels of earlier command buffers had ended before this work.
    pub(crate) outer_labels_ended: u32,
    /// The work's own mark, or else the mark of the render pass around it.
    pub(crate) mark: Option<u32>,
}

pub(crate) enum Action {
    /// `count` draws, dispatches or ray traces. `command` says what the first of them is. `bound` is
    /// empty for work with no shaders, and `None` if the shaders are not known. With `rebinds`, generated
    /// commands among the work may bind other shaders at that point.
    RunShaders {
        command: &'static str,
        count: u32,
        bound: Option<BoundPrograms>,
        rebinds: Option<BindPoint>,
    },
    /// Shaders that were bound, and that no known command has used.
    Bind(BoundPrograms),
    /// A label that holds no draw or dispatch.
    Label,
    /// `vkCmdExecuteCommands` with one secondary command buffer.
    Execute(Arc<Recording>),
}

pub(crate) const LABEL_SEPARATOR: &str = " > ";
const MAX_LABEL_DEPTH: usize = 32;
const MAX_LABEL_CHARS: usize = 80;

/// Nested labels from the outside in, such as `frame > shadows`.
pub(crate) type LabelPath = Arc<str>;

/// The debug labels that are open in a command buffer or a queue.
#[derive(Clone, Default)]
pub(crate) struct LabelStack {
    /// The whole path at each depth, such as `frame` and then `frame > shadows`.
    open: Vec<LabelPath>,
    /// How many open labels lie deeper than `MAX_LABEL_DEPTH`, and so are only counted. Labels can
    /// pile up, since a command buffer need not end those that it begins.
    too_deep: usize,
}

impl LabelStack {
    /// The path of the innermost open label.
    pub(crate) fn path(&self) -> Option<&LabelPath> {
        self.open.last()
    }

    /// The path that `label` would have inside the open labels.
    pub(crate) fn path_with(&self, label: &str) -> LabelPath {
        let label = String::from_iter(label.chars().take(MAX_LABEL_CHARS));
        match self.path() {
            Some(outer) => format!("{outer}{LABEL_SEPARATOR}{label}").into(),
            None => label.into(),
        }
    }

    /// The path that would be left if the innermost `ended` labels ended.
    pub(crate) fn path_after(&self, ended: u32) -> Option<&LabelPath> {
        self.open.iter().rev().nth((ended as usize).saturating_sub(self.too_deep))
    }

    pub(crate) fn begin(&mut self, label: &str) {
        if self.open.len() < MAX_LABEL_DEPTH {
            self.open.push(self.path_with(label));
        } else {
            self.too_deep += 1;
        }
    }

    /// Ends the innermost label. Returns false if no label was open.
    pub(crate) fn end(&mut self) -> bool {
        if self.too_deep == 0 {
            return self.open.pop().is_some();
        }
        self.too_deep -= 1;
        true
    }

    /// Ends the outer labels that `recording` ends, and begins those that it leaves open.
    pub(crate) fn apply(&mut self, recording: &Recording) {
        for _ in 0..recording.outer_labels_ended {
            if !self.end() {
                break;
            }
        }
        // Each path repeats the path before it, so only the rest is the label.
        let mut label_start = 0;
        for path in &recording.labels_left_open.open {
            self.begin(&path[label_start..]);
            label_start = path.len() + LABEL_SEPARATOR.len();
        }
        self.too_deep += recording.labels_left_open.too_deep;
    }
}
