//! The public handles: a shader, its stages, its passes and their printers.
//!
//! The handles hold little logic. Each method is inlined into the host, where it tests a
//! [`Slot`](crate::gate::Slot) and calls a cold function of [`compile`](crate::compile) only if the
//! slot is filled. So an idle call site costs one test, and a stripped one costs nothing. Keep any
//! other work out of the inlined methods.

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
