//! The Vulkan layer, and the pipelines that it saves. Both of its programs are built apart from the
//! command, since they hold the library with everything on.

mod layer;
mod pipeline;
mod places;

pub use layer::enable_layer;
pub use pipeline::Pipeline;
pub use places::pipeline_builder;
