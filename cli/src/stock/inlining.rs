//! Turns a [`Build`] of many files into one of fewer files, or of fewer folders.
//!
//! A file is pasted in place of the directive that names it. A preprocessor would also expand each macro and
//! add `#line`, and either may lose the fault: glslang 12 crashes on `#line` with a file's name under `-gVS`.

use super::arguments::Role;
use super::build::{Build, MAX_BYTES, renamed, text_of};
use super::includes::{Kind, Source};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// Deeper files stay as they are, for another round. That bounds the recursion.
const MAX_DEPTH: usize = 100;

/// Pastes files into one file.
struct Inliner<'a> {
    build: &'a Build,
    kept: &'a HashSet<&'a Path>,
    /// The files that are being pasted, the outermost first.
    open: Vec<&'a Path>,
    pasted: HashSet<&'a Path>,
    text: Vec<u8>,
}

impl<'a> Inliner<'a> {
    fn paste(&mut self, path: &'a Path, source: &Source<'_>) {
        self.open.push(path);
        self.pasted.insert(path);
        let mut edits = Vec::new();
        for directive in source.directives.iter().filter(|it| it.kind != Kind::Mention) {
            let target = self.build.targets(path, directive).into_iter().next();
            let target = target.filter(|it| !self.kept.contains(it) && self.open.len() < MAX_DEPTH);
            edits.extend(target.map(|it| (directive.range.clone(), Some((it, directive.kind)))));
        }
        if self.open.len() > 1 {
            edits.extend(source.headers.iter().map(|header| (header.clone(), None)));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let mut copied = 0;
        for (range, target) in edits {
            self.text.extend(&source.text[copied..range.start]);
            copied = range.end;
            let Some((target, kind)) = target else { continue };
            let inner = Source::scan(&self.build.files[target]);
            let is_once = inner.is_guarded || kind == Kind::Import;
            let is_repeat =
                self.open.contains(&target) || (is_once && self.pasted.contains(target));
            if !is_repeat && (self.text.len() as u64) < MAX_BYTES {
                self.text.push(b'\n');
                self.paste(target, &inner);
                self.text.push(b'\n');
            }
        }
        self.text.extend(&source.text[copied..]);
        self.open.pop();
    }
}

impl Build {
    /// The files that no argument names.
    pub fn included_files(&self) -> Vec<&Path> {
        let is_named = |path: &Path| {
            self.arguments.iter().any(|it| it.is_read() && Path::new(it.path()) == path)
        };
        self.files.keys().map(PathBuf::as_path).filter(|path| !is_named(path)).collect()
    }

    /// The same build with all the [`included_files`](Self::included_files) but `kept` pasted into the others.
    pub fn inlined(&self, kept: &[&Path]) -> Self {
        let kept = HashSet::from_iter(kept.iter().copied());
        let pasted = HashSet::<&Path>::from_iter(
            self.included_files().into_iter().filter(|it| !kept.contains(it)),
        );
        let mut files = self.files.clone();
        for (path, bytes) in self.files.iter().filter(|(path, _)| !pasted.contains(path.as_path()))
        {
            let (open, pasted, text) = Default::default();
            let mut inliner = Inliner { build: self, kept: &kept, open, pasted, text };
            inliner.paste(path, &Source::scan(bytes));
            if inliner.pasted.len() > 1 {
                files.insert(path.clone(), inliner.text.into());
            }
        }
        Self { arguments: self.arguments.clone(), files }.pruned()
    }

    /// The same build with all its files in one folder. `None` if two have the same name.
    pub fn flattened(&self) -> Option<Self> {
        let name_of = |path: &Path| PathBuf::from(path.file_name().unwrap_or_default());
        let mut files = BTreeMap::new();
        for (path, bytes) in &self.files {
            let flat = renamed(bytes, |directive| {
                let target = *self.targets(path, directive).first()?;
                directive.name.contains('/').then(|| text_of(&name_of(target)))
            });
            files.insert(name_of(path), flat);
        }
        let mut arguments = self.arguments.clone();
        for argument in &mut arguments {
            if argument.is_read() {
                argument.value = Some(text_of(&name_of(Path::new(argument.path()))));
            } else if argument.role == Role::IncludeFolder {
                argument.value = Some(".".to_owned());
            }
        }
        (files.len() == self.files.len()).then_some(Self { arguments, files })
    }

    /// A cycle of includes that no compiler can get out of, as its files with the first one repeated.
    pub fn endless_cycle(&self) -> Option<Vec<&Path>> {
        // For each file, whether it has a guard, and the files that it includes whatever the defines are.
        let edges = BTreeMap::from_iter(self.files.iter().map(|(path, bytes)| {
            let source = Source::scan(bytes);
            let certain = source
                .directives
                .iter()
                .filter(|it| it.kind == Kind::Include && !it.is_conditional);
            let targets = certain.filter_map(|it| self.targets(path, it).first().copied());
            (path.as_path(), (source.is_guarded, Vec::from_iter(targets)))
        }));
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(self.inputs()));
        while let Some(path) = pending.pop() {
            if reached.insert(path) {
                pending.extend(&edges[path].1);
            }
        }
        // A depth-first search among the files without a guard.
        let mut unvisited = BTreeSet::from_iter(reached.into_iter().filter(|path| !edges[path].0));
        while let Some(start) = unvisited.pop_first() {
            let mut open = vec![start];
            while let Some(&last) = open.last() {
                let targets = &edges[last].1;
                if let Some(at) =
                    targets.iter().find_map(|target| open.iter().position(|it| it == target))
                {
                    return Some([&open[at..], &open[at..=at]].concat());
                }
                match targets.iter().find(|target| unvisited.remove(**target)) {
                    Some(next) => open.push(next),
                    None => _ = open.pop(),
                }
            }
        }
        None
    }
}
