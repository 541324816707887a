//! [`Budget`], which keeps the analysis about linear in the size of the module.

use crate::Module;
use std::cell::Cell;

/// The steps that are left for walks, whose total could otherwise grow with the square of the size.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new(module: &Module) -> Self {
        Self(Cell::new(200_000 + 16 * module.words.len()))
    }

    /// Returns whether `steps` were left.
    pub fn spend(&self, steps: usize) -> bool {
        let left = self.0.get();
        self.0.set(left.saturating_sub(steps));
        steps <= left
    }
}
