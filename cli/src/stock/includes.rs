//! Finds the directives by which a source reads other files: `#include`, and Slang's `import`.
//!
//! No condition is evaluated, so a directive in a branch that the compiler skips counts too. The name in
//! `#include MATERIAL` is not known either. So any file name in a `#define` counts as a [`Kind::Mention`].

use regex::bytes::Regex;
use shaderdump_format::{spirv, text};
use std::borrow::Cow;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

fn expression(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the expression is valid")
}

/// Comments are matched too, so that nothing within them is.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r#"(?xRm-u)
        //.* | /\*(?s:.*?)\*/
        | ^[\x20\t]* (?<include> \#[\x20\t]*include[\x20\t]* ["<] (?<name>[^">\r\n]+) [">] )
        | ^[\x20\t]* (?<once> \#[\x20\t]*pragma[\x20\t]+once )
        | ^[\x20\t]* \#[\x20\t]* (?<keyword>if[a-z]*|endif|define|include) (?<rest>(?:[^/\r\n]|/[^/*\r\n])*)
        | \b (?<import> (?:(?:__exported|public)\s+)? (?:import|__import|__include) \s+
            (?: "(?<path>[^"\r\n]+)" | (?<module>[\w.]+) ) \s*; )
        | ^[\x20\t]* (?<header> (?:module|implementing) \s+ [\w."/-]+ \s*; )"#,
    )
});
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| expression(r"(?-u)[\w./-]+\.[A-Za-z]\w*"));
/// The start of a file that has an include guard.
static GUARD: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?-u)\A(?:\s|//[^\n]*\n|/\*(?s:.*?)\*/)*#\s*if(?:ndef|\s*!\s*defined)[^\n]*\n\s*#\s*define",
    )
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Include,
    Import,
    /// A name that a macro may bring to an `#include`.
    Mention,
}

pub(super) struct Directive {
    pub kind: Kind,
    /// The file's name. For an import, that is the module's with `/` for each dot.
    pub name: String,
    pub range: Range<usize>,
    /// An `#if` other than the file's guard may skip the directive.
    pub is_conditional: bool,
}

pub(super) struct Source<'a> {
    /// Without a byte order mark, and as UTF-8 if the file is UTF-16. The ranges are within this.
    pub text: Cow<'a, [u8]>,
    pub directives: Vec<Directive>,
    /// `#pragma once`, and Slang's `module` and `implementing`. They mean something else in another file.
    pub headers: Vec<Range<usize>>,
    /// A second `#include` of the file adds nothing.
    pub is_guarded: bool,
}

/// A directive of some file, with each path that it may mean, in the order in which a compiler looks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Include {
    pub name: String,
    pub places: Vec<PathBuf>,
}

/// What `source`, which lies at `path`, may read from beside it or from `search_folders`.
pub fn includes_of(path: &Path, source: &[u8], search_folders: &[PathBuf]) -> Vec<Include> {
    let folders =
        Vec::from_iter(path.parent().into_iter().chain(search_folders.iter().map(|it| &**it)));
    let include = |Directive { kind, name, .. }: Directive| {
        let of_its_kind = Path::new(&name).with_extension(path.extension().unwrap_or_default());
        let in_folder = |folder: &&Path| {
            let module = (kind == Kind::Import).then(|| folder.join(&of_its_kind));
            module.into_iter().chain(candidates(kind, &name, &[folder]))
        };
        let places = Vec::from_iter(folders.iter().flat_map(in_folder));
        // Most words with a dot in a macro name no file.
        (kind != Kind::Mention || places.iter().any(|it| it.is_file()))
            .then_some(Include { name, places })
    };
    Source::scan(source).directives.into_iter().filter_map(include).collect()
}

impl<'a> Source<'a> {
    pub fn scan(bytes: &'a [u8]) -> Self {
        let text = match text::decode(bytes) {
            Ok(Cow::Owned(text)) => text.into_bytes().into(),
            Ok(Cow::Borrowed(text)) => text.as_bytes().into(),
            Err(_) => Cow::from(bytes),
        };
        let searched = if spirv::has_magic(bytes) { &[] } else { &*text };
        let has_guard = GUARD.is_match(searched);
        let (mut directives, mut headers, mut is_guarded) = (Vec::new(), Vec::new(), has_guard);
        let mut depth = 0usize;
        for found in DIRECTIVE.captures_iter(searched) {
            let text_of =
                |group: &str| Some(String::from_utf8_lossy(found.name(group)?.as_bytes()));
            let is_conditional = depth > usize::from(has_guard);
            let mut add = |kind: Kind, name: String, range: Range<usize>| {
                directives.push(Directive { kind, name, range, is_conditional });
            };
            if let Some((whole, name)) = found.name("include").zip(text_of("name")) {
                add(Kind::Include, name.replace('\\', "/"), whole.range());
            } else if let Some(whole) = found.name("import") {
                let module = text_of("module").map(|module| module.replace('.', "/"));
                let name = module.unwrap_or_else(|| text_of("path").unwrap_or_default().into());
                add(Kind::Import, name, whole.range());
            } else if let Some(header) = found.name("once").or(found.name("header")) {
                is_guarded |= found.name("once").is_some();
                headers.push(header.range());
            } else if let Some((keyword, rest)) = text_of("keyword").zip(found.name("rest")) {
                match &*keyword {
                    "endif" => depth = depth.saturating_sub(1),
                    "define" | "include" => {
                        for name in file_names(rest.as_bytes()) {
                            add(Kind::Mention, name, rest.range());
                        }
                    }
                    _ => depth += 1,
                }
            }
        }
        Self { text, directives, headers, is_guarded }
    }

    /// The line of `directive`, from 1.
    pub fn line_of(&self, directive: &Directive) -> usize {
        text::line_and_column(&self.text, directive.range.start).0
    }
}

/// The words in `text` that may be names of files.
pub(super) fn file_names(text: &[u8]) -> impl Iterator<Item = String> {
    FILE_NAME.find_iter(text).map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned())
}

/// Each path that a directive with this `name` may mean, if the compiler looks in `folders`.
pub(super) fn candidates(kind: Kind, name: &str, folders: &[&Path]) -> Vec<PathBuf> {
    let mut names = vec![name.to_owned()];
    if kind == Kind::Import && Path::new(name).extension().is_none() {
        let spellings = [name.to_owned(), name.replace('_', "-")];
        let files = ["slang", "slang-module"]
            .map(|end| spellings.each_ref().map(|it| format!("{it}.{end}")));
        names = files.concat();
    }
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// `path` without `.`, and without `..` where a folder comes before that.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::Source;

    #[test]
    fn directives_are_found_outside_comments() {
        let text = "\u{feff}// lib\r\n#ifndef A\r\n#define A\r\n # include <a b.h> // why\r\n/*\n#include \"no.h\"\n*/
            #if X /* #endif\n */\n#include \"sub\\c.h\"\n#endif\n#define M \"wood.h\" // not.h
            import fx.fog; __include \"part.slang\"; // import no;\nint important;\n#endif";
        let source = Source::scan(text.as_bytes());
        let found = source.directives.iter().map(|it| {
            format!("{:?} {}{}", it.kind, it.name, if it.is_conditional { "?" } else { "" })
        });
        let expected =
            "Include a b.h, Include sub/c.h?, Mention wood.h, Import fx/fog, Import part.slang";
        assert_eq!(Vec::from_iter(found).join(", "), expected);
        assert!(source.is_guarded && !Source::scan(b"#ifndef A\n#error\n#endif").is_guarded);
        assert_eq!(source.line_of(&source.directives[0]), 4);
    }
}
