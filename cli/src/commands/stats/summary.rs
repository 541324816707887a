//! The judgement of a change in words and tables, for `stats A B` and `report A B`.

use crate::term::{
    self, Document, DocumentRow, GREEN, LinkTarget, PLAIN, RED, YELLOW, counted, duration, some_of,
};
use shaderdump_store::StepKind;
use shaderdump_store::evaluation::{
    Cause, DeltaGroup, Evaluation, Interval, MetricQuality, MetricTrend, Spread, StatusChange,
    StatusChanges,
};

const NAMED_IN_A_CAUSE: usize = 3;

/// `room` is the most rows of one list.
pub fn summary(judgement: &Evaluation<'_>, room: usize) -> Document {
    let mut document = Document::default();
    add_fates(&mut document, &judgement.status_changes, room);
    let [shared, left_out] = judgement.shaders;
    document.heading(
        PLAIN,
        format!("{} ended well in both runs; {left_out} left out", counted(shared, "shader")),
    );
    if judgement.status_changes.still_failing > 0 {
        document.line(format!(
            "{} of those left out go wrong in the same way in both.",
            judgement.status_changes.still_failing
        ));
    }
    if judgement.edited > 0 {
        document.line(format!(
            "The input differs for {}, paired by name.",
            counted(judgement.edited, "shader")
        ));
    }
    if judgement.differing > 0 {
        let shaders = counted(judgement.differing, "shader");
        document.line(format!("The IR or the code differs for {shaders}."));
    }
    if judgement.qualities.is_empty() && shared > 0 {
        document.line(NO_METRICS);
    }
    let metrics = judgement.metrics.iter().map(|(name, change)| {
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
    judgement
        .qualities
        .iter()
        .for_each(|(name, quality)| add_quality(&mut document, name, quality, room));

    let steps =
        judgement.times.iter().map(|step| (step.name, in_words(step.kind), [step.a_ns, step.b_ns]));
    let times = [("total", "", judgement.total_ns)].into_iter().chain(steps.take(room)).map(
        |(name, kind, [a, b])| {
            vec![
                name.to_owned(),
                kind.to_owned(),
                duration(a),
                duration(b),
                percent_change(a as f64, b as f64),
            ]
        },
    );
    if judgement.total_ns == [0; 2] {
        return document;
    }
    document.heading(PLAIN, "Time");
    document.table(&["", "", ">A", ">B", ">change"], Vec::from_iter(times).into_iter(), usize::MAX);
    document
}

fn signed(change: f64) -> String {
    format!("{}{}", if change > 0.0 { "+" } else { "" }, number(change))
}

fn add_fates(document: &mut Document, fates: &StatusChanges<'_>, room: usize) {
    for (list, style, what) in [
        (&fates.newly_failing, RED, "Newly failing"),
        (&fates.newly_crashing, RED, "Newly crashing or hanging"),
        (&fates.missing, RED, "Missing"),
        (&fates.undecided, YELLOW, "Not known, as a side is not whole"),
        (&fates.fixed, GREEN, "Fixed"),
        (&fates.error_changed, YELLOW, "Failing in another way"),
        (&fates.added, PLAIN, "New"),
    ] {
        if !list.is_empty() {
            document.heading(style, format!("{what}: {}", counted(list.len(), "shader")));
            let ending =
                |ending: &Option<String>| ending.as_deref().map_or("-".to_owned(), term::headline);
            let row = |fate: &StatusChange<'_>| DocumentRow {
                cells: vec![fate.title.clone(), ending(&fate.a), ending(&fate.b)],
                link: Some(LinkTarget::Shader(fate.hash)),
            };
            document.table(&["shader", "A", "B"], list.iter().map(row), room);
        }
    }
}

fn add_quality(document: &mut Document, name: &str, quality: &MetricQuality<'_>, room: usize) {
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
    let counts = [helped, hurt].map(|tendency| tendency.shaders.len());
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
    let spreads = [("helped", helped), ("hurt", hurt)].into_iter().flat_map(|(which, tendency)| {
        let row = |Spread { min, max, mean, median }, unit: &str| {
            let cells = [min, max, mean, median].map(|value| format!("{value:.2}{unit}"));
            [&[format!("{which} by")][..], &cells].concat()
        };
        [tendency.change.map(|it| row(it, "")), tendency.percent.map(|it| row(it, "%"))]
    });
    document.table(
        &["", ">min", ">max", ">mean", ">median"],
        Vec::from_iter(spreads.flatten()).into_iter(),
        usize::MAX,
    );
    document.table(
        &["hurt from", ">shaders", ">change", "such as"],
        quality.causes.iter().map(cause_row),
        room,
    );
    if quality.causes.iter().any(|cause| cause.pass.is_none()) {
        document.line("To see where they first differ, make both runs with the flag pass_digests, or with dumps.");
    }
    document.table(&["hurt", ">A", ">B", ">change"], shader_rows(hurt), room);
    document.table(&["helped", ">A", ">B", ">change"], shader_rows(helped), room);
}

fn cause_row(cause: &Cause) -> DocumentRow {
    let place = match &cause.pass {
        Some(pass) if cause.is_certain => pass.clone(),
        Some(pass) => format!("{pass} or earlier"),
        None => "(no difference is on record)".to_owned(),
    };
    let cells = vec![
        place,
        cause.shaders.len().to_string(),
        signed(cause.change),
        some_of(&cause.shaders, NAMED_IN_A_CAUSE),
    ];
    DocumentRow { cells, link: cause.pass.clone().map(LinkTarget::Pass) }
}

fn shader_rows(tendency: &DeltaGroup<'_>) -> impl ExactSizeIterator<Item = DocumentRow> {
    tendency.shaders.iter().map(|it| DocumentRow {
        cells: vec![it.title.clone(), number(it.a), number(it.b), percent_change(it.a, it.b)],
        link: Some(LinkTarget::Shader(it.hash)),
    })
}

pub const NO_METRICS: &str = "There are no metrics. The compiler must set them with `metric!`, and the run needs the flag \
    shader_quality_metrics, which `shaderdump run` sets unless it is given dump types or flags.";

/// Without the noise that sums of fractions end in.
pub fn number(value: f64) -> String {
    format!("{value:.11e}").parse().unwrap_or(value).to_string()
}

pub fn in_words(kind: StepKind) -> &'static str {
    if kind == StepKind::Pass { "pass" } else { "stage" }
}

pub fn percent_change(a: f64, b: f64) -> String {
    match (a == b, a == 0.0) {
        (true, _) => "0".to_owned(),
        (false, true) => "new".to_owned(),
        (false, false) => format!("{:+.2}%", (b - a) / a.abs() * 100.0),
    }
}
