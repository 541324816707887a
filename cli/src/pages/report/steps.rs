//! What the page says of each step of a compile: whether it failed, which dump shows its IR, and which
//! passes the reader cannot see. The scripts only show these answers, so they are those of `log` and `grep`.

use super::data::{ShownStep, Side, StepState, StoredText, clip_name};
use shaderdump_format::index::Outcome;
use shaderdump_format::text::some_of;
use shaderdump_store::{InFlight, Shader, Status, Step, StepKind};

/// How many passes without a dump are named in a note.
const MAX_NAMED: usize = 5;

/// The index in `steps`, which are some of those of `shader`, of the step that the failure belongs to.
pub fn failing_step(shader: &Shader, steps: &[&Step]) -> Option<usize> {
    let failing = &shader.steps[shader.failing_step()?];
    steps.iter().position(|step| std::ptr::eq(*step, failing))
}

fn state_of(step: &Step) -> Option<StepState> {
    match step.outcome {
        Some(Outcome::Failed) => Some(StepState::Failed),
        Some(Outcome::Skipped) => Some(StepState::Skipped),
        _ if step.kind == StepKind::Pass && step.changed_nothing() => Some(StepState::Unchanged),
        _ => None,
    }
}

/// Whether the compile wrote a dump at `step`, even one that the page cannot show.
fn has_dump(step: &ShownStep) -> bool {
    step.dump.text.is_some() || step.dump.omitted
}

/// Fills in the `verdict` of each step of `side`, and where `side` opens. Its dumps are in `texts`
/// already, and `steps` has the store's step for each of its own.
pub fn add_verdicts(side: &mut Side, shader: &Shader, steps: &[&Step], texts: &[StoredText]) {
    // Within the current part: the last dump of an IR, the last pass that may have changed the IR without
    // the page showing it, and the passes whose result the page lacks.
    let (mut last_ir, mut last_suspect) = (None, None);
    let (mut unseen, mut unseen_titles) = (Vec::new(), Vec::new());
    let open = shader.stage_file().map(InFlight::open_steps);
    for (index, (step, shown)) in steps.iter().zip(&mut side.steps).enumerate() {
        if index > 0 && step.part != steps[index - 1].part {
            (last_ir, last_suspect) = (None, None);
            (unseen, unseen_titles) = (Vec::new(), Vec::new());
        }
        let is_note = |id: usize| matches!(texts[id], StoredText::Note { .. });
        let has_lines = shown.dump.text.is_some_and(|id| !is_note(id)) && step.fragment().is_none();
        let never_ended =
            step.ns == 0 && open.as_ref().is_some_and(|open| open.steps.contains(&step.id()));
        let is_unseen =
            step.is_pass_or_edit() && !step.changed_nothing() && !has_lines && !never_ended;
        if is_unseen {
            unseen.push(index);
            unseen_titles.push(step.title());
        }
        side.unsearched += usize::from((is_unseen && !step.is_elsewhere()) || shown.dump.omitted);

        let earlier = if has_dump(shown) { shown.dump.since } else { last_ir };
        if (earlier.is_some() && !shown.attached) || !has_dump(shown) {
            let first = unseen.partition_point(|at| Some(*at) <= earlier);
            shown.verdict.unseen = clip_name(&some_of(&unseen_titles[first..], MAX_NAMED));
        }
        (shown.verdict.state, shown.verdict.never_ended) = (state_of(step), never_ended);
        if has_dump(shown) {
            shown.verdict.may_be_earlier =
                earlier.is_some() && (last_suspect > earlier || shader.may_be_just_before(step));
            if !step.is_input() && !shown.attached {
                last_ir = Some(index);
            }
        } else {
            shown.verdict.ir = last_ir;
        }
        if is_unseen || step.is_unchecked() {
            last_suspect = Some(index);
        }
    }

    let failing = failing_step(shader, steps);
    if let Some(index) = failing {
        side.steps[index].verdict.state = Some(StepState::Failed);
    }
    side.opens_at = if shader.status == Status::Ok {
        let first_change = side.steps.iter().position(|step| step.dump.change.is_some());
        first_change.or_else(|| side.steps.iter().rposition(has_dump))
    } else {
        // An error just after a pass is most likely about what that pass left.
        let after = shader.stopped_in().and_then(|open| open.after);
        let pass_before =
            steps.iter().rposition(|step| step.is_timed() && Some(step.id()) == after);
        let crashed_in = steps.iter().rposition(|step| step.outcome == Some(Outcome::Failed));
        pass_before.or(failing).or(crashed_in.filter(|_| shader.failure.is_none()))
    };
}
