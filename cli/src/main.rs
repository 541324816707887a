fn main() -> std::process::ExitCode {
    shaderdump_cli::main()
}
