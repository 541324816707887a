//! Compiles that did not end well, grouped by what went wrong. `list`, the summary of `run` and the
//! report all use these groups.
//!
//! One bug gives errors that differ in their ids, offsets and addresses, and strikes in any run of
//! its pass and in any part. So two failures are in one group if they have the same stage and the same
//! error but for its numbers. A number in which the members differ becomes a placeholder, so that the
//! heading is true of every one of them. Crashes have no error, and are grouped by their stage.

use crate::{OpenSteps, Shader, Status};
use regex::Regex;
use serde::Serialize;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::headline;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// What differs between two errors of one bug: ids, offsets and addresses.
pub static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(0x[0-9a-fA-F]+|[0-9a-fA-F]{8,}|[0-9]+)\b")
        .expect("the expression is valid")
});

#[derive(Clone, Debug, Serialize)]
pub struct Placeholder<'a> {
    /// `<N>`, or `<N1>`, `<N2>` and so on.
    pub name: String,
    /// Each once, the smallest first.
    pub values: Vec<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Group<'a> {
    pub status: Status,
    /// The stage or pass. `None` if that is not known, as for a compile that an index leaves open.
    pub place: Option<String>,
    /// With its placeholders. Empty unless they failed.
    pub error: String,
    pub placeholders: Vec<Placeholder<'a>>,
    /// Never empty. The one with the smallest input is first.
    pub members: Vec<&'a Shader>,
}

/// What the members of a group share. The error is the texts between its numbers.
type Likeness<'a> = (Status, Option<OpenSteps<'a>>, Vec<&'a str>);

fn error_of(shader: &Shader) -> &str {
    shader.failure.as_ref().map_or("", |failed| &failed.error)
}

/// The names of the stages or passes in which a compile failed, may have crashed or still is.
fn stage_of(shader: &Shader) -> Option<OpenSteps<'_>> {
    let failed = shader
        .failure
        .as_ref()
        .map(|failed| OpenSteps::new(vec![StepId::new(&*failed.step.name, None, None)], false));
    failed.or_else(|| Some(shader.in_flight()?.open_steps().in_any_run()))
}

fn likeness(shader: &Shader) -> Likeness<'_> {
    (shader.status, stage_of(shader), NUMBER.split(error_of(shader)).collect())
}

/// Whether two compiles would be in one group.
pub fn are_alike(a: &Shader, b: &Shader) -> bool {
    likeness(a) == likeness(b)
}

pub fn input_bytes(shader: &Shader) -> Option<u64> {
    shader.input().map(|input| input.bytes)
}

/// The groups of all that did not end well, the largest first.
pub fn groups<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> Vec<Group<'a>> {
    let mut alike = BTreeMap::<Likeness<'_>, Vec<&Shader>>::new();
    for shader in shaders.into_iter().filter(|shader| shader.status != Status::Ok) {
        alike.entry(likeness(shader)).or_default().push(shader);
    }
    let mut groups = Vec::from_iter(alike.into_iter().map(Group::new));
    groups.sort_by_key(|group| Reverse(group.members.len()));
    groups
}

impl<'a> Group<'a> {
    fn new(((status, stage, texts), mut members): (Likeness<'a>, Vec<&'a Shader>)) -> Self {
        members.sort_by_cached_key(|shader| {
            (input_bytes(shader).unwrap_or(u64::MAX), &shader.name, shader.hash)
        });
        // Shorter numbers are smaller.
        let mut numbers = vec![BTreeSet::<(usize, &str)>::new(); texts.len().saturating_sub(1)];
        for shader in &members {
            for (seen, number) in numbers.iter_mut().zip(NUMBER.find_iter(error_of(shader))) {
                seen.insert((number.len(), number.as_str()));
            }
        }
        let is_alone = numbers.iter().filter(|seen| seen.len() > 1).count() == 1;
        let (mut error, mut placeholders) = (String::new(), Vec::new());
        let mut numbers = numbers.into_iter();
        for text in texts {
            error.push_str(text);
            let values = Vec::from_iter(numbers.next().into_iter().flatten().map(|(_, n)| n));
            if values.len() > 1 {
                let count = placeholders.len() + 1;
                let name = if is_alone { "<N>".to_owned() } else { format!("<N{count}>") };
                error.push_str(&name);
                placeholders.push(Placeholder { name, values });
            } else {
                error.extend(values);
            }
        }
        // With no error to go by, the exact run is worth telling if they all share it.
        let first = members[0].stopped_in().filter(|_| status != Status::Failed);
        let exact =
            first.filter(|first| members.iter().all(|s| s.stopped_in().as_ref() == Some(first)));
        let place = exact.or(stage.map(|stage| stage.words()));
        Self { status, place, error, placeholders, members }
    }

    /// The member that is the best to start from.
    pub fn smallest(&self) -> &'a Shader {
        self.members[0]
    }

    /// How many different inputs its members have. One input may come under many names and variants.
    pub fn distinct_inputs(&self) -> usize {
        let content = |shader: &&Shader| {
            let is_overridden =
                shader.saved().is_some_and(|saved| saved.record.original_input.is_some());
            let input = shader.input().filter(|_| shader.variant.is_some() || is_overridden);
            input.and_then(|input| shader.digest(input).ok()).unwrap_or(shader.hash)
        };
        self.members.iter().map(content).collect::<BTreeSet<Hash>>().len()
    }

    /// `12 in parse` or `3 crashed in dce:2`.
    pub fn title(&self) -> String {
        let verb = match self.status {
            Status::Ok | Status::Failed => "",
            Status::Crashed => " crashed",
            Status::Running => " still running",
            Status::Unfinished => " unfinished",
        };
        let place = self.place.as_ref().map(|place| format!(" in {place}")).unwrap_or_default();
        format!("{}{verb}{place}", self.members.len())
    }

    /// The start of its error, as it fits on one line.
    pub fn headline(&self) -> String {
        headline(&self.error)
    }
}
