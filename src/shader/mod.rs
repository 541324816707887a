//! The public handles: a shader, its stages, its passes and their printers.
//!
//! They are thin. Each method tests a [`Slot`](crate::gate::Slot) inline, and calls into
//! [`compile`](crate::compile) only if something is switched on.

#[doc(hidden)]
pub mod foreign;
mod guards;
mod handle;
mod outcome;
mod panic_hook;
mod pass;
mod printer;
#[doc(hidden)]
pub mod sources;
mod stage;
mod tasks;
mod verified;

pub use guards::{LentPass, LentStage, PassName, no_context};
pub use handle::Shader;
pub use outcome::{PassOutcome, PassResult};
pub use panic_hook::install_panic_hook;
pub use pass::{Pass, Passes};
pub use printer::{
    Boxed, ByClone, ByClosure, ByContext, ByDebug, ByDisplay, Print, Printed, Printer,
};
pub use stage::Stage;
pub use tasks::{Entered, Instrumented};
pub use verified::{Verified, VerifiedWithContext};
