//! What a SHADER and a PASS on the command line mean, for every command and every kind of compile.
//!
//! A SHADER is tried as one exact name first: a shader's name, its name with its variant as `list`
//! prints it, or its folder. Only if nothing has that name is it read as a pattern, as in the
//! setting `SHADERS`. So a shader called `add*` or `cafe` can always be chosen alone.
//!
//! A PASS names a step. [`choose_dump`] goes on from the step to the file that shows its IR, which
//! belongs to an earlier step if the pass changed nothing.

use crate::analysis::facts::RACE;
use crate::{DumpFile, InFlight, Origin, Shader, Status, Step, StepKind, Warnings};
use anyhow::{Context, Result, anyhow, bail};
use shaderdump_format::filter::{Glob, PassPattern, ShaderPattern, split_list};
use shaderdump_format::index::Outcome;
use shaderdump_format::text::{excerpt, nearest, one_line};
use std::collections::BTreeSet;

/// An error names this many of the things that it asks the user to choose from.
const MAX_CHOICES: usize = 8;

/// The positions in `shaders` of those that `typed`, one item of a list, chooses.
fn matching(shaders: &[&Shader], typed: &str) -> Vec<usize> {
    let positions = |test: &dyn Fn(&Shader) -> bool| {
        Vec::from_iter((0..shaders.len()).filter(|at| test(shaders[*at])))
    };
    let folder = typed.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next();
    let exact = positions(&|shader| {
        shader.name == typed
            || shader.title() == typed
            || shader.folder() == folder
            || shader.in_flight().is_some_and(|compile| Some(&*compile.record.input) == folder)
    });
    if !exact.is_empty() {
        return exact;
    }
    let (pattern, title) = (ShaderPattern::new(typed), Glob::new(typed));
    positions(&|shader| {
        pattern.matches(&shader.name, shader.hash)
            || (typed.contains(" [") && title.matches(&shader.title()))
    })
}

/// The shaders that any of the `lists` chooses, in the order of `among`. With no list, all of them.
///
/// An item that chooses nothing is an error.
pub fn shaders<'a>(
    among: impl IntoIterator<Item = &'a Shader>,
    lists: &[impl AsRef<str>],
) -> Result<Vec<&'a Shader>> {
    let all = Vec::from_iter(among);
    let mut is_chosen = vec![lists.is_empty(); all.len()];
    for list in lists.iter().map(AsRef::as_ref) {
        // A name may hold a comma, so split the list only if it matches nothing as a whole.
        let mut items = split_list(list);
        if items.is_empty() || !matching(&all, list).is_empty() {
            items = vec![list];
        }
        for item in items {
            let found = matching(&all, item);
            if found.is_empty() {
                match nearest(item, all.iter().map(|shader| shader.name.as_str())) {
                    Some(near) => bail!("no shader `{item}`; did you mean `{}`?", excerpt(near)),
                    None => bail!("no shader `{item}`; `shaderdump list` names them"),
                }
            }
            for at in found {
                is_chosen[at] = true;
            }
        }
    }
    Ok(all.into_iter().zip(is_chosen).filter_map(|(shader, is)| is.then_some(shader)).collect())
}

/// The first few of `all`, each on a line of its own, for an error that asks the user to choose.
fn choices(all: impl Iterator<Item = String>) -> String {
    let some = all.take(MAX_CHOICES).map(|choice| format!("\n  {}", one_line(&excerpt(&choice))));
    some.collect()
}

/// Narrows `chosen`, which `typed` matched, to one compile. Different shaders are an error. Of
/// repeated compiles of one shader, this is the first that failed, or else the last.
pub fn one<'a>(chosen: &[&'a Shader], typed: &str, warnings: &mut Warnings) -> Result<&'a Shader> {
    let Some(last) = chosen.last() else { bail!("no shader `{typed}`") };
    // Running files have no first IR to tell them by.
    let first_irs = BTreeSet::from_iter(chosen.iter().filter_map(|shader| shader.first_ir()));
    if chosen.iter().any(|it| (&it.name, it.hash) != (&last.name, last.hash)) || first_irs.len() > 1
    {
        let describe = |shader: &&Shader| match (shader.first_ir(), shader.folder()) {
            (Some(_), Some(folder)) => folder.to_owned(),
            _ => format!("{} {}", shader.hash, shader.title()),
        };
        let some = choices(chosen.iter().map(describe));
        let count = chosen.len();
        bail!("`{typed}` matches {count} shaders; choose one by its hash or folder:{some}");
    }
    let shader = chosen.iter().find(|shader| shader.failure.is_some()).unwrap_or(last);
    // A compile that has failed and not ended has both a failure's folder and running files.
    let has_failed =
        |it: &InFlight| it.record.earlier_failure.is_some() && shader.saved().is_some();
    let compiles = chosen.iter().filter(|it| !it.in_flight().is_some_and(has_failed)).count();
    if compiles > 1 {
        let which = shader.folder().map_or(format!("compile {}", shader.id), str::to_owned);
        warnings.push(format!("it was compiled {compiles} times; this is {which}"));
    }
    Ok(shader)
}

/// Returns the position in `shader.steps` of the step that `typed` names: a pass as `name:N@part`,
/// a dump's label, or a file's name.
///
/// A name with no run number means the last run. A name with no part means the shader's own step,
/// or else the step of the only part that has one.
pub fn step(shader: &Shader, typed: &str) -> Result<usize> {
    let pattern = PassPattern::parse(typed).map_err(|error| anyhow!(error))?;
    let can_be_named =
        |step: &Step| step.is_pass_or_edit() || step.kind == StepKind::Dump || step.file.is_some();
    let named = || shader.steps.iter().enumerate().filter(|(_, step)| can_be_named(step));
    let has_typed_file = |step: &Step| {
        step.file.as_ref().is_some_and(|file| {
            file.name() == typed || format!("{}.{}", step.name, file.extension()) == typed
        })
    };
    let found = Vec::from_iter(named().filter(|(_, step)| {
        pattern.matches(&step.name, step.run, step.part.as_deref()) || has_typed_file(step)
    }));
    let sequences = found.chunk_by(|(_, a), (_, b)| a.part == b.part);
    let name = excerpt(&shader.name);
    match Vec::from_iter(sequences.filter_map(<[_]>::last))[..] {
        [(at, _)] | [(at, Step { part: None, .. }), ..] => Ok(*at),
        [] => {
            let titles = Vec::from_iter(named().map(|(_, step)| step.title()));
            match nearest(typed, titles.iter().map(String::as_str)).map(excerpt) {
                Some(near) => bail!("{name} has no pass or dump `{typed}`; did you mean `{near}`?"),
                None => bail!("{name} has no pass or dump `{typed}`; `shaderdump log` lists them"),
            }
        }
        ref several => {
            let some = choices(several.iter().map(|(_, step)| step.title()));
            bail!("`{typed}` is in {} parts of {name}; choose one:{some}", several.len())
        }
    }
}

/// The file that `show` prints for a PASS, with what to say about it.
pub struct ChosenDump<'a> {
    pub file: &'a DumpFile,
    /// Explains why `file` is not quite what was asked for.
    pub remark: Option<String>,
    /// How the compile went wrong, if that bears on `file`.
    pub error: Option<String>,
    /// The byte of the file that the error names.
    pub offset: Option<u64>,
}

/// The step to show when no PASS is given.
fn default_step(shader: &Shader) -> Option<usize> {
    let last = |test: fn(&Step) -> bool| {
        shader.steps.iter().rposition(|step| step.artifact().is_some() && test(step))
    };
    let went_wrong = shader.failure.is_some() || shader.in_flight().is_some();
    if went_wrong
        && !shader.is_imported
        && let Some(input) = last(Step::is_input)
    {
        return Some(input);
    }
    // In a log the functions take turns, and the last to be printed is nearest to the end.
    if shader.is_imported {
        let is_printed = |step: &Step| step.printed().is_some() || step.changed_nothing();
        let printed = shader.steps.iter().enumerate().filter(|(_, step)| is_printed(step));
        return printed.max_by_key(|(_, step)| step.position).map(|(at, _)| at);
    }
    last(|step| step.part.is_none() && !step.is_input()).or_else(|| last(|_| true))
}

/// The step whose file holds the IR after step `at`. That is the step itself, unless it is a pass
/// that changed nothing.
fn step_with_ir(shader: &Shader, at: usize, is_in_run: bool) -> &Step {
    let asked = &shader.steps[at];
    if !asked.changed_nothing() || asked.file.is_some() {
        return asked;
    }
    let hash = asked.digest.as_ref().map(|digest| digest.hash);
    let is_equal =
        |step: &&Step| hash.is_some() && step.printed().is_some_and(|it| it.digest == hash);
    if let Some(equal) = shader.steps_before(at).find(is_equal) {
        return equal;
    }
    match shader.steps_before(at).find(|step| step.artifact().is_some() || step.is_unseen()) {
        // A failure's record leaves out dumps and early passes, so its input may be long out of
        // date.
        Some(earlier) if is_in_run || !earlier.is_input() => earlier,
        _ => asked,
    }
}

/// Says how the compile failed or where it stopped. Returns `None` if neither is known.
fn what_went_wrong(shader: &Shader) -> Option<String> {
    let place = shader.stopped_in()?;
    if shader.status == Status::Failed || !place.is_certain() || place.after.is_some() {
        Some(shader.ending())
    } else {
        Some(format!("never left {}", place.words()))
    }
}

/// Chooses the file that shows the IR after `pass`.
///
/// With no `pass`, this is the input of a shader that failed or crashed. Otherwise it is the last
/// of the shader's own dumps, unless that is only the input and a part has more.
pub fn choose_dump<'a>(shader: &'a Shader, pass: Option<&str>) -> Result<ChosenDump<'a>> {
    let is_in_run = matches!(shader.origin, Origin::Run(_));
    let at = match pass {
        Some(pass) => step(shader, pass)?,
        None => default_step(shader)
            .with_context(|| format!("nothing of {} was dumped; try DUMP=all", shader.name))?,
    };
    let asked = &shader.steps[at];
    let step = step_with_ir(shader, at, is_in_run);
    let file = step.file.as_ref().with_context(|| match is_in_run {
        _ if shader.is_imported => {
            format!("the IR after {} was not dumped in the log", asked.title())
        }
        true => {
            format!("the IR after {} was not dumped; try DUMP=all without PASSES", asked.title())
        }
        false => format!(
            "the failure holds no IR after `{}`; the flag fail_history saves each pass",
            asked.title()
        ),
    })?;

    // A run dumps the input as the host gave it, while a failure folder holds what was compiled.
    let replaced = shader.steps.iter().find(|other| {
        other.kind == StepKind::Override
            && (&other.name, other.run, &other.part) == (&step.name, step.run, &step.part)
    });
    let remark = match replaced.and_then(|replaced| replaced.text.as_deref()) {
        _ if step.fragment().is_some() => Some("the log has only this piece of the IR".to_owned()),
        _ if asked.changed_nothing() => {
            let what = match asked.outcome {
                Some(Outcome::Skipped) => "was skipped",
                Some(Outcome::Abandoned) => "was abandoned",
                _ if asked.believed => "is only believed to have changed nothing",
                _ => "changed nothing",
            };
            Some(format!("{} {what}; this is {}", asked.title(), step.title()))
        }
        Some(path) if is_in_run => {
            Some(format!("the compile went on with {path} in place of this"))
        }
        Some(_) => Some("this is an override, and not what the host gave".to_owned()),
        None if shader.raced && step.kind == StepKind::Pass => Some(RACE.to_owned()),
        None => None,
    };
    let mut chosen = ChosenDump { file, remark, error: None, offset: None };
    if !is_in_run || step.is_input() || pass.is_none() {
        chosen.error = what_went_wrong(shader);
    }
    let is_compiled_input = step.is_input() && !(is_in_run && replaced.is_some());
    if is_compiled_input && let Some(failure) = &shader.failure {
        chosen.offset = failure.offset;
    }
    Ok(chosen)
}
