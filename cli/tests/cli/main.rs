//! The command, run as a program on folders that the library really wrote.

mod browser;
mod report;
mod support;
