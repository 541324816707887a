//! The layer between a loader and a driver: first a double of both, then lavapipe.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod app;
mod applications;
mod compiles;
mod corpus;
mod double;
mod harmless;
mod losses;
mod on_lavapipe;
mod replays;
mod rig;
#[allow(dead_code)]
#[path = "../../../tests/corpus/shared.rs"]
mod shared;
