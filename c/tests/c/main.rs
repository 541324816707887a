//! The installed C library, as programs in folders outside the checkout use it.
#![cfg(target_os = "linux")]

mod agreement;
mod builds;
mod dynamic;
mod example;
mod in_c;
mod in_cpp;
mod manual;
mod parity;
mod project;
#[path = "../../../tests/corpus/shared.rs"]
mod shared;
mod stripping;
