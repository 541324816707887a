//! The library as a host's build sees it: every build, stripping, `panic = "abort"` and C.
#![cfg(target_os = "linux")]

mod builds;
mod c_interface;
mod project;
mod stripping;

// Compiled here too, so that clippy and rustfmt see them.
#[path = "host/shapes.rs"]
mod shapes;
#[path = "host/snippet.rs"]
mod snippet;

#[test]
fn the_snippet_and_the_shapes_run_in_this_build() {
    snippet::run();
    shapes::run();
}
