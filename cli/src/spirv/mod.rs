//! Reading SPIR-V.

pub mod listing;
