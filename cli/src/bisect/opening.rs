//! The first runs, which show whether there is a failure to search for and a compiler to steer.

use super::finding::Finding;
use super::plan::Plan;
use super::sighting::{Compile, Sighting};
use super::trials::Subject;
use super::witness::Witness;
use crate::process::Ending;
use anyhow::Result;
use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};

pub struct Opening {
    /// The failure that is searched for.
    pub ending: Ending,
    pub runs: Vec<(Plan, Ending)>,
    /// The compiles of a run as it is, and of one with no optional pass.
    pub surveys: Vec<Vec<Compile>>,
}

/// A command may fail once before it gets to its compiler, so a run without one is repeated.
pub fn open<P: FnMut(&Plan) -> Result<Sighting>>(
    witness: &mut Witness<P>,
    repeat: u32,
) -> Result<ControlFlow<Finding, Opening>> {
    let (mut runs, mut failure, mut as_it_is) = (Vec::new(), None, None);
    for _ in 0..=repeat {
        let ending = witness.run(&Plan::AS_IT_IS)?;
        runs.push((Plan::AS_IT_IS, ending));
        if !ending.is_good() {
            failure = Some(ending);
        }
        if witness.saw_compiler {
            as_it_is = Some(take(&mut witness.compiles));
            if !ending.is_good() {
                break;
            }
        }
    }
    let Some(ending) = failure else { return Ok(Break(Finding::Passes)) };
    let Some(as_it_is) = as_it_is else { return Ok(Break(Finding::NotInstrumented(ending))) };
    for _ in 0..=repeat {
        let all_off = Plan::all_limited(0);
        let off_ending = witness.run(&all_off)?;
        runs.push((all_off, off_ending));
        if witness.saw_compiler {
            let surveys = vec![as_it_is, take(&mut witness.compiles)];
            return Ok(Continue(Opening { ending, runs, surveys }));
        }
    }
    Ok(Break(Finding::Cached))
}
