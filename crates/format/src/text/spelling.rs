//! Names as people type them.

/// The form in which names in settings are compared: `OptIR`, `opt-ir` and `OPT_IR` are one.
pub fn folded(name: &str) -> impl Iterator<Item = char> + '_ {
    name.chars().filter(|c| !matches!(c, '-' | '_')).map(|c| c.to_ascii_lowercase())
}

/// Whether two names are one, in the form of [`folded`].
pub fn same_name(a: &str, b: &str) -> bool {
    a == b || folded(a).eq(folded(b))
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: Vec<char> = folded(typed).take(128).collect();
    let distance = |candidate: &str| {
        let mut row: Vec<usize> = (0..=typed.len()).collect();
        for (i, c) in folded(candidate).take(128).enumerate() {
            let mut diagonal = std::mem::replace(&mut row[0], i + 1);
            for (j, &t) in typed.iter().enumerate() {
                let best = (diagonal + usize::from(c != t)).min(row[j].min(row[j + 1]) + 1);
                diagonal = std::mem::replace(&mut row[j + 1], best);
            }
        }
        row[typed.len()]
    };
    let (distance, name) = candidates.into_iter().map(|name| (distance(name), name)).min()?;
    (distance <= (typed.len() / 2).max(2)).then_some(name)
}
