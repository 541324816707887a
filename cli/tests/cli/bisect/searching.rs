//! Seeded properties of the search. `BISECT_SEED=N` moves them all to other seeds.

use super::model::{ABORT, GOOD, Model, Ran, Site, WRONG, lane};
use fastrand::Rng;
use shaderdump_cli::bisect::{
    Compile, GuiltyPass, Options, SearchResult, Uncertainty, WorkaroundResult,
};
use shaderdump_cli::process::Ending;

fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    let first: u64 = std::env::var("BISECT_SEED").map_or(0, |seed| seed.parse().unwrap());
    (first..first + count).map(|seed| (seed, Rng::with_seed(seed)))
}

fn wrong_if(is_wrong: bool) -> Ending {
    if is_wrong { WRONG } else { GOOD }
}

#[track_caller]
fn found_at(model: &Model, finding: SearchResult, site: Site, seed: u64) -> GuiltyPass {
    match finding {
        SearchResult::Found(found) if model.is_at(&found, site) => *found,
        other => panic!("seed {seed}: {:?} at {site:?}, and not {other:?}", model.pass(site)),
    }
}

/// Up to 12 inputs, each with up to three compiles, which may share a name and have parts.
fn tangled(rng: &mut Rng) -> Model {
    let count = rng.usize(1..12);
    let mut model = Model::plain(rng, count, 0);
    for first in std::mem::take(&mut model.compiles) {
        for _ in 0..rng.usize(1..4) {
            let own = [first.name.as_str(), "a", "b", "face", "x y.frag", "X y.frag"];
            let parts = [None, Some("shade"), Some("fn(a, b)")].into_iter().take(rng.usize(1..4));
            let name = rng.choice(own).unwrap().to_owned();
            let sequences = parts.map(|part| {
                let length = rng.usize(1..15);
                lane(rng, length, part)
            });
            model.compiles.push(Compile { name, sequences: sequences.collect(), ..first.clone() });
        }
    }
    model
}

#[test]
fn a_steady_fault_is_found_in_few_runs() {
    for (seed, mut rng) in seeds(100) {
        let model = Model::plain(&mut rng, 200, 20);
        let fault = model.any_site(&mut rng);
        let (finding, runs) = model.search(|ran| wrong_if(ran.has(fault)));
        let found = found_at(&model, finding, fault, seed);
        assert_eq!(
            (found.position, found.workaround_result),
            (Some(fault.2 + 1), WorkaroundResult::Confirmed)
        );
        // 8 halvings of the shaders, 5 of the passes, 4 runs at the ends, and 3 times 7 repeats.
        assert!(runs <= 38, "seed {seed}: {runs}");
    }
}

#[test]
fn parts_twins_crashes_and_early_ends_do_not_mislead() {
    for (seed, mut rng) in seeds(1000) {
        let mut model = tangled(&mut rng);
        let fault = model.any_site(&mut rng);
        (model.dies_in, model.ends_early) = (rng.bool().then_some(fault), rng.bool());
        let (finding, _) = model.search(|ran| wrong_if(ran.has(fault)));
        assert_eq!(
            found_at(&model, finding, fault, seed).workaround_result,
            WorkaroundResult::Confirmed,
            "seed {seed}"
        );
    }
}

/// Gives how many searches found the pass. None may name another.
fn with_misses(searches: u64, fails: f64) -> u64 {
    let (mut right, mut all_runs) = (0, Vec::new());
    for (seed, mut rng) in seeds(searches) {
        let model = Model::plain(&mut rng, 30, 20);
        let fault = model.any_site(&mut rng);
        let (finding, runs) = model.search(|ran| wrong_if(ran.has(fault) && rng.f64() < fails));
        match finding {
            SearchResult::CannotTell { uncertainty: Uncertainty::Unstable(_), left, .. } => {
                let hash = model.compiles[fault.0].hash;
                assert!(left.targets.iter().any(|it| it.hash == hash), "seed {seed}: {left:?}");
            }
            finding => {
                assert_eq!(
                    found_at(&model, finding, fault, seed).workaround_result,
                    WorkaroundResult::Confirmed
                );
                right += 1;
            }
        }
        all_runs.push(runs);
    }
    all_runs.sort_unstable();
    let [median, most] = [all_runs.len() / 2, all_runs.len() - 1].map(|at| all_runs[at]);
    println!("{right} of {searches} right; {median} runs at the median, and {most} at the most");
    right
}

#[test]
fn a_test_that_fails_nine_times_in_ten_never_convicts_an_innocent_pass() {
    assert!(with_misses(1000, 0.9) >= 990);
}

#[test]
fn a_test_that_fails_half_the_time_neither_passes_nor_blames_an_innocent_pass() {
    assert!(with_misses(300, 0.5) > 0);
}

#[test]
fn noise_in_both_directions_never_gives_a_wrong_verdict() {
    for (fails, noise, least) in
        [(1.0, 0.15, 245), (0.9, 0.15, 240), (0.9, 0.02, 245), (0.7, 0.3, 0)]
    {
        let (mut right, mut all_runs) = (0, Vec::new());
        for (seed, mut rng) in seeds(250) {
            let model = Model::plain(&mut rng, 8, 10);
            let fault = model.any_site(&mut rng);
            let (finding, runs) = model
                .search(|ran| wrong_if(rng.f64() < if ran.has(fault) { fails } else { noise }));
            all_runs.push(runs);
            if let SearchResult::CannotTell { left, .. } = &finding {
                let hash = model.compiles[fault.0].hash;
                assert!(left.targets.iter().any(|it| it.hash == hash), "seed {seed}: {left:?}");
                continue;
            }
            let found = found_at(&model, finding, fault, seed);
            assert_eq!(found.workaround_result, WorkaroundResult::Confirmed, "seed {seed}");
            assert_eq!(found.workaround.skip, found.pass, "seed {seed}");
            right += 1;
        }
        all_runs.sort_unstable();
        let (median, most) = (all_runs[125], all_runs[249]);
        println!("{fails} and {noise}: {right} right; {median} runs at the median, {most} at most");
        assert!(right >= least);
    }
}

#[test]
fn one_spurious_failure_at_any_run_changes_nothing() {
    for (seed, mut rng) in seeds(20) {
        let model = Model::plain(&mut rng, 8, 10);
        let fault = model.any_site(&mut rng);
        for spurious in 1..25 {
            let mut count = 0;
            let (finding, _) = model.search(|ran| {
                count += 1;
                wrong_if(ran.has(fault) || count == spurious)
            });
            let found = found_at(&model, finding, fault, seed);
            assert_eq!(
                (found.workaround_result, &found.workaround.skip),
                (WorkaroundResult::Confirmed, &found.pass)
            );
        }
    }
}

#[test]
fn failing_with_all_off_takes_repeats_and_no_good_run() {
    let model = Model::plain(&mut Rng::with_seed(3), 3, 4);
    assert_eq!(model.search(|_| WRONG), (SearchResult::FailsWithAllOff(WRONG), 16));
    for good in [1, 2, 8] {
        let mut count = 0;
        let (finding, _) = model.search(|_| {
            count += 1;
            wrong_if(count != good)
        });
        assert!(matches!(finding, SearchResult::CannotTell { .. }), "{good}: {finding:?}");
    }
}

#[test]
fn a_command_that_fails_at_random_convicts_nobody() {
    for (seed, mut rng) in seeds(300) {
        let model = Model::plain(&mut rng, 8, 10);
        let fails = [0.1, 0.5, 0.9][seed as usize % 3];
        let (finding, _) = model.search(|_| wrong_if(rng.f64() < fails));
        assert!(!matches!(finding, SearchResult::Found(_)), "seed {seed}: {finding:?}");
    }
}

#[test]
fn both_sides_run_as_often_as_asked() {
    let model = Model::plain(&mut Rng::with_seed(1), 4, 6);
    let runs = |repeat: u32| {
        let (mut with, mut without) = (0, 0);
        model.search_with(Options { repeat, ..Options::default() }, |ran| {
            *if ran.has(Site(2, 0, 3)) { &mut with } else { &mut without } += 1;
            wrong_if(ran.has(Site(2, 0, 3)))
        });
        (with, without)
    };
    // The workaround is repeated too, and runs without the pass.
    assert_eq!(runs(11), (runs(1).0 + 10, runs(1).1 + 20));
}

/// The compiler aborts if the first of two passes runs without the second.
fn is_cut(ran: &Ran, compile: usize, (opens, closes): (usize, usize)) -> bool {
    ran.has(Site(compile, 0, opens)) && !ran.has(Site(compile, 0, closes))
}

#[test]
fn the_search_goes_round_a_cut_that_aborts() {
    for (seed, mut rng) in seeds(500) {
        let model = Model::plain(&mut rng, 6, 40);
        let fault = model.any_site(&mut rng);
        let opens = rng.usize(..39);
        let closes = rng.usize(opens + 1..40.min(opens + 20));
        let (finding, _) = model.search(|ran| match is_cut(ran, fault.0, (opens, closes)) {
            true => ABORT,
            false => wrong_if(ran.has(fault)),
        });
        if fault.2 != opens && fault.2 != closes {
            found_at(&model, finding, fault, seed);
            continue;
        }
        let SearchResult::CannotTell { uncertainty, left, .. } = finding else {
            panic!("{seed}: {finding:?}")
        };
        assert_eq!(uncertainty, Uncertainty::OtherEndings(vec![ABORT]));
        assert_eq!(
            left.passes,
            model.compiles[fault.0].sequences[0][opens..=closes],
            "seed {seed}"
        );
        assert_eq!(left.avoided_by.as_ref(), (fault.2 == opens).then(|| model.pass(fault)));
    }
}

#[test]
fn any_failure_counts_every_ending() {
    let model = Model::plain(&mut Rng::with_seed(2), 3, 9);
    // The third pass breaks the IR, and the sixth aborts on what it left.
    let ending = |ran: &Ran| match [2, 5].map(|place| ran.has(Site(1, 0, place))) {
        [true, true] => ABORT,
        [is_broken, _] => wrong_if(is_broken),
    };
    assert!(matches!(model.search(ending).0, SearchResult::CannotTell { .. }));
    let options = Options { any_failure: true, ..Options::default() };
    found_at(&model, model.search_with(options, ending).0, Site(1, 0, 2), 2);
}

#[test]
fn a_compiler_that_needs_some_passes_is_searched_above_them() {
    for (seed, mut rng) in seeds(100) {
        let model = Model::plain(&mut rng, 9, 20);
        let (needed, fault) = (rng.usize(..5), Site(rng.usize(..9), 0, rng.usize(5..20)));
        let (finding, _) =
            model.search(|ran| match (0..9).all(|at| ran.has(Site(at, 0, needed))) {
                true => wrong_if(ran.has(fault)),
                false => ABORT,
            });
        found_at(&model, finding, fault, seed);
    }
}

#[test]
fn another_shader_that_fails_in_another_way_is_passed_over() {
    for (seed, mut rng) in seeds(200) {
        let model = Model::plain(&mut rng, 20, 8);
        let (crash, wrong) = (model.any_site(&mut rng), model.any_site(&mut rng));
        if crash.0 != wrong.0 {
            let ending = |ran: &Ran| if ran.has(crash) { ABORT } else { wrong_if(ran.has(wrong)) };
            found_at(&model, model.search(ending).0, crash, seed);
        }
    }
}

#[test]
fn a_pass_that_breaks_many_shaders_is_skipped_in_all() {
    for (seed, mut rng) in seeds(50) {
        let model = Model::plain(&mut rng, 10, 30);
        let sites = (0..10).flat_map(|compile| (0..30).map(move |place| Site(compile, 0, place)));
        let folds: Vec<Site> = sites.filter(|site| model.pass(*site).name == "fold").collect();
        let (finding, _) = model.search(|ran| wrong_if(folds.iter().any(|site| ran.has(*site))));
        let SearchResult::Found(found) = finding else { panic!("seed {seed}: {finding:?}") };
        assert_eq!(
            (found.pass.title(), found.workaround_result),
            ("fold:1".into(), WorkaroundResult::Confirmed)
        );
        assert_eq!((found.workaround.shader, found.workaround.skip.spelt()), (None, "fold".into()));
    }
}

#[test]
fn where_passes_race_only_the_name_is_claimed() {
    for (seed, mut rng) in seeds(100) {
        let mut model = Model::plain(&mut rng, 5, 30);
        let fault = model.any_site(&mut rng);
        model.compiles[fault.0].raced = true;
        let name = &model.pass(fault).name;
        let sites = (0..30).map(|place| Site(fault.0, 0, place));
        let its_runs: Vec<Site> = sites.filter(|site| model.pass(*site).name == *name).collect();
        // Which run meets the fault is chance.
        let (finding, _) = model.search(|ran| wrong_if(ran.has(*rng.choice(&its_runs).unwrap())));
        let SearchResult::Found(found) = finding else { panic!("seed {seed}: {finding:?}") };
        assert_eq!((&found.pass.title(), found.position), (name, None), "seed {seed}");
    }
}
