//! `make demo-team`: plays a user's day on a team's server, and exits.

fn main() {
    println!(
        "Starting an issuer, a server, a connector and a scripted model, in a temporary folder.\n"
    );
    end_to_end::story::play(|line| println!("- {line}"));
}
