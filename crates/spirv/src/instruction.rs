//! An instruction and its operands, and the decoder that tells them apart in the words.
//!
//! The grammar gives a list of operands to expect, and an operand may add to that list. For
//! example, `OpDecorate` expects an id and a decoration, and the decoration `Binding` then expects
//! a number. Once a word leaves it unclear what follows, as an unknown decoration does, the list is
//! dropped and the rest of that instruction becomes [`Value::Raw`]. Nothing is guessed.

use crate::grammar::{self, Enumerant, Extended, ExtendedSet};
use crate::number::{Number, NumberType};
use rspirv::grammar::{LogicalOperand, OperandKind as Kind, OperandQuantifier as Quantifier};
use rspirv::spirv::Op;
use shaderdump_format::spirv::RawInstruction;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A literal string, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// What fills the last word after the terminator, without the zeros at its end. It is empty in
    /// a valid module.
    pub padding: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Id(Id),
    /// An unsigned word, such as a member's index.
    Literal(u32),
    /// A literal whose type is declared elsewhere in the module.
    Number(Number),
    Text(Box<Text>),
    Enumerant(Enumerant),
    /// Which instruction of an extended set this is.
    Extended(Extended),
    /// The operation of an `OpSpecConstantOp`.
    Operation(Op),
    /// An enumerant that the grammar lacks, or a word of a number that its type cannot hold.
    Unnamed(u32),
    /// A word that the grammar does not explain. It may be an id.
    Raw(u32),
}

/// One operand, which may take several words. The result type and the result are not operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The index in the module of the operand's first word.
    pub word: usize,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The indices of the instruction's words in the module.
    pub words: Range<usize>,
    pub opcode: u32,
    pub result_type: Option<Id>,
    pub result: Option<Id>,
    pub operands: Vec<Operand>,
    /// Whether the words ended before an operand that the grammar requires.
    pub lacks_operands: bool,
}

impl Instruction {
    /// Returns `None` for an opcode that is newer than the grammar.
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    /// Returns the byte at which the instruction starts.
    pub fn offset(&self) -> usize {
        self.words.start * 4
    }

    pub fn value(&self, index: usize) -> Option<&Value> {
        self.operands.get(index).map(|operand| &operand.value)
    }

    /// Returns the operand at `index`, if that is an id.
    pub fn id(&self, index: usize) -> Option<Id> {
        match self.value(index)? {
            Value::Id(id) => Some(*id),
            _ => None,
        }
    }

    /// Returns the operand at `index`, if that is a string.
    pub fn text(&self, index: usize) -> Option<&[u8]> {
        match self.value(index)? {
            Value::Text(text) => Some(&text.bytes),
            _ => None,
        }
    }

    /// Returns the result type, the result and the id operands, each with the index of its word.
    pub fn ids(&self) -> impl Iterator<Item = (usize, Id)> {
        let leading = (self.words.start + 1..).zip(self.result_type.into_iter().chain(self.result));
        leading.chain(self.operands.iter().filter_map(|operand| match operand.value {
            Value::Id(id) => Some((operand.word, id)),
            _ => None,
        }))
    }
}

/// Decodes the instructions of one module in order, and remembers the declarations that decide how
/// later instructions are read.
#[derive(Default)]
pub(crate) struct Decoder {
    /// The ids of the integer and float types.
    number_types: HashMap<Id, NumberType>,
    /// The type of each value that is a number. The cases of an `OpSwitch` are as wide as its
    /// selector.
    numbers: HashMap<Id, NumberType>,
    sets: HashMap<Id, ExtendedSet>,
}

impl Decoder {
    pub fn decode(&mut self, raw: RawInstruction<'_>) -> Instruction {
        let instruction = Instruction {
            words: raw.start..raw.end(),
            opcode: raw.opcode,
            result_type: None,
            result: None,
            operands: Vec::new(),
            lacks_operands: false,
        };
        let mut reader =
            OperandReader { decoder: self, rest: raw.operands, expected: Vec::new(), instruction };
        reader.expect(grammar::operands_of(raw.opcode).unwrap_or_default());
        let instruction = reader.finish();
        self.remember(&instruction, raw.operands);
        instruction
    }

    fn remember(&mut self, instruction: &Instruction, words: &[u32]) {
        let Some(id) = instruction.result else { return };
        let (table, number_type) = match instruction.op() {
            Some(Op::ExtInstImport) => {
                if let Some(name) = instruction.text(0) {
                    self.sets.insert(id, ExtendedSet::named(name));
                }
                return;
            }
            Some(Op::TypeInt) => (&mut self.number_types, NumberType::integer(&words[1..])),
            Some(Op::TypeFloat) => (&mut self.number_types, NumberType::float(&words[1..])),
            _ => {
                let number_type = self.type_of_result(instruction);
                (&mut self.numbers, number_type)
            }
        };
        if let Some(number_type) = number_type {
            table.insert(id, number_type);
        }
    }

    fn type_of_result(&self, instruction: &Instruction) -> Option<NumberType> {
        self.number_types.get(&instruction.result_type?).copied()
    }
}

/// One instruction, partly decoded.
struct OperandReader<'a> {
    decoder: &'a Decoder,
    /// The words that are not yet decoded.
    rest: &'a [u32],
    /// The operands that are still to come, as a stack: the next one is the last.
    expected: Vec<LogicalOperand>,
    instruction: Instruction,
}

fn one(kind: Kind) -> LogicalOperand {
    LogicalOperand { kind, quantifier: Quantifier::One }
}

impl OperandReader<'_> {
    fn expect(&mut self, operands: &[LogicalOperand]) {
        self.expected.extend(operands.iter().rev().cloned());
    }

    fn finish(mut self) -> Instruction {
        while let Some(&word) = self.rest.first() {
            let Some(next) = self.expected.pop() else {
                self.push(Value::Raw(word), 1);
                continue;
            };
            if next.quantifier == Quantifier::ZeroOrMore {
                self.expected.push(next.clone());
            }
            if self.take(next.kind, word).is_none() {
                self.expected.clear();
            }
        }
        let lacks_operands = self.expected.iter().any(|next| next.quantifier == Quantifier::One);
        // A large module has millions of operands, and a `Vec` would keep room for four in each.
        self.instruction.operands.shrink_to_fit();
        Instruction { lacks_operands, ..self.instruction }
    }

    fn push(&mut self, value: Value, words: usize) {
        let word = self.instruction.words.end - self.rest.len();
        self.instruction.operands.push(Operand { word, value });
        self.rest = &self.rest[words..];
    }

    /// Reads an operand that starts with `word`. This and the `take_` methods return `None` if the
    /// words that are left cannot be told apart.
    fn take(&mut self, kind: Kind, word: u32) -> Option<()> {
        match kind {
            Kind::IdResultType => {
                self.instruction.result_type = Some(Id(word));
                self.rest = &self.rest[1..];
            }
            Kind::IdResult => {
                self.instruction.result = Some(Id(word));
                self.rest = &self.rest[1..];
            }
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => {
                self.push(Value::Id(Id(word)), 1)
            }
            Kind::LiteralInteger => self.push(Value::Literal(word), 1),
            Kind::LiteralFloat => self.push(Value::Number(Number::single(word)), 1),
            Kind::LiteralString => self.take_text()?,
            Kind::LiteralContextDependentNumber => {
                self.take_number(self.decoder.type_of_result(&self.instruction)?)?;
            }
            Kind::LiteralExtInstInteger => self.take_extended(word)?,
            Kind::LiteralSpecConstantOpInteger => self.take_operation(word)?,
            // A case of `OpSwitch`, whose literal has the type of the selector.
            Kind::PairLiteralIntegerIdRef => {
                self.take_number(*self.decoder.numbers.get(&self.instruction.id(0)?)?)?;
                self.expect(&[one(Kind::IdRef)]);
            }
            Kind::PairIdRefLiteralInteger => {
                self.expect(&[Kind::IdRef, Kind::LiteralInteger].map(one))
            }
            Kind::PairIdRefIdRef => self.expect(&[Kind::IdRef, Kind::IdRef].map(one)),
            _ => match Enumerant::new(kind, word) {
                Some(enumerant) => {
                    self.push(Value::Enumerant(enumerant), 1);
                    self.expect(&enumerant.parameters());
                }
                None => {
                    self.push(Value::Unnamed(word), 1);
                    if grammar::may_have_parameters(kind) {
                        return None;
                    }
                }
            },
        }
        Some(())
    }

    fn take_text(&mut self) -> Option<()> {
        let words = self.rest.iter().position(|word| word.to_le_bytes().contains(&0))? + 1;
        let mut bytes: Vec<u8> = self.rest[..words].iter().flat_map(|w| w.to_le_bytes()).collect();
        let end = memchr::memchr(0, &bytes)?;
        let last = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0);
        let padding = bytes.get(end + 1..=last).unwrap_or_default().to_vec();
        bytes.truncate(end);
        self.push(Value::Text(Box::new(Text { bytes, padding })), words);
        Some(())
    }

    fn take_number(&mut self, of: NumberType) -> Option<()> {
        let words = self.rest.get(..of.words())?;
        match Number::new(of, words) {
            Some(number) => self.push(Value::Number(number), words.len()),
            None => {
                for word in words {
                    self.push(Value::Unnamed(*word), 1);
                }
            }
        }
        Some(())
    }

    /// Reads which instruction of its set an `OpExtInst` is, and expects the operands of that one.
    fn take_extended(&mut self, number: u32) -> Option<()> {
        let set = *self.decoder.sets.get(&self.instruction.id(0)?)?;
        let known = set.instruction(number);
        self.push(known.map_or(Value::Literal(number), Value::Extended), 1);
        // The core grammar expects any number of ids next, which only non-semantic sets promise.
        if !set.is_non_semantic {
            self.expected.clear();
            self.expect(known?.operands());
        }
        Some(())
    }

    /// Reads the opcode inside an `OpSpecConstantOp`, and expects the operands of that opcode.
    fn take_operation(&mut self, opcode: u32) -> Option<()> {
        let (op, operands) = Op::from_u32(opcode).zip(grammar::operands_after_result(opcode))?;
        self.push(Value::Operation(op), 1);
        self.expected.clear();
        self.expect(operands);
        Some(())
    }
}
