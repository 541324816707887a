//! Running a user's command, and searching by its results.

// Each group imports only from the groups below it.
pub mod bisect;
pub mod harvest;
pub mod shrink;

pub mod launch;
pub mod narrow;
pub mod pass;
pub mod trials;

pub mod odds;
