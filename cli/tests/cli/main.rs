//! The command, run as a program on folders that the library really wrote.

mod browsing;
mod conventions;
mod diff;
mod locate;
mod locate_maps;
mod locate_slang;
mod measuring;
mod released;

mod support;
