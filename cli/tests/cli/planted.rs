//! Finds the test compiler, `examples/planted.rs`.

use std::path::{Path, PathBuf};

/// `cargo test` builds it, unless it is told to build one test target alone.
pub fn program() -> PathBuf {
    let name = format!("planted{}", std::env::consts::EXE_SUFFIX);
    let path = Path::new(env!("CARGO_BIN_EXE_shaderdump")).with_file_name("examples").join(name);
    assert!(path.is_file(), "first run `cargo build -p shaderdump-cli --example planted`");
    path
}
