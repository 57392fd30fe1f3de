//! The server as an ordinary program, for systems on which the tests have no Node. After `-c` it only prints a word.

fn main() -> std::io::Result<()> {
    if let [_, flag, text] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "-c"
    {
        println!("{text}");
        return Ok(());
    }
    for line in std::io::stdin().lines() {
        if let Some(answer) = components::protocol::answer(line?.as_bytes()) {
            println!("{answer}");
        }
    }
    Ok(())
}
