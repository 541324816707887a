//! Source Map v3, as standardised and as Slang writes it. Everything here counts from 0.

use super::mappings::{self, Target};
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
                mappings::walk(&mappings, sources.len(), |_| {})?;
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
            let walked = mappings::walk(&section.mappings, section.sources.len(), |segment| {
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
