//! Draws a scenario: a compiler A, a compiler B that is A with some changes, and what each records.

use super::plan::*;
use fastrand::Rng;

pub const NEEDLE: &str = "needle";
const PASS_NAMES: [&str; 4] = ["dce", "fold", "cse", "inline"];

/// What a side records. Each also saves its failures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Dumps,
    /// Dumps of only the pass `dce`.
    SomePasses,
    /// Dumps of only the shader `s0`.
    SomeShaders,
    Digests,
    Metrics,
    TrustedDumps,
    TrustedDigests,
    Failures,
    FailuresWithHistory,
}

impl Mode {
    pub fn settings(self) -> Vec<(&'static str, &'static str)> {
        let dumps = [("DUMP", "all"), ("FLAGS", "shader_quality_metrics")];
        match self {
            Self::Dumps => dumps.to_vec(),
            Self::SomePasses => [&dumps[..], &[("PASSES", "dce")]].concat(),
            Self::SomeShaders => [&dumps[..], &[("SHADERS", "s0")]].concat(),
            Self::Digests => vec![("FLAGS", "shader_quality_metrics,pass_digests")],
            Self::Metrics => vec![("FLAGS", "shader_quality_metrics")],
            Self::TrustedDumps => {
                vec![dumps[0], ("FLAGS", "shader_quality_metrics,trust_progress")]
            }
            Self::TrustedDigests => {
                vec![("FLAGS", "shader_quality_metrics,pass_digests,trust_progress")]
            }
            Self::Failures => vec![("DUMP", "none")],
            Self::FailuresWithHistory => vec![("FLAGS", "fail_history")],
        }
    }

    pub fn indexes(self, name: &str) -> bool {
        match self {
            Self::Failures | Self::FailuresWithHistory => false,
            Self::SomeShaders => name == "s0",
            _ => true,
        }
    }

    /// Whether every state of every IR is on record, at least as a hash.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Dumps | Self::SomePasses | Self::Digests)
    }

    pub fn trusts(self) -> bool {
        matches!(self, Self::TrustedDumps | Self::TrustedDigests)
    }
}

#[derive(Clone, Debug)]
pub struct Side {
    pub plan: Plan,
    pub mode: Mode,
    /// Otherwise the compiler is started with variables alone.
    pub is_under_run: bool,
    /// The run of a pass that the setting `SKIP` names.
    pub skip: Option<(&'static str, u32)>,
}

#[derive(Debug)]
pub struct Scenario {
    pub sides: [Side; 2],
    /// The folder of B already holds a job of compiler A.
    pub has_older_job: bool,
}

struct Dice {
    rng: Rng,
    lines: u32,
}

pub fn draw(seed: u64) -> Scenario {
    let mut dice = Dice { rng: Rng::with_seed(seed), lines: 0 };
    let a = dice.plan();
    let mut b = a.clone();
    let is_changed = dice.chance(85);
    for process in b.processes.iter_mut().filter(|_| is_changed) {
        dice.change_process(process);
    }
    let mode = dice.mode();
    let modes = [mode, if dice.chance(65) { mode } else { dice.mode() }];
    let mut sides = [(a, modes[0]), (b, modes[1])].map(|(mut plan, mode)| {
        for process in &mut plan.processes {
            dice.choose_threads(process);
        }
        let faults = plan.processes.iter().flat_map(|process| {
            let in_compiles = process.compiles.iter().filter_map(|it| Some(it.fault?.1));
            in_compiles.chain(process.death.map(|death| death.1))
        });
        // Only `run` has a time-out.
        let is_under_run = faults.into_iter().any(|it| it == Fault::Hang) || dice.chance(70);
        Side { plan, mode, is_under_run, skip: None }
    });
    if is_changed && dice.chance(15) {
        sides[1].skip = Some((dice.pick(&PASS_NAMES), dice.rng.u32(1..=2)));
    }
    if dice.chance(25) {
        sides.swap(0, 1);
    }
    Scenario { has_older_job: sides[1].is_under_run && dice.chance(10), sides }
}

impl Dice {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())]
    }

    /// A line of IR that nothing else adds, so a difference never goes away by chance.
    fn line(&mut self) -> String {
        self.lines += 1;
        format!("t{}", self.lines)
    }

    fn mode(&mut self) -> Mode {
        use Mode::*;
        let others = [SomePasses, SomeShaders, Metrics, TrustedDumps, TrustedDigests, Failures];
        self.pick(
            &[&[Dumps, Dumps, Dumps, Dumps, Digests, Digests, FailuresWithHistory], &others[..]]
                .concat(),
        )
    }

    fn death(&mut self) -> Fault {
        if self.chance(6) { Fault::Hang } else { self.pick(&[Fault::Assert, Fault::Segfault]) }
    }

    fn plan(&mut self) -> Plan {
        let (mut processes, mut count) = (Vec::new(), 0);
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            let mut compiles = Vec::new();
            for _ in 0..self.rng.usize(1..=2) {
                let variants: &[_] =
                    if self.chance(15) { &[Some("narrow"), Some("wide")] } else { &[None] };
                compiles.extend(variants.iter().map(|variant| self.compile(count, *variant)));
                count += 1;
            }
            let death = self.chance(3).then(|| (self.rng.usize(..=compiles.len()), self.death()));
            processes.push(Process { compiles, threads: Threads::One, death });
        }
        Plan { processes, hides_deaths: self.chance(50) }
    }

    fn compile(&mut self, number: usize, variant: Option<&str>) -> Compile {
        let parts = &[None, Some("main"), Some("shade")][..self.pick(&[1, 1, 1, 2, 3])];
        let sequences =
            (1..).zip(parts).map(|(at, part)| self.sequence(at * 1000, *part)).collect();
        let (name, variant) = (format!("s{number}"), variant.map(str::to_owned));
        let source = format!("{name} source");
        let mut compile = Compile { name, variant, source, sequences, epilogue: None, fault: None };
        if self.chance(12) {
            self.add_fault(&mut compile);
        }
        compile
    }

    fn sequence(&mut self, start: u32, part: Option<&str>) -> Sequence {
        let count = self.rng.u32(1..=6);
        let mut passes = Vec::from_iter((1..=count).map(|at| self.pass(start + at * 100)));
        for effect in [
            Effect::Add(NEEDLE.to_owned()),
            Effect::Remove(NEEDLE.to_owned()),
            Effect::Add(INVALID.to_owned()),
        ] {
            if self.chance(if effect == Effect::Add(INVALID.to_owned()) { 10 } else { 40 }) {
                let at = self.rng.usize(..passes.len());
                passes[at].effect = effect;
            }
        }
        Sequence { part: part.map(str::to_owned), is_staged: self.chance(40), passes }
    }

    fn pass(&mut self, place: u32) -> Pass {
        let lies = [Report::Unchanged, Report::Changed, Report::Nothing];
        Pass {
            place,
            name: self.pick(&PASS_NAMES).to_owned(),
            edit: self.chance(5).then(|| self.line()),
            effect: if self.chance(55) { Effect::Add(self.line()) } else { Effect::Nothing },
            report: if self.chance(20) { self.pick(&lies) } else { Report::Truth },
        }
    }

    fn add_fault(&mut self, compile: &mut Compile) {
        let passes = compile.sequences.iter().flat_map(|it| &it.passes).map(|pass| pass.place);
        let place = self.pick(&Vec::from_iter(passes.chain([PARSE, EMIT])));
        let fault = match self.pick(&[Fault::Error, Fault::ErrorAfter, Fault::Panic]) {
            _ if self.chance(40) => self.death(),
            Fault::ErrorAfter if [PARSE, EMIT].contains(&place) => Fault::Error,
            fault => fault,
        };
        compile.fault = Some((place, fault));
    }

    fn change_process(&mut self, process: &mut Process) {
        for compile in &mut process.compiles {
            for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
                self.change_compile(compile);
            }
        }
        if self.chance(5) {
            let name = process.compiles[0].name.clone();
            for compile in process.compiles.iter_mut().filter(|it| it.name == name) {
                compile.source += " edited";
            }
        }
        if self.chance(4) && process.compiles.len() > 1 {
            process.compiles.pop();
            process.death = None;
        }
        if self.chance(8) {
            process.death = Some((self.rng.usize(..=process.compiles.len()), self.death()));
        }
    }

    fn change_compile(&mut self, compile: &mut Compile) {
        let sequence = self.rng.usize(..compile.sequences.len());
        let passes = &mut compile.sequences[sequence].passes;
        let at = self.rng.usize(..passes.len());
        match self.rng.u32(..13) {
            0 | 1 => passes[at].effect = Effect::Add(self.line()),
            2 => passes[at].effect = Effect::Nothing,
            3 | 4 => {
                let (at, step) = if self.chance(50) { (at, -1) } else { (at + 1, 1) };
                let near = passes[if step < 0 { at } else { at - 1 }].place;
                // The second change of a compile stays nearer to its neighbour than the first.
                let distance = if passes.iter().all(|it| it.place % 100 == 0) { 40 } else { 10 };
                passes.insert(at, self.pass(near.saturating_add_signed(step * distance)));
            }
            5 if passes.len() > 1 => _ = passes.remove(at),
            6 => passes[at].name = "renamed".to_owned(),
            7 => passes[at].edit = Some(self.line()),
            8 => passes[at].report = self.pick(&[Report::Unchanged, Report::Changed]),
            9 => compile.epilogue = Some(self.line()),
            10 if sequence > 0 => _ = compile.sequences.remove(sequence),
            10 => compile.fault = None,
            _ => self.add_fault(compile),
        }
    }

    /// Which compiles a death cuts short must not depend on timing.
    fn choose_threads(&mut self, process: &mut Process) {
        let is_deadly = |compile: &Compile| compile.fault.is_some_and(|it| it.1.ends_process());
        if process.death.is_none() && !process.compiles.iter().any(is_deadly) {
            process.threads = self.pick(&[Threads::One, Threads::Many]);
        } else if process.compiles[0].fault.is_none() && self.chance(40) {
            // The bystander never ends, so the process must be sure to die.
            process.threads = Threads::Bystander;
            process.death.get_or_insert((process.compiles.len(), Fault::Segfault));
        }
    }
}
