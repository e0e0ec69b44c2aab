//! `make demo-console` serves the console with sample data until Enter is pressed. With a folder as
//! its argument, it is `make screenshots`.

use end_to_end::json;
use end_to_end::showcase::{Showcase, USERS};

fn main() {
    println!("Starting a server with a real OpenCode and a scripted model, in a temporary folder.");
    let Showcase {
        server, sessions, ..
    } = &Showcase::start();
    if let Some(folder) = std::env::args().nth(1) {
        let given = json!({"sessions": sessions, "folder": folder});
        println!("{}", server.in_browser("screenshots", given));
        return;
    }

    println!(
        "\nThe operator's link, which works once:\n  {}",
        server.cli("console -q").ok()
    );
    println!("\nOr sign in at {} with a token:", server.url);
    println!("  {:10} {}", "operator", server.token());
    for name in USERS {
        println!("  {name:10} {}", server.user(name).token);
    }
    println!("\nThe model echoes what it is told. Press Enter to stop.");
    std::io::stdin().lines().next();
}
