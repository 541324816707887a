//! `shaderdump-pipeline`: builds a saved pipeline on the local driver, and never runs it.

fn main() -> std::process::ExitCode {
    shaderdump_layer::rebuild::main()
}
