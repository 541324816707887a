//! Remembers the hash of each IR as the last pass left it. `edits.rs` says what for.

use super::artifact::LazyIr;
use super::steps::Part;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;

/// How the IR before a pass relates to the IR after the last pass.
pub(super) enum IrBefore {
    /// No pass of the part has had an IR with this extension. This numbers the part's IRs from 1.
    First(u32),
    Same,
    Edited,
    /// The IR differs, but other passes may have changed it, or it may be another object.
    Different,
}

struct KnownIr {
    extension: String,
    /// `None` if the IR could not be printed.
    digest: Option<Hash>,
    address: usize,
    /// [`Irs::changes_reaching`] when the IR was hashed.
    changes: u64,
}

#[derive(Default)]
struct PartIrs {
    known: Vec<KnownIr>,
    /// How many passes of this part may have changed some IR.
    changes: u64,
}

#[derive(Default)]
struct Irs {
    parts: BTreeMap<Part, PartIrs>,
    /// The sum of `changes` over all parts.
    changes: u64,
}

impl Irs {
    /// How many passes may have changed an IR of `part`. A pass of the shader itself may change any
    /// part, and a pass of a part changes the shader. Other parts do not count, since how many of
    /// their passes have run depends on timing.
    fn changes_reaching(&self, part: &Part) -> u64 {
        let own = |part: &Part| self.parts.get(part).map_or(0, |irs| irs.changes);
        if part.is_whole() { self.changes } else { own(part) + own(&Part::WHOLE) }
    }

    fn set(&mut self, part: &Part, ir: &LazyIr<'_>, digest: Option<Hash>) -> IrBefore {
        let (extension, address, changes) =
            (ir.extension(), ir.address(), self.changes_reaching(part));
        let known = &mut self.parts.entry(part.clone()).or_default().known;
        let Some(last) = known.iter_mut().find(|known| known.extension == extension) else {
            known.push(KnownIr { extension: extension.to_owned(), digest, address, changes });
            return IrBefore::First(known.len() as u32);
        };
        let relation = if last.digest == digest {
            IrBefore::Same
        } else if last.changes == changes && last.address == address {
            IrBefore::Edited
        } else {
            IrBefore::Different
        };
        (last.digest, last.address, last.changes) = (digest, address, changes);
        relation
    }
}

#[derive(Default)]
pub(super) struct IrLog(Mutex<Irs>);

impl IrLog {
    /// Hashes the IR before a pass.
    pub(super) fn before_pass(&self, part: &Part, ir: &LazyIr<'_>) -> IrBefore {
        let digest = ir.digest();
        self.0.lock().set(part, ir, digest)
    }

    /// Like [`Self::before_pass`], for an IR that is not hashed at each pass. Returns the IR's number
    /// if it is the first of its kind.
    pub(super) fn number_if_first(&self, part: &Part, ir: &LazyIr<'_>) -> Option<u32> {
        match self.0.lock().set(part, ir, None) {
            IrBefore::First(number) => Some(number),
            _ => None,
        }
    }

    /// Notes the end of a pass. `hashed` is the IR after it, if that is hashed at each pass.
    pub(super) fn after_pass(
        &self,
        part: &Part,
        may_have_changed: bool,
        hashed: Option<&LazyIr<'_>>,
    ) {
        let hashed = hashed.map(|ir| (ir, ir.digest()));
        let mut irs = self.0.lock();
        if may_have_changed {
            irs.parts.entry(part.clone()).or_default().changes += 1;
            irs.changes += 1;
        }
        if let Some((ir, digest)) = hashed {
            irs.set(part, ir, digest);
        }
    }
}
