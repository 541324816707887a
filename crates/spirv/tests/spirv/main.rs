//! Reading and listing SPIR-V. Id matching is tested with the diffs that use it, in `cli/tests`.

mod flow;
mod listing;
#[path = "../../../../tests/corpus/shared.rs"]
mod shared;
mod spirv_dis;
mod support;
mod undefined;
