//! The search: first over shaders, then over one shader's optional passes.

use super::lab::{Lab, Plan, Trial};
use super::verdict::{Culprit, Cure, Effect, Verdict};
use crate::analysis::{Listing, diff};
use crate::experiment::launch::Environment;
use crate::store::{Run, Shader, Status, Step, StepKind};
use anyhow::Result;
use shaderdump::format::filter::PassPattern;
use shaderdump::format::hash::Hash;
use shaderdump::format::index::Outcome;
use std::collections::BTreeSet;

const DIFF_CONTEXT: usize = 3;
/// For the progress bar, before the shader's passes are known.
const USUAL_PASS_TRIALS: u32 = 6;
const CLOSING_TRIALS: u32 = 2;

/// A step of the search, and the trial that showed it to be good or bad.
struct Bound {
    at: usize,
    trial: Trial,
}

/// Moves the bounds together until they are neighbours.
fn narrow(
    lab: &mut Lab<'_>,
    good: &mut Bound,
    bad: &mut Bound,
    plan: impl Fn(usize) -> Plan,
) -> Result<()> {
    while bad.at - good.at > 1 {
        let at = good.at.midpoint(bad.at);
        let trial = lab.trial(plan(at))?;
        let side = if trial.ending.is_good() { &mut *good } else { &mut *bad };
        *side = Bound { at, trial };
    }
    Ok(())
}

/// In the order in which `PASS_LIMIT` counts them. The index has a pass after those it encloses.
fn optional_passes(shader: &Shader) -> Vec<&Step> {
    let mut passes: Vec<_> = shader.passes().filter(|pass| pass.optional).collect();
    passes.sort_by_key(|pass| (pass.start_ns, pass.depth));
    passes
}

/// Of the compiles of one input, the one that got furthest.
fn compile_of(trial: &Trial, hash: Hash) -> Option<&Shader> {
    trial
        .shaders()
        .filter(|shader| shader.hash == hash)
        .max_by_key(|shader| optional_passes(shader).len())
}

pub fn search(lab: &mut Lab<'_>) -> Result<Verdict> {
    let as_it_is = lab.trial(Plan::AllOn)?;
    let ending = as_it_is.ending;
    if ending.is_good() {
        return Ok(Verdict::Passes);
    }
    let shaders = lab.user.setting("SHADERS")?.map(|shaders| shaders.display().to_string());
    if as_it_is.runs.is_empty() {
        return Ok(Verdict::NotInstrumented { ending, shaders, output: as_it_is.output });
    }
    // Variables under the compiler's own prefix would beat ours.
    let prefixes = as_it_is.runs.iter().map(|run| run.files.record.prefix.as_str());
    let mut prefixes =
        prefixes.filter(|prefix| *prefix != crate::experiment::launch::SHARED_PREFIX);
    if let Some(prefix) = prefixes.find(|prefix| lab.user.uses_prefix(prefix)) {
        lab.user = Environment::inherited(prefix);
    }
    let all_off = lab.trial(Plan::AllOff)?;
    if all_off.runs.is_empty() {
        return Ok(Verdict::Cached);
    }
    if !all_off.ending.is_good() {
        return Ok(Verdict::FailsWithAllOff {
            ending: all_off.ending,
            shaders,
            output: all_off.output,
        });
    }

    // A crash hides the shaders after it, but the good run shows them.
    let steerable = all_off
        .shaders()
        .chain(as_it_is.shaders())
        .filter(|shader| shader.passes().any(|pass| pass.optional));
    let hashes = Vec::from_iter(steerable.map(|shader| shader.hash).collect::<BTreeSet<_>>());
    if hashes.is_empty() {
        return Ok(Verdict::Unstable);
    }
    lab.announce("which shader", hashes.len().ilog2() + 1 + USUAL_PASS_TRIALS + CLOSING_TRIALS);
    let mut good = Bound { at: 0, trial: all_off };
    let mut bad = Bound { at: hashes.len(), trial: as_it_is };
    narrow(lab, &mut good, &mut bad, |count| Plan::UpTo(hashes[count - 1]))?;
    let hash = hashes[good.at];

    good.at = 0;
    let Some(limit) = first_bad_limit(lab, hash, &mut good, &bad.trial)? else {
        return Ok(Verdict::Unstable);
    };
    // The last good run lists the guilty pass as skipped, even if it never returns when it runs.
    let Some(shader) = compile_of(&good.trial, hash) else { return Ok(Verdict::Unstable) };
    let Some(&pass) = optional_passes(shader).get(limit - 1) else { return Ok(Verdict::Unstable) };
    convict(lab, shader, pass, limit)
}

/// The lowest `PASS_LIMIT` for this shader that is bad. Leaves `good` one below it.
fn first_bad_limit(
    lab: &mut Lab<'_>,
    hash: Hash,
    good: &mut Bound,
    unlimited: &Trial,
) -> Result<Option<usize>> {
    let mut at = compile_of(unlimited, hash).map_or(0, |shader| {
        let last_run =
            optional_passes(shader).iter().rposition(|pass| pass.outcome != Some(Outcome::Skipped));
        last_run.map_or(0, |last| last + 1) + usize::from(shader.status == Status::Unfinished)
    });
    // A run that died may have listed too few passes.
    let mut bad = loop {
        at = at.max(1);
        lab.announce("which pass", at.ilog2() + 2 + CLOSING_TRIALS);
        let trial = lab.trial(Plan::Limit(hash, at))?;
        if !trial.ending.is_good() {
            break Bound { at, trial };
        }
        if compile_of(&trial, hash).is_none_or(|shader| optional_passes(shader).len() <= at) {
            return Ok(None);
        }
        *good = Bound { at, trial };
        at *= 2;
    };
    narrow(lab, good, &mut bad, |limit| Plan::Limit(hash, limit))?;
    Ok(Some(bad.at))
}

/// Dumps the pass, and tries the setting that should avoid it.
fn convict(lab: &mut Lab<'_>, shader: &Shader, pass: &Step, limit: usize) -> Result<Verdict> {
    lab.announce("confirming", CLOSING_TRIALS);
    let (hash, spelt) = (shader.hash, PassPattern::spell(&pass.name, pass.run, None));
    let dumped = lab.dump(Plan::Limit(hash, limit), hash, &spelt)?;
    if dumped.ending.is_good() {
        return Ok(Verdict::Unstable);
    }
    let compiles =
        dumped.runs.iter().flat_map(|run| run.shaders.iter().map(move |shader| (run, shader)));
    let compile = compiles
        .filter(|(_, compile)| (compile.hash, &compile.name) == (hash, &shader.name))
        .max_by_key(|(_, compile)| compile.status != Status::Ok);

    let mut settings = Vec::new();
    // SHADERS also confines the user's own steering, which must go on holding where it did.
    if !lab.user.mentions("SKIP")? && !lab.user.mentions("PASS_LIMIT")? {
        settings.push(("SHADERS", hash.to_string()));
    }
    let skipped = lab.user.setting("SKIP")?.map(|skip| format!("{},", skip.display()));
    settings.push(("SKIP", skipped.unwrap_or_default() + &spelt));
    let cure = if lab.trial_with(&settings)?.ending.is_good() {
        Cure::Confirmed
    } else if lab.trial(Plan::Without(hash))?.ending.is_good() {
        Cure::OtherPasses
    } else {
        Cure::OtherShaders
    };
    let variables: Vec<_> =
        settings.into_iter().map(|(key, value)| (lab.user.name(key), value)).collect();
    Ok(Verdict::Found(Box::new(Culprit {
        shader: shader.title(),
        hash,
        pass: pass.title(),
        position: limit,
        ending: dumped.ending,
        effect: compile
            .map_or(Ok(Effect::NotDumped), |(run, compile)| effect(run, compile, pass))?,
        error: compile.and_then(|(_, compile)| Some(compile.failure.as_ref()?.error.clone())),
        command: lab.command.typed(&variables),
        settings: variables.into_iter().collect(),
        cure,
        dumps: compile.map(|(run, _)| run.files.path().display().to_string()),
    })))
}

fn effect(run: &Run, shader: &Shader, pass: &Step) -> Result<Effect> {
    let find = |kind: StepKind, name: &str| {
        shader
            .steps
            .iter()
            .position(|step| (step.kind, &*step.name, step.run) == (kind, name, pass.run))
    };
    let Some(at) = find(StepKind::Pass, &pass.name) else { return Ok(Effect::NeverReturned) };
    let Some(after) = &shader.steps[at].file else {
        return Ok(if shader.steps[at].changed_nothing() {
            Effect::Unchanged
        } else {
            Effect::NotDumped
        });
    };
    // The library leaves this dump out when it would repeat the last one.
    let own = find(StepKind::Dump, &format!("before-{}", pass.name))
        .and_then(|at| shader.steps[at].file.as_ref());
    let Some(before) = own.or_else(|| Some(shader.dump_before(at, after.extension())?.1)) else {
        return Ok(Effect::NotDumped);
    };
    let diff = diff::unified(
        &Listing::read(run, before)?.text,
        &Listing::read(run, after)?.text,
        DIFF_CONTEXT,
    );
    Ok(if diff.is_empty() { Effect::Unchanged } else { Effect::Changed { diff } })
}
