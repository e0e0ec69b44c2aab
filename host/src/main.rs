//! The `chamberlain` command.

fn main() -> std::process::ExitCode {
    chamberlain::main()
}
