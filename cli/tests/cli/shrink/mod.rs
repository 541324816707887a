//! The engines of `reduce`, with closures for judges.

mod search;
mod spirv;
mod text;
