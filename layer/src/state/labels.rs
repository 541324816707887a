//! The debug labels that are open in a command buffer or a queue.

use std::sync::Arc;

const MAX_DEPTH: usize = 32;
const MAX_LABEL_CHARS: usize = 80;

/// Such as `frame > shadows`.
pub(crate) type Path = Arc<str>;

#[derive(Default)]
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
        self.path().map(|outer| format!("{outer} > {label}")).unwrap_or(label).into()
    }

    pub(crate) fn begin(&mut self, label: &str) {
        if self.open.len() < MAX_DEPTH {
            self.open.push(self.with(label));
        } else {
            self.too_deep += 1;
        }
    }

    pub(crate) fn end(&mut self) {
        match self.too_deep {
            0 => _ = self.open.pop(),
            _ => self.too_deep -= 1,
        }
    }
}
