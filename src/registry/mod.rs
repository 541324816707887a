//! One compiler's state, and where its shaders begin.

// Each group imports only from the groups below it.
mod access;
mod hosting;

mod state;

mod function_list;

pub use hosting::RunGuard;
pub use state::Registry;
