//! From a failure to the smallest input and the fewest passes that still show it.
//!
//! [`reproduce`] first runs the input a few times. That tells whether it fails at all, how often,
//! and exactly how, and gives the [`Test`] that every smaller input must pass. [`shrink_input`] then
//! runs the engine that suits the input, and [`fewest_passes`] skips what passes it can.

// Each group imports only from the groups below it.
mod bystanders;
mod input;
mod opening;
mod passes;

mod test;
mod validator;

pub use bystanders::remove_bystanders;
pub use input::{Form, shrink_input};
pub use opening::{Opening, Terms, reproduce};
pub use passes::{Doubt, Passes, fewest_passes};
pub use test::Test;
