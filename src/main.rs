fn main() -> std::process::ExitCode {
    mqttscope::cli::main()
}
