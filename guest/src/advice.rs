//! The commands that messages tell the user to run, in pi or in a shell.

use crate::text;
use crate::wit::servers::Surface;

pub fn log_in(surface: Surface, server: &str) -> String {
    match surface {
        Surface::Pi => format!("/mcp login {server}"),
        Surface::Shell | Surface::Serve => format!("pi-mcp auth {server}"),
    }
}

pub fn retry(surface: Surface, server: &str) -> String {
    match surface {
        Surface::Pi => format!("/mcp-reload {server}"),
        Surface::Shell | Surface::Serve => format!("pi-mcp doctor {server} --trace"),
    }
}

pub fn changes(surface: Surface, server: &str) -> String {
    match surface {
        Surface::Pi => format!("/mcp changes {server}"),
        Surface::Shell | Surface::Serve => format!("pi-mcp changes {server}"),
    }
}

pub fn withheld_tool(surface: Surface, server: &str, tool: &str) -> String {
    format!(
        "the tool {} is not as the user accepted it, so it was not called. The user can see the difference with {}",
        text::line(tool, 200),
        changes(surface, server)
    )
}

pub fn consent(surface: Surface) -> &'static str {
    match surface {
        Surface::Pi => "/mcp trust",
        Surface::Shell | Surface::Serve => "pi-mcp trust",
    }
}

pub fn secret(surface: Surface, server: &str) -> String {
    match surface {
        Surface::Pi => format!("/mcp secret {server}"),
        Surface::Shell | Surface::Serve => format!("pi-mcp secret {server}"),
    }
}

pub fn adopt(surface: Surface, client: &str) -> String {
    match surface {
        Surface::Pi => format!("/mcp import {client}"),
        Surface::Shell | Surface::Serve => format!("pi-mcp import {client}"),
    }
}
