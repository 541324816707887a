//! `shaderdump stats A B`: the judgement of a change, as JSON or as a document.

use super::words::{NO_METRICS, in_words, number, percent_change};
use crate::analysis::judgement::{
    Cause, Fate, Fates, Gate, Interval, Limit, Quality, Ruling, Spread, Tendency, Verdict,
    qualities,
};
use crate::analysis::totals::{MetricChange, TimeChange, metric_changes, time_changes, total_ns};
use crate::analysis::{Pair, pair_shaders};
use crate::store::{Sides, Status, Warnings};
use crate::term::{self, Document, GREEN, Out, PLAIN, RED, YELLOW, counted, duration, some_of};
use anyhow::{Result, ensure};
use serde_json::json;
use std::collections::BTreeMap;
use std::process::ExitCode;

const NAMED_IN_A_CAUSE: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// Exit with 1 if a shader newly fails, newly crashes or is missing in RUN_B
    #[arg(long, requires = "run_b")]
    gate: bool,
    /// Exit with 1 if this metric's total gets worse by more than this
    #[arg(long, value_name = "METRIC=5%", requires = "run_b")]
    limit: Vec<Limit>,
    /// A metric of which more is better, if the compiler does not say so
    #[arg(long, value_name = "METRIC", requires = "run_b")]
    higher_is_better: Vec<String>,
    /// Print Markdown, for a pull request
    #[arg(long, requires = "run_b", conflicts_with = "json")]
    markdown: bool,
}

struct Judgement<'a> {
    fates: Fates<'a>,
    /// How many shaders ended well on both sides, and how many others there are.
    shaders: [usize; 2],
    /// How many of the former have another input in B.
    edited: usize,
    metrics: BTreeMap<&'a str, MetricChange<'a>>,
    qualities: BTreeMap<&'a str, Quality<'a>>,
    total_ns: [u64; 2],
    times: Vec<TimeChange<'a>>,
    gate: Option<Gate>,
}

impl Options {
    fn gate(
        &self,
        sides: &Sides,
        fates: &Fates<'_>,
        qualities: &BTreeMap<&str, Quality<'_>>,
    ) -> Result<Option<Gate>> {
        if !self.gate && self.limit.is_empty() {
            return Ok(None);
        }
        let mut gate = Gate::default();
        for side in &sides.collections {
            let path = side.path();
            ensure!(
                !side.is_failures(),
                "{} holds only failures, and a gate needs whole runs",
                path.display()
            );
            gate.doubts.extend(side.shortfalls());
        }
        if !sides.are_whole() && gate.doubts.is_empty() {
            gate.doubts.push("some runs could not be read".to_owned());
        }
        if sides.shaders()[0].is_empty() {
            gate.doubts.push("A holds no shader".to_owned());
        }
        if self.gate {
            gate.check_fates(fates);
        }
        self.limit.iter().for_each(|limit| gate.check_limit(limit, qualities));
        Ok(Some(gate))
    }

    /// `room` is the most rows of one list; `None` asks for JSON.
    pub fn compare(
        &self,
        out: &mut Out,
        sides: &Sides,
        warnings: &Warnings,
        room: Option<usize>,
    ) -> Result<ExitCode> {
        let [a, b] = sides.shaders();
        let all = pair_shaders(a, b);
        let pairs = Vec::from_iter(all.iter().filter_map(|pair| match *pair {
            Pair::Both(a, b) if a.status == Status::Ok && b.status == Status::Ok => Some((a, b)),
            _ => None,
        }));
        let fates = Fates::of(
            &all,
            sides.collections.each_ref().map(|side| side.shortfalls().next().is_some()),
        );
        let qualities = qualities(&pairs, &self.higher_is_better)?;
        for metric in &self.higher_is_better {
            ensure!(
                qualities.contains_key(&**metric),
                "there is no metric `{metric}` for --higher-is-better"
            );
        }
        let judgement = Judgement {
            gate: self.gate(sides, &fates, &qualities)?,
            fates,
            shaders: [pairs.len(), all.len() - pairs.len()],
            edited: pairs.iter().filter(|(a, b)| a.hash != b.hash).count(),
            metrics: metric_changes(&pairs),
            qualities,
            total_ns: [total_ns(pairs.iter().map(|p| p.0)), total_ns(pairs.iter().map(|p| p.1))],
            times: time_changes(&pairs),
        };
        match room {
            None => judgement.write_json(warnings)?,
            Some(room) if self.markdown => judgement.document(room).write_markdown(out)?,
            Some(room) => judgement.document(room).write(out)?,
        }
        Ok(ExitCode::from(match judgement.gate.map(|gate| gate.ruling()) {
            None | Some(Ruling::Passed) => 0,
            Some(Ruling::Failed) => 1,
            Some(Ruling::CannotTell) => 2,
        }))
    }
}

impl Judgement<'_> {
    fn write_json(&self, warnings: &Warnings) -> Result<()> {
        let gate = self.gate.as_ref().map(|gate| json!({ "ruling": gate.ruling(), "breaches": gate.breaches, "doubts": gate.doubts }));
        term::json(&json!({
            "shaders": self.shaders[0], "left_out": self.shaders[1], "edited": self.edited,
            "a_ns": self.total_ns[0], "b_ns": self.total_ns[1], "passes": self.times,
            "fates": self.fates, "metrics": self.metrics, "quality": self.qualities,
            "gate": gate, "warnings": warnings,
        }))
    }

    fn document(&self, room: usize) -> Document {
        let mut document = Document::default();
        add_fates(&mut document, &self.fates, room);
        let [shared, left_out] = self.shaders;
        document.heading(
            PLAIN,
            format!("{} ended well in both runs; {left_out} left out", counted(shared, "shader")),
        );
        if self.fates.still_failing > 0 {
            document.line(format!(
                "{} of those left out go wrong in the same way in both.",
                self.fates.still_failing
            ));
        }
        if self.edited > 0 {
            document.line(format!(
                "The input differs for {}, paired by name.",
                counted(self.edited, "shader")
            ));
        }
        if self.qualities.is_empty() && shared > 0 {
            document.line(NO_METRICS);
        }
        let metrics = self.metrics.iter().map(|(name, change)| {
            let most =
                change.largest.map(|(shader, moved)| format!("{shader} ({})", signed(moved)));
            let counts = [change.lower, change.higher].map(|count| count.to_string());
            let totals = [number(change.a), number(change.b), percent_change(change.a, change.b)];
            [&[name.to_string()][..], &totals, &counts, &[most.unwrap_or_default()]].concat()
        });
        document.table(
            &["metric", ">A", ">B", ">change", ">lower", ">higher", "most in"],
            metrics,
            usize::MAX,
        );
        self.qualities
            .iter()
            .for_each(|(name, quality)| add_quality(&mut document, name, quality, room));

        let steps =
            self.times.iter().map(|step| (step.name, in_words(step.kind), [step.a_ns, step.b_ns]));
        let times = [("total", "", self.total_ns)].into_iter().chain(steps.take(room)).map(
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
        document.table(
            &["time", "", ">A", ">B", ">change"],
            Vec::from_iter(times).into_iter(),
            usize::MAX,
        );
        if let Some(gate) = &self.gate {
            match gate.ruling() {
                Ruling::Passed => document.heading(GREEN, "The gate is passed"),
                Ruling::Failed => document.heading(RED, "The gate is failed"),
                Ruling::CannotTell => document.heading(YELLOW, "The gate cannot tell"),
            }
            gate.breaches
                .iter()
                .chain(&gate.doubts)
                .for_each(|reason| document.line(format!("- {reason}")));
        }
        document
    }
}

fn signed(change: f64) -> String {
    format!("{}{}", if change > 0.0 { "+" } else { "" }, number(change))
}

fn add_fates(document: &mut Document, fates: &Fates<'_>, room: usize) {
    for (list, style, what) in [
        (&fates.newly_failing, RED, "Newly failing"),
        (&fates.newly_crashing, RED, "Newly crashing or hanging"),
        (&fates.missing, RED, "Missing"),
        (&fates.undecided, YELLOW, "Not known, as a run is not whole"),
        (&fates.fixed, GREEN, "Fixed"),
        (&fates.error_changed, YELLOW, "Failing in another way"),
        (&fates.added, PLAIN, "New"),
    ] {
        if !list.is_empty() {
            document.heading(style, format!("{what}: {}", counted(list.len(), "shader")));
            let ending =
                |ending: &Option<String>| ending.as_deref().map_or("-".to_owned(), term::headline);
            let row = |fate: &Fate<'_>| vec![fate.title.clone(), ending(&fate.a), ending(&fate.b)];
            document.table(&["shader", "A", "B"], list.iter().map(row), room);
        }
    }
}

fn add_quality(document: &mut Document, name: &str, quality: &Quality<'_>, room: usize) {
    let Quality { helped, hurt, total, affected, .. } = quality;
    let (style, verdict) = match quality.verdict {
        Verdict::Unchanged if quality.one_sided == 0 => return,
        Verdict::Unchanged => (PLAIN, "unchanged"),
        Verdict::Helped => (GREEN, "helped"),
        Verdict::Hurt => (RED, "hurt"),
        Verdict::Inconclusive => (YELLOW, "inconclusive"),
        Verdict::TooFew => (YELLOW, "too few shaders changed for a verdict"),
    };
    let direction = if quality.higher_is_better { " (higher is better)" } else { "" };
    let counts = [helped, hurt].map(|tendency| tendency.shaders.len());
    document.heading(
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

fn cause_row(cause: &Cause) -> Vec<String> {
    let place = match &cause.pass {
        Some(pass) if cause.is_certain => pass.clone(),
        Some(pass) => format!("{pass} or earlier"),
        None => "(no difference is on record)".to_owned(),
    };
    vec![
        place,
        cause.shaders.len().to_string(),
        signed(cause.change),
        some_of(&cause.shaders, NAMED_IN_A_CAUSE),
    ]
}

fn shader_rows(tendency: &Tendency<'_>) -> impl ExactSizeIterator<Item = Vec<String>> {
    tendency
        .shaders
        .iter()
        .map(|it| vec![it.title.clone(), number(it.a), number(it.b), percent_change(it.a, it.b)])
}
