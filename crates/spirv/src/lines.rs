//! Finds the source line of an instruction, and the source text that a module embeds.
//!
//! Lines come from `OpLine`, or from the `DebugLine` of any version of
//! `NonSemantic.Shader.DebugInfo`. A line holds until the next one, its `NoLine`, or the end of the
//! block. Where both kinds hold, `DebugLine` wins.
//!
//! Source text comes from `OpSource`, or from the `DebugSource` of that set or of
//! `OpenCL.DebugInfo.100`. A module may take its lines from one of these and its text from another,
//! so they are joined by the file's name.

use crate::instruction::{Id, Instruction, Value};
use crate::module::{Damage, Module};
use anyhow::{Context, Result, bail};
use rspirv::grammar::ExtInstOp::{
    NonsemanticShaderDebuginfo100 as Shader, OpenclDebuginfo100 as OpenCl,
};
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{
    NonsemanticShaderDebuginfo100Op as ShaderOp, Op, OpenclDebuginfo100Op as OpenClOp,
};
use shaderdump_format::spirv::{HEADER_WORDS, opcode_name};
use std::collections::{HashMap, HashSet};

/// The registered generator ids of the compilers that obey `#line`: glslang, shaderc, DXC and
/// Slang.
const PREPROCESSING_GENERATORS: [u32; 4] = [8, 13, 14, 40];

/// The instruction that gave a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    OpLine,
    DebugLine,
}

/// The source line that holds at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineInfo {
    pub kind: LineKind,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    /// Whether the instruction is in a block of a function, and so is no declaration.
    pub is_in_block: bool,
}

/// A file whose whole text is in the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmbeddedSource {
    pub file: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    pub embedded: Vec<EmbeddedSource>,
    /// Whether the compiler obeyed the `#line` directives of its sources. If so, [`LineInfo::line`]
    /// counts as those directives do, and not from the top of the embedded text.
    pub obeys_directives: bool,
}

/// What [`line_at`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineLookup {
    pub info: Option<LineInfo>,
    /// Empty if `info` is `None`.
    pub sources: Sources,
    /// Whether any instruction of the module has a line.
    pub has_lines: bool,
    /// Says how the module is cut or broken, if it is. The damage is at or after the offset.
    pub damage: Option<String>,
}

/// The operands of a line instruction. `OpLine` has literal numbers, and `DebugLine` has the ids of
/// constants.
#[derive(Clone, Copy, PartialEq)]
struct LineOperands<Number> {
    file: Id,
    line: Number,
    column: Number,
}

/// The line instructions that hold at some point of the module.
#[derive(Clone, Copy, Default, PartialEq)]
struct LineScope {
    op_line: Option<LineOperands<u32>>,
    debug_line: Option<LineOperands<Id>>,
    is_in_block: bool,
}

/// A piece of embedded source: an operand of the instruction itself, or the id of an `OpString`.
enum SourcePiece<'a> {
    Literal(&'a [u8]),
    String(Id),
}

/// One `OpSource` or `DebugSource`, with the instructions that continue it.
struct RawSource<'a> {
    file: Option<Id>,
    pieces: Vec<SourcePiece<'a>>,
}

/// Walks the instructions in order, and collects what they say of lines and sources.
#[derive(Default)]
struct LineReader<'a> {
    strings: HashMap<Id, &'a [u8]>,
    constants: HashMap<Id, u32>,
    /// The `OpString` with the file name of each `DebugSource`.
    debug_files: HashMap<Id, Id>,
    sources: Vec<RawSource<'a>>,
    scope: LineScope,
    has_lines: bool,
    /// Whether a function has begun or an entry point has named one, with no `OpFunctionEnd` since.
    /// A module that ends in this state was cut.
    owes_function_end: bool,
}

impl<'a> LineReader<'a> {
    /// Records what `instruction` says. Returns `None` if it is a line or source instruction that
    /// lacks operands.
    fn record(&mut self, instruction: &'a Instruction, words: &[u32]) -> Option<()> {
        let Some(op) = instruction.op() else { return Some(()) };
        let literal = |index: usize| instruction.text(index).map(SourcePiece::Literal);
        match (op, &words[1..]) {
            (Op::String, _) => {
                if let (Some(id), Some(text)) = (instruction.result, instruction.text(0)) {
                    self.strings.insert(id, text);
                }
            }
            (Op::Constant, &[_, id, value, ..]) => _ = self.constants.insert(Id(id), value),
            (Op::ConstantNull, &[_, id]) => _ = self.constants.insert(Id(id), 0),
            (Op::Source, _) => self.begin_source(instruction.id(2), literal(3)),
            (Op::SourceContinued, _) => self.continue_source(literal(0)),
            (Op::Line, operands) => {
                let &[file, line, column] = operands.first_chunk()?;
                self.scope.op_line = Some(LineOperands { file: Id(file), line, column });
                self.has_lines = true;
            }
            (Op::NoLine, _) => self.scope.op_line = None,
            (Op::Label, _) => self.scope.is_in_block = true,
            (Op::EntryPoint | Op::Function, _) => self.owes_function_end = true,
            (Op::FunctionEnd, _) => {
                (self.owes_function_end, self.scope) = (false, LineScope::default())
            }
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, _) => {
                self.record_extended(instruction)?
            }
            _ if is_block_terminator(op) => self.scope = LineScope::default(),
            _ => {}
        }
        Some(())
    }

    fn record_extended(&mut self, instruction: &Instruction) -> Option<()> {
        let Some(Value::Extended(extended)) = instruction.value(1) else { return Some(()) };
        let id = |index: usize| instruction.id(2 + index);
        match extended.op() {
            Shader(ShaderOp::DebugSource) | OpenCl(OpenClOp::DebugSource) => {
                self.debug_files.insert(instruction.result?, id(0)?);
                self.begin_source(id(0), id(1).map(SourcePiece::String));
            }
            Shader(ShaderOp::DebugSourceContinued) => {
                self.continue_source(Some(SourcePiece::String(id(0)?)))
            }
            Shader(ShaderOp::DebugLine) => {
                self.scope.debug_line =
                    Some(LineOperands { file: id(0)?, line: id(1)?, column: id(3)? });
                self.has_lines = true;
            }
            Shader(ShaderOp::DebugNoLine) => self.scope.debug_line = None,
            _ => {}
        }
        Some(())
    }

    fn begin_source(&mut self, file: Option<Id>, piece: Option<SourcePiece<'a>>) {
        self.sources.push(RawSource { file, pieces: Vec::from_iter(piece) });
    }

    fn continue_source(&mut self, piece: Option<SourcePiece<'a>>) {
        if let Some(source) = self.sources.last_mut() {
            source.pieces.extend(piece);
        }
    }

    /// Returns the first text that the module gives for each file.
    fn embedded(&self, module_bytes: usize) -> Result<Vec<EmbeddedSource>> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        // Pieces may name one long string again and again, so the total is limited. The limit is
        // above the module's size because compilers do give one text to two files.
        let mut budget = 4 * module_bytes;
        for source in &self.sources {
            let Some(id) = source.file.filter(|id| !seen.contains(id)) else { continue };
            let Some(name) = self.strings.get(&id) else { continue };
            // The pieces are joined as bytes, since one may end inside a character.
            let mut bytes = Vec::new();
            for piece in &source.pieces {
                let piece = match piece {
                    SourcePiece::Literal(bytes) => bytes,
                    SourcePiece::String(id) => self.strings.get(id).copied().unwrap_or_default(),
                };
                budget = budget
                    .checked_sub(piece.len())
                    .context("its embedded source is far longer than the module")?;
                bytes.extend(piece);
            }
            if !bytes.is_empty() {
                seen.insert(id);
                let [file, text] =
                    [name, &bytes[..]].map(|b| String::from_utf8_lossy(b).into_owned());
                files.push(EmbeddedSource { file, text });
            }
        }
        Ok(files)
    }

    fn sources(&self, module: &Module) -> Result<Sources> {
        let mut embedded = self.embedded(module.words.len() * 4)?;
        let generator = module.header.map_or(0, |header| header.generator >> 16);
        let mut obeys_directives = PREPROCESSING_GENERATORS.contains(&generator);
        for source in &mut embedded {
            if let Some(text) = without_preamble(&source.text) {
                (source.text, obeys_directives) = (text.to_owned(), true);
            }
        }
        Ok(Sources { embedded, obeys_directives })
    }

    /// Steps over `instruction`. Returns the scope that it lies in, and whether it had the operands
    /// that are needed here.
    fn enter(&mut self, instruction: &'a Instruction, module: &Module) -> (LineScope, bool) {
        let before = self.scope;
        let is_whole = self.record(instruction, &module.words[instruction.words.clone()]).is_some();
        // The instruction that ends a block still has the block's last line.
        let ends_scope =
            instruction.op().is_some_and(|op| op == Op::FunctionEnd || is_block_terminator(op));
        (if ends_scope { before } else { self.scope }, is_whole)
    }

    fn resolve_debug_line(
        &self,
        LineOperands { file, line, column }: LineOperands<Id>,
    ) -> Result<LineOperands<u32>> {
        let constant = |id: Id| {
            let value = self.constants.get(&id).copied();
            value.with_context(|| format!("DebugLine names {id}, which is no constant"))
        };
        let name = self.debug_files.get(&file);
        let file =
            *name.with_context(|| format!("DebugLine names {file}, which is no DebugSource"))?;
        Ok(LineOperands { file, line: constant(line)?, column: constant(column)? })
    }

    /// Looks up the ids in `scope`. Returns `None` if no line holds there, which line 0 also means.
    fn resolve(&self, scope: LineScope) -> Result<Option<LineInfo>> {
        let (kind, LineOperands { file, line, column }) = match (scope.debug_line, scope.op_line) {
            (Some(place), _) => (LineKind::DebugLine, self.resolve_debug_line(place)?),
            (None, Some(place)) => (LineKind::OpLine, place),
            (None, None) => return Ok(None),
        };
        if line == 0 {
            return Ok(None);
        }
        let name = self.strings.get(&file);
        let name = name.with_context(|| format!("the line's file {file} is no OpString"))?;
        Ok(Some(LineInfo {
            kind,
            file: String::from_utf8_lossy(name).into_owned(),
            line,
            column: Some(column).filter(|column| *column != 0),
            is_in_block: scope.is_in_block,
        }))
    }
}

/// Returns the user's source if `text` starts with a preamble. For SPIR-V 1.0, glslang puts its
/// options in front of the source, which then starts after `#line 1`.
fn without_preamble(text: &str) -> Option<&str> {
    Some(text.strip_prefix("// OpModuleProcessed")?.split_once("\n#line 1\n")?.1)
}

/// Returns the line of the instruction that holds the byte at `offset`. Damage after that
/// instruction is no error, and is reported in [`LineLookup::damage`].
pub fn line_at(module: &Module, offset: usize) -> Result<LineLookup> {
    let size = module.words.len() * 4 + module.partial_word.len();
    match module.header {
        Some(_) => {}
        None if size < HEADER_WORDS * 4 => bail!("the SPIR-V is cut: it ends inside its header"),
        None => bail!("it does not start with SPIR-V's magic number"),
    }
    let (mut reader, word) = (LineReader::default(), offset / 4);
    // The scope at `offset`, once that is reached. The header has no line.
    let mut scope = if word < HEADER_WORDS { Some(LineScope::default()) } else { None };
    let mut damage = None;
    let fault = |state: &str, opcode: u32, start: usize, why: &str| {
        Some(format!("the SPIR-V is {state}: {} at byte {} {why}", opcode_name(opcode), start * 4))
    };
    for instruction in &module.instructions {
        let (own, is_whole) = reader.enter(instruction, module);
        if instruction.words.contains(&word) {
            scope = Some(own);
        }
        if !is_whole {
            damage = fault(
                "broken",
                instruction.opcode,
                instruction.words.start,
                "has too few operands",
            );
            break;
        }
    }
    if let (None, Some(Damage::BadWordCount(bad))) = (&damage, module.damage) {
        if (bad.start..bad.start + bad.claimed.max(1)).contains(&word) {
            scope = Some(reader.scope);
        }
        damage = match bad.claimed {
            0 => fault("broken", bad.opcode, bad.start, "has a word count of 0"),
            _ => fault("cut", bad.opcode, bad.start, "runs past the end"),
        };
    }
    if damage.is_none() && (reader.owes_function_end || module.damage.is_some()) {
        damage = Some(format!("the SPIR-V is cut: it ends early, at byte {size}"));
    }
    let info = match (scope, &damage) {
        (Some(scope), _) => reader.resolve(scope)?,
        (None, Some(damage)) => bail!("{damage}"),
        (None, None) => bail!("offset {offset} is past the end of its {size} bytes"),
    };
    let sources = if info.is_some() { reader.sources(module)? } else { Sources::default() };
    Ok(LineLookup { info, sources, has_lines: reader.has_lines, damage })
}

/// Returns each byte offset at which the line changes, with the line from there on, and the
/// embedded sources. A line that cannot be resolved counts as none.
pub fn all_lines(module: &Module) -> (Vec<(usize, Option<LineInfo>)>, Sources) {
    let mut reader = LineReader::default();
    let mut scopes = Vec::new();
    for instruction in &module.instructions {
        let (scope, _) = reader.enter(instruction, module);
        scopes.push((instruction.offset(), scope));
    }
    if !reader.has_lines {
        return Default::default();
    }
    scopes.dedup_by_key(|(_, scope)| *scope);
    let info = |(offset, scope)| (offset, reader.resolve(scope).unwrap_or_default());
    (scopes.into_iter().map(info).collect(), reader.sources(module).unwrap_or_default())
}
