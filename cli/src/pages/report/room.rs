//! Counts the bytes that a page may still grow by.

use crate::pages::shell::embedded_size;
use serde::Serialize;

/// Each method gives `None`, and takes nothing, if there is not enough.
pub struct Room(pub u64);

impl Room {
    pub fn take(&mut self, bytes: u64) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }

    pub fn take_for(&mut self, value: &impl Serialize) -> Option<()> {
        self.take(embedded_size(value))
    }
}
