//! One compile in memory, whichever files it was read from.

pub mod in_flight;
pub mod liveness;
pub mod shader;
pub mod step;
