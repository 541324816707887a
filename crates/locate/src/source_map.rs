//! Source Map v3, as standardised and as Slang writes it. Everything here counts from 0.

use super::position::base_name;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use shaderdump_format::text;

/// How the name of Slang's stand-in for the real sources ends.
pub const OBFUSCATED: &str = "-obfuscated";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum MapDialect {
    /// A segment of one field is unmapped
    Standard,
    /// A segment of one field repeats the one before, and an emit map leaves out the prelude
    Slang,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a source map")]
struct Json {
    version: u32,
    file: Option<String>,
    source_root: Option<String>,
    sources: Option<Vec<Option<String>>>,
    sources_content: Option<Vec<Option<String>>>,
    names: Option<IgnoredAny>,
    mappings: Option<String>,
    sections: Option<Vec<JsonSection>>,
}

#[derive(Deserialize)]
struct JsonSection {
    offset: Point,
    map: Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Point {
    line: u32,
    column: u32,
}

impl Point {
    /// Where a point of a section lies, if the section starts here.
    fn plus(self, Self { line, column }: Self) -> Self {
        let indent = if line == 0 { self.column } else { 0 };
        Self { line: self.line.saturating_add(line), column: column.saturating_add(indent) }
    }
}

/// A plain map is one section, and an index map any number.
#[derive(Debug)]
struct Section {
    start: Point,
    root: String,
    sources: Vec<Option<String>>,
    contents: Vec<Option<String>>,
    mappings: String,
}

#[derive(Debug)]
pub struct SourceMap {
    /// The generated file that it describes. Empty if it does not say.
    pub file: String,
    pub dialect: MapDialect,
    sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Original<'a> {
    /// With `sourceRoot` in front. Empty if the source has no name.
    pub source: String,
    pub line: u32,
    pub column: u32,
    /// The source's whole text, if the map embeds it.
    pub content: Option<&'a str>,
}

impl SourceMap {
    /// Checks the whole map. Without a `dialect`, its fields tell.
    pub fn parse(text: &str, dialect: Option<MapDialect>) -> Result<Self> {
        // The standard lets a server guard a map with a first line like this.
        let text = text
            .strip_prefix(")]}'")
            .map_or(text, |rest| rest.trim_start_matches(|c| !matches!(c, '\n' | '\r')));
        let mut json: Json = serde_json::from_str(text)?;
        let file = json.file.take();
        let looks_like_slang = json.names.is_none()
            && json.sections.is_none()
            && file.as_ref().is_some_and(|file| file.is_empty() || file.ends_with(OBFUSCATED));
        let guess = if looks_like_slang { MapDialect::Slang } else { MapDialect::Standard };
        let (file, dialect) = (file.unwrap_or_default(), dialect.unwrap_or(guess));
        let mut map = Self { file, dialect, sections: Vec::new() };
        map.add(json, Point::default())?;
        ensure!(map.sections.is_sorted_by_key(|part| part.start), "its sections are out of order");
        Ok(map)
    }

    /// The JSON parser's own limit on nesting bounds this recursion.
    fn add(&mut self, json: Json, start: Point) -> Result<()> {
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
                self.sections.push(Section { start, root, sources, contents, mappings });
            }
            _ => bail!("it must have either `mappings` or `sections`"),
        }
        Ok(())
    }

    /// Whether one of its sources has this base name.
    pub fn leads_to(&self, name: &str) -> bool {
        let mut sources = self.sections.iter().flat_map(|section| section.sources.iter().flatten());
        sources.any(|source| base_name(source) == name)
    }

    /// The length of the prelude that Slang wrote into `generated` and left out of this map.
    ///
    /// The map ends at the last statement, and one line closes its function.
    pub fn guess_shift(&self, generated: &str) -> i32 {
        let mapped = self.sections.last().map_or(0, |section| section.mappings.split(';').count());
        text::lines(generated.trim_end()).count() as i32 - mapped as i32 - 1
    }

    /// The segment that covers a column. With no column, or one before all segments, it is the
    /// first mapped segment of the line.
    pub fn lookup(&self, line: u32, column: Option<u32>) -> Option<Original<'_>> {
        type Candidate<'a> = Option<(u32, &'a Section, Option<Target>)>;
        let (mut covering, mut first): (Candidate<'_>, Candidate<'_>) = (None, None);
        for section in self.sections.iter().filter(|section| section.start.line <= line) {
            let mut previous = None;
            let walked = walk_mappings(&section.mappings, section.sources.len(), |segment| {
                let target =
                    segment.target.or(previous.filter(|_| self.dialect == MapDialect::Slang));
                previous = target;
                let at = section.start.plus(Point { line: segment.line, column: segment.column });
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
        let [source, line, column] = target?;
        let content = section.contents.get(source as usize).and_then(Option::as_deref);
        let name = section.sources[source as usize].as_deref().unwrap_or_default();
        let is_absolute = name.starts_with(['/', '\\']) || name.contains(':');
        let source = if section.root.is_empty() || name.is_empty() || is_absolute {
            name.to_owned()
        } else {
            format!("{}/{name}", section.root.trim_end_matches('/'))
        };
        Some(Original { source, line, column, content })
    }
}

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
pub fn walk_mappings(mappings: &str, sources: usize, mut visit: impl FnMut(Segment)) -> Result<()> {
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
