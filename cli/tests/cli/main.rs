//! The command, run as a program on folders that the library really wrote.

mod browsing;
mod conventions;
mod diff;
mod measuring;
mod released;

mod bisect;
mod clean;
mod planted;
mod run;
mod support;
