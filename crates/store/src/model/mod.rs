//! One compile in memory, whichever trace it was read from.
//!
//! A [`Shader`](shader::Shader) holds the [`Step`](step::Step)s of a compile. An
//! [`InFlight`](in_flight::InFlight) adds what the running files say of a compile that has not
//! ended, and `liveness` tells whether such a compile crashed or still runs. `ending` is about
//! the processes as a whole.

pub mod ending;
pub mod in_flight;
pub mod liveness;
pub mod shader;
pub mod step;
