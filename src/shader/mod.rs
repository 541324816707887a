//! One shader's compile: its handle, stages, passes, dumps, overrides and failure.
//!
//! The public types are thin: they test a [`Slot`](crate::gate::Slot) inline and call the cold
//! methods of [`Compile`], which are spread over the files of `live` by topic.

mod artifact;
mod current;
mod failure;
mod handle;
mod live;
mod outcome;
mod panic_hook;
mod pass;
mod printer;
#[doc(hidden)]
pub mod sources;
mod stage;

pub use artifact::{Artifact, bytes, spirv, text};
pub use failure::Failure;
pub use handle::Shader;
pub(crate) use live::{Compile, Context, Hook, Setup};
pub use outcome::{PassOutcome, PassResult};
pub use panic_hook::install_panic_hook;
pub use pass::{LentPass, Pass, PassName, Passes, no_context};
pub use printer::{ByClone, ByClosure, ByContext, ByDebug, ByDisplay, Print, Printed, Printer};
pub use stage::Stage;
