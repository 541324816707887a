//! Follows a position back to its source, one step at a time.
//!
//! A shader may pass through several tools, and each records the origin of its output in a
//! different way. With Slang's obfuscation, for example, the way back from a SPIR-V offset can be:
//!
//! ```text
//! a.spv, byte 680
//! a.glsl:26              by OpLine, which glslang wrote
//! 1f3e-obfuscated:7:4    by the source map of a.glsl, which Slang wrote
//! shade.slang:12:9       by the source map of the obfuscated file
//! ```
//!
//! Each `follow_*` method of [`Resolver`] takes the latest step, and hands the next one to another
//! such method:
//!
//! | Method | The step is |
//! |---|---|
//! | `follow_line_info` | the `OpLine` or `DebugLine` in force at an instruction |
//! | `follow_generated` | a physical line of a compiler's input. A source map leads on, or else a `#line` |
//! | `follow_source_string` | a line of a GLSL source string, which has a number but no name |
//! | `follow_named` | a line of a file that a `#line` or a map named. Only that file's own map leads on |
//! | `follow_map` | a position in the text that a given source map describes |
//!
//! The invariants are:
//!
//! - `#line` is applied at most once. Most compilers obey the directives, so the line in their
//!   `OpLine` has been through them already.
//! - No map is used twice, and at most `MAX_MAPS` are, so every trace ends.
//! - Every step is added to `steps` once, in order, and the last step of a trace that ends in
//!   `TraceEnd::Source` is the source.
//! - A guess is never silent. It shows in a note, in `uncertain`, or in `LineShift::guessed`.

use super::directives::{LineCandidates, NumberedLine, numbered_lines};
use super::numbering::LineFile;
use super::position::{self, base_name};
use super::search::{FileSearch, MapFile, MapOrigin, ZipMember};
use super::source_map::{MapDialect, OBFUSCATED_SUFFIX};
use super::trace::{
    FileAccess, LineShift, LocateOptions, ShaderPosition, SourceTrace, TraceEnd, TraceStep, Via,
};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use shaderdump_format::spirv::{describe_offset, has_magic};
use shaderdump_format::text::{self, counted};
use shaderdump_spirv::lines::{self, LineInfo, LineKind, Sources};
use shaderdump_spirv::{Module, Names, listing};
use std::collections::BTreeSet;
use std::rc::Rc;

/// The most source maps that one trace passes through.
const MAX_MAPS: usize = 16;

/// Builds one [`SourceTrace`].
pub struct Resolver<'a> {
    search: FileSearch,
    options: &'a LocateOptions,
    instruction: Option<String>,
    steps: Vec<TraceStep>,
    notes: Vec<String>,
    used_maps: Vec<Rc<MapFile>>,
    uncertain: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(search: FileSearch, options: &'a LocateOptions) -> Self {
        let (steps, notes, used_maps) = Default::default();
        Self { search, options, instruction: None, steps, notes, used_maps, uncertain: false }
    }

    pub fn run(mut self, shader: &ZipMember, at: ShaderPosition) -> Result<SourceTrace> {
        let end = if has_magic(&shader.bytes) || shader.name.ends_with(".spv") {
            self.start_in_spirv(shader, at)?
        } else {
            self.start_in_text(shader, at)?
        };
        if self.used_maps.is_empty() {
            for map in self.search.maps.iter().filter(|map| map.origin == MapOrigin::Given) {
                self.notes.push(format!("{} was not used: no step leads into it", map.name));
            }
            if self.options.shift.is_some() {
                self.notes.push("the shift was not used, as no map was".to_owned());
            }
        }
        let Self { instruction, steps, notes, uncertain, .. } = self;
        Ok(SourceTrace { instruction, steps, end, uncertain, notes })
    }

    fn start_in_text(
        &mut self,
        ZipMember { name, bytes }: &ZipMember,
        at: ShaderPosition,
    ) -> Result<TraceEnd> {
        let full_text = position::decode(bytes).context("it is neither SPIR-V, a zip nor text")?;
        ensure!(!full_text.contains('\0'), "it is neither SPIR-V, a zip nor text");
        let (line, column) = match at {
            ShaderPosition::Line(line) => {
                let count = text::lines(&full_text).count();
                let has = counted(count, "line");
                ensure!((1..=count).contains(&(line as usize)), "no line {line}: it has {has}");
                (line, None)
            }
            // The end of the file is a valid offset, since parsers report errors there.
            ShaderPosition::Offset(offset) => {
                let size = bytes.len();
                ensure!(
                    offset <= size as u64,
                    "offset {offset} is past the end of its {size} bytes"
                );
                let (line, column) = position::of_offset(bytes, &full_text, offset as usize);
                (line, Some(column))
            }
        };
        let text = position::line(&full_text, line).map(str::to_owned);
        let step = TraceStep { file: name.clone(), line, column, text, via: Via::Start };
        self.follow_generated(step, Some(&full_text))
    }

    fn start_in_spirv(
        &mut self,
        ZipMember { name, bytes }: &ZipMember,
        at: ShaderPosition,
    ) -> Result<TraceEnd> {
        let module = Module::read(bytes);
        let offset = match at {
            ShaderPosition::Offset(offset) => usize::try_from(offset).unwrap_or(usize::MAX),
            ShaderPosition::Line(line) => {
                let offsets = listing::print(&module, &Names::default()).offsets;
                let index = line.checked_sub(1);
                let Some(offset) = index.and_then(|index| offsets.get(index as usize)) else {
                    bail!("no line {line}: its listing has {}", counted(offsets.len(), "line"));
                };
                *offset
            }
        };
        let found = lines::line_at(&module, offset)?;
        if !self.options.accept_damage
            && let Some(damage) = found.damage
        {
            bail!(damage);
        }
        let what = describe_offset(bytes, offset);
        self.instruction = Some(format!("{name}, byte {offset} ({offset:#x}): {what}"));
        match found.info {
            Some(info) => self.follow_line_info(info, &found.sources),
            None if found.has_lines => Ok(TraceEnd::Unmapped {
                why: "no OpLine or DebugLine covers this place".to_owned(),
            }),
            None => Ok(TraceEnd::Unmapped {
                why: "the module has no line information; compile it with -g".to_owned(),
            }),
        }
    }

    /// Goes on from the line information of a SPIR-V instruction.
    fn follow_line_info(&mut self, info: LineInfo, sources: &Sources) -> Result<TraceEnd> {
        let (embedded, obeys_directives) = (&sources.embedded, sources.obeys_directives);
        let LineInfo { kind, file, line, column, is_in_block } = info;
        let via = match kind {
            LineKind::OpLine => Via::OpLine,
            LineKind::DebugLine => Via::DebugLine,
        };
        // Match by name rather than by id, since Slang has several strings for one file.
        let own = embedded.iter().find(|source| source.file == file);
        let full_text = own.map(|own| own.text.clone()).or_else(|| self.read_source(&file, None));
        let mut step = TraceStep { file, line, column, text: None, via };
        let is_renumbered = |full_text: &str| {
            numbered_lines(full_text).any(|numbered| numbered.may_be_renumbered())
        };
        match full_text.as_deref() {
            // `line` is already the number that `#line` gave, so applying `#line` again would be
            // wrong. Look for the lines that have that number instead.
            Some(full_text) if obeys_directives && is_renumbered(full_text) => {
                let is_of_file =
                    |file: &LineFile| !matches!(file, LineFile::Named(name) if **name != step.file);
                let candidates =
                    LineCandidates::of(numbered_lines(full_text), line, is_in_block, is_of_file);
                self.note_uncertainty(&step.file, candidates.uncertain_directive());
                if let Some(numbers) = candidates.source_strings() {
                    return self.follow_source_string(step, &numbers, full_text);
                }
                step.text = self.choose_text(&candidates, &step.file, line);
                self.clamp_column(&mut step);
                self.follow_named(step)
            }
            Some(full_text) => {
                step.text = self.line_of(&step.file, full_text, line);
                self.clamp_column(&mut step);
                self.follow_generated(step, Some(full_text))
            }
            None => {
                if obeys_directives {
                    self.find_text_in_other_source(&mut step, is_in_block, sources);
                }
                self.follow_generated(step, None)
            }
        }
    }

    /// Fills in `step.text` for a file that is not at hand. If only a `#line` names the file, its
    /// lines are in the embedded source that has that directive.
    fn find_text_in_other_source(
        &mut self,
        step: &mut TraceStep,
        is_in_block: bool,
        sources: &Sources,
    ) {
        for source in &sources.embedded {
            let is_of_file =
                |file: &LineFile| matches!(file, LineFile::Named(name) if **name == step.file);
            let lines = numbered_lines(&source.text);
            let Some(found) = LineCandidates::of(lines, step.line, is_in_block, is_of_file).only()
            else {
                continue;
            };
            let (host, at) = (&source.file, found.physical_line);
            self.note_uncertainty(host, found.uncertain_directive());
            self.notes.push(format!("the text is that of {host}:{at}, which #line puts there"));
            step.text = Some(found.text.to_owned());
            self.clamp_column(step);
            return;
        }
    }

    /// Marks the trace as uncertain if it depends on a conditional `#line`, on the line `directive`
    /// of `file`.
    fn note_uncertainty(&mut self, file: &str, directive: Option<u32>) {
        let Some(at) = directive else { return };
        self.uncertain = true;
        self.notes.push(format!(
            "this is uncertain: a #line in a conditional block, at or before {file}:{at}, may not \
             have been in force"
        ));
    }

    /// Returns the text of the one candidate that can be meant, and adds a note if there were none
    /// or several.
    fn choose_text(
        &mut self,
        candidates: &LineCandidates<'_>,
        file: &str,
        line: u32,
    ) -> Option<String> {
        let only = candidates.only();
        let lines: Vec<_> = candidates.physical_lines().take(8).map(|at| at.to_string()).collect();
        let outcome =
            only.as_ref().map_or("which one is meant is unknown".to_owned(), |numbered| {
                format!("the text is that of line {}", numbered.physical_line)
            });
        match lines.len() {
            0 => self.notes.push(format!("after its #line directives, {file} has no line {line}")),
            1 => {}
            _ => self.notes.push(format!(
                "#line gives the number {line} to lines {} of {file}; {outcome}",
                lines.join(", ")
            )),
        }
        only.map(|numbered| numbered.text.to_owned())
    }

    /// Moves a column that lies past the end of its line back to the last character. It adds a
    /// note, because such a column can also mean that the line is wrong.
    fn clamp_column(&mut self, step: &mut TraceStep) {
        let (Some(column), Some(text)) = (step.column, &step.text) else { return };
        let last = text.chars().count().max(1) as u32;
        if column > last {
            let (file, line) = (&step.file, step.line);
            self.notes.push(format!(
                "the recorded column {column} lies past the end of {file}:{line}; the last one is shown"
            ));
            step.column = Some(last);
        }
    }

    /// Goes on from a physical line of a compiler's input. `full_text` is that input, if it could
    /// be read.
    fn follow_generated(&mut self, step: TraceStep, full_text: Option<&str>) -> Result<TraceEnd> {
        let numbered =
            full_text.and_then(|full_text| numbered_lines(full_text).nth(step.line as usize - 1));
        let uncertain_directive = numbered.as_ref().and_then(NumberedLine::uncertain_directive);
        let numbered = numbered.filter(|numbered| numbered.has_directive);
        if let Some(map) = self.map_of_generated(&step.file, full_text, numbered.as_ref())? {
            return self.follow_map(step, &map, full_text);
        }
        self.note_uncertainty(&step.file, uncertain_directive);
        let (Some(numbered), Some(full_text)) = (numbered, full_text) else {
            let name = base_name(&step.file);
            if self.search.maps.is_empty()
                && !name.ends_with(".slang")
                && !name.ends_with(OBFUSCATED_SUFFIX)
            {
                let tried = self.search.looked_for.join(", ");
                self.notes.push(format!("no map leads further; looked for {tried}"));
            }
            return Ok(self.finish(step));
        };
        // A directive says nothing about columns.
        let mut next = TraceStep {
            line: numbered.line,
            column: None,
            via: Via::LineDirective,
            ..step.clone()
        };
        self.steps.push(step);
        match numbered.file {
            LineFile::This => Ok(self.finish(next)),
            LineFile::Numbered(number) => {
                self.follow_source_string(next, &[number].into(), full_text)
            }
            LineFile::Named(name) => {
                next.file = name.to_string();
                let source = self.read_source(&name, None);
                next.text = source.and_then(|source| self.line_of(&name, &source, numbered.line));
                self.follow_named(next)
            }
        }
    }

    /// Chooses the source map that describes the generated text `file`.
    ///
    /// Such a map often records no name for its text, or an outdated one. So besides the map that
    /// is named after `file`, any given map or own map of the shader may be meant. The best
    /// [`MapOrigin`] wins, and then a map that came with the same text. Any other tie is an error.
    fn map_of_generated(
        &mut self,
        file: &str,
        full_text: Option<&str>,
        numbered: Option<&NumberedLine<'_>>,
    ) -> Result<Option<Rc<MapFile>>> {
        let name = base_name(file);
        let named = self.search.map_of(name)?;
        if name.ends_with(OBFUSCATED_SUFFIX) || name.ends_with(".slang") {
            return Ok(named);
        }
        let maps = &self.search.maps;
        // A map belongs further along the chain if `#line` or another map leads to its file.
        let comes_later = |map: &Rc<MapFile>| {
            let file = base_name(&map.map.file);
            let is_named_by_directive = numbered.is_some_and(
                |numbered| matches!(&numbered.file, LineFile::Named(name) if base_name(name) == file),
            );
            let is_led_to =
                |other: &Rc<MapFile>| !Rc::ptr_eq(map, other) && other.map.leads_to(file);
            map.is_obfuscated()
                || (!file.is_empty() && (is_named_by_directive || maps.iter().any(is_led_to)))
        };
        let mut possible: Vec<_> = maps
            .iter()
            .filter(|map| {
                map.origin != MapOrigin::Named && !map.map.leads_to(name) && !comes_later(map)
            })
            .collect();
        let strongest = possible.iter().map(|map| map.origin).min();
        if named.as_ref().is_some_and(|named| strongest.is_none_or(|origin| named.origin <= origin))
        {
            return Ok(named);
        }
        possible.retain(|map| Some(map.origin) == strongest);
        let is_of_this_text = |map: &&&Rc<MapFile>| {
            map.generated
                .as_deref()
                .zip(full_text)
                .is_some_and(|(a, b)| text::lines(a).eq(text::lines(b)))
        };
        match (possible.iter().find(is_of_this_text), &possible[..]) {
            (Some(map), _) | (None, [map]) => Ok(Some(Rc::clone(map))),
            (None, []) => Ok(None),
            (None, [one, other, ..]) => bail!(
                "both {} and {} could be the map of {name}; give just one with --map",
                one.name,
                other.name
            ),
        }
    }

    /// Goes on from a line in one of the GLSL source strings `numbers`, as `#line 3 1` sets them.
    fn follow_source_string(
        &mut self,
        step: TraceStep,
        numbers: &BTreeSet<u32>,
        full_text: &str,
    ) -> Result<TraceEnd> {
        let numbers: Vec<_> = numbers.iter().take(8).map(u32::to_string).collect();
        let file = format!("<source string {}>", numbers.join(" or "));
        let step = TraceStep { file, column: None, text: None, ..step };
        if !Regex::new(r"\b_Sh[0-9A-F]{8,}")?.is_match(full_text) {
            self.notes.push(
                "#line gives only a number for the file; slangc names it with \
                 `-line-directive-mode standard`"
                    .to_owned(),
            );
            return Ok(self.finish(step));
        }
        // The text has Slang's obfuscated identifiers, so its line numbers are obfuscated too.
        match &self.search.obfuscated_names()[..] {
            [name] => {
                self.notes.push(format!("{} is taken to be {name}, the only one here", step.file));
                self.follow_named(TraceStep { file: name.clone(), ..step })
            }
            [] => {
                // This finds nothing, but records in `looked_for` where the map would be.
                self.search.map_of(&format!("<hex>{OBFUSCATED_SUFFIX}"))?;
                self.steps.push(step);
                Ok(self.missing_map(&format!("<hex>{OBFUSCATED_SUFFIX}")))
            }
            several => {
                self.steps.push(step);
                let why = format!("it is one of {}; give its map with --map", several.join(", "));
                Ok(TraceEnd::Unmapped { why })
            }
        }
    }

    /// Goes on from a line of a named file, which may have a source map of its own.
    fn follow_named(&mut self, step: TraceStep) -> Result<TraceEnd> {
        // A source may have the same base name as the text that was generated from it, and would
        // then lead straight back into the map that was just used.
        match self.search.map_of(&step.file)? {
            Some(map) if self.used_maps.last().is_none_or(|last| !Rc::ptr_eq(last, &map)) => {
                self.follow_map(step, &map, None)
            }
            _ => Ok(self.finish(step)),
        }
    }

    /// Goes on through the map `file`. `full_text` is the text that `step` lies in, if it could be
    /// read.
    fn follow_map(
        &mut self,
        step: TraceStep,
        file: &Rc<MapFile>,
        full_text: Option<&str>,
    ) -> Result<TraceEnd> {
        let name = &file.name;
        let is_loop = self.used_maps.iter().any(|used| Rc::ptr_eq(used, file));
        ensure!(!is_loop, "the maps form a loop: {} leads back into {name}", step.file);
        ensure!(self.used_maps.len() < MAX_MAPS, "the chain is over the limit of {MAX_MAPS} maps");
        // The caller's shift is for the map of the generated text, which can only be the first.
        let is_first = self.used_maps.is_empty() && !file.is_obfuscated();
        let given = if is_first { self.options.shift } else { None };
        self.used_maps.push(Rc::clone(file));
        let column =
            step.column.map(|column| position::to_map_column(step.text.as_deref(), column));
        let (line, generated) = (step.line, step.file.clone());
        self.steps.push(step);

        if let Some((theirs, ours)) = file.generated.as_deref().zip(full_text)
            && !text::lines(theirs.trim_end()).eq(text::lines(ours.trim_end()))
        {
            self.notes.push(format!("{name} was made for a text that differs from {generated}"));
        }
        let mut shift = given.map(|lines| LineShift { lines, guessed: false });
        if shift.is_none() && file.map.dialect == MapDialect::Slang && !file.is_obfuscated() {
            match self.guess_shift(file, &generated, full_text) {
                Ok(lines) => shift = Some(LineShift { lines, guessed: true }),
                Err(why) => {
                    return Ok(TraceEnd::Unmapped {
                        why: format!("{why}; --shift sets the shift"),
                    });
                }
            }
        }
        let lines = shift.map_or(0, |shift| shift.lines);
        let index = u32::try_from(i64::from(line) - 1 - i64::from(lines)).ok();
        let Some(original) = index.and_then(|index| file.map.lookup(index, column)) else {
            let via = Via::Map { map: name.clone(), shift };
            return Ok(TraceEnd::Unmapped {
                why: format!("line {line} of {generated} is not mapped {via}"),
            });
        };

        let (source, line) = (original.source, original.line + 1);
        let full_text = original.content.map(str::to_owned);
        let full_text = full_text.or_else(|| self.read_source(&source, Some(file)));
        let text = full_text.and_then(|full_text| self.line_of(&source, &full_text, line));
        let column = Some(position::from_map_column(text.as_deref(), original.column));
        let via = Via::Map { map: name.clone(), shift };
        let is_named = !source.is_empty();
        let file = if is_named { source } else { "<unnamed>".to_owned() };
        let mut step = TraceStep { file, line, column, text, via };
        self.clamp_column(&mut step);
        if is_named { self.follow_named(step) } else { Ok(self.finish(step)) }
    }

    /// Guesses how many lines of the file `generated` Slang's `map` leaves out, or says why it cannot.
    fn guess_shift(
        &self,
        map: &MapFile,
        generated: &str,
        full_text: Option<&str>,
    ) -> Result<i32, String> {
        let name = &map.name;
        let text = match full_text.or(map.generated.as_deref()) {
            Some(text) => Some(text.to_owned()),
            None => self.search.source(generated, None).ok().flatten(),
        };
        match text.map(|text| map.map.guess_shift(&text)) {
            Some(lines @ 0..) => Ok(lines),
            Some(_) => Err(format!("{generated} is too short to be the text of {name}")),
            None => Err(format!("without {generated}, the shift of {name} is unknown")),
        }
    }

    /// Ends the trace at `step`. An obfuscated file is not the source, so there the trace lacks a map.
    fn finish(&mut self, step: TraceStep) -> TraceEnd {
        let name = base_name(&step.file);
        let end = if name.ends_with(OBFUSCATED_SUFFIX) {
            self.missing_map(name)
        } else {
            TraceEnd::Source
        };
        self.steps.push(step);
        end
    }

    fn missing_map(&self, file: &str) -> TraceEnd {
        let name = format!("{file}.map");
        let is_relevant = |place: &&String| place.ends_with(&name) || !place.ends_with(".map");
        let looked_for = self.search.looked_for.iter().filter(is_relevant).cloned().collect();
        TraceEnd::MissingMap { name, looked_for }
    }

    /// Reads a source file. A position is useful even without its text, so a failure only adds a
    /// note.
    fn read_source(&mut self, file: &str, map: Option<&MapFile>) -> Option<String> {
        if file.is_empty() || file.ends_with(OBFUSCATED_SUFFIX) {
            return None;
        }
        let note = match self.search.source(file, map) {
            Ok(Some(text)) => return Some(text),
            Ok(None) if self.options.file_access == FileAccess::OwnFiles => {
                format!("{file} is not embedded; `shaderdump locate` looks for it on disk")
            }
            Ok(None) => format!("{file} is neither embedded nor on disk"),
            Err(error) => format!("{error:#}"),
        };
        self.notes.push(note);
        None
    }

    fn line_of(&mut self, file: &str, full_text: &str, line: u32) -> Option<String> {
        let text = position::line(full_text.trim_start_matches('\u{feff}'), line);
        if text.is_none() {
            self.notes.push(format!("{file} has no line {line}; it may have changed since"));
        }
        text.map(str::to_owned)
    }
}
