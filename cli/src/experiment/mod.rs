//! Running a user's command, and searching by its results.

pub mod harvest;
pub mod launch;
