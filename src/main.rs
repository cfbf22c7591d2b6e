fn main() -> std::process::ExitCode {
    mqttscope::run_command_line()
}
