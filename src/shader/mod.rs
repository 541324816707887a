//! The public handles: a shader, its stages, its passes and their printers.
//!
//! They are thin. Each method tests a [`Slot`](crate::gate::Slot) inline, and calls into
//! [`compile`](crate::compile) only if something is switched on.

mod current;
mod handle;
mod macro_support;
mod pass;
mod printer;
mod stage;

pub use current::{Entered, Instrumented, install_panic_hook};
pub use handle::Shader;
pub use macro_support::{LentPass, LentStage, PassName, foreign, no_context, sources};
pub use pass::{Pass, PassOutcome, PassResult, Passes};
pub use printer::{
    Boxed, ByClone, ByClosure, ByContext, ByDebug, ByDisplay, Print, Printed, Printer, Verified,
    VerifiedWithContext,
};
pub use stage::Stage;
