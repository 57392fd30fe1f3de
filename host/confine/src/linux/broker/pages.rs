//! Lets a process have a web page opened, as many do for a sign-in.
//!
//! Nearly all run `xdg-open`, the system's or their own copy, and a browser that it started would be confined too.
//! It is a shell script, so its shell can be given an empty one instead.

use std::ffi::OsStr;
use std::fs;

use super::request::Request;

const SCRIPT: &[u8] = b"/xdg-open";

/// Whether the caller is a shell that is opening the script to run it, and the page has been seen to.
pub fn is_opened_outside(request: &Request, written: &OsStr) -> bool {
    let written = written.as_encoded_bytes();
    if !written.ends_with(SCRIPT) || request.state.limits_network {
        return false;
    }
    let command_line = fs::read(format!("/proc/{}/cmdline", request.caller.thread)).unwrap_or_default();
    match command_line.split(|byte| *byte == 0).collect::<Vec<_>>()[..] {
        [shell, script, url, b""] if shell.ends_with(b"sh") && script == written => {
            str::from_utf8(url).is_ok_and(|url| request.state.arbiter.open_page(url))
        }
        _ => false,
    }
}
