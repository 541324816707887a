//! Which passes `SKIP` and `PASS_LIMIT` leave out.

use super::part::Part;
use super::pass_log::Turn;
use super::subject::Subject;
use shaderdump_format::StepId;

/// Whether this run is skipped. The first that each setting skips is announced.
pub(super) fn is_skipped(subject: &Subject, part: &Part, name: &str, turn: Turn) -> bool {
    let (reporter, settings) = (subject.reporter(), &subject.settings);
    let this_run = || {
        format!("{} of {}", StepId::new(name, Some(turn.run), part.name()).title(), subject.name)
    };
    let named_by =
        settings.skip.iter().find(|pattern| pattern.matches(name, turn.run, part.name()));
    let Some(position) = turn.optional_position else {
        if let Some(pattern) = named_by {
            reporter.once(&format!("required {pattern}"), || {
                format!("SKIP={pattern} cannot skip {name}, which is not an optional pass")
            });
        }
        return false;
    };
    if let Some(pattern) = named_by {
        let text = || format!("SKIP={pattern} skips passes, first {}", this_run());
        reporter.once(&format!("skip {pattern}"), text);
        return true;
    }
    let limit = settings.pass_limit.filter(|limit| position > *limit);
    if let Some(limit) = limit {
        reporter.once("limit", || format!("PASS_LIMIT={limit} skips passes, first {}", this_run()));
    }
    limit.is_some()
}
