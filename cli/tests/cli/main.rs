//! The command, run as a program on folders that the library really wrote.

mod backups;
mod bisect;
mod browser;
mod browsing;
mod chromium;
mod clean;
mod contained;
mod conventions;
mod crash;
mod diff;
mod endings;
mod failure_folders;
mod fuzzed;
mod groups;
mod import;
mod jobs;
mod judging;
mod kills;
mod locate;
mod locate_slang;
mod measuring;
mod parts;
mod planted;
mod record;
mod released;
mod report;
mod rerun;
mod run;
#[path = "../../../tests/corpus/shared.rs"]
mod shared;
mod simulation;
mod spirv;
mod support;
mod waves;
