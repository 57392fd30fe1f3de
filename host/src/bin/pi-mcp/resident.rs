//! Lets go of the code that only start-up needed.

/// Unmaps the pages of this program and of the component that are unchanged copies of their files. Those that
/// are used again come back from the page cache, once, so the process keeps what prompts and calls really use.
#[cfg(target_os = "linux")]
pub fn shed() {
    let mappings = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    let mut unchanged = None;
    for line in mappings.lines() {
        match line.split_whitespace().take(2).collect::<Vec<_>>()[..] {
            [range, access] if !range.ends_with(':') => {
                let address = |hex| usize::from_str_radix(hex, 16).ok();
                let is_code =
                    matches!(access, "r--p" | "r-xp") && (line.ends_with("/pi-mcp") || line.ends_with(".cwasm"));
                unchanged =
                    range.split_once('-').filter(|_| is_code).and_then(|(start, end)| address(start).zip(address(end)));
            }
            ["Anonymous:" | "Swap:", size] if size != "0" => unchanged = None,
            // The last line of a mapping.
            ["VmFlags:", _] if let Some((start, end)) = unchanged => {
                // SAFETY: the range maps a file for as long as the process lives, and has no changed page to lose.
                unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) };
            }
            _ => {}
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn shed() {}
