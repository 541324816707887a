//! The command, run as a program on folders that the library really wrote.

mod bisect;
mod clean;
mod planted;
mod run;
mod support;
