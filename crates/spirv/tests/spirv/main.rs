//! Reading and listing SPIR-V. Id matching is tested with the diffs that use it, in `cli/tests`.

mod listing;
mod spirv_dis;
mod support;
