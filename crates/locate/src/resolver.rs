//! Follows a place back, one link at a time: line instruction, `#line`, emit map, further maps.

use super::directives::{Candidates, NumberedLine, numbered_lines};
use super::numbering::LineFile;
use super::position::{self, base_name};
use super::search::{FileSearch, MapFile, MapOrigin, ZipMember};
use super::source_map::{MapDialect, OBFUSCATED};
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

const MAX_MAPS: usize = 16;

pub struct Resolver<'a> {
    search: FileSearch,
    options: &'a LocateOptions,
    instruction: Option<String>,
    steps: Vec<TraceStep>,
    notes: Vec<String>,
    used: Vec<Rc<MapFile>>,
    uncertain: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(search: FileSearch, options: &'a LocateOptions) -> Self {
        let (steps, notes, used) = Default::default();
        Self { search, options, instruction: None, steps, notes, used, uncertain: false }
    }

    pub fn run(mut self, shader: &ZipMember, at: ShaderPosition) -> Result<SourceTrace> {
        let end = if has_magic(&shader.bytes) || shader.name.ends_with(".spv") {
            self.start_in_spirv(shader, at)?
        } else {
            self.start_in_text(shader, at)?
        };
        if self.used.is_empty() {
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
        let whole = position::decode(bytes).context("it is neither SPIR-V, a zip nor text")?;
        ensure!(!whole.contains('\0'), "it is neither SPIR-V, a zip nor text");
        let (line, column) = match at {
            ShaderPosition::Line(line) => {
                let count = text::lines(&whole).count();
                let has = counted(count, "line");
                ensure!((1..=count).contains(&(line as usize)), "no line {line}: it has {has}");
                (line, None)
            }
            // Its very end is a place too: parsers blame it.
            ShaderPosition::Offset(offset) => {
                let size = bytes.len();
                ensure!(
                    offset <= size as u64,
                    "offset {offset} is past the end of its {size} bytes"
                );
                let (line, column) = position::of_offset(bytes, &whole, offset as usize);
                (line, Some(column))
            }
        };
        let text = position::line(&whole, line).map(str::to_owned);
        let step = TraceStep { file: name.clone(), line, column, text, via: Via::Start };
        self.follow_generated(step, Some(&whole))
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
                *line.checked_sub(1).and_then(|index| offsets.get(index as usize)).with_context(
                    || {
                        format!(
                            "no line {line}: its listing has {}",
                            counted(offsets.len(), "line")
                        )
                    },
                )?
            }
        };
        let found = lines::line_at(&module, offset)?;
        if let Some(damage) = found.damage.filter(|_| !self.options.accept_damage) {
            bail!(damage);
        }
        let what = describe_offset(bytes, offset);
        self.instruction = Some(format!("{name}, byte {offset} ({offset:#x}): {what}"));
        match found.info {
            Some(mark) => self.follow_mark(mark, &found.sources),
            None if found.has_lines => Ok(TraceEnd::Unmapped {
                why: "no OpLine or DebugLine covers this place".to_owned(),
            }),
            None => Ok(TraceEnd::Unmapped {
                why: "the module has no line information; compile it with -g".to_owned(),
            }),
        }
    }

    fn follow_mark(&mut self, mark: LineInfo, sources: &Sources) -> Result<TraceEnd> {
        let (embedded, obeys_directives) = (&sources.embedded, sources.obeys_directives);
        let LineInfo { kind, file, line, column, is_in_block } = mark;
        let via = match kind {
            LineKind::OpLine => Via::OpLine,
            LineKind::DebugLine => Via::DebugLine,
        };
        // By name and not by id, since Slang has several strings for one file.
        let own = embedded.iter().find(|source| source.file == file);
        let whole = own.map(|own| own.text.clone()).or_else(|| self.read_source(&file, None));
        let mut step = TraceStep { file, line, column, text: None, via };
        let is_renumbered =
            |whole: &str| numbered_lines(whole).any(|claim| claim.may_be_renumbered());
        match whole.as_deref() {
            // The number is already the one that `#line` gave. Applying `#line` again would be wrong,
            // so look for the lines that claim it.
            Some(whole) if obeys_directives && is_renumbered(whole) => {
                let is_of_file = |origin: &LineFile| !matches!(origin, LineFile::Named(name) if **name != step.file);
                let candidates =
                    Candidates::of(numbered_lines(whole), line, is_in_block, is_of_file);
                self.note_doubt(&step.file, candidates.doubt());
                if let Some(numbers) = candidates.source_strings() {
                    return self.follow_numbered(step, &numbers, whole);
                }
                step.text = self.text_among(&candidates, &step.file, line);
                self.keep_column_in_line(&mut step);
                self.follow_named(step)
            }
            Some(whole) => {
                step.text = self.line_of(&step.file, whole, line);
                self.keep_column_in_line(&mut step);
                self.follow_generated(step, Some(whole))
            }
            None => {
                // A file that only a `#line` names has its lines in the file with that directive.
                let is_of_file = |origin: &LineFile| matches!(origin, LineFile::Named(name) if **name == step.file);
                let found = embedded.iter().filter(|_| obeys_directives).find_map(|source| {
                    Some((
                        &source.file,
                        Candidates::of(numbered_lines(&source.text), line, is_in_block, is_of_file)
                            .only()?,
                    ))
                });
                if let Some((host, claim)) = found {
                    let at = claim.actual_line;
                    self.note_doubt(host, claim.doubt());
                    self.notes
                        .push(format!("the text is that of {host}:{at}, which #line puts there"));
                    step.text = Some(claim.text.to_owned());
                    self.keep_column_in_line(&mut step);
                }
                self.follow_generated(step, None)
            }
        }
    }

    fn note_doubt(&mut self, file: &str, directive: Option<u32>) {
        let Some(at) = directive else { return };
        self.uncertain = true;
        self.notes.push(format!(
            "this is uncertain: a #line in a conditional block, at or before {file}:{at}, may not \
             have been in force"
        ));
    }

    /// The text of the line of `file` that `#line` gave the number `line`, if just one can be meant.
    fn text_among(&mut self, candidates: &Candidates<'_>, file: &str, line: u32) -> Option<String> {
        let only = candidates.only();
        let lines: Vec<_> = candidates.actual_lines().take(8).map(|at| at.to_string()).collect();
        let outcome = only.as_ref().map_or("which one is meant is unknown".to_owned(), |claim| {
            format!("the text is that of line {}", claim.actual_line)
        });
        match lines.len() {
            0 => self.notes.push(format!("after its #line directives, {file} has no line {line}")),
            1 => {}
            _ => self.notes.push(format!(
                "#line gives the number {line} to lines {} of {file}; {outcome}",
                lines.join(", ")
            )),
        }
        only.map(|claim| claim.text.to_owned())
    }

    /// Compilers record columns past the end of the line, as they do when the line is a wrong one.
    fn keep_column_in_line(&mut self, step: &mut TraceStep) {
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

    /// `step` is a line of the text that a compiler was given: `whole`, if that is at hand.
    fn follow_generated(&mut self, step: TraceStep, whole: Option<&str>) -> Result<TraceEnd> {
        let claim = whole.and_then(|whole| numbered_lines(whole).nth(step.line as usize - 1));
        let doubt = claim.as_ref().and_then(NumberedLine::doubt);
        let claim = claim.filter(|claim| claim.is_directed);
        if let Some(map) = self.emit_map(&step.file, whole, claim.as_ref())? {
            return self.follow_map(step, &map, whole);
        }
        self.note_doubt(&step.file, doubt);
        let (Some(claim), Some(whole)) = (claim, whole) else {
            let name = base_name(&step.file);
            if self.search.maps.is_empty()
                && !name.ends_with(".slang")
                && !name.ends_with(OBFUSCATED)
            {
                let tried = self.search.looked_for.join(", ");
                self.notes.push(format!("no map leads further; looked for {tried}"));
            }
            return Ok(self.finish(step));
        };
        // A directive says nothing about columns.
        let mut next =
            TraceStep { line: claim.line, column: None, via: Via::LineDirective, ..step.clone() };
        self.steps.push(step);
        match claim.origin {
            LineFile::This => Ok(self.finish(next)),
            LineFile::Numbered(number) => self.follow_numbered(next, &[number].into(), whole),
            LineFile::Named(name) => {
                next.file = name.to_string();
                let source = self.read_source(&name, None);
                next.text = source.and_then(|source| self.line_of(&name, &source, claim.line));
                self.follow_named(next)
            }
        }
    }

    /// The map of the generated text. It often has no name for that text, or an old one.
    fn emit_map(
        &mut self,
        file: &str,
        whole: Option<&str>,
        claim: Option<&NumberedLine<'_>>,
    ) -> Result<Option<Rc<MapFile>>> {
        let name = base_name(file);
        let named = self.search.map_of(name)?;
        if name.ends_with(OBFUSCATED) || name.ends_with(".slang") {
            return Ok(named);
        }
        let maps = &self.search.maps;
        let is_later_link = |map: &Rc<MapFile>| {
            let file = base_name(&map.map.file);
            let is_claimed = claim.is_some_and(
                |claim| matches!(&claim.origin, LineFile::Named(name) if base_name(name) == file),
            );
            let is_led_to =
                |other: &Rc<MapFile>| !Rc::ptr_eq(map, other) && other.map.leads_to(file);
            map.is_obfuscated() || (!file.is_empty() && (is_claimed || maps.iter().any(is_led_to)))
        };
        let mut fitting: Vec<_> = maps
            .iter()
            .filter(|map| {
                map.origin != MapOrigin::Named && !map.map.leads_to(name) && !is_later_link(map)
            })
            .collect();
        let strongest = fitting.iter().map(|map| map.origin).min();
        if named.as_ref().is_some_and(|named| strongest.is_none_or(|origin| named.origin <= origin))
        {
            return Ok(named);
        }
        fitting.retain(|map| Some(map.origin) == strongest);
        let is_of_this_text = |map: &&&Rc<MapFile>| {
            map.generated
                .as_deref()
                .zip(whole)
                .is_some_and(|(a, b)| text::lines(a).eq(text::lines(b)))
        };
        match (fitting.iter().find(is_of_this_text), &fitting[..]) {
            (Some(map), _) | (None, [map]) => Ok(Some(Rc::clone(map))),
            (None, []) => Ok(None),
            (None, [one, other, ..]) => bail!(
                "both {} and {} could be the map of {name}; give just one with --map",
                one.name,
                other.name
            ),
        }
    }

    /// GLSL's `#line 3 1` numbers a file and does not name it.
    fn follow_numbered(
        &mut self,
        step: TraceStep,
        numbers: &BTreeSet<u32>,
        whole: &str,
    ) -> Result<TraceEnd> {
        let numbers: Vec<_> = numbers.iter().take(8).map(u32::to_string).collect();
        let file = format!("<source string {}>", numbers.join(" or "));
        let step = TraceStep { file, column: None, text: None, ..step };
        if !Regex::new(r"\b_Sh[0-9A-F]{8,}")?.is_match(whole) {
            self.notes.push(
                "#line gives only a number for the file; slangc names it with \
                 `-line-directive-mode standard`"
                    .to_owned(),
            );
            return Ok(self.finish(step));
        }
        // Those are Slang's obfuscated names, so the lines are obfuscated too.
        match &self.search.obfuscated_names()[..] {
            [name] => {
                self.notes.push(format!("{} is taken to be {name}, the only one here", step.file));
                self.follow_named(TraceStep { file: name.clone(), ..step })
            }
            [] => {
                self.search.map_of(&format!("<hex>{OBFUSCATED}"))?;
                self.steps.push(step);
                Ok(self.missing(&format!("<hex>{OBFUSCATED}")))
            }
            several => {
                self.steps.push(step);
                let why = format!("it is one of {}; give its map with --map", several.join(", "));
                Ok(TraceEnd::Unmapped { why })
            }
        }
    }

    /// `step` lies in a file that may have a map of its own.
    fn follow_named(&mut self, step: TraceStep) -> Result<TraceEnd> {
        // A source may share its base name with what was generated from it.
        let is_new = |map: &Rc<MapFile>, used: &[Rc<MapFile>]| {
            used.last().is_none_or(|last| !Rc::ptr_eq(last, map))
        };
        match self.search.map_of(&step.file)?.filter(|map| is_new(map, &self.used)) {
            Some(map) => self.follow_map(step, &map, None),
            None => Ok(self.finish(step)),
        }
    }

    fn follow_map(
        &mut self,
        step: TraceStep,
        file: &Rc<MapFile>,
        whole: Option<&str>,
    ) -> Result<TraceEnd> {
        let name = &file.name;
        let is_loop = self.used.iter().any(|used| Rc::ptr_eq(used, file));
        ensure!(!is_loop, "the maps form a loop: {} leads back into {name}", step.file);
        ensure!(self.used.len() < MAX_MAPS, "the chain is over the limit of {MAX_MAPS} maps");
        let given = self.options.shift.filter(|_| self.used.is_empty() && !file.is_obfuscated());
        self.used.push(Rc::clone(file));
        let column =
            step.column.map(|column| position::to_map_column(step.text.as_deref(), column));
        let (line, generated) = (step.line, step.file.clone());
        self.steps.push(step);

        if let Some((theirs, ours)) = file.generated.as_deref().zip(whole)
            && !text::lines(theirs.trim_end()).eq(text::lines(ours.trim_end()))
        {
            self.notes.push(format!("{name} was made for a text that differs from {generated}"));
        }
        let mut shift = given.map(|lines| LineShift { lines, guessed: false });
        if shift.is_none() && file.map.dialect == MapDialect::Slang && !file.is_obfuscated() {
            let read = || self.search.source(&generated, None).ok().flatten();
            let text = whole.map(str::to_owned).or_else(|| file.generated.clone()).or_else(read);
            let why = match text.map(|text| file.map.guess_shift(&text)) {
                Some(lines @ 0..) => {
                    shift = Some(LineShift { lines, guessed: true });
                    None
                }
                Some(_) => Some(format!("{generated} is too short to be the text of {name}")),
                None => Some(format!("without {generated}, the shift of {name} is unknown")),
            };
            if let Some(why) = why {
                return Ok(TraceEnd::Unmapped { why: format!("{why}; --shift sets the shift") });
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
        let whole = original.content.map(str::to_owned);
        let whole = whole.or_else(|| self.read_source(&source, Some(file)));
        let text = whole.and_then(|whole| self.line_of(&source, &whole, line));
        let column = Some(position::from_map_column(text.as_deref(), original.column));
        let via = Via::Map { map: name.clone(), shift };
        let is_named = !source.is_empty();
        let file = if is_named { source } else { "<unnamed>".to_owned() };
        let mut step = TraceStep { file, line, column, text, via };
        self.keep_column_in_line(&mut step);
        if is_named { self.follow_named(step) } else { Ok(self.finish(step)) }
    }

    fn finish(&mut self, step: TraceStep) -> TraceEnd {
        let name = base_name(&step.file);
        let end = if name.ends_with(OBFUSCATED) { self.missing(name) } else { TraceEnd::Source };
        self.steps.push(step);
        end
    }

    fn missing(&self, file: &str) -> TraceEnd {
        let name = format!("{file}.map");
        let is_relevant = |place: &&String| place.ends_with(&name) || !place.ends_with(".map");
        let looked_for = self.search.looked_for.iter().filter(is_relevant).cloned().collect();
        TraceEnd::MissingMap { name, looked_for }
    }

    /// The place is worth having without its text, so trouble here is only a note.
    fn read_source(&mut self, file: &str, map: Option<&MapFile>) -> Option<String> {
        if file.is_empty() || file.ends_with(OBFUSCATED) {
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

    fn line_of(&mut self, file: &str, whole: &str, line: u32) -> Option<String> {
        let text = position::line(whole.trim_start_matches('\u{feff}'), line);
        if text.is_none() {
            self.notes.push(format!("{file} has no line {line}; it may have changed since"));
        }
        text.map(str::to_owned)
    }
}
