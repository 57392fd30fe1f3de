//! Lets go of the code that only start-up needed.

/// Unmaps the pages that are unchanged copies of a file. Those that are used again come back from the page
/// cache, once, so the process keeps what its prompts and calls really use.
#[cfg(target_os = "linux")]
pub fn shed() {
    let mappings = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    let (mut code, mut anonymous_is_zero) = (None, false);
    for line in mappings.lines() {
        match line.split_whitespace().take(5).collect::<Vec<_>>()[..] {
            [range, access, _, _, inode] if !range.ends_with(':') => {
                let address = |hex| usize::from_str_radix(hex, 16).ok();
                let range = range.split_once('-').and_then(|(start, end)| address(start).zip(address(end)));
                anonymous_is_zero = false;
                code = range.filter(|_| matches!(access, "r--p" | "r-xp") && inode != "0");
            }
            ["Anonymous:", "0", _] => anonymous_is_zero = true,
            ["Swap:", "0", _] if anonymous_is_zero && let Some((start, end)) = code.take() => {
                // SAFETY: the range maps a file, cannot be written, and has no changed page that would be lost.
                // This thread runs every instance, so none is mapped or unmapped meanwhile.
                unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) };
            }
            _ => {}
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn shed() {}
