//! The lists in the settings `SHADERS`, `PASSES` and `SKIP`, and the patterns in those lists.
//!
//! The library matches with these, and the command uses them to write lists that the library reads
//! back as meant.

use crate::hash::Hash;
use crate::names;
use crate::step::{StepId, cuts_at_part};
use std::fmt;
use std::ops::RangeInclusive;

/// Splits at commas, except inside quotes or brackets: `Require<a, b>` is one item.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut rest = list.trim();
    while !rest.is_empty() {
        let (item, tail) = split_quoted(rest).unwrap_or_else(|| split_bare(rest));
        if !item.is_empty() {
            items.push(item);
        }
        rest = tail.trim_start();
    }
    items
}

/// The list that [`split_list`] takes apart into `items` again.
pub fn join_list(items: &[impl ToString]) -> String {
    let items: Vec<String> = items.iter().map(ToString::to_string).collect();
    let plain = items.join(",");
    if split_list(&plain) == items {
        return plain;
    }
    let quoted = |item: &String| {
        if item.contains('"') { format!("'{item}'") } else { format!("\"{item}\"") }
    };
    // Quotes around a whole value are taken off before it is split, unless a comma follows them.
    items.iter().map(|item| quoted(item) + ",").collect()
}

fn split_quoted(list: &str) -> Option<(&str, &str)> {
    let quote = list.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (item, tail) = list[1..].split_once(quote)?;
    let tail = tail.trim_start();
    Some((item, if tail.is_empty() { tail } else { tail.strip_prefix(',')? }))
}

fn split_bare(list: &str) -> (&str, &str) {
    // No name is this long. The bound keeps a list of unclosed brackets linear.
    const BRACKET_REACH: usize = 4096;
    let mut depth = 0_usize;
    let comma = list.bytes().take(BRACKET_REACH).position(|byte| {
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        byte == b',' && depth == 0
    });
    // A bracket that never closes protects no comma.
    let is_unclosed = depth > 0 || list.len() > BRACKET_REACH;
    let comma = if comma.is_none() && is_unclosed { list.find(',') } else { comma };
    match comma {
        Some(comma) => (list[..comma].trim_end(), &list[comma + 1..]),
        None => (list, ""),
    }
}

/// A name with `*` and `?`. Letter case does not count, and `-` equals `_`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(String);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(pattern.to_owned())
    }

    pub fn matches(&self, name: &str) -> bool {
        let fold = |c: char| if c == '-' { '_' } else { c.to_lowercase().next().unwrap_or(c) };
        let (mut pattern, mut name) = (self.0.chars(), name.chars());
        let mut last_star = None;
        loop {
            let mut after = name.clone();
            match (pattern.next(), after.next()) {
                (Some('*'), _) => last_star = Some((pattern.clone(), name.clone())),
                (Some(p), Some(c)) if p == '?' || fold(p) == fold(c) => name = after,
                (None, None) => return true,
                _ => {
                    let Some((after_star, start)) = &mut last_star else { return false };
                    if start.next().is_none() {
                        return false;
                    }
                    (pattern, name) = (after_star.clone(), start.clone());
                }
            }
        }
    }

    /// Like [`matches`](Self::matches), but also accepts `name` as it is spelt in file names.
    fn matches_either_spelling(&self, name: &str) -> bool {
        self.matches(name) || (self.0.contains('~') && self.matches(&names::safe(name)))
    }
}

/// One item of `SHADERS`: a name glob, a folder name, a hash prefix or a `lo-hi` hash range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShaderPattern {
    glob: Glob,
    hashes: Option<RangeInclusive<u64>>,
}

impl ShaderPattern {
    pub fn new(pattern: &str) -> Self {
        Self { glob: Glob::new(pattern), hashes: hash_range(pattern) }
    }

    pub fn matches(&self, name: &str, hash: Hash) -> bool {
        let file_name = name.rsplit(['/', '\\']).next().unwrap_or(name);
        self.hashes.as_ref().is_some_and(|hashes| hashes.contains(&hash.0))
            || self.glob.matches_either_spelling(name)
            || self.glob.matches(file_name)
            || (self.glob.0.len() > 16
                && self.glob.0.eq_ignore_ascii_case(&names::shader_stem(name, hash)))
    }
}

/// The hashes that `pattern` chooses, if it is a hash prefix or two prefixes with a `-` between them.
fn hash_range(pattern: &str) -> Option<RangeInclusive<u64>> {
    let prefix = |text: &str| {
        let text = text.trim();
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
        if digits.len() > 16 || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            return None;
        }
        let free_bits = 64 - 4 * digits.len() as u32;
        let low = u64::from_str_radix(digits, 16).ok()? << free_bits;
        Some(low..=low | ((1 << free_bits) - 1))
    };
    match pattern.split_once('-') {
        // `face-44d2f0451e4879ac` is the folder of a shader whose name happens to be hex digits.
        Some((low, high)) if high.len() == 16 && low.len() < 16 && !low.starts_with("0x") => None,
        Some((low, high)) => Some(*prefix(low)?.start()..=*prefix(high)?.end()),
        // Shorter words such as `add` are names, and would choose many shaders by accident.
        None if pattern.len() >= 4 || pattern.starts_with("0x") => prefix(pattern),
        None => None,
    }
}

impl fmt::Display for ShaderPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.glob.0)
    }
}

/// One item of `PASSES` or `SKIP`: `name`, `name:2`, `name@part` or `name:2@part`.
///
/// The name and the part are globs, and runs count from 1. A pattern with no `@` holds for the shader
/// and all its parts. One with nothing after the `@` holds for the shader alone. A pass's name may
/// itself hold an `@`, so a pattern matches if any way of reading it does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassPattern {
    typed: String,
    /// Each way to read `typed` as a name, a run and a part.
    readings: Vec<StepId<Glob>>,
}

/// Parses `pass`, which is `name` or `name:2` as a user types it.
fn parse_reading(pass: &str, part: Option<&str>) -> Result<StepId<Glob>, String> {
    let part = part.map(|part| Glob::new(part.trim()));
    let numbered = pass.rsplit_once(':').filter(|(name, run)| {
        let run = run.trim();
        !name.ends_with(':') && !run.is_empty() && run.bytes().all(|b| b.is_ascii_digit())
    });
    let Some((name, run)) = numbered else { return Ok(StepId::new(Glob::new(pass), None, part)) };
    match run.trim().parse() {
        Ok(run @ 1..) => Ok(StepId::new(Glob::new(name.trim_end()), Some(run), part)),
        _ => Err(format!("`{pass}` names no run: they count from 1, as in `{name}:1`")),
    }
}

impl PassPattern {
    /// Fails on run 0, and on a run too large to count to.
    pub fn parse(pattern: &str) -> Result<Self, String> {
        let mut readings = vec![parse_reading(pattern, None)?];
        for (pass, part) in cuts_at_part(pattern) {
            match parse_reading(pass.trim_end(), part) {
                Ok(reading) => readings.push(reading),
                // A run at the very end shows that the `@` belongs to the name.
                Err(_) if readings[0].run.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { typed: pattern.to_owned(), readings })
    }

    /// The text that names this run of this pass, whatever characters the names hold. With no
    /// part it names that run in the shader and in every part; an empty part is the shader alone.
    pub fn spell(name: &str, run: u32, part: Option<&str>) -> String {
        let plain = StepId::new(name, Some(run), part).title();
        let named_part = part.filter(|part| !part.is_empty());
        // The next item of a list could close a bracket that this name leaves open.
        let next = ">".repeat(plain.len() + 1);
        let survives = split_list(&format!("{plain},{next}")) == [plain.as_str(), &next]
            && !plain.contains(['*', '?', '"', '\''])
            && !plain.contains(char::is_control)
            && Self::parse(&plain).is_ok_and(|parsed| parsed.matches(name, run, named_part));
        if survives {
            return plain;
        }
        let safe_part = named_part.map(names::safe);
        StepId::new(&*names::safe(name), Some(run), safe_part.as_deref().or(part)).title()
    }

    /// `part` is `None` for a pass of the shader itself.
    pub fn matches(&self, name: &str, run: u32, part: Option<&str>) -> bool {
        let matches_part = |wanted: &Glob| match part {
            Some(part) => wanted.matches_either_spelling(part),
            None => wanted.0.is_empty(),
        };
        self.readings.iter().any(|reading| {
            reading.run.is_none_or(|wanted| wanted == run)
                && reading.name.matches_either_spelling(name)
                && reading.part.as_ref().is_none_or(matches_part)
        })
    }
}

impl fmt::Display for PassPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}
