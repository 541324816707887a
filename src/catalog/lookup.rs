//! Finding a flag, a dump type, an option or a setting by its name.

use super::error::SettingError;
use shaderdump_format::text::{excerpt, nearest, same_name};

/// Looks a name up as people type it; the error suggests the nearest one.
pub(crate) fn find<T>(
    what: &str,
    typed: &str,
    mut known: impl Iterator<Item = T> + Clone,
    name: impl Fn(&T) -> &'static str,
) -> Result<T, SettingError> {
    let all = known.clone();
    known.find(|item| same_name(name(item), typed.trim())).ok_or_else(|| {
        let remedy = match nearest(typed, all.map(|item| name(&item))) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "FLAGS=help lists all names".to_owned(),
        };
        SettingError::unknown(format!("unknown {what} `{}`; {remedy}", excerpt(typed)))
    })
}
