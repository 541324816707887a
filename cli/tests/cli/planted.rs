//! Finds the compilers in the `examples` folders.

use std::path::{Path, PathBuf};

/// `cargo test --workspace` builds it, unless it is told to build one test target alone.
pub fn example(name: &str) -> PathBuf {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let path = Path::new(env!("CARGO_BIN_EXE_shaderdump")).with_file_name("examples").join(file);
    assert!(path.is_file(), "first run `cargo build --workspace --example {name}`");
    path
}

pub fn program() -> PathBuf {
    example("planted")
}
