//! Works out what a side really does, from its plan alone and with no code of the product.

use super::plan::*;
use super::scenario::{Mode, Side};
use std::collections::BTreeMap;

impl Fault {
    pub fn ends_process(self) -> bool {
        matches!(self, Self::Assert | Self::Segfault | Self::Hang)
    }
}

/// A pass that ran to its end or was skipped, or an edit before a pass.
#[derive(Debug)]
pub struct Event {
    pub place: u32,
    pub name: String,
    pub title: String,
    pub is_edit: bool,
    pub before: String,
    pub after: String,
    /// Only a hash of the IR shows this change.
    pub is_unreported: bool,
}

impl Event {
    pub fn changes(&self) -> bool {
        self.before != self.after
    }
}

/// Where and how a compile went wrong.
#[derive(Debug)]
pub struct Stop {
    pub place: u32,
    /// `None` for a bystander, which another compile's death cuts short.
    pub fault: Option<Fault>,
    /// The step that was open, or for `Fault::ErrorAfter` the pass that had ended.
    pub title: String,
    /// The step that was open, in the words of `diff`.
    pub open: String,
}

/// One compile that began.
#[derive(Debug)]
pub struct Compiled {
    pub name: String,
    pub source: String,
    /// By part, for those that began.
    pub sequences: BTreeMap<Option<String>, Vec<Event>>,
    pub stop: Option<Stop>,
    /// Empty unless the compile ended well.
    pub code: String,
    pub process: usize,
    /// How its process died, and at which place.
    pub death: Option<(u32, Fault)>,
}

impl Compiled {
    pub fn status(&self) -> &'static str {
        match &self.stop {
            None => "ok",
            Some(stop) if stop.fault.is_none_or(Fault::ends_process) => "crashed",
            Some(_) => "failed",
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.sequences.values().flatten()
    }

    pub fn size(&self) -> usize {
        self.code.lines().count()
    }
}

#[derive(Debug)]
pub struct Truth {
    pub mode: Mode,
    pub is_under_run: bool,
    /// By title.
    pub compiles: BTreeMap<String, Compiled>,
    pub has_died: bool,
    /// Some death left a sign. A process that dies before it has written anything leaves none, unless
    /// `run` sees that.
    pub shows_death: bool,
    pub hangs: bool,
    /// Of the command, unless that died.
    pub exit_code: i32,
}

pub fn title_of(name: &str, variant: Option<&str>) -> String {
    variant.map_or(name.to_owned(), |variant| format!("{name} [{variant}]"))
}

pub fn compiled(compile: &Compile, skip: Option<(&str, u32)>) -> Compiled {
    let (name, source) = (compile.name.clone(), compile.source.clone());
    let (sequences, code) = Default::default();
    let mut it = Compiled { name, source, sequences, stop: None, code, process: 0, death: None };
    let fault_at = |place| compile.fault.filter(|(at, _)| *at == place).map(|(_, fault)| fault);
    let stop_in = |place, title: &str| {
        let (title, open) = (title.to_owned(), title.to_owned());
        fault_at(place).map(|fault| Stop { place, fault: Some(fault), title, open })
    };
    it.stop = stop_in(PARSE, "parse");
    let mut code = String::new();
    for Sequence { part, is_staged, passes } in &compile.sequences {
        if it.stop.is_some() {
            return it;
        }
        let suffix = part.as_ref().map(|part| format!("@{part}")).unwrap_or_default();
        let events = it.sequences.entry(part.clone()).or_default();
        let mut ir = format!("{}\n", part.as_ref().unwrap_or(&compile.source));
        for (at, pass) in passes.iter().enumerate() {
            let run = passes[..=at].iter().filter(|it| it.name == pass.name).count() as u32;
            let title = format!("{}:{run}{suffix}", pass.name);
            let mut add = |title: String, effect: &Effect, is_edit: bool| {
                let before = ir.clone();
                effect.apply(&mut ir);
                let is_unreported = before != ir && (is_edit || pass.report == Report::Unchanged);
                let (place, name, after) = (pass.place, pass.name.clone(), ir.clone());
                events.push(Event { place, name, title, is_edit, before, after, is_unreported });
            };
            if let Some(line) = &pass.edit {
                let label = if at == 0 {
                    format!("before-first-pass{suffix}")
                } else {
                    format!("edit-before-{title}")
                };
                add(label, &Effect::Add(line.clone()), true);
            }
            let is_skipped = skip == Some((&pass.name, run));
            let is_error_after = fault_at(pass.place) == Some(Fault::ErrorAfter);
            if !is_skipped {
                it.stop = stop_in(pass.place, &title);
            }
            if it.stop.is_none() || is_error_after {
                add(title, if is_skipped { &Effect::Nothing } else { &pass.effect }, false);
            }
            if let Some(stop) = &mut it.stop {
                if is_error_after {
                    let stage = if *is_staged { "optimize" } else { "(outside any stage)" };
                    stop.open = format!("{stage}{suffix}");
                }
                break;
            }
        }
        code += &ir;
    }
    it.stop = it.stop.or(stop_in(EMIT, "emit"));
    if it.stop.is_none() {
        it.code =
            code + &compile.epilogue.iter().map(|line| format!("{line}\n")).collect::<String>();
    }
    it
}

impl Truth {
    pub fn of(side: &Side) -> Self {
        let Side { plan, mode, is_under_run, .. } = side;
        let (mode, is_under_run, compiles) = (*mode, *is_under_run, BTreeMap::new());
        let (has_died, shows_death, hangs) = (false, false, false);
        let mut truth =
            Self { mode, is_under_run, compiles, has_died, shows_death, hangs, exit_code: 0 };
        for (number, process) in plan.processes.iter().enumerate() {
            let (mut begun, mut death) = (Vec::new(), None);
            for at in 0..=process.compiles.len() {
                if let Some((_, fault)) = process.death.filter(|(after, _)| *after == at) {
                    death = death.or(Some((EMIT, fault)));
                }
                let (None, Some(compile)) = (death, process.compiles.get(at)) else { break };
                let mut it = compiled(compile, side.skip_for(&compile.name));
                if at == 0 && process.threads == Threads::Bystander {
                    let (title, open) = ("parse".to_owned(), "parse".to_owned());
                    it.stop = Some(Stop { place: PARSE, fault: None, title, open });
                    (it.sequences, it.code) = Default::default();
                }
                death = it.stop.as_ref().and_then(|stop| Some((stop.place, stop.fault?)));
                death = death.filter(|(_, fault)| fault.ends_process());
                begun.push((title_of(&compile.name, compile.variant.as_deref()), it));
            }
            let has_failed = begun.iter().any(|(_, it)| it.status() == "failed");
            let has_written =
                begun.iter().any(|(_, it)| it.status() == "crashed" || mode.indexes(&it.name));
            truth.compiles.extend(
                begun
                    .into_iter()
                    .map(|(title, it)| (title, Compiled { process: number, death, ..it })),
            );
            let Some((_, fault)) = death else {
                truth.exit_code |= i32::from(has_failed);
                continue;
            };
            (truth.has_died, truth.hangs) = (true, fault == Fault::Hang);
            let is_passed_on = truth.hangs || !plan.hides_deaths || plan.processes.len() == 1;
            truth.shows_death |= has_written || (is_under_run && is_passed_on);
            if is_passed_on {
                break;
            }
        }
        truth
    }

    /// The compile with this title, if it began and left a record.
    pub fn recorded(&self, title: &str) -> Option<&Compiled> {
        self.compiles.get(title).filter(|it| it.stop.is_some() || self.mode.indexes(&it.name))
    }

    pub fn all_recorded(&self) -> impl Iterator<Item = (&String, &Compiled)> {
        self.compiles.iter().filter(|(title, _)| self.recorded(title).is_some())
    }

    /// Whether the user chose to believe the passes, and some change of this compile escaped that.
    pub fn is_misled(&self, title: &str) -> bool {
        let it = self.compiles.get(title);
        self.mode.trusts() && it.is_some_and(|it| it.events().any(|event| event.is_unreported))
    }
}

/// How two compiles of one shader relate.
pub struct Divergence {
    /// They end with other code, or in another way, so "the same" would be wrong.
    pub is_lasting: bool,
    /// The steps that are a right answer to "where do they first differ?". Empty if they do not differ.
    /// There may be several, since one side's added pass is the other's removed one.
    pub first: Vec<String>,
}

impl Divergence {
    /// With `sees_edits`, an edit must be named itself, and not the pass after it.
    pub fn of(pair: [&Compiled; 2], sees_edits: bool) -> Self {
        let [a, b] = pair;
        if a.source != b.source {
            return Self { is_lasting: true, first: vec!["input".to_owned()] };
        }
        let stops = pair.map(|it| it.stop.as_ref());
        // Two crashes in one step may look alike, whatever their causes.
        let ending = |it: &Compiled| {
            let place = it.stop.as_ref().filter(|_| it.status() == "failed").map(|stop| stop.place);
            (it.status(), place)
        };
        let mut is_lasting = ending(a) != ending(b) || a.code != b.code;
        if let [Some(a), Some(b)] = stops {
            is_lasting |=
                a.place != b.place && a.title.split(':').next() != b.title.split(':').next();
        }

        let (mut first, mut may_be_later) = (Vec::new(), true);
        let parts =
            std::collections::BTreeSet::from_iter(pair.iter().flat_map(|it| it.sequences.keys()));
        for part in parts {
            let (found, is_proven) = first_in_sequence(pair, part, sees_edits);
            first.extend(found);
            may_be_later &= !is_proven;
            // The parts are independent of each other, and come after the shader's own passes.
            if is_proven && part.is_none() {
                break;
            }
        }
        if may_be_later {
            match stops {
                [None, None] if a.code != b.code => first.push("code".to_owned()),
                [Some(a), Some(b)]
                    if (a.place, a.fault, &a.title) == (b.place, b.fault, &b.title)
                        && a.fault.is_some() => {}
                _ => {
                    let earliest = stops.iter().flatten().map(|stop| stop.place).min();
                    // If the sides ran other passes just before, nothing tells which stopped first.
                    let is_near = |stop: &&&Stop| {
                        Some(stop.place) == earliest
                            || has_no_common_event_before(pair, earliest, stop.place)
                    };
                    let stops = stops.iter().flatten().filter(is_near);
                    first.extend(stops.flat_map(|stop| [stop.title.clone(), stop.open.clone()]));
                }
            }
        }
        Self { is_lasting, first }
    }
}

/// Whether no compile of `pair` changed its IR from the place `from` up to the place `to`.
fn has_no_common_event_before(pair: [&Compiled; 2], from: Option<u32>, to: u32) -> bool {
    let mut events = pair.into_iter().flat_map(Compiled::events);
    !events.any(|event| event.changes() && Some(event.place) >= from && event.place < to)
}

/// The right answers within one sequence, and whether its record proves that the difference is there.
fn first_in_sequence(
    pair: [&Compiled; 2],
    part: &Option<String>,
    sees_edits: bool,
) -> (Vec<String>, bool) {
    let [Some(in_a), Some(in_b)] = pair.map(|it| it.sequences.get(part)) else {
        let lacking = pair.iter().find(|it| !it.sequences.contains_key(part)).unwrap();
        let name = part.as_ref().map(|part| format!("@{part}"));
        return (Vec::from_iter(name.filter(|_| lacking.stop.is_none())), lacking.stop.is_none());
    };
    let events = [in_a, in_b];
    let changes = events.map(|events| Vec::from_iter(events.iter().filter(|it| it.changes())));
    let common = changes[0].iter().zip(&changes[1]).take_while(|(a, b)| a.after == b.after).count();
    let (mut titles, mut is_proven) = (Vec::new(), false);
    // One change may be made by an edit on one side and by a pass on the other, or by a later pass.
    // An edit before one side's first pass comes after an added pass on the other.
    let is_before_first = |event: &Event| event.title.starts_with("before-first-pass");
    for (a, b) in changes[0].iter().zip(&changes[1]).take(common) {
        if a.place != b.place || is_before_first(a) != is_before_first(b) {
            titles.extend([a.title.clone(), b.title.clone()]);
        }
    }
    for side in 0..2 {
        let (other, Some(event)) = (1 - side, changes[side].get(common)) else { continue };
        let stop = pair[other].stop.as_ref();
        if stop.is_some_and(|stop| stop.place < event.place) && changes[other].len() == common {
            continue;
        }
        is_proven |=
            stop.is_none() || events[other].iter().any(|it| it.place > event.place && it.changes());
        titles.push(event.title.clone());
        // `diff` counts the runs of a pass as B does.
        let is_counterpart = |it: &&Event| {
            let is_alike = it.is_edit == event.is_edit && (it.is_edit || it.name == event.name);
            (is_alike && it.before == event.before)
                || (event.is_edit
                    && !sees_edits
                    && it.place >= event.place
                    && it.before.len() <= event.after.len())
        };
        titles.extend(
            events
                .iter()
                .flat_map(|it| it.iter())
                .filter(is_counterpart)
                .map(|it| it.title.clone()),
        );
        if event.is_edit && !sees_edits {
            titles.extend(
                pair.iter()
                    .filter_map(|it| it.stop.as_ref())
                    .filter(|it| it.place == event.place)
                    .map(|it| it.title.clone()),
            );
        }
    }
    (titles, is_proven)
}
