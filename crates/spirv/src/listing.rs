//! Prints a decoded module.
//!
//! Different bytes never give the same listing, because `diff`, `log` and `grep` judge by listings.
//! Whatever a valid module cannot vary is therefore printed as soon as it does vary: the byte order,
//! the reserved parts of the header, the padding of a string, and all that follows a bad word count.

use crate::instruction::{Id, Instruction, Text, Value};
use crate::module::{ByteOrder, Damage, Header, Module};
use rspirv::spirv::Op;
use std::collections::HashMap;
use std::fmt::{self, Write};

/// The column at which opcodes start, if the result's id is short enough.
const INDENT: usize = 9;
const RAW_WORDS_PER_LINE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Disassembly {
    pub text: String,
    /// The byte of the module at which each line starts.
    pub offsets: Vec<usize>,
}

/// The listing that `show` prints.
pub fn print(module: &Module, names: &Names) -> Disassembly {
    Printer {
        module,
        spell: &|id| names.spell(id),
        shows_bound: true,
        lines: Disassembly::default(),
    }
    .print()
}

/// The listing for a comparison in which ids do not count. The bound follows from the ids, so all that
/// it says of the bound is whether that is too low for them.
pub(super) fn print_without_bound(module: &Module, spell: &dyn Fn(Id) -> String) -> String {
    Printer { module, spell, shows_bound: false, lines: Disassembly::default() }.print().text
}

struct Printer<'a> {
    module: &'a Module,
    spell: &'a dyn Fn(Id) -> String,
    shows_bound: bool,
    lines: Disassembly,
}

/// A word that has no known meaning, in the syntax that `spirv-as` has for it.
struct Raw(u32);

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            small @ ..=0xFFFF => write!(f, "!{small}"),
            large => write!(f, "!{large:#010x}"),
        }
    }
}

struct Quoted<'a>(&'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\'' | '\t' => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        f.write_char('"')
    }
}

impl Printer<'_> {
    fn line(&mut self, offset: usize, text: impl fmt::Display) {
        if !self.lines.offsets.is_empty() {
            self.lines.text.push('\n');
        }
        self.lines.offsets.push(offset);
        _ = write!(self.lines.text, "{text}");
    }

    /// Adds to the line that was begun last.
    fn word(&mut self, text: impl fmt::Display) {
        _ = write!(self.lines.text, " {text}");
    }

    fn print(mut self) -> Disassembly {
        let module = self.module;
        module.header.into_iter().for_each(|header| self.header(header));
        module.instructions.iter().for_each(|instruction| self.instruction(instruction));
        module.damage.into_iter().for_each(|damage| self.damage(damage));
        self.lines.text.push('\n');
        self.lines
    }

    fn header(&mut self, Header { version, generator, bound, schema }: Header) {
        match version.to_be_bytes() {
            [0, major, minor, 0] => self.line(0, format_args!("; SPIR-V {major}.{minor}")),
            _ => self.line(0, format_args!("; SPIR-V {}", Raw(version))),
        }
        self.byte_order();
        self.line(8, format_args!("; Generator: {generator:#010x}"));
        let mut ids = self.module.instructions.iter().flat_map(Instruction::ids);
        if self.shows_bound {
            self.line(12, format_args!("; Bound: {bound}"));
        } else if ids.any(|(_, id)| id.0 >= bound) {
            self.line(12, "; Bound: too low");
        }
        if schema != 0 {
            self.line(16, format_args!("; Schema: {schema}"));
        }
    }

    fn byte_order(&mut self) {
        if self.module.order == ByteOrder::Big {
            self.word("(big-endian)");
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let result = instruction.result.map_or(String::new(), |id| (self.spell)(id) + " =");
        self.line(instruction.offset(), format_args!("{result:>width$}", width = INDENT - 1));
        let op = instruction.op();
        match op {
            Some(op) => self.word(format_args!("Op{op:?}")),
            None => self.word(format_args!("OpUnknown({})", instruction.opcode)),
        }
        if let Some(id) = instruction.result_type {
            self.word((self.spell)(id));
        }
        let may_be_source = matches!(op, Some(Op::Source | Op::SourceContinued | Op::String));
        for operand in &instruction.operands {
            match &operand.value {
                Value::Id(id) => self.word((self.spell)(*id)),
                Value::Literal(number) => self.word(number),
                Value::Number(number) => self.word(number),
                Value::Text(text) => self.text(text, operand.word * 4, may_be_source),
                Value::Enumerant(enumerant) => self.word(enumerant),
                Value::Extended(extended) => self.word(extended),
                Value::Operation(op) => self.word(format_args!("{op:?}")),
                Value::Unnamed(word) | Value::Raw(word) => self.word(Raw(*word)),
            }
        }
        if instruction.lacks_operands {
            self.word("; an operand is missing");
        }
    }

    /// Source of several lines is printed as adjacent strings, so that no line of it can pass for an
    /// instruction.
    fn text(&mut self, Text { bytes, padding }: &Text, mut offset: usize, may_be_source: bool) {
        let terminator: &[u8] = if padding.is_empty() { &[] } else { &[0] };
        let whole = [bytes, terminator, padding].concat();
        let lines = whole.split_inclusive(|byte| *byte == b'\n');
        if !may_be_source || lines.clone().nth(1).is_none() {
            return self.word(Quoted(&whole));
        }
        for line in lines {
            self.line(offset, format_args!("{:INDENT$}  {}", "", Quoted(line)));
            offset += line.len();
        }
    }

    fn damage(&mut self, damage: Damage) {
        let (module, offset) = (self.module, damage.offset());
        self.line(offset, format_args!("; broken at byte {offset} ({offset:#x}): {damage}"));
        if module.header.is_none() {
            self.byte_order();
        }
        // That line has told all about the first word that was not read.
        let rest = module.unread_words().get(1..).unwrap_or_default();
        for (row, words) in rest.chunks(RAW_WORDS_PER_LINE).enumerate() {
            let start = offset + 4 + row * RAW_WORDS_PER_LINE * 4;
            self.line(start, format_args!("{:width$}", "", width = INDENT - 1));
            words.iter().for_each(|word| self.word(Raw(*word)));
        }
        if !module.partial_word.is_empty() {
            self.word("; the last bytes are");
            module.partial_word.iter().for_each(|byte| self.word(format_args!("{byte:02x}")));
        }
    }
}

/// A name is repeated at every use, so a long one would swamp the listing.
const LONGEST_NAME: usize = 40;

/// By default every id is bare, as `%12`.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<Id, String>);

impl Names {
    /// Ids with an `OpName` become `%color.12`. The number stays, since names repeat and since
    /// validators cite it.
    pub fn of(module: &Module) -> Self {
        let mut names = HashMap::new();
        for instruction in module.instructions.iter().filter(|i| i.op() == Some(Op::Name)) {
            let Some((id, name)) = instruction.id(0).zip(instruction.text(1)) else { continue };
            // glslang appends a function's signature, as in `scale(u1;`.
            let name: String = String::from_utf8_lossy(name)
                .chars()
                .take_while(|c| *c != '(')
                .map(|c| if c.is_alphanumeric() { c } else { '_' })
                .take(LONGEST_NAME)
                .collect();
            if !name.is_empty() {
                names.entry(id).or_insert(name);
            }
        }
        Self(names)
    }

    pub fn spell(&self, id: Id) -> String {
        self.0.get(&id).map_or_else(|| id.to_string(), |name| format!("%{name}.{}", id.0))
    }
}
