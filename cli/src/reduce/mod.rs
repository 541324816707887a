//! From a failure to the smallest input and the fewest passes that still show it.
//!
//! The crate `shaderdump-shrink` proposes smaller inputs, and only needs a yes or a no for each. This
//! module gives that answer by running a compiler, which may be slow or flaky, or fail for some other
//! reason. Take a shader of 2,000 lines that crashes in `dce`:
//!
//! 1. [`reproduce`] compiles the shader a few times. That shows whether it fails at all, how often, how
//!    fast, and exactly how: say in each of four runs, within 50 ms, of signal 11 in `remove_use`. The
//!    outcome is the [`FailureTest`] that every candidate must pass.
//! 2. [`shrink_input`] chooses the reducer for the kind of input, and runs the test on each candidate. A
//!    candidate that compiles, aborts, or crashes elsewhere is rejected. Ten lines are left.
//! 3. [`fewest_passes`] skips optional passes for as long as those ten lines still pass the test.
//!
//! For a stock compiler, [`shrink_build`] takes the place of the last two steps.
//!
//! The test is fixed in the first step, and compares every candidate with the original and never with
//! the candidate before. So the search cannot drift to another bug. Each input that is kept has been
//! seen to fail, so the search can be stopped at any time. A flaky compiler may cause a good candidate
//! to be rejected, which only leaves the result larger. A command that races with itself may cause a bad
//! one to be kept, so [`FailureTest::confirm`] tests the result once more while nothing else runs.

// Each group imports only from the groups below it.
mod build;

mod bystanders;
mod input;
mod passes;
mod spirv_opt;

mod test;

mod site;
mod validity;

pub use build::{BuildProgress, shrink_build};
pub use bystanders::find_bystanders;
pub use input::{InputForm, shrink_input};
pub use passes::{NeededPasses, PassesUnknown, fewest_passes};
pub use test::{FailureTest, ReduceOptions, Reproduction, reproduce};
pub use validity::SpirvVal;
