//! Runs the snippet and the shapes, and prints what this build holds.

mod shapes;
mod snippet;

use shaderdump::{DebugFlag, Shader, registry};

fn main() {
    snippet::run();
    shapes::run();
    let (size, flag) = (size_of::<Shader>(), registry().flag(DebugFlag::DUMPS));
    println!("handle={size} flag={flag} configuration={}", registry().version().configuration);
}
