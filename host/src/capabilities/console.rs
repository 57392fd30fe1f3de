//! Keeps Windows from opening a console window for each program that the host starts.

#[cfg(windows)]
pub use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

pub fn windowless(program: impl AsRef<std::ffi::OsStr>) -> tokio::process::Command {
    #[cfg_attr(not(windows), expect(unused_mut))]
    let mut command = tokio::process::Command::new(program);
    #[cfg(windows)]
    command.creation_flags(CREATE_NO_WINDOW);
    command
}
