//! The `mappings` string of a source map: lines of segments of base 64 VLQ numbers.

use anyhow::{Context, Result, bail, ensure};

/// An index into `sources`, a line and a column, all from 0.
pub type Target = [u32; 3];

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub line: u32,
    pub column: u32,
    /// `None` for a segment of one field.
    pub target: Option<Target>,
}

/// Checks every segment and hands it to `visit`. None is kept, so a large map costs no memory.
pub fn walk(mappings: &str, sources: usize, mut visit: impl FnMut(Segment)) -> Result<()> {
    let mut target: Target = [0; 3];
    let mut fields = Vec::new();
    for (line, segments) in (0..).zip(mappings.split(';')) {
        let mut column = 0;
        for segment in segments.split(',').filter(|segment| !segment.is_empty()) {
            let mut read = || {
                decode(segment, &mut fields)?;
                ensure!(matches!(fields.len(), 1 | 4 | 5), "a segment has {} fields", fields.len());
                column = add(column, fields[0])?;
                if fields.len() == 1 {
                    return Ok(Segment { line, column, target: None });
                }
                for (value, change) in target.iter_mut().zip(&fields[1..]) {
                    *value = add(*value, *change)?;
                }
                let source = target[0];
                ensure!((source as usize) < sources, "there is no source number {source}");
                Ok(Segment { line, column, target: Some(target) })
            };
            visit(read().with_context(|| format!("in line {} of `mappings`", line + 1))?);
        }
    }
    Ok(())
}

fn add(value: u32, change: i64) -> Result<u32> {
    let sum = i64::from(value) + change;
    ensure!((0..=i64::from(i32::MAX)).contains(&sum), "a position of {sum} is out of range");
    Ok(sum as u32)
}

/// `sourcemap::vlq` would take any byte for a digit, and refuse padding past 13 digits.
fn decode(segment: &str, fields: &mut Vec<i64>) -> Result<()> {
    fields.clear();
    let (mut value, mut shift) = (0_i64, 0);
    for c in segment.chars() {
        let digit = match c {
            'A'..='Z' => c as i64 - 'A' as i64,
            'a'..='z' => c as i64 - 'a' as i64 + 26,
            '0'..='9' => c as i64 - '0' as i64 + 52,
            '+' => 62,
            '/' => 63,
            _ => bail!("{c:?} is no base 64 digit"),
        };
        // A writer may pad a number with any count of zero digits.
        ensure!(shift <= 30 || digit & 31 == 0, "a number has more than 32 bits");
        ensure!(fields.len() < 5, "a segment has more than 5 fields");
        value |= (digit & 31) << shift;
        shift = (shift + 5).min(35);
        if digit & 32 == 0 {
            fields.push(if value & 1 == 0 { value >> 1 } else { -(value >> 1) });
            (value, shift) = (0, 0);
        }
    }
    ensure!(shift == 0, "a number is cut short");
    Ok(())
}
