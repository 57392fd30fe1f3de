//! The one tool of these servers, `do`, which tries whatever its words say.

pub mod protocol;
#[cfg(target_os = "wasi")]
mod web;

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

static COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn act(words: &[String]) -> Result<String, String> {
    attempt(&words.iter().map(String::as_str).collect::<Vec<_>>()).map_err(|error| error.to_string())
}

fn attempt(words: &[&str]) -> Result<String, Box<dyn Error>> {
    match *words {
        ["echo", text] => return Ok(text.to_owned()),
        ["count"] => return Ok(format!("count {}", COUNT.fetch_add(1, Ordering::Relaxed) + 1)),
        ["args"] => return Ok(serde_json::to_string(&std::env::args().skip(1).collect::<Vec<_>>())?),
        ["env"] => return Ok(std::env::vars().collect::<serde_json::Value>().to_string()),
        ["read", path] => return Ok(fs::read_to_string(path)?),
        ["list", path] => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            return Ok(names.collect::<std::io::Result<Vec<_>>>()?.join(" "));
        }
        #[cfg(target_os = "wasi")]
        ["fetch", url] => return web::fetch(url, None),
        #[cfg(target_os = "wasi")]
        ["fetch", url, body] => return web::fetch(url, Some(body)),
        ["write", path, text] => fs::write(path, text)?,
        ["mkdir", path] => fs::create_dir_all(path)?,
        ["remove", path] => fs::remove_file(path)?,
        ["remove-all", path] => fs::remove_dir_all(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["link", from, to] => fs::hard_link(from, to)?,
        ["touch", path] => fs::File::open(path)?.set_modified(std::time::UNIX_EPOCH)?,
        ["connect", address] => drop(std::net::TcpStream::connect(address)?),
        ["hold", mebibytes] => drop(black_box(vec![1u8; mebibytes.parse::<usize>()? << 20])),
        ["spin"] => loop {
            black_box(());
        },
        ["panic", text] => panic!("{text}"),
        _ => return Err("no such action".into()),
    }
    Ok("done".into())
}
