//! The example compiler as a program, on its own shaders and on Vello's.

mod examples;
mod known_cost;
mod steering;
#[path = "../corpus/vello.rs"]
mod vello;
mod workbench;
