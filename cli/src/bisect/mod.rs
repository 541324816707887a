//! Finds the optional pass that makes a command fail.
//!
//! The user has a command, such as a test, that runs an instrumented compiler and fails. We cannot
//! see why, but through the compiler's settings we can switch off any optional pass in any shader.
//! So we run the command under many [`Plan`]s, each of which says which passes run, and watch how it
//! ends. Here a *run* is one execution of the command, unless it says "run of a pass". A run is *good* if it exits with 0, and *bad* if it ends as the unchanged command did. A run that
//! fails in some *other* way says nothing, since skipping a pass may itself break the compiler.
//!
//! For example, take 200 shaders with 20 optional passes each, where `fold:3` miscompiles `blur`:
//!
//! 1. With no change the command is bad, and with all optional passes off it is good.
//! 2. Eight runs halve the shaders, and show that `blur` decides the result.
//! 3. Five runs halve the `PASS_LIMIT` of `blur`: 10 is good and 11 is bad. Pass 11 is `fold:3`.
//! 4. `fold:3` is confirmed: with the limit at 11, seven fresh runs with `SKIP=fold:3` are good, and
//!    seven without it are bad.
//! 5. Seven more runs show that `SKIP=fold:3` alone avoids the failure, so the user is told that.
//!
//! Two invariants hold, whatever the command does:
//!
//! - A binary search alone never names a pass, because one lucky run would mislead it. A pass is named
//!   only if two plans that differ in nothing but skipping that pass end differently in fresh runs.
//! - Where that cannot be shown, the result is [`SearchResult::CannotTell`], with the shaders and
//!   passes that remain.
//!
//! | Module | Job |
//! |---|---|
//! | `search` | steps 1 to 3, and what to do when a step was misled |
//! | `confirm` | steps 4 and 5 |
//! | `trials` | how many runs it takes to believe a result, when the command may be flaky |
//! | `narrow` | a binary search that gets past points where the command fails in another way |
//! | `plan` | which passes one run has, as settings |
//! | `observe` | the shaders and passes that the runs list |
//! | `cause` | whether two runs that end alike failed for the same reason |
//! | `runner` | runs the real command under a plan. The tests give [`search`] a model instead |
//! | `result`, `report` | what the search returns, and what the user is shown |

mod cause;
mod confirm;
mod narrow;
mod observe;
mod plan;
mod report;
mod result;
mod runner;
mod search;
mod trials;

pub use observe::{Compile, Observation};
pub use plan::{Plan, Rule, Shaders};
pub use report::{BisectReport, BisectVerdict, Effect, FoundPass, RemainingRange, Skips};
pub use result::{GuiltyPass, SearchResult, Uncertainty, WorkaroundResult};
pub use runner::CommandRunner;
pub use search::{Options, search};
