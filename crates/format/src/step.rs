//! [`StepId`], which names one stage or one run of a pass.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

/// Names a stage, or one run of a pass, within a compile.
///
/// It is written `parse` for a stage, `dce:2` for the second run of the pass `dce`, and
/// `dce:2@shade` for that run in the part `shade`. Listings, `.stage` files and the setting `SKIP`
/// all use this form. `StepId<&str>` borrows its names.
///
/// ```
/// use shaderdump_format::StepId;
///
/// let Ok(step) = "dce:2@shade".parse::<StepId>();
/// assert_eq!((&*step.name, step.run, step.part.as_deref()), ("dce", Some(2), Some("shade")));
/// assert_eq!(step.to_string(), "dce:2@shade");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId<S = String> {
    /// The name of the stage or the pass. Empty for a place outside any stage.
    pub name: S,
    /// Which run of the pass, from 1. `None` for a stage.
    pub run: Option<u32>,
    /// The function or entry point that counts its own passes. `None` for the shader itself.
    pub part: Option<S>,
}

impl<S> StepId<S> {
    /// Makes an id from its fields.
    pub fn new(name: S, run: Option<u32>, part: Option<S>) -> Self {
        Self { name, run, part }
    }
}

impl<S: AsRef<str>> StepId<S> {
    /// Borrows the names.
    pub fn borrowed(&self) -> StepId<&str> {
        StepId::new(self.name.as_ref(), self.run, self.part.as_ref().map(S::as_ref))
    }

    /// Copies the names.
    pub fn owned(&self) -> StepId {
        let StepId { name, run, part } = self.borrowed();
        StepId::new(name.to_owned(), run, part.map(str::to_owned))
    }

    /// The same text as `to_string`.
    pub fn title(&self) -> String {
        let mut title = String::with_capacity(self.name.as_ref().len() + 8);
        self.write_title(&mut title);
        title
    }

    /// Appends [`Self::title`] without a formatter. Failure capture does this for every pass of
    /// every compile, and formatting would take most of that time.
    #[inline]
    pub(crate) fn write_title(&self, title: &mut String) {
        let StepId { name, run, part } = self.borrowed();
        title.push_str(name);
        if let Some(run) = run {
            title.push(':');
            match char::from_digit(run, 10) {
                Some(digit) => title.push(digit),
                None => title.push_str(&run.to_string()),
            }
        }
        if let Some(part) = part {
            title.extend(["@", part]);
        }
    }
}

impl<'a> StepId<&'a str> {
    /// Takes `dce:2@shade` apart, without copying. Any text is the id of some step.
    ///
    /// A host's names may hold `@` and `:` themselves. The first cut that leaves a run number wins,
    /// and whichever cut is taken, the id displays as `title` again.
    pub fn parse(title: &'a str) -> Self {
        for (pass, part) in cuts_at_part(title).chain([(title, None)]) {
            let Some((name, digits)) = pass.rsplit_once(':') else { continue };
            match digits.parse::<u32>() {
                Ok(run) if run.to_string() == digits => return Self::new(name, Some(run), part),
                _ => {}
            }
        }
        let (name, part) = cuts_at_part(title).next().unwrap_or((title, None));
        Self::new(name, None, part)
    }
}

/// Each way to cut `text` at an `@` into a pass and a part, from the left.
pub(crate) fn cuts_at_part(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    // No real name holds more. The bound keeps parsing linear in the length of `text`.
    const MAX_AT_SIGNS: usize = 8;
    text.match_indices('@').take(MAX_AT_SIGNS).map(|(at, _)| (&text[..at], Some(&text[at + 1..])))
}

impl<S: AsRef<str>> fmt::Display for StepId<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.title())
    }
}

impl FromStr for StepId {
    type Err = Infallible;

    fn from_str(title: &str) -> Result<Self, Infallible> {
        Ok(StepId::parse(title).owned())
    }
}
