//! Line information: `OpLine`, and `DebugLine` of any version of `NonSemantic.Shader.DebugInfo`.
//!
//! A line holds until the next one, its `NoLine`, or the end of the block. Source text may be embedded
//! by `OpSource`, or by the `DebugSource` of that set or of `OpenCL.DebugInfo.100`. A module may take
//! its lines from one of these and its text from another, so they are joined by the file's name.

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

/// The registered generator ids of glslang, shaderc, DXC and Slang.
const PREPROCESSING_GENERATORS: [u32; 4] = [8, 13, 14, 40];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    OpLine,
    DebugLine,
}

/// The line in force at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineInfo {
    pub kind: LineKind,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    /// The instruction is in a block of a function, and so is no declaration.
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
    /// The compiler obeyed the `#line`s of its sources, so a mark's line is no index into them.
    pub obeys_directives: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineLookup {
    pub info: Option<LineInfo>,
    /// Empty if there is no info.
    pub sources: Sources,
    /// Whether any instruction of the module has a line.
    pub has_lines: bool,
    /// How the module is cut or broken, after or at the offset.
    pub damage: Option<String>,
}

/// The operands as written: `OpLine` has literal numbers, and `DebugLine` ids of constants.
#[derive(Clone, Copy, PartialEq)]
struct Place<Number> {
    file: Id,
    line: Number,
    column: Number,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Scope {
    op_line: Option<Place<u32>>,
    debug_line: Option<Place<Id>>,
    is_in_block: bool,
}

/// A piece of embedded source.
enum Piece<'a> {
    Literal(&'a [u8]),
    String(Id),
}

struct Source<'a> {
    file: Option<Id>,
    pieces: Vec<Piece<'a>>,
}

/// What the instructions so far have said.
#[derive(Default)]
struct Tables<'a> {
    strings: HashMap<Id, &'a [u8]>,
    constants: HashMap<Id, u32>,
    /// The file name of each `DebugSource`.
    debug_files: HashMap<Id, Id>,
    sources: Vec<Source<'a>>,
    scope: Scope,
    has_lines: bool,
    /// A function has begun, or an entry point has promised one.
    owes_function_end: bool,
}

impl<'a> Tables<'a> {
    /// `None` if a line instruction lacks operands.
    fn take(&mut self, instruction: &'a Instruction, words: &[u32]) -> Option<()> {
        let Some(op) = instruction.op() else { return Some(()) };
        let literal = |index: usize| instruction.text(index).map(Piece::Literal);
        match (op, &words[1..]) {
            (Op::String, _) => self.strings.extend(instruction.result.zip(instruction.text(0))),
            (Op::Constant, &[_, id, value, ..]) => _ = self.constants.insert(Id(id), value),
            (Op::ConstantNull, &[_, id]) => _ = self.constants.insert(Id(id), 0),
            (Op::Source, _) => self.begin_source(instruction.id(2), literal(3)),
            (Op::SourceContinued, _) => self.continue_source(literal(0)),
            (Op::Line, operands) => {
                let &[file, line, column] = operands.first_chunk()?;
                self.scope.op_line = Some(Place { file: Id(file), line, column });
                self.has_lines = true;
            }
            (Op::NoLine, _) => self.scope.op_line = None,
            (Op::Label, _) => self.scope.is_in_block = true,
            (Op::EntryPoint | Op::Function, _) => self.owes_function_end = true,
            (Op::FunctionEnd, _) => {
                (self.owes_function_end, self.scope) = (false, Scope::default())
            }
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, _) => self.take_extended(instruction)?,
            _ if is_block_terminator(op) => self.scope = Scope::default(),
            _ => {}
        }
        Some(())
    }

    fn take_extended(&mut self, instruction: &Instruction) -> Option<()> {
        let Some(Value::Extended(extended)) = instruction.value(1) else { return Some(()) };
        let id = |index: usize| instruction.id(2 + index);
        match extended.op() {
            Shader(ShaderOp::DebugSource) | OpenCl(OpenClOp::DebugSource) => {
                self.debug_files.insert(instruction.result?, id(0)?);
                self.begin_source(id(0), id(1).map(Piece::String));
            }
            Shader(ShaderOp::DebugSourceContinued) => {
                self.continue_source(Some(Piece::String(id(0)?)))
            }
            Shader(ShaderOp::DebugLine) => {
                self.scope.debug_line = Some(Place { file: id(0)?, line: id(1)?, column: id(3)? });
                self.has_lines = true;
            }
            Shader(ShaderOp::DebugNoLine) => self.scope.debug_line = None,
            _ => {}
        }
        Some(())
    }

    fn begin_source(&mut self, file: Option<Id>, piece: Option<Piece<'a>>) {
        self.sources.push(Source { file, pieces: Vec::from_iter(piece) });
    }

    fn continue_source(&mut self, piece: Option<Piece<'a>>) {
        if let Some(source) = self.sources.last_mut() {
            source.pieces.extend(piece);
        }
    }

    /// The first text of each file.
    fn embedded(&self, module_bytes: usize) -> Result<Vec<EmbeddedSource>> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        // Pieces may name one long string again and again. Compilers do give one text to two files.
        let mut budget = 4 * module_bytes;
        for source in &self.sources {
            let Some(id) = source.file.filter(|id| !seen.contains(id)) else { continue };
            let Some(name) = self.strings.get(&id) else { continue };
            // Joined as bytes, since a piece may end inside a character.
            let mut bytes = Vec::new();
            for piece in &source.pieces {
                let piece = match piece {
                    Piece::Literal(bytes) => bytes,
                    Piece::String(id) => self.strings.get(id).copied().unwrap_or_default(),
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

    /// Takes an instruction, and gives the scope that it lies in and whether it was whole.
    fn enter(&mut self, instruction: &'a Instruction, module: &Module) -> (Scope, bool) {
        let before = self.scope;
        let is_whole = self.take(instruction, &module.words[instruction.words.clone()]).is_some();
        // The instruction that ends a block is still on its line.
        let ends_scope =
            instruction.op().is_some_and(|op| op == Op::FunctionEnd || is_block_terminator(op));
        (if ends_scope { before } else { self.scope }, is_whole)
    }

    fn resolve_debug_line(&self, Place { file, line, column }: Place<Id>) -> Result<Place<u32>> {
        let constant = |id: Id| {
            let value = self.constants.get(&id).copied();
            value.with_context(|| format!("DebugLine names {id}, which is no constant"))
        };
        let name = self.debug_files.get(&file);
        let file =
            *name.with_context(|| format!("DebugLine names {file}, which is no DebugSource"))?;
        Ok(Place { file, line: constant(line)?, column: constant(column)? })
    }

    fn resolve(&self, scope: Scope) -> Result<Option<LineInfo>> {
        let (kind, Place { file, line, column }) = match (scope.debug_line, scope.op_line) {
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

/// For SPIR-V 1.0, glslang puts its options in front of the source, which starts after `#line 1`.
fn without_preamble(text: &str) -> Option<&str> {
    Some(text.strip_prefix("// OpModuleProcessed")?.split_once("\n#line 1\n")?.1)
}

/// The line of the instruction that holds byte `offset`.
pub fn line_at(module: &Module, offset: usize) -> Result<LineLookup> {
    let size = module.words.len() * 4 + module.partial_word.len();
    match module.header {
        Some(_) => {}
        None if size < HEADER_WORDS * 4 => bail!("the SPIR-V is cut: it ends inside its header"),
        None => bail!("it does not start with SPIR-V's magic number"),
    }
    let (mut tables, word) = (Tables::default(), offset / 4);
    let mut scope = (word < HEADER_WORDS).then(Scope::default);
    let mut damage = None;
    let fault = |state: &str, opcode: u32, start: usize, why: &str| {
        Some(format!("the SPIR-V is {state}: {} at byte {} {why}", opcode_name(opcode), start * 4))
    };
    for instruction in &module.instructions {
        let (own, is_whole) = tables.enter(instruction, module);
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
            scope = Some(tables.scope);
        }
        damage = match bad.claimed {
            0 => fault("broken", bad.opcode, bad.start, "has a word count of 0"),
            _ => fault("cut", bad.opcode, bad.start, "runs past the end"),
        };
    }
    if damage.is_none() && (tables.owes_function_end || module.damage.is_some()) {
        damage = Some(format!("the SPIR-V is cut: it ends early, at byte {size}"));
    }
    let info = match (scope, &damage) {
        (Some(scope), _) => tables.resolve(scope)?,
        (None, Some(damage)) => bail!("{damage}"),
        (None, None) => bail!("offset {offset} is past the end of its {size} bytes"),
    };
    let sources = if info.is_some() { tables.sources(module)? } else { Sources::default() };
    Ok(LineLookup { info, sources, has_lines: tables.has_lines, damage })
}

/// Each byte at which the line changes, with the line from there on. What is broken has no line.
pub fn all_lines(module: &Module) -> (Vec<(usize, Option<LineInfo>)>, Sources) {
    let mut tables = Tables::default();
    let scoped =
        |instruction| (Instruction::offset(instruction), tables.enter(instruction, module).0);
    let mut scopes = Vec::from_iter(module.instructions.iter().map(scoped));
    if !tables.has_lines {
        return Default::default();
    }
    scopes.dedup_by_key(|(_, scope)| *scope);
    let info = |(offset, scope)| (offset, tables.resolve(scope).unwrap_or_default());
    (scopes.into_iter().map(info).collect(), tables.sources(module).unwrap_or_default())
}
