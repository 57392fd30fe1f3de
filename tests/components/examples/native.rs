//! The server as an ordinary program, for systems on which the tests have no Node.

fn main() -> std::io::Result<()> {
    for line in std::io::stdin().lines() {
        if let Some(answer) = components::protocol::answer(line?.as_bytes()) {
            println!("{answer}");
        }
    }
    Ok(())
}
