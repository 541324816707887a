//! One compiler's state, and where its shaders begin.

// Each group imports only from the groups below it.
mod access;
#[cfg(feature = "capi")]
mod for_c;
#[cfg(feature = "vulkan")]
mod for_layer;
mod hosting;

mod state;

mod declaration;

mod process;

mod function_list;

pub use declaration::Registry;
pub use hosting::RunGuard;
