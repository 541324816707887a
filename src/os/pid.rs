//! The process's id, which every entry into the library asks for in order to notice a fork.
//!
//! On Linux that is a system call, and a compile made dozens. So the id is kept in a page that the
//! kernel empties in a forked child. Unlike `pthread_atfork`, that installs nothing in the host, and
//! it also sees a raw `clone`.
#![allow(unsafe_code)]

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub(crate) fn process_id() -> u32 {
    if cfg!(any(unix, windows)) { std::process::id() } else { 0 }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use linux::process_id;

#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux {
    use once_cell::race::OnceBox;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    const MADV_WIPEONFORK: libc::c_int = 18;

    pub(crate) fn process_id() -> u32 {
        static KNOWN: OnceBox<Option<&AtomicU32>> = OnceBox::new();
        let Some(known) = KNOWN.get_or_init(|| Box::new(word_that_a_fork_clears())) else {
            return std::process::id();
        };
        if known.load(Relaxed) == 0 {
            known.store(std::process::id(), Relaxed);
        }
        known.load(Relaxed)
    }

    fn word_that_a_fork_clears() -> Option<&'static AtomicU32> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let (length, errno) = (size_of::<AtomicU32>(), errno::errno());
        // SAFETY: the mapping is new, zeroed, aligned and ours alone. Once used it is never unmapped.
        let word = unsafe {
            let page = libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0);
            // Some emulators accept any advice and follow none, which nonsense shows up.
            let is_cleared = || {
                libc::madvise(page, length, -1) != 0
                    && libc::madvise(page, length, MADV_WIPEONFORK) == 0
            };
            if page == libc::MAP_FAILED {
                None
            } else if is_cleared() {
                Some(&*page.cast::<AtomicU32>())
            } else {
                libc::munmap(page, length);
                None
            }
        };
        errno::set_errno(errno);
        word
    }
}
