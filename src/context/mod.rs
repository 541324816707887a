//! What the compiles of one registry share.
//!
//! A [`Setup`] is a snapshot of what the host and the user have set. A [`Context`] is what lasts
//! for the process: where files and notices go, the summed statistics, and the watch over settings
//! that come to nothing.

mod circumstances;
mod failure;
mod setup;
mod shared;
mod sums;
mod tables;
mod watch;

pub use failure::Failure;
pub(crate) use setup::{Hook, Setup};
pub(crate) use shared::Context;
pub(crate) use sums::table_heading;
pub(crate) use tables::{TableRequest, requested_tables};
