//! Holds a crash that prints no message to the place where the original crashed.
//!
//! A debugger takes many times as long as a plain try. So [`SiteTest`] comes last, and sees only the
//! candidates that pass every other test.

use crate::process::{CrashSite, Debugger};
use crate::replay::{Runner, Try};
use anyhow::Result;
use regex::Regex;

pub struct SiteTest {
    debugger: Debugger,
    /// Where the original crashes.
    pub site: CrashSite,
    /// The user's `--match`. With that, any site will do that matches.
    pattern: Option<Regex>,
}

impl SiteTest {
    /// Asks where `original` crashes. The inner error says why that is not known. A run may miss a flaky
    /// crash, so each question gets up to `chances` runs.
    pub(super) fn of(
        runner: &Runner,
        original: Try<'_>,
        chances: u32,
        pattern: Option<Regex>,
    ) -> Result<Result<Self, String>> {
        let mut reason = "there is no gdb or lldb on the PATH".to_owned();
        for debugger in Debugger::installed() {
            let Some(site) = ask(runner, original, &debugger, chances)? else {
                reason = format!("{} does not see the crash", debugger.name());
                continue;
            };
            let test = Self { debugger, site, pattern };
            if test.pattern.is_none() && !test.accepts(runner, original, chances)? {
                return Ok(Err("it does not crash at the same place in each run".to_owned()));
            }
            return Ok(Ok(test));
        }
        Ok(Err(reason))
    }

    pub(super) fn accepts(&self, runner: &Runner, request: Try<'_>, chances: u32) -> Result<bool> {
        let site = ask(runner, request, &self.debugger, chances)?;
        Ok(site.is_some_and(|site| self.fits(&site)))
    }

    pub(super) fn fits(&self, site: &CrashSite) -> bool {
        match &self.pattern {
            Some(pattern) => pattern.is_match(&site.to_string()),
            None => *site == self.site,
        }
    }
}

fn ask(
    runner: &Runner,
    request: Try<'_>,
    debugger: &Debugger,
    chances: u32,
) -> Result<Option<CrashSite>> {
    for _ in 0..chances {
        if let Some(site) = runner.crash_site(request, debugger)? {
            return Ok(Some(site));
        }
    }
    Ok(None)
}
