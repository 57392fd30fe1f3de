//! Preloaded into the host, so that no test looks a name up outside.
//!
//! A name in `.test` is 127.0.0.2, unless it starts with `far`, and then 127.0.0.3. No other name exists. Each is
//! added to the file that `RESOLVER_LOG` names.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;

use libc::addrinfo;

type GetAddrInfo = unsafe extern "C" fn(*const c_char, *const c_char, *const addrinfo, *mut *mut addrinfo) -> c_int;

/// # Safety
///
/// As for the C library's function, and `name` is not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getaddrinfo(
    name: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    results: *mut *mut addrinfo,
) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let mut log = std::fs::File::options().append(true).create(true).open(std::env::var("RESOLVER_LOG").unwrap());
    writeln!(log.as_mut().unwrap(), "{name}").unwrap();
    let address = match &*name {
        "localhost" => c"127.0.0.1",
        _ if !name.ends_with(".test") => return libc::EAI_NONAME,
        _ if name.starts_with("far") => c"127.0.0.3",
        _ => c"127.0.0.2",
    };
    // SAFETY: the next symbol of this name is the C library's function.
    unsafe {
        let real: GetAddrInfo = std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"getaddrinfo".as_ptr()));
        real(address.as_ptr(), service, hints, results)
    }
}
