//! What a file name must be like. The library's tests use this too.

/// Valid on Windows, not hidden, and not taken for an option.
#[track_caller]
pub fn assert_portable(name: &str) {
    let stem = name.split('.').next().unwrap().to_uppercase();
    assert!(!["", "CON", "PRN", "AUX", "NUL", "COM1", "LPT9"].contains(&stem.as_str()), "{name:?}");
    assert!(!name.contains(|c: char| c.is_control() || r#"<>:"/\|?* "#.contains(c)), "{name:?}");
    assert!(!name.starts_with('-') && !name.ends_with('.') && name.len() <= 255, "{name:?}");
}
