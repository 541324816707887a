//! Numbers and sizes as people type and read them.

/// Reads `42`, `-7`, `0x10`, `0b101` and `1_000`.
pub fn parse_integer(text: &str) -> Option<i128> {
    let text = text.trim().replace('_', "").to_ascii_lowercase();
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.strip_prefix('+').unwrap_or(&text)),
    };
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    i128::from_str_radix(digits, radix).ok().map(|value| sign * value)
}

/// Reads `4096`, `0x1000`, `64MB` (powers of 1000), and `1.5 GiB` or `64M` (powers of 1024).
pub fn parse_size(text: &str) -> Option<u64> {
    if let Some(bytes) = parse_integer(text) {
        return bytes.try_into().ok();
    }
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let scale = match unit.split_at(1) {
        ("b", "" | "yte" | "ytes") => 1.0,
        (prefix, base @ ("" | "b" | "i" | "ib")) => {
            let power = ["k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
            (if base == "b" { 1000_f64 } else { 1024.0 }).powi(power as i32 + 1)
        }
        _ => return None,
    };
    let bytes = number.trim().replace('_', "").parse::<f64>().ok()? * scale;
    (0.0..u64::MAX as f64).contains(&bytes).then_some(bytes.round() as u64)
}

/// `512 B`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{bytes} B"),
        power => {
            let number = format!("{:.1}", bytes as f64 / 1024_f64.powi(power as i32));
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{} {unit}", number.trim_end_matches(".0"))
        }
    }
}
