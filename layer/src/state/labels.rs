//! The debug labels that are open in a command buffer or a queue.

use std::sync::Arc;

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
