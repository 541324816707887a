//! What the library does for a host, seen through its API, its notices and its files.
#![cfg(all(feature = "macros", not(shaderdump_off), any(debug_assertions, feature = "release")))]

mod crashes;
#[cfg(windows)]
mod debug_output;
mod dumps;
mod environment;
mod exact;
mod failure_folders;
mod failures;
mod folders;
#[cfg(target_os = "linux")]
mod forks;
#[cfg(target_os = "linux")]
mod full_disk;
mod function_list;
mod history;
mod host_state;
mod hostile_names;
mod overrides;
mod parts;
mod printers;
mod properties;
mod recovery;
mod registry;
mod reuse;
mod secrets;
mod settings_file;
mod statistics;
mod steering;
mod streams;
mod support;
mod tasks;
#[cfg(unix)]
mod users;
mod verifying;
