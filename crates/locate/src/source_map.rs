//! Reads Source Map v3, both as standardised and as Slang writes it. Lines and columns here count
//! from 0.
//!
//! A map's `mappings` string has one entry for each generated line, with `;` between them. An entry
//! is a list of segments, and a segment is up to five base 64 VLQ numbers: a generated column, then
//! a source, a line and a column in that source, and a name. Each number is relative to the one in
//! the segment before, except that the generated column restarts on each line. So `AAAA;AACA` maps
//! the generated lines 0 and 1 to the lines 0 and 1 of the first source.
//!
//! [`SourceMap::parse`] checks every segment but keeps only the string, and each lookup decodes the
//! string again. A large map thus takes no memory beyond its text.

use super::position::base_name;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use shaderdump_format::text;

/// With obfuscation, Slang attributes code to a made-up file whose name has this ending. That
/// file's own map leads to the real sources.
pub const OBFUSCATED_SUFFIX: &str = "-obfuscated";

/// The two ways to read a source map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapDialect {
    /// A segment of one field is unmapped.
    Standard,
    /// A segment of one field repeats the segment before it, and the map of a generated text leaves
    /// out the text's prelude.
    Slang,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a source map")]
struct MapJson {
    version: u32,
    file: Option<String>,
    source_root: Option<String>,
    sources: Option<Vec<Option<String>>>,
    sources_content: Option<Vec<Option<String>>>,
    names: Option<IgnoredAny>,
    mappings: Option<String>,
    sections: Option<Vec<SectionJson>>,
}

#[derive(Deserialize)]
struct SectionJson {
    offset: MapPosition,
    map: MapJson,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct MapPosition {
    line: u32,
    column: u32,
}

impl MapPosition {
    /// Converts a position within a section that starts at `self` to a position in the whole text.
    fn plus(self, Self { line, column }: Self) -> Self {
        let indent = if line == 0 { self.column } else { 0 };
        Self { line: self.line.saturating_add(line), column: column.saturating_add(indent) }
    }
}

/// A part of a map with its own sources. A plain map has one section, and an index map any number.
#[derive(Debug)]
struct MapSection {
    start: MapPosition,
    root: String,
    sources: Vec<Option<String>>,
    contents: Vec<Option<String>>,
    mappings: String,
}

#[derive(Debug)]
pub struct SourceMap {
    /// The generated file that the map describes. Empty if the map does not name it.
    pub file: String,
    pub dialect: MapDialect,
    sections: Vec<MapSection>,
}

/// The result of [`SourceMap::lookup`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OriginalPosition<'a> {
    /// The source's name, with `sourceRoot` in front. Empty if the source has no name.
    pub source: String,
    pub line: u32,
    pub column: u32,
    /// The source's whole text, if the map embeds it.
    pub content: Option<&'a str>,
}

impl SourceMap {
    /// Parses and checks the whole map. Without a `dialect`, the map's fields decide which it is.
    pub fn parse(text: &str, dialect: Option<MapDialect>) -> Result<Self> {
        // The standard lets a server put a line that starts with `)]}'` before the JSON.
        let text = text
            .strip_prefix(")]}'")
            .map_or(text, |rest| rest.trim_start_matches(|c| !matches!(c, '\n' | '\r')));
        let mut json: MapJson = serde_json::from_str(text)?;
        let file = json.file.take();
        let looks_like_slang = json.names.is_none()
            && json.sections.is_none()
            && file
                .as_ref()
                .is_some_and(|file| file.is_empty() || file.ends_with(OBFUSCATED_SUFFIX));
        let guess = if looks_like_slang { MapDialect::Slang } else { MapDialect::Standard };
        let (file, dialect) = (file.unwrap_or_default(), dialect.unwrap_or(guess));
        let mut map = Self { file, dialect, sections: Vec::new() };
        map.add(json, MapPosition::default())?;
        ensure!(map.sections.is_sorted_by_key(|part| part.start), "its sections are out of order");
        Ok(map)
    }

    /// Adds the sections of `json`, which starts at `start`. serde_json's limit on nesting bounds
    /// the recursion.
    fn add(&mut self, json: MapJson, start: MapPosition) -> Result<()> {
        ensure!(json.version == 3, "it has version {}, and only 3 is known", json.version);
        match (json.sections, json.mappings) {
            (Some(sections), None) => {
                for (number, section) in (1..).zip(sections) {
                    self.add(section.map, start.plus(section.offset))
                        .with_context(|| format!("in section {number}"))?;
                }
            }
            (None, Some(mappings)) => {
                let sources = json.sources.context("it has no `sources`")?;
                walk_mappings(&mappings, sources.len(), |_| {})?;
                let root = json.source_root.unwrap_or_default();
                let contents = json.sources_content.unwrap_or_default();
                self.sections.push(MapSection { start, root, sources, contents, mappings });
            }
            _ => bail!("it must have either `mappings` or `sections`"),
        }
        Ok(())
    }

    /// Whether one of the map's sources has the base name `name`.
    pub fn leads_to(&self, name: &str) -> bool {
        let mut sources = self.sections.iter().flat_map(|section| section.sources.iter().flatten());
        sources.any(|source| base_name(source) == name)
    }

    /// Guesses the number of lines in the prelude that Slang wrote into `generated` but left out of
    /// this map.
    ///
    /// Slang's map ends at the last statement, and one more line closes that statement's function.
    /// All other extra lines are taken to be the prelude.
    pub fn guess_shift(&self, generated: &str) -> i32 {
        let mapped = self.sections.last().map_or(0, |section| section.mappings.split(';').count());
        text::lines(generated.trim_end()).count() as i32 - mapped as i32 - 1
    }

    /// Returns where a generated position comes from.
    ///
    /// It uses the segment that covers `column`. With no column, or one before all segments, it
    /// uses the first mapped segment of the line.
    pub fn lookup(&self, line: u32, column: Option<u32>) -> Option<OriginalPosition<'_>> {
        // The best segment so far: its generated column, its section and its target.
        type Candidate<'a> = Option<(u32, &'a MapSection, Option<SegmentTarget>)>;
        let (mut covering, mut first): (Candidate<'_>, Candidate<'_>) = (None, None);
        for section in self.sections.iter().filter(|section| section.start.line <= line) {
            let mut previous = None;
            let walked = walk_mappings(&section.mappings, section.sources.len(), |segment| {
                let target = match self.dialect {
                    MapDialect::Standard => segment.target,
                    MapDialect::Slang => segment.target.or(previous),
                };
                previous = target;
                let at =
                    section.start.plus(MapPosition { line: segment.line, column: segment.column });
                if at.line != line {
                    return;
                }
                let covers = column.is_some_and(|column| at.column <= column);
                if covers && covering.is_none_or(|(best, ..)| best <= at.column) {
                    covering = Some((at.column, section, target));
                }
                if target.is_some() && first.is_none_or(|(best, ..)| at.column < best) {
                    first = Some((at.column, section, target));
                }
            });
            walked.ok()?;
        }
        let (_, section, target) = covering.or(first)?;
        let SegmentTarget { source, line, column } = target?;
        let content = section.contents.get(source as usize).and_then(Option::as_deref);
        let name = section.sources[source as usize].as_deref().unwrap_or_default();
        let is_absolute = name.starts_with(['/', '\\']) || name.contains(':');
        let source = if section.root.is_empty() || name.is_empty() || is_absolute {
            name.to_owned()
        } else {
            format!("{}/{name}", section.root.trim_end_matches('/'))
        };
        Some(OriginalPosition { source, line, column, content })
    }
}

/// The position in a source that a segment maps to.
#[derive(Clone, Copy, Debug, Default)]
struct SegmentTarget {
    /// An index into the map's `sources`.
    source: u32,
    line: u32,
    column: u32,
}

/// One segment of `mappings`, with its position in the generated text.
#[derive(Clone, Copy, Debug)]
struct MapSegment {
    line: u32,
    column: u32,
    /// `None` for a segment of one field.
    target: Option<SegmentTarget>,
}

/// Checks every segment of `mappings`, and hands it to `visit`. The map has `sources` sources.
fn walk_mappings(mappings: &str, sources: usize, mut visit: impl FnMut(MapSegment)) -> Result<()> {
    let mut target = SegmentTarget::default();
    let mut fields = Vec::new();
    for (line, segments) in (0..).zip(mappings.split(';')) {
        let mut column = 0;
        for segment in segments.split(',').filter(|segment| !segment.is_empty()) {
            let mut read = || {
                decode_vlq(segment, &mut fields)?;
                ensure!(matches!(fields.len(), 1 | 4 | 5), "a segment has {} fields", fields.len());
                column = add(column, fields[0])?;
                if fields.len() == 1 {
                    return Ok(MapSegment { line, column, target: None });
                }
                let source = add(target.source, fields[1])?;
                target = SegmentTarget {
                    source,
                    line: add(target.line, fields[2])?,
                    column: add(target.column, fields[3])?,
                };
                ensure!((source as usize) < sources, "there is no source number {source}");
                Ok(MapSegment { line, column, target: Some(target) })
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

/// Decodes the numbers of one segment into `fields`.
///
/// The `sourcemap` crate's decoder does not serve: it takes any byte for a digit, and refuses
/// padding past 13 digits.
fn decode_vlq(segment: &str, fields: &mut Vec<i64>) -> Result<()> {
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
