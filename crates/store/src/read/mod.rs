//! Reads runs and failure folders into the model.

pub mod collection;
pub mod failures;
pub mod index;
pub mod lookup;
pub mod pair;
pub mod paths;
pub mod run;
