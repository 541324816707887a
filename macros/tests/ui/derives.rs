use shaderdump::{DebugFlags, DumpTypes, OptionValue, Options};

#[derive(DebugFlags)]
struct NotAnEnum;

#[derive(DebugFlags)]
enum WithData {
    Width(u32),
}

#[derive(DebugFlags)]
enum Twins {
    NoOpt,
    Noopt,
}

#[derive(DebugFlags)]
enum Reserved {
    All,
}

#[derive(DumpTypes)]
enum WrongMark {
    #[shaderdump(changes_code)]
    Cfg,
}

#[derive(DumpTypes)]
enum BadName {
    #[shaderdump(name = "a,b")]
    Cfg,
}

#[derive(Options)]
struct Unnamed(u32);

#[derive(Options)]
struct Generic<T> {
    value: T,
}

#[derive(OptionValue)]
enum Empty {}

fn main() {}
