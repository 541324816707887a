//! Groups the compiles that did not end well by what went wrong, for `list`, the summary of `run`
//! and the report.
//!
//! One bug gives errors that differ in their ids, offsets and addresses, and strikes in any run of
//! its pass and in any part. So two failures are in one group if their steps have the same name,
//! and their errors differ only in numbers. Crashes are grouped by the step's name, and by the
//! message that the process died with, or else by its signal. Two asserts may differ in nothing but
//! their lines, so there the numbers count.
//!
//! A number in which the members differ becomes a placeholder, so that the heading is true of every
//! member. `bad id 7 in block 2` and `bad id 31 in block 2` give `bad id <N> in block 2`.

use crate::{InFlight, OpenSteps, Shader, Status};
use regex::Regex;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::headline;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// Matches what differs between two errors of one bug: ids, offsets and addresses.
pub static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(0x[0-9a-fA-F]+|[0-9a-fA-F]{8,}|[0-9]+)\b")
        .expect("the expression is valid")
});

/// A number in which the errors of a group differ.
#[derive(Clone, Debug, Serialize)]
pub struct Placeholder<'a> {
    /// `<N>`, or `<N1>`, `<N2>` and so on.
    pub name: String,
    /// The distinct numbers, the smallest first.
    pub values: Vec<&'a str>,
}

/// Compiles that went wrong in the same way.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    pub status: Status,
    /// `None` if it is not known, as for a compile that an index leaves open.
    pub place: Option<OpenSteps<'a>>,
    /// The error with its placeholders, or the cause of a crash. Empty if neither is known.
    pub error: String,
    pub placeholders: Vec<Placeholder<'a>>,
    /// Never empty, and sorted by the size of the input.
    pub members: Vec<&'a Shader>,
}

/// What the members of a group share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey<'a> {
    status: Status,
    /// The names of the steps in which the compile failed, may have crashed or still is.
    steps: Option<OpenSteps<'a>>,
    /// The pieces of the error between its numbers.
    texts: Vec<&'a str>,
    cause_of_crash: Option<Cow<'a, str>>,
}

impl<'a> GroupKey<'a> {
    fn of(shader: &'a Shader) -> Self {
        Self {
            status: shader.status,
            steps: shader.stopped_in().map(|steps| steps.in_any_run()),
            texts: NUMBER.split(error_of(shader)).collect(),
            cause_of_crash: if shader.failure.is_none() { shader.cause() } else { None },
        }
    }
}

fn error_of(shader: &Shader) -> &str {
    shader.failure.as_ref().map_or("", |failed| &failed.error)
}

/// Whether two compiles by different builds go wrong in the same way.
pub(crate) fn are_alike(a: &Shader, b: &Shader) -> bool {
    let crashes_differ =
        a.stage_file().zip(b.stage_file()).is_some_and(|(a, b)| died_differently(a, b));
    let key = |shader| GroupKey { cause_of_crash: None, ..GroupKey::of(shader) };
    key(a) == key(b) && !crashes_differ
}

/// Whether the processes of two builds are known to have died of different causes.
pub(crate) fn died_differently(a: &InFlight, b: &InFlight) -> bool {
    a.record.death.zip(b.record.death).is_some_and(|(a, b)| a != b)
        || messages_differ(a.record.crash_message.as_deref(), b.record.crash_message.as_deref())
}

/// Whether two builds both crashed with a message, and not with the same. The line of an assert moves
/// from one build to the next, so numbers do not count.
pub(crate) fn messages_differ(a: Option<&str>, b: Option<&str>) -> bool {
    a.zip(b).is_some_and(|(a, b)| NUMBER.split(a).ne(NUMBER.split(b)))
}

pub fn input_bytes(shader: &Shader) -> Option<u64> {
    shader.input().map(|input| input.bytes)
}

/// Groups those of `shaders` that did not end well. The largest group comes first.
pub fn groups<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> Vec<Group<'a>> {
    let mut alike = BTreeMap::<GroupKey<'_>, Vec<&Shader>>::new();
    for shader in shaders.into_iter().filter(|shader| shader.status != Status::Ok) {
        alike.entry(GroupKey::of(shader)).or_default().push(shader);
    }
    let mut groups =
        Vec::from_iter(alike.into_iter().map(|(key, members)| Group::new(key, members)));
    groups.sort_by_key(|group| Reverse(group.members.len()));
    groups
}

impl<'a> Group<'a> {
    fn new(key: GroupKey<'a>, mut members: Vec<&'a Shader>) -> Self {
        let GroupKey { status, steps, texts, cause_of_crash } = key;
        members.sort_by_cached_key(|shader| {
            (input_bytes(shader).unwrap_or(u64::MAX), &shader.name, shader.hash)
        });
        // The values of each number in the error. Sorting by length first puts 9 before 10.
        let mut numbers = vec![BTreeSet::<(usize, &str)>::new(); texts.len().saturating_sub(1)];
        for shader in &members {
            for (seen, number) in numbers.iter_mut().zip(NUMBER.find_iter(error_of(shader))) {
                seen.insert((number.len(), number.as_str()));
            }
        }
        let has_one_placeholder = numbers.iter().filter(|seen| seen.len() > 1).count() == 1;
        let (mut error, mut placeholders) =
            (cause_of_crash.unwrap_or_default().into_owned(), Vec::new());
        let mut numbers = numbers.into_iter();
        for text in texts {
            error.push_str(text);
            let values = Vec::from_iter(numbers.next().into_iter().flatten().map(|(_, n)| n));
            if values.len() > 1 {
                let count = placeholders.len() + 1;
                let name =
                    if has_one_placeholder { "<N>".to_owned() } else { format!("<N{count}>") };
                error.push_str(&name);
                placeholders.push(Placeholder { name, values });
            } else {
                error.extend(values);
            }
        }
        let mut place = steps;
        // With no error to go by, the run number and the part are worth telling if all members share them.
        if status != Status::Failed
            && let Some(exact) = members[0].stopped_in()
            && members.iter().all(|member| member.stopped_in().as_ref() == Some(&exact))
        {
            place = Some(exact);
        }
        Self { status, place, error, placeholders, members }
    }

    /// The member with the smallest input, which is the best one to debug.
    pub fn smallest(&self) -> &'a Shader {
        self.members[0]
    }

    /// How many different inputs the members have. One input may come under many names and
    /// variants.
    pub fn distinct_inputs(&self) -> usize {
        let content = |shader: &&Shader| {
            let is_overridden =
                shader.saved().is_some_and(|saved| saved.record.original_input.is_some());
            // `shader.hash` covers the variant too, and is that of the input before any override.
            match shader.input() {
                Some(input) if shader.variant.is_some() || is_overridden => {
                    shader.digest(input).unwrap_or(shader.hash)
                }
                _ => shader.hash,
            }
        };
        self.members.iter().map(content).collect::<BTreeSet<Hash>>().len()
    }

    /// `12 in parse`, `2 after fold` or `3 crashed in dce:2`.
    pub fn title(&self) -> String {
        let verb = match self.status {
            Status::Ok | Status::Failed => "",
            Status::Crashed => &format!(" {}", Shader::crash_words(self.members.iter().copied())),
            Status::Running => " still running",
            Status::Unfinished => " unfinished",
        };
        let place =
            self.place.as_ref().map(|place| format!(" {}", place.phrase())).unwrap_or_default();
        format!("{}{verb}{place}", self.members.len())
    }

    /// As much of the start of `error` as fits on one line.
    pub fn headline(&self) -> String {
        headline(&self.error)
    }
}
