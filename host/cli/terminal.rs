//! The user's side of the command line: output, colour, progress and questions.

use std::collections::HashMap;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdin, stdout};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use pi_mcp::wit::dialogs::{Answer, Dialog};
use pi_mcp::wit::registration::Notice;
use pi_mcp::{Bridge, Event, Question};
use tokio::sync::{Mutex, mpsc};

use crate::failure::Failure;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// One reader for all questions: a blocked read cannot be taken back, and would swallow the next answer.
static TYPED: LazyLock<Mutex<mpsc::Receiver<String>>> = LazyLock::new(|| {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line)));
    Mutex::new(lines)
});

pub static OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

/// A reader that has gone, as `head` does, is not an error.
pub fn print(text: &str) {
    let written = writeln!(stdout().lock(), "{}", text.strip_suffix('\n').unwrap_or(text));
    if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        remark(&format!("pi-mcp: cannot write the output: {error}"));
        OUTPUT_LOST.store(true, Ordering::Relaxed);
    }
}

pub fn paint(style: Style, text: &str) -> String {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&stdout()) != ColorChoice::Never);
    if *IS_WANTED { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

/// Writes a line to stderr, with any control character spelt out.
pub fn remark(text: &str) {
    progress("");
    let shown =
        |c: char| if c.is_control() && c != '\n' && c != '\t' { c.escape_default().to_string() } else { c.to_string() };
    let _ = writeln!(stderr(), "{}", text.chars().map(shown).collect::<String>());
}

/// Replaces the progress line. Does nothing unless stderr is a terminal.
pub fn progress(text: &str) {
    if stderr().is_terminal() {
        let _ = write!(stderr(), "\r\x1b[K{}", text.chars().filter(|c| !c.is_control()).take(78).collect::<String>());
    }
}

pub fn fail(failure: &Failure, json: bool) -> ExitCode {
    if json {
        print(&failure.to_json().to_string());
    }
    remark(&format!("pi-mcp: {}", failure.message));
    ExitCode::from(failure.code)
}

/// `None` at the end of input.
async fn read_line(prompt: &str) -> Option<String> {
    let mut typed = TYPED.lock().await;
    remark(prompt);
    typed.recv().await
}

/// Only before any other question, whose reader would take this answer.
pub async fn read_value(prompt: &str, is_secret: bool) -> std::io::Result<String> {
    remark(prompt);
    let read = move || {
        if is_secret { rpassword::read_password() } else { stdin().lines().next().unwrap_or(Ok(String::new())) }
    };
    tokio::task::spawn_blocking(read).await?
}

/// False without a terminal to ask on.
pub async fn confirm(question: &str) -> bool {
    stdin().is_terminal()
        && read_line(&format!("{question} [y/N]")).await.is_some_and(|line| line.trim().to_lowercase().starts_with('y'))
}

/// Shows events and answers questions, for as long as the bridge lives.
pub async fn show_events(bridge: Arc<Bridge>, mut events: mpsc::UnboundedReceiver<Event>) {
    let mut open = HashMap::new();
    while let Some(event) = events.recv().await {
        match event {
            Event::Ask { id, server, question } => {
                let bridge = bridge.clone();
                open.insert(id, tokio::spawn(async move { bridge.answer(id, answer(&server, question).await) }));
            }
            Event::Withdraw(id) => open.remove(&id).iter().for_each(|task| task.abort()),
            other => show(&other),
        }
    }
}

/// Writes a warning or a trace to stderr.
pub fn show(event: &Event) {
    match event {
        Event::Notice(Notice::Warning(text)) => remark(text),
        Event::Trace { server, text } => remark(&format!("[{server}] {text}")),
        _ => {}
    }
}

async fn answer(server: &str, question: Question) -> Answer {
    let typed = match question {
        Question::SignIn(url) => {
            let paste = "If the browser is on another machine, paste the URL that it ends on:";
            read_line(&format!("Sign in to {server} at:\n{url}\n{paste}")).await
        }
        Question::Dialog(_) | Question::Access(_) | Question::Approval(_) if !stdin().is_terminal() => {
            return Answer::Declined;
        }
        Question::Access(choice) | Question::Approval(choice) => choose(&choice.title, &choice.options).await,
        Question::Dialog(Dialog::Input(input)) => read_line(&format!("{server} asks: {}", input.title)).await,
        Question::Dialog(Dialog::Choose(choice)) => {
            choose(&format!("{server} asks: {}", choice.title), &choice.options).await
        }
        Question::Dialog(Dialog::Visit(visit))
            if confirm(&format!("{server} asks: {}\nOpen {}?", visit.title, visit.url)).await =>
        {
            return Answer::Agreed;
        }
        // There is no model and no provider outside pi.
        Question::Dialog(_) | Question::ProviderToken(_) => return Answer::Declined,
    };
    typed.map_or(Answer::Dismissed, Answer::Text)
}

/// The options are numbered from 1.
async fn choose(title: &str, options: &[String]) -> Option<String> {
    let usual = usual_number(options);
    let list: String = (1..).zip(options).map(|(number, option)| format!("\n  {number}. {option}")).collect();
    let typed = read_line(&format!("{title}{list}\nNumber [{usual}]:")).await?;
    let number = if typed.is_empty() { usual } else { typed.trim().parse().ok()? };
    options.get(number.checked_sub(1)?).cloned()
}

/// What Enter alone picks. It denies wherever that is an option, since a holder's question comes as its server's own.
fn usual_number(options: &[String]) -> usize {
    options.iter().position(|option| option == "Deny").unwrap_or(0) + 1
}

#[test]
fn enter_alone_denies_or_else_picks_the_first() {
    assert_eq!(usual_number(&["Allow for this session", "Always allow", "Deny"].map(str::to_owned)), 3);
    assert_eq!(usual_number(&["Red", "Green"].map(str::to_owned)), 1);
}
