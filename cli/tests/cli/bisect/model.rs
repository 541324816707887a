//! A compiler without a process. It reads a plan through the library's own patterns.

use fastrand::Rng;
use shaderdump_cli::bisect::{
    Compile, GuiltyPass, Observation, Options, Plan, Rule, SearchResult, Shaders, search,
};
use shaderdump_cli::process::{Ending, PassSelector};
use shaderdump_format::StepId;
use shaderdump_format::filter::{PassPattern, ShaderPattern};
use shaderdump_format::hash::Hash;

pub const GOOD: Ending = Ending::Exit(0);
pub const WRONG: Ending = Ending::Exit(1);
pub const ABORT: Ending = Ending::Signal(6);

/// A pass of one compile: its index, its lane and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(pub usize, pub usize, pub usize);

/// Whether each pass ran, by compile, lane and place.
pub struct Ran(Vec<Vec<Vec<bool>>>);

impl Ran {
    pub fn has(&self, Site(compile, lane, place): Site) -> bool {
        self.0[compile][lane][place]
    }
}

pub fn lane(rng: &mut Rng, length: usize, part: Option<&str>) -> Vec<PassSelector> {
    const NAMES: [&str; 6] = ["dce", "fold", "cse", "Require<a, b>", "inline@2", "gvn"];
    let mut runs = [0; NAMES.len()];
    let pass = |_| {
        let which = rng.usize(..NAMES.len());
        runs[which] += 1;
        PassSelector(StepId {
            name: NAMES[which].into(),
            run: Some(runs[which]),
            part: part.map(Into::into),
        })
    };
    (0..length).map(pass).collect()
}

#[derive(Default)]
pub struct Model {
    pub compiles: Vec<Compile>,
    /// The process dies in this pass, and lists nothing from there on.
    pub dies_in: Option<Site>,
    /// A loop without progress ends, so only the first skipped pass past a limit is listed.
    pub ends_early: bool,
}

impl Model {
    /// Each shader has one name and no parts.
    pub fn plain(rng: &mut Rng, shaders: usize, passes: usize) -> Self {
        let compile = |number| Compile {
            name: format!("shader{number}"),
            hash: Hash(rng.u64(..)),
            sequences: vec![lane(rng, passes, None)],
            raced: false,
            is_unfinished: false,
        };
        Self { compiles: (0..shaders).map(compile).collect(), ..Self::default() }
    }

    pub fn any_site(&self, rng: &mut Rng) -> Site {
        let compile = rng.usize(..self.compiles.len());
        let sequences = &self.compiles[compile].sequences;
        let lane = rng.usize(..sequences.len());
        Site(compile, lane, rng.usize(..sequences[lane].len()))
    }

    pub fn pass(&self, Site(compile, lane, place): Site) -> &PassSelector {
        &self.compiles[compile].sequences[lane][place]
    }

    pub fn is_at(&self, found: &GuiltyPass, site: Site) -> bool {
        let Compile { name, hash, .. } = &self.compiles[site.0];
        found.target.holds(name, *hash) && found.pass.title() == self.pass(site).title()
    }

    fn run(&self, plan: &Plan) -> (Ran, Vec<Compile>) {
        let rules: Vec<Rule> = match plan.clone() {
            Plan::Rules(rules) => rules,
            Plan::Workaround(workaround) => {
                let shaders = workaround.shader.map_or(Shaders::All, Shaders::One);
                vec![Rule { shaders, limit: None, skip: vec![workaround.skip] }]
            }
        };
        let patterns = rules.iter().map(|rule| ShaderPattern::new(&rule.shaders.to_string()));
        let patterns: Vec<ShaderPattern> = patterns.collect();
        let (mut all, mut listed) = (Vec::new(), Vec::new());
        let mut is_dead = false;
        for (index, compile) in self.compiles.iter().enumerate() {
            let at = patterns.iter().rposition(|it| it.matches(&compile.name, compile.hash));
            let limit = at.and_then(|at| rules[at].limit).unwrap_or(usize::MAX);
            let skip = at.iter().flat_map(|&at| &rules[at].skip);
            let skip = Vec::from_iter(skip.map(|pass| PassPattern::parse(&pass.spelt()).unwrap()));
            let runs =
                |(place, PassSelector(StepId { name, run, part })): (usize, &PassSelector)| {
                    place < limit
                        && !skip.iter().any(|it| it.matches(name, run.unwrap(), part.as_deref()))
                };
            let sequences =
                compile.sequences.iter().map(|lane| lane.iter().enumerate().map(runs).collect());
            let ran: Vec<Vec<bool>> = sequences.collect();
            if !is_dead {
                let mut seen = compile.clone();
                if self.ends_early {
                    seen.sequences
                        .iter_mut()
                        .for_each(|lane| lane.truncate(limit.saturating_add(1)));
                }
                if let Some(Site(_, lane, place)) =
                    self.dies_in.filter(|site| site.0 == index && ran[site.1][site.2])
                {
                    seen.sequences.truncate(lane + 1);
                    seen.sequences[lane].truncate(place);
                    (seen.is_unfinished, is_dead) = (true, true);
                }
                listed.push(seen);
            }
            all.push(ran);
        }
        (Ran(all), listed)
    }

    /// Gives the finding, and how often the command ran.
    pub fn search_with(
        &self,
        options: Options,
        mut ending: impl FnMut(&Ran) -> Ending,
    ) -> (SearchResult, u32) {
        let mut runs = 0;
        let predicate = |plan: &Plan| {
            runs += 1;
            let (ran, compiles) = self.run(plan);
            Ok(Observation {
                ending: ending(&ran),
                has_other_cause: false,
                is_instrumented: true,
                compiles,
            })
        };
        let finding = search(predicate, options).unwrap();
        (finding, runs)
    }

    pub fn search(&self, ending: impl FnMut(&Ran) -> Ending) -> (SearchResult, u32) {
        self.search_with(Options::default(), ending)
    }
}
