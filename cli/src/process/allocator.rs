//! A setting of the C allocator for a search that copies a large input on many threads.

/// Makes each large block go back to the system when it is freed.
///
/// glibc otherwise raises its threshold for that to the size of the first such block. Each thread's
/// arena then keeps the candidates that it has freed, which can double the peak.
#[allow(unsafe_code)]
pub fn release_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only sets a number, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}
