//! Compares one print with the last dump of its sequence, and so decides the outcome of its pass.

use super::{Compile, LastDump, MAX_NESTING, Nesting, Sequence, UNPRINTED_PASSES};
use crate::import::print::{Definitions, Moment, Outline, Print};
use crate::import::writer::{NewFile, NewStep, entry_of};
use anyhow::Result;
use shaderdump::DumpType;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::names::{FIRST_IR_LABEL, INPUT_LABEL, before_label};
use shaderdump_format::text::excerpt;

/// The outcome of a pass that had these two on different pieces of the IR.
fn both(one: Outcome, other: Outcome) -> Outcome {
    let surest = [Outcome::Changed, Outcome::Done].into_iter().find(|it| [one, other].contains(it));
    surest.unwrap_or(Outcome::Unchanged)
}

impl Compile<'_> {
    /// Returns what the pass did to this piece of the IR.
    pub(super) fn record(&mut self, print: Print<'_>, nesting: Nesting) -> Result<Outcome> {
        let Print { part, language, text, .. } = print;
        let (hash, now, is_alone) = (Hash::of(text), self.changes, nesting.depth == 0);
        let sequence = entry_of(&mut self.sequences, part);
        let slot = sequence.last.iter().position(|last| last.extension == language.extension);
        if let Some(last) = slot.map(|at| &mut sequence.last[at])
            && last.text == hash
            && (!last.has_nested || last.seen_at == now)
        {
            (last.seen_at, sequence.has_unseen_step) = (now, false);
            let definitions = last.definitions;
            self.printing.has_repeated_print |=
                is_alone && matches!(print.moment, Moment::After(_));
            self.add_unchanged(print, nesting, hash, definitions)?;
            return Ok(Outcome::Unchanged);
        }
        let last = slot.map(|at| sequence.last[at]);
        let Sequence { has_unseen_step, has_namesakes, told_at, .. } = *sequence;

        let Outline { own, numbers, definitions, nested } = match language.outline {
            Some(outline) if nesting.depth < MAX_NESTING => outline(text),
            _ => Outline::flat(hash),
        };
        let since = last.map_or(u64::MAX, |last| last.seen_at);
        let has_changed =
            |name: &String| self.sequences.get(name).is_some_and(|it| it.changed_at > since);
        let is_result = is_alone && matches!(print.moment, Moment::After(_));
        let has_new_definitions =
            part.is_none() && last.is_some_and(|it| it.definitions != definitions);
        let may_be_of_functions = nested.iter().any(|(name, _)| has_changed(name))
            || (has_new_definitions && self.printing.may_have_pass_on(None));
        let mut other_authors = [
            (may_be_of_functions, "passes-on-functions"),
            (part.is_some() && self.unseen.0 > since.max(told_at), self.unseen.1),
            (has_namesakes && last.is_some(), "passes-on-namesakes"),
            (nesting.follows_gap && (last.is_some() || is_result), UNPRINTED_PASSES),
        ];
        let mut outcome = match last {
            None => Outcome::Done,
            // With no other change on record, new numbers may be the pass's work, or that of an unprinted one.
            Some(last) if last.own == own => {
                let has_no_other_cause = is_alone && last.is_printed_alone && since == now;
                if has_no_other_cause && last.numbers != numbers {
                    Outcome::Done
                } else {
                    Outcome::Unchanged
                }
            }
            Some(_) if has_unseen_step || other_authors.iter().any(|it| it.0) => Outcome::Done,
            Some(_) => Outcome::Changed,
        };
        let mut has_hidden_change = false;
        for (name, text) in &nested {
            if !self.parts_in_print.insert(name.clone()) {
                let why = format!(
                    "several functions are called {}, and the log does not say which a pass ran on",
                    excerpt(name)
                );
                self.doubt(Some(name), &why)?;
            }
            let is_hidden = self.may_be_filtered_out(name);
            let follows_gap = nesting.follows_gap || is_hidden;
            let within = Nesting { depth: nesting.depth + 1, follows_gap, ..nesting };
            let of_nested = self.record(Print { part: Some(name), text, ..print }, within)?;
            has_hidden_change |= is_hidden && of_nested != Outcome::Unchanged;
            outcome = both(outcome, of_nested);
        }
        if has_hidden_change {
            (outcome, other_authors[0].0) = (Outcome::Done, true);
        }
        if outcome == Outcome::Unchanged && !is_alone {
            return Ok(outcome);
        }

        for (_, name) in other_authors.into_iter().filter(|it| it.0) {
            self.add_unseen_step(part, name)?;
        }
        self.add_dump(print, nesting, hash, outcome)?;
        if outcome == Outcome::Unchanged {
            self.add_unchanged(print, nesting, hash, definitions)?;
        }
        self.changes += u64::from(outcome != Outcome::Unchanged);
        let sequence = entry_of(&mut self.sequences, part);
        if outcome != Outcome::Unchanged {
            sequence.changed_at = self.changes;
        }
        sequence.has_unseen_step = false;
        sequence.last.retain(|last| last.extension != language.extension);
        sequence.last.push(LastDump {
            extension: language.extension,
            text: hash,
            own,
            numbers,
            definitions,
            has_nested: !nested.is_empty(),
            is_printed_alone: is_alone,
            seen_at: self.changes,
        });
        Ok(outcome)
    }

    /// Adds a pass whose IR is that of the last dump. Only the sequence that the pass ran on lists it.
    pub(super) fn add_unchanged(
        &mut self,
        print: Print<'_>,
        nesting: Nesting,
        hash: Hash,
        definitions: Definitions,
    ) -> Result<()> {
        let (Moment::After(pass), 0) = (print.moment, nesting.depth) else { return Ok(()) };
        let line = Line {
            run: Some(nesting.run),
            outcome: Some(Outcome::Unchanged),
            // The pass may have undone the work of an unprinted one, so then it is only believed.
            digest: (!nesting.follows_gap).then_some(hash),
            extension: print.language.extension.into(),
            text_only: definitions == Definitions::Unprinted,
            ..Line::new(Kind::Pass, pass)
        };
        self.writer.add(NewStep { part: print.part, line, file: None })
    }

    /// Writes a text that differs from the last dump. If the pass is not the cause, the text is the IR before it.
    fn add_dump(
        &mut self,
        print: Print<'_>,
        nesting: Nesting,
        hash: Hash,
        outcome: Outcome,
    ) -> Result<()> {
        let Print { moment, part, language, text } = print;
        let (kind, label, dump_type) = match moment {
            Moment::Input if part.is_none() => (Kind::Dump, INPUT_LABEL.into(), DumpType::ASM_TEXT),
            Moment::Input => (Kind::Dump, FIRST_IR_LABEL.into(), DumpType::PASS_IR_TEXT),
            Moment::After(pass) if outcome != Outcome::Unchanged => {
                (Kind::Pass, pass.into(), DumpType::PASS_IR_TEXT)
            }
            Moment::After(pass) | Moment::Before(pass) => {
                (Kind::Dump, before_label(pass), DumpType::PASS_IR_TEXT)
            }
        };
        let run = match (kind, nesting.depth) {
            (Kind::Pass, 0) => nesting.run,
            _ => self.writer.next_run(part, &label, nesting.run),
        };
        let line = Line {
            run: Some(run),
            outcome: (kind == Kind::Pass).then_some(outcome),
            ..Line::new(kind, &label)
        };
        let file = NewFile {
            dump_type: dump_type.name(),
            extension: language.extension,
            bytes: text,
            hash,
        };
        self.writer.add(NewStep { part, line, file: Some(file) })
    }
}
