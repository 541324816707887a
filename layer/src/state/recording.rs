//! What one command buffer holds, as far as a lost device needs it.

use super::labels::{Labels, Path};
use super::markers::Slot;
use super::objects::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Without markers, draws in a row with one label and one pipeline are one piece of work.
pub(crate) const MAX_WORK: usize = 1 << 14;

pub(crate) enum Action {
    /// A draw or a dispatch, by the name of its first command.
    Run {
        command: &'static str,
        count: u32,
        bound: Option<Bound>,
    },
    /// A label with no draw or dispatch in it.
    Label,
    Execute(Arc<Recording>),
}

pub(crate) struct Work {
    pub(crate) action: Action,
    pub(crate) labels: Option<Path>,
    /// How many labels of earlier command buffers had ended by then.
    pub(crate) outer_ends: u32,
    /// Its own, or that of the render pass around it.
    pub(crate) mark: Option<u32>,
}

/// It is made when recording ends. Submissions share it, so its names last as long as they do.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) work: Vec<Work>,
    /// It had more than [`MAX_WORK`].
    pub(crate) is_cut: bool,
    pub(crate) slot: Option<Slot>,
    /// How many labels of earlier command buffers it ends, and those that it leaves open for later ones.
    pub(crate) outer_ends: u32,
    pub(crate) left_open: Labels,
    /// It may be submitted again before it has finished.
    pub(crate) is_simultaneous: bool,
    /// The number of the last submission that holds it, or 0.
    pub(crate) latest_submission: AtomicU64,
    /// Its command buffer has been reset or freed, which no application does to one in flight.
    pub(crate) is_retired: AtomicBool,
}

impl Recording {
    /// Its own slot, and those of the secondary buffers that it executes.
    pub(crate) fn each_slot(&self, visit: &mut dyn FnMut(Slot)) {
        self.slot.into_iter().for_each(&mut *visit);
        for work in &self.work {
            if let Action::Execute(secondary) = &work.action {
                secondary.each_slot(visit);
            }
        }
    }
}
