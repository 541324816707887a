//! Numbers and sentences that both forms of `stats` print.

use shaderdump_store::StepKind;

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
