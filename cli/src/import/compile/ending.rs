//! How a [`Compile`] ends: its errors, its crash, and the pass that each belongs to.

use super::Compile;
use crate::import::other_output::Crash;
use crate::import::print::Definitions;
use crate::import::writer::{NewFile, NewStep};
use anyhow::Result;
use shaderdump::DumpType;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{CHOSEN_PASSES, Kind, Line, Outcome};
use shaderdump_store::Status;

impl Compile<'_> {
    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// Notes an error of the compiler's. Only the first one counts.
    pub fn note_error(&mut self, error: &str) {
        self.error.get_or_insert_with(|| (error.to_owned(), self.last_pass.clone()));
    }

    /// Adds a pass that failed, with the IR that it left.
    pub fn add_failed(
        &mut self,
        pass: &str,
        part: Option<&str>,
        extension: &str,
        text: &[u8],
    ) -> Result<()> {
        let error = self.error.take().map_or("the pass failed".to_owned(), |(error, _)| error);
        let kind = if std::mem::replace(&mut self.has_failed, true) {
            Kind::LaterError
        } else {
            Kind::Failure
        };
        let dump_type = DumpType::PASS_IR_TEXT.name();
        let file = NewFile { dump_type, extension, bytes: text, hash: Hash::of(text) };
        self.stop_in(kind, pass, part, &error, Some(file))
    }

    fn stop_in(
        &mut self,
        kind: Kind,
        pass: &str,
        part: Option<&str>,
        error: &str,
        file: Option<NewFile<'_>>,
    ) -> Result<()> {
        let run = Some(self.count_pass(part, pass));
        self.writer
            .record(part, Line { run, text: Some(error.into()), ..Line::new(kind, pass) })?;
        let line = Line { run, outcome: Some(Outcome::Failed), ..Line::new(Kind::Pass, pass) };
        self.writer.add(NewStep { part, line, file })
    }

    /// Records that the compile went wrong at some point after the pass `after`.
    fn stop_after(&self, kind: Kind, after: Option<&StepId>, error: &str) -> Result<()> {
        let (text, title) = (Some(error.into()), after.map(|pass| pass.title().into()));
        self.writer.record(None, Line { text, after: title, ..Line::new(kind, "") })
    }

    /// Whether a function ends with no print of the definitions that it refers to. Machine IR shows what came of those, if
    /// the log has them as they were before.
    fn lacks_definitions(&self) -> bool {
        let may_hide_passes = self.in_any_scope.is_empty();
        self.sequences.iter().any(|(part, sequence)| match sequence.last[..] {
            [only] if only.definitions == Definitions::Unprinted => {
                may_hide_passes && self.printing.may_have_pass_on(Some(part))
            }
            [only] => only.definitions == Definitions::Lowered,
            _ => false,
        })
    }

    /// Ends the compile, and returns how it ended.
    pub fn finish(&mut self, crash: Option<Crash>) -> Result<Status> {
        if self.printing.is_quiet() {
            self.note_option("-print-changed=quiet")?;
        }
        if self.chosen_passes.is_some() {
            self.note_option(CHOSEN_PASSES)?;
        }
        let mut open = self.open_pass.take();
        // With no print after any pass, and some passes left out, nothing shows that the open one was the last.
        if let Some((pass, _)) = &mut open
            && self.chosen_passes.is_some()
            && !self.reports_ends
            && (crash.is_some() || self.has_error())
        {
            pass.push_str("-or-later");
        }
        if let Some(Crash { message, pass }) = crash {
            match pass.or(open) {
                Some((pass, part)) => {
                    self.stop_in(Kind::Crash, &pass, part.as_deref(), &message, None)?
                }
                None => self.stop_after(Kind::Crash, self.last_pass.as_ref(), &message)?,
            }
            return Ok(Status::Crashed);
        }
        let kind = if self.has_failed { Kind::LaterError } else { Kind::Failure };
        let has_failed = self.has_failed || self.has_error();
        match (self.error.take(), open) {
            (Some((error, _)), Some((pass, part))) => {
                self.stop_in(kind, &pass, part.as_deref(), &error, None)?
            }
            (Some((error, after)), None) => self.stop_after(kind, after.as_ref(), &error)?,
            (None, Some((pass, part))) => {
                let outcome = (self.end != Some(Status::Unfinished)).then_some(Outcome::Done);
                self.add_unprinted(
                    part.as_deref(),
                    Line { outcome, ..Line::new(Kind::Pass, &pass) },
                    None,
                )?
            }
            (None, None) => {}
        }
        let outcome = match self.end {
            _ if has_failed => Some(Outcome::Failed),
            Some(Status::Unfinished) => return Ok(Status::Unfinished),
            Some(_) => Some(Outcome::Done),
            None => None,
        };
        let (text_only, exact) = (self.lacks_definitions(), self.printing.has_all_passes);
        self.writer.record(None, Line { outcome, text_only, exact, ..Line::new(Kind::End, "") })?;
        Ok(if has_failed { Status::Failed } else { Status::Ok })
    }
}
