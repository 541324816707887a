//! Words the evaluation of two runs as a [`Document`], for `stats A B` and `report A B`.

use crate::term::{
    self, Document, DocumentRow, GREEN, LinkTarget, PLAIN, RED, YELLOW, counted, duration, some_of,
};
use shaderdump_store::StepKind;
use shaderdump_store::evaluation::{
    Cause, DeltaGroup, Evaluation, Interval, MetricQuality, MetricTrend, Spread, StatusChange,
    StatusChanges,
};

/// How many shaders are named in a row of the table "hurt from".
const NAMED_IN_A_CAUSE: usize = 3;

/// Describes `evaluation`, with at most `max_rows` in each list of shaders or passes.
pub fn summary(evaluation: &Evaluation<'_>, max_rows: usize) -> Document {
    let mut document = Document::default();
    if evaluation.troubles.iter().any(|troubles| !troubles.is_empty()) {
        let style = if evaluation.troubles[1].is_empty() { YELLOW } else { RED };
        document.heading(style, "How the runs ended");
        for (side, troubles) in ["A", "B"].iter().zip(&evaluation.troubles) {
            for trouble in troubles {
                document.line(format!("In {side}, {}.", trouble.trim_end_matches('.')));
            }
        }
    }
    add_status_changes(&mut document, &evaluation.status_changes, max_rows);
    let [shared, left_out] = evaluation.shaders;
    document.heading(
        PLAIN,
        format!("{} ended well in both runs; {left_out} left out", counted(shared, "shader")),
    );
    if evaluation.status_changes.still_failing > 0 {
        document.line(format!(
            "{} of those left out go wrong in the same way in both.",
            evaluation.status_changes.still_failing
        ));
    }
    if evaluation.edited > 0 {
        document.line(format!(
            "The input differs for {}, paired by name.",
            counted(evaluation.edited, "shader")
        ));
    }
    if evaluation.differing > 0 {
        let shaders = counted(evaluation.differing, "shader");
        document.line(format!("The IR or the code differs for {shaders}."));
    }
    if evaluation.qualities.is_empty() && shared > 0 {
        document.line(NO_METRICS);
    }
    let metrics = evaluation.metrics.iter().map(|(name, change)| {
        let most = change.largest.map(|(shader, moved)| format!("{shader} ({})", signed(moved)));
        let counts = [change.lower, change.higher].map(|count| count.to_string());
        let totals = [number(change.a), number(change.b), percent_change(change.a, change.b)];
        [&[name.to_string()][..], &totals, &counts, &[most.unwrap_or_default()]].concat()
    });
    document.table(
        &["metric", ">A", ">B", ">change", ">lower", ">higher", "most in"],
        metrics,
        usize::MAX,
    );
    for (name, quality) in &evaluation.qualities {
        add_quality(&mut document, name, quality, max_rows);
    }

    add_times(&mut document, evaluation, max_rows);
    document
}

fn add_times(document: &mut Document, evaluation: &Evaluation<'_>, max_rows: usize) {
    // Failure folders hold no times.
    if evaluation.total_ns == [0; 2] {
        return;
    }
    let row = |name: &str, kind: &str, [a, b]: [u64; 2]| {
        let change = percent_change(a as f64, b as f64);
        vec![name.to_owned(), kind.to_owned(), duration(a), duration(b), change]
    };
    let mut rows = vec![row("total", "", evaluation.total_ns)];
    for step in evaluation.times.iter().take(max_rows) {
        rows.push(row(step.name, kind_name(step.kind), [step.a_ns, step.b_ns]));
    }
    document.heading(PLAIN, "Time");
    document.table(&["", "", ">A", ">B", ">change"], rows.into_iter(), usize::MAX);
}

fn signed(change: f64) -> String {
    format!("{}{}", if change > 0.0 { "+" } else { "" }, number(change))
}

fn add_status_changes(document: &mut Document, changes: &StatusChanges<'_>, max_rows: usize) {
    for (list, style, what) in [
        (&changes.newly_failing, RED, "Newly failing"),
        (&changes.newly_crashing, RED, "Newly crashing or hanging"),
        (&changes.missing, RED, "Missing"),
        (&changes.undecided, YELLOW, "Not known, as a side is not whole"),
        (&changes.fixed, GREEN, "Fixed"),
        (&changes.error_changed, YELLOW, "Failing in another way"),
        (&changes.added, PLAIN, "New"),
    ] {
        if !list.is_empty() {
            document.heading(style, format!("{what}: {}", counted(list.len(), "shader")));
            let ending =
                |ending: &Option<String>| ending.as_deref().map_or("-".to_owned(), term::headline);
            let row = |change: &StatusChange<'_>| DocumentRow {
                cells: vec![change.title.clone(), ending(&change.a), ending(&change.b)],
                link: Some(LinkTarget::Shader(change.hash)),
            };
            document.table(&["shader", "A", "B"], list.iter().map(row), max_rows);
        }
    }
}

/// Adds the section on the metric `name`: which shaders it helped and hurt, and from which pass.
fn add_quality(document: &mut Document, name: &str, quality: &MetricQuality<'_>, max_rows: usize) {
    let MetricQuality { helped, hurt, total, affected, .. } = quality;
    let (style, verdict) = match quality.verdict {
        MetricTrend::Unchanged if quality.one_sided == 0 => return,
        MetricTrend::Unchanged => (PLAIN, "unchanged"),
        MetricTrend::NotCompared => {
            let why = "not compared, as only one side has it";
            return document.heading(YELLOW, format!("{name}: {why}"));
        }
        MetricTrend::Helped => (GREEN, "helped"),
        MetricTrend::Hurt => (RED, "hurt"),
        MetricTrend::Inconclusive => (YELLOW, "inconclusive"),
        MetricTrend::TooFew => (YELLOW, "too few shaders changed for a verdict"),
    };
    let direction = if quality.higher_is_better { " (higher is better)" } else { "" };
    let counts = [helped, hurt].map(|group| group.shaders.len());
    document.heading_about(
        LinkTarget::Metric(name.to_owned()),
        style,
        format!("{name}{direction}: {verdict}; {} helped, {} hurt", counts[0], counts[1]),
    );
    for (which, count, [a, b]) in
        [("shared", quality.shared, *total), ("affected", counts[0] + counts[1], *affected)]
    {
        let over = counted(count, &format!("{which} shader"));
        document.line(format!(
            "Over {over}: {} to {} ({})",
            number(a),
            number(b),
            percent_change(a, b)
        ));
    }
    if quality.one_sided > 0 {
        document.line(format!(
            "Left out: {} with it on one side only",
            counted(quality.one_sided, "shader")
        ));
    }
    let in_percent = quality
        .mean_percent
        .map(|Interval { low, high }| format!(", and {low:+.2}% to {high:+.2}%"));
    if let Some(Interval { low, high }) = quality.mean_change {
        document.line(format!(
            "The mean change, with 95% confidence: {low:+.2} to {high:+.2}{}",
            in_percent.unwrap_or_default()
        ));
    }
    let mut spreads = Vec::new();
    for (which, group) in [("helped", helped), ("hurt", hurt)] {
        for (spread, unit) in [(group.change, ""), (group.percent, "%")] {
            let Some(Spread { min, max, mean, median }) = spread else { continue };
            let mut cells = vec![format!("{which} by")];
            cells.extend([min, max, mean, median].map(|value| format!("{value:.2}{unit}")));
            spreads.push(cells);
        }
    }
    document.table(&["", ">min", ">max", ">mean", ">median"], spreads.into_iter(), usize::MAX);
    document.table(
        &["hurt from", ">shaders", ">change", "such as"],
        quality.causes.iter().map(cause_row),
        max_rows,
    );
    if quality.causes.iter().any(|cause| cause.pass.is_none()) {
        document.line("To see where they first differ, make both runs with the flag pass_digests, or with dumps.");
    }
    document.table(&["hurt", ">A", ">B", ">change"], shader_rows(hurt), max_rows);
    document.table(&["helped", ">A", ">B", ">change"], shader_rows(helped), max_rows);
}

fn cause_row(cause: &Cause) -> DocumentRow {
    let cells = vec![
        cause.place(),
        cause.shaders.len().to_string(),
        signed(cause.change),
        some_of(&cause.shaders, NAMED_IN_A_CAUSE),
    ];
    DocumentRow { cells, link: Some(LinkTarget::Cause(cause.place())) }
}

fn shader_rows(group: &DeltaGroup<'_>) -> impl ExactSizeIterator<Item = DocumentRow> {
    group.shaders.iter().map(|shader| DocumentRow {
        cells: vec![
            shader.title.clone(),
            number(shader.a),
            number(shader.b),
            percent_change(shader.a, shader.b),
        ],
        link: Some(LinkTarget::Shader(shader.hash)),
    })
}

pub const NO_METRICS: &str = "There are no metrics. The compiler must set them with `metric!`, and the run needs the flag \
    shader_quality_metrics, which `shaderdump run` sets unless it is given dump types or flags.";

/// Formats `value` to 12 significant digits, which hides the rounding errors in a sum of fractions.
pub fn number(value: f64) -> String {
    format!("{value:.11e}").parse().unwrap_or(value).to_string()
}

pub fn kind_name(kind: StepKind) -> &'static str {
    if kind == StepKind::Pass { "pass" } else { "stage" }
}

pub fn percent_change(a: f64, b: f64) -> String {
    match (a == b, a == 0.0) {
        (true, _) => "0".to_owned(),
        (false, true) => "new".to_owned(),
        (false, false) => format!("{:+.2}%", (b - a) / a.abs() * 100.0),
    }
}
