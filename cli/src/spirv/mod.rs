//! Reading SPIR-V.

pub mod lines;
pub mod listing;
