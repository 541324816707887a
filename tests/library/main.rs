//! What the library does for a host, seen through its API, its notices and its files.
#![cfg(all(feature = "macros", not(shaderdump_off), any(debug_assertions, feature = "release")))]

mod crashes;
#[cfg(windows)]
mod debug_output;
mod dumps;
mod environment;
mod failures;
mod folders;
#[cfg(target_os = "linux")]
mod forks;
#[cfg(target_os = "linux")]
mod full_disk;
mod function_list;
mod hostile_names;
mod overrides;
mod properties;
mod registry;
mod settings_file;
mod statistics;
mod steering;
mod streams;
mod support;
#[cfg(unix)]
mod users;
