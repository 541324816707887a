//! What one command buffer holds, as far as a lost device needs it.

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

pub(crate) const SEPARATOR: &str = " > ";
const MAX_DEPTH: usize = 32;
const MAX_LABEL_CHARS: usize = 80;

/// Such as `frame > shadows`.
pub(crate) type Path = Arc<str>;

#[derive(Clone, Default)]
pub(crate) struct Labels {
    /// The whole path at each depth.
    open: Vec<Path>,
    /// A label may end in another command buffer than it began in, so these can pile up.
    too_deep: usize,
}

impl Labels {
    pub(crate) fn path(&self) -> Option<&Path> {
        self.open.last()
    }

    pub(crate) fn with(&self, label: &str) -> Path {
        let label = String::from_iter(label.chars().take(MAX_LABEL_CHARS));
        self.path().map(|outer| format!("{outer}{SEPARATOR}{label}")).unwrap_or(label).into()
    }

    pub(crate) fn begin(&mut self, label: &str) {
        if self.open.len() < MAX_DEPTH {
            self.open.push(self.with(label));
        } else {
            self.too_deep += 1;
        }
    }

    /// False if none was open.
    pub(crate) fn end(&mut self) -> bool {
        if self.too_deep == 0 {
            return self.open.pop().is_some();
        }
        self.too_deep -= 1;
        true
    }

    /// The path after `ends` labels have ended.
    pub(crate) fn path_after(&self, ends: u32) -> Option<&Path> {
        self.open.iter().rev().nth((ends as usize).saturating_sub(self.too_deep))
    }

    /// Goes on as after a command buffer that ended `ends` of these labels, and left `inner` open.
    pub(crate) fn follow(&mut self, ends: u32, inner: &Self) {
        _ = (0..ends).all(|_| self.end());
        let mut outer = 0;
        for path in &inner.open {
            self.begin(&path[outer..]);
            outer = path.len() + SEPARATOR.len();
        }
        self.too_deep += inner.too_deep;
    }
}
