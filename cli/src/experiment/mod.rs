//! Running a user's command, and searching by its results.

// Each group imports only from the groups below it.
pub mod bisect;
pub mod check;
pub mod harvest;
pub mod reduce;
pub mod replay;

pub mod rerun;

pub mod vulkan;

mod scratch;

pub mod launch;
pub mod narrow;
pub mod parallel;
pub mod pass;
pub mod trials;

pub mod odds;
