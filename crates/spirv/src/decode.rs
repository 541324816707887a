//! Tells the words of one instruction apart.
//!
//! The grammar gives a list of operands to expect, and an operand may add to that list: a decoration
//! brings its parameters, and an extended instruction its own operands. Once a word makes it unsure
//! what follows, the list is dropped and the rest of that instruction is raw. Nothing is guessed.

use super::grammar::{self, Enumerant, Set};
use super::instruction::{Id, Instruction, Operand, Text, Value};
use super::number::{Number, NumberType};
use rspirv::grammar::{LogicalOperand, OperandKind as Kind, OperandQuantifier as Quantifier};
use rspirv::spirv::Op;
use shaderdump_format::spirv::RawInstruction;
use std::collections::HashMap;

/// What earlier instructions have declared, as far as later ones need it.
#[derive(Default)]
pub struct Decoder {
    number_types: HashMap<Id, NumberType>,
    /// The type of each value that is a number, for `OpSwitch`.
    numbers: HashMap<Id, NumberType>,
    sets: HashMap<Id, Set>,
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
        let mut cursor =
            Cursor { known: self, rest: raw.operands, expected: Vec::new(), instruction };
        cursor.expect(grammar::operands_of(raw.opcode).unwrap_or_default());
        let instruction = cursor.finish();
        self.remember(&instruction, raw.operands);
        instruction
    }

    fn remember(&mut self, instruction: &Instruction, words: &[u32]) {
        let Some(id) = instruction.result else { return };
        let with_id = |of: NumberType| (id, of);
        match instruction.op() {
            Some(Op::TypeInt) => {
                self.number_types.extend(NumberType::integer(&words[1..]).map(with_id))
            }
            Some(Op::TypeFloat) => {
                self.number_types.extend(NumberType::float(&words[1..]).map(with_id))
            }
            Some(Op::ExtInstImport) => {
                self.sets.extend(instruction.text(0).map(|name| (id, Set::named(name))));
            }
            _ => self.numbers.extend(self.type_of_result(instruction).map(with_id)),
        }
    }

    fn type_of_result(&self, instruction: &Instruction) -> Option<NumberType> {
        self.number_types.get(&instruction.result_type?).copied()
    }
}

/// One instruction, partly decoded.
struct Cursor<'a> {
    known: &'a Decoder,
    rest: &'a [u32],
    /// A stack: the next operand is the last.
    expected: Vec<LogicalOperand>,
    instruction: Instruction,
}

fn one(kind: Kind) -> LogicalOperand {
    LogicalOperand { kind, quantifier: Quantifier::One }
}

impl Cursor<'_> {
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
        Instruction { lacks_operands, ..self.instruction }
    }

    fn push(&mut self, value: Value, words: usize) {
        let word = self.instruction.words.end - self.rest.len();
        self.instruction.operands.push(Operand { word, value });
        self.rest = &self.rest[words..];
    }

    /// Reads an operand that starts with `word`. `None` if the rest cannot be told apart.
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
                self.take_number(self.known.type_of_result(&self.instruction)?)?;
            }
            Kind::LiteralExtInstInteger => self.take_extended(word)?,
            Kind::LiteralSpecConstantOpInteger => self.take_operation(word)?,
            // A case of `OpSwitch`, whose literal has the type of the selector.
            Kind::PairLiteralIntegerIdRef => {
                self.take_number(*self.known.numbers.get(&self.instruction.id(0)?)?)?;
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
                    return (!grammar::may_have_parameters(kind)).then_some(());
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
        self.push(Value::Text(Text { bytes, padding }), words);
        Some(())
    }

    fn take_number(&mut self, of: NumberType) -> Option<()> {
        let words = self.rest.get(..of.words())?;
        match Number::new(of, words) {
            Some(number) => self.push(Value::Number(number), words.len()),
            None => words.iter().for_each(|word| self.push(Value::Unnamed(*word), 1)),
        }
        Some(())
    }

    fn take_extended(&mut self, number: u32) -> Option<()> {
        let set = *self.known.sets.get(&self.instruction.id(0)?)?;
        let known = set.instruction(number);
        self.push(known.map_or(Value::Literal(number), Value::Extended), 1);
        // The core grammar expects any number of ids next, which only non-semantic sets promise.
        if !set.is_non_semantic {
            self.expected.clear();
            self.expect(known?.operands());
        }
        Some(())
    }

    fn take_operation(&mut self, opcode: u32) -> Option<()> {
        let (op, operands) = Op::from_u32(opcode).zip(grammar::operands_of(opcode))?;
        self.push(Value::Operation(op), 1);
        let is_leading =
            |next: &&LogicalOperand| matches!(next.kind, Kind::IdResultType | Kind::IdResult);
        self.expected.clear();
        self.expect(&operands[operands.iter().take_while(is_leading).count()..]);
        Some(())
    }
}
