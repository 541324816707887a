//! Compares the arguments that a saved failure had with those of a try.
//!
//! A failure that needs `-O3` looks fixed without it, or with `-fno-cse` added, or with its passes in
//! another order. The recorded command is never run, so the user types a new one, and that may also
//! differ in ways that do not matter:
//!
//! ```text
//! saved:  /ci/cc -O3 --target gfx9 -I /ci/inc -o a.bin shaders/a.sl shaders/b.sl
//! now:    ./cc --target=gfx9 -I inc -o /tmp/x.bin -g /tmp/in/a.sl
//! lacks:  -O3
//! adds:   -g
//! ```
//!
//! Both lines are what the compiler itself recorded, so a wrapper script makes no difference. Nothing
//! says which options take a value, or which words are files. So every word counts, with three exceptions:
//! a shader that follows no option, the leading folders that only one of two paths has, and all of an output but its
//! extension. A path is compared by what it names, where that is still there.

use crate::text::{MASK, excerpt, shell_word};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The options that name a file to write.
const OUTPUT_OPTIONS: [&str; 10] =
    ["o", "Fo", "out", "output", "outdir", "out-dir", "output-dir", "MF", "MT", "depfile"];
/// What may stand before the first separator of a path, apart from a drive.
const ROOTS: [&str; 4] = ["", ".", "..", "~"];
const SHADER_EXTENSIONS: &str = "glsl hlsl slang wgsl metal cl fx usf spv spvasm dxil dxbc ll bc vert \
    tesc tese geom frag comp mesh task rgen rint rahit rchit rmiss rcall vs fs vsh fsh";

pub fn has_shader_extension(path: &str) -> bool {
    let is_known =
        |it: &str| SHADER_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(it));
    extension_of(path).is_some_and(is_known)
}

/// An option with its value, or a word by itself such as a subcommand, which is a value with no name.
#[derive(Clone, Debug)]
struct Argument {
    name: String,
    value: Option<String>,
    /// The value is a shader. It may be the input, or another one after an option that takes no value.
    may_be_input: bool,
    /// The file or the folder that the value names on this machine, if that is known.
    path: Option<PathBuf>,
    typed: String,
}

impl Argument {
    fn is_same(&self, other: &Self) -> bool {
        let is_same_value = match (&self.value, &other.value) {
            (Some(a), Some(b)) if is_path(a) || is_path(b) || is_search_path(&self.name) => {
                let [a, b] =
                    [a, b].map(|path| path.rsplit(is_separator).filter(|it| !ROOTS.contains(it)));
                a.clone().next() == b.clone().next() && a.zip(b).all(|(a, b)| a == b)
            }
            (a, b) => a == b,
        };
        self.name == other.name && is_same_value
    }

    /// Whether this argument of a try does what `recorded` did.
    fn stands_for(&self, recorded: &Self) -> bool {
        let has_its_value = match &recorded.path {
            Some(path) => self.path.as_ref() == Some(path),
            None => self.is_same(recorded),
        };
        self.name == recorded.name
            && (has_its_value || (recorded.may_be_input && self.value.is_none()))
    }

    /// Finds what the value names, which `locate` takes to where it is now.
    fn resolve(&mut self, locate: impl Fn(&Path) -> PathBuf) {
        let value = self.value.as_ref().filter(|_| !is_output(&self.name));
        self.path = value.and_then(|value| locate(Path::new(value)).canonicalize().ok());
        if let (Some(path), false) = (&self.path, self.may_be_input) {
            let typed = format!("{} {}", self.name, shell_word(&excerpt(&path.to_string_lossy())));
            self.typed = typed.trim_start().to_owned();
        }
    }

    /// The record has only the name of a response file, and nothing of a secret.
    fn is_unrecorded(&self) -> bool {
        self.typed.starts_with('@') || self.value.as_ref().is_some_and(|it| it.contains(MASK))
    }
}

/// How the arguments of a try differ from the recorded ones. Each is as it was typed.
#[derive(Clone, Debug, Default)]
pub struct ArgumentChanges {
    /// Recorded arguments that the try lacks.
    pub missing: Vec<String>,
    /// Arguments that only the try has, apart from `last_includes`.
    pub added: Vec<String>,
    /// Each `-I` that only the try has, after the recorded ones. The copy of an input may need such a path to its
    /// includes, and it hides no header of the recorded paths.
    pub last_includes: Vec<String>,
    /// The first two recorded arguments that the try has the other way round.
    pub swapped: Option<[String; 2]>,
    /// Arguments that cannot be compared, since the record lacks what they held.
    pub unrecorded: Vec<String>,
    /// The real paths of the files and the folders that both command lines name.
    pub shared_paths: Vec<PathBuf>,
}

impl ArgumentChanges {
    pub fn count(&self) -> usize {
        self.missing.len()
            + self.added.len()
            + self.unrecorded.len()
            + usize::from(self.swapped.is_some())
    }
}

/// The arguments of a saved failure that may have had a bearing on it.
#[derive(Clone, Debug, Default)]
pub struct RecordedArguments {
    /// `None` if the command line is not known.
    arguments: Option<Vec<Argument>>,
    /// Each word that was taken for an input.
    inputs: Vec<String>,
    shader: String,
    extension: String,
}

impl RecordedArguments {
    /// `command_line` starts with the program. `shader` is the name of the shader that failed, and
    /// `extension` is that of its input.
    pub fn of(command_line: &[String], shader: &str, extension: &str) -> Self {
        let mut recorded =
            Self { shader: shader.to_owned(), extension: extension.to_owned(), ..Self::default() };
        let (arguments, inputs) = recorded.parse(command_line, shader);
        (recorded.arguments, recorded.inputs) =
            ((!command_line.is_empty()).then_some(arguments), inputs);
        recorded
    }

    /// Has each path compared by what it names, if that is still there. `-I.` from two folders may
    /// find two headers of one name.
    pub fn resolve_paths(&mut self, locate: impl Fn(&Path) -> PathBuf) {
        for argument in self.arguments.iter_mut().flatten() {
            argument.resolve(&locate);
        }
    }

    /// Whether the shader's name starts with the folder `word`.
    fn is_in_folder(&self, word: &str) -> bool {
        let rest = self.shader.strip_prefix(word.trim_end_matches(is_separator));
        rest.is_some_and(|rest| rest.starts_with(is_separator))
    }

    /// Returns the arguments and the inputs. `copy` is a name that the shader's file may have there.
    fn parse(&self, command_line: &[String], copy: &str) -> (Vec<Argument>, Vec<String>) {
        let own_name = last_name(&self.shader);
        let is_its_file = |word: &str| {
            let stem =
                last_name(word).strip_suffix(&*self.extension).and_then(|it| it.strip_suffix('.'));
            [own_name, last_name(copy)].contains(&last_name(word)) || stem == Some(own_name)
        };
        let has_its_file = command_line
            .iter()
            .skip(1)
            .any(|word| is_its_file(split_option(word).1.unwrap_or(word)));
        let is_the_input =
            |word: &str| is_its_file(word) || (!has_its_file && self.is_in_folder(word));
        let is_shader = |word: &str| {
            let is_like_it = extension_of(word)
                .is_some_and(|it| it == self.extension || Some(it) == extension_of(own_name));
            !word.starts_with('@')
                && !word.contains('=')
                && (is_the_input(word) || is_like_it || has_shader_extension(word))
        };
        let (mut arguments, mut inputs) = (Vec::new(), Vec::new());
        let mut words = command_line.iter().skip(1).filter(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            let mut typed = excerpt(word).into_owned();
            let (name, mut value) =
                if is_option(word) { split_option(word) } else { ("", Some(&**word)) };
            let is_value = |next: &&String| {
                value.is_none()
                    && !is_option(next)
                    && !next.starts_with('@')
                    && (is_output(name) || is_search_path(name) || !is_the_input(next))
            };
            let next = words.next_if(is_value);
            if let Some(next) = next {
                typed += &format!(" {}", shell_word(&excerpt(next)));
                value = Some(next);
            }
            let input =
                value.filter(|it| !is_output(name) && !is_search_path(name) && is_shader(it));
            inputs.extend(input.map(str::to_owned));
            let value = match value {
                _ if input.is_some() && name.is_empty() => continue,
                Some(output) if is_output(name) => {
                    let kind =
                        if name.ends_with("dir") { "*".to_owned() } else { kind_of_output(output) };
                    typed = format!("{} {}", excerpt(name), excerpt(&kind));
                    Some(kind)
                }
                value => {
                    value.filter(|it| is_search_path(name) || !is_the_input(it)).map(str::to_owned)
                }
            };
            let may_be_input = input.is_some() && (next.is_some() || !has_its_file);
            arguments.push(Argument {
                name: name.to_owned(),
                value,
                may_be_input,
                path: None,
                typed,
            });
        }
        (arguments, inputs)
    }

    /// Whether the two differ in nothing but the three exceptions.
    pub fn is_same(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.arguments.as_deref().unwrap_or_default());
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.is_same(b))
    }

    /// The shaders and the folders of shaders that the command line names, as they were typed.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The values of the arguments whose paths [`Self::resolve_paths`] has found.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.arguments
            .iter()
            .flatten()
            .filter(|it| it.path.is_some())
            .filter_map(|it| it.value.as_deref())
    }

    /// The folders that [`Self::resolve_paths`] has found. Any option may be a search path.
    pub fn search_folders(&self) -> Vec<PathBuf> {
        self.arguments
            .iter()
            .flatten()
            .filter_map(|it| it.path.clone())
            .filter(|it| it.is_dir())
            .collect()
    }

    /// Whether the command line names inputs, and all of them are among `shaders`.
    pub fn names_only(&self, shaders: &[impl AsRef<str>]) -> bool {
        !self.inputs.is_empty() && self.inputs_missing_from(shaders).is_empty()
    }

    /// The inputs that `words` do not name. Two inputs with one name need two words.
    pub fn inputs_missing_from(&self, words: &[impl AsRef<str>]) -> Vec<String> {
        let mut given = HashMap::<&str, usize>::new();
        for word in words.iter().map(AsRef::as_ref) {
            *given.entry(last_name(split_option(word).1.unwrap_or(word))).or_default() += 1;
        }
        let mut missing = Vec::new();
        for name in self.inputs.iter().map(|input| last_name(input)) {
            match given.get_mut(name) {
                Some(left @ 1..) => *left -= 1,
                _ => missing.push(excerpt(name).into_owned()),
            }
        }
        missing
    }

    /// Compares the `command_line` of a try that ran in `folder`. `copy` is the name of the file that the try gave as the input.
    pub fn changes_in(
        &self,
        command_line: &[String],
        folder: &Path,
        copy: &str,
    ) -> ArgumentChanges {
        let mut changes = ArgumentChanges::default();
        let Some(recorded) = &self.arguments else { return changes };
        let (mut given, inputs) = self.parse(command_line, copy);
        for argument in &mut given {
            argument.resolve(|path| folder.join(path));
        }
        // A compiler may take the shader's stage from the name of its file, which the copy need not have.
        let extensions = Vec::from_iter(
            self.inputs
                .iter()
                .filter(|it| !self.is_in_folder(it))
                .filter_map(|it| extension_of(it)),
        );
        let is_given = |extension: &&str| {
            inputs.iter().any(|it| {
                last_name(it).split('.').skip(1).any(|it| it.eq_ignore_ascii_case(extension))
            })
        };
        if let (Some(extension), false) = (extensions.first(), extensions.iter().any(is_given)) {
            changes.missing.push(format!("a .{} input", excerpt(extension)));
        }
        let mut given = Vec::from_iter(given.into_iter().enumerate());
        let (mut previous, mut last_search_path) = (None, 0);
        for wanted in recorded {
            let Some(at) = given.iter().position(|(_, it)| it.stands_for(wanted)) else {
                changes.missing.push(wanted.typed.clone());
                continue;
            };
            let (place, found) = given.remove(at);
            changes.shared_paths.extend(found.path);
            if is_search_path(&wanted.name) {
                last_search_path = last_search_path.max(place);
            }
            if wanted.is_unrecorded() {
                changes.unrecorded.push(wanted.typed.clone());
            }
            if is_output(&wanted.name) {
                continue;
            }
            if let Some((_, earlier)) =
                previous.replace((place, &wanted.typed)).filter(|it| place < it.0)
            {
                changes.swapped.get_or_insert_with(|| [earlier.clone(), wanted.typed.clone()]);
            }
        }
        for (place, added) in given {
            let is_last_include = added.name == "-I" && place >= last_search_path;
            let list =
                if is_last_include { &mut changes.last_includes } else { &mut changes.added };
            list.push(added.typed);
        }
        changes
    }
}

/// What counts of an output. Its extension may choose the back end, and `--output=msl` may name no file at all.
fn kind_of_output(value: &str) -> String {
    match extension_of(value) {
        Some(extension) => format!("*.{extension}"),
        None if value.contains(is_separator) => "*".to_owned(),
        None => value.to_owned(),
    }
}

/// `/ci/inc` and `../inc`, but not `1/3` or `inline/dce`.
fn is_path(value: &str) -> bool {
    let first = value.split_once(is_separator).map(|(first, _)| first);
    first.is_some_and(|it| ROOTS.contains(&it) || (it.len() == 2 && it.ends_with(':')))
}

fn is_search_path(option: &str) -> bool {
    ["-I", "-L"].contains(&option)
}

fn is_output(option: &str) -> bool {
    is_option(option) && OUTPUT_OPTIONS.contains(&option.trim_start_matches(['-', '/']))
}

/// Splits `--target=gfx9` and `-I/ci/inc`.
fn split_option(word: &str) -> (&str, Option<&str>) {
    if let Some((name, value)) = word.split_once('=') {
        return (name, Some(value));
    }
    match word.split_at_checked(2) {
        Some((name @ ("-I" | "-L"), path)) if !path.is_empty() => (name, Some(path)),
        _ => (word, None),
    }
}

fn is_option(word: &str) -> bool {
    let is_number = word.parse::<f64>().is_ok();
    (word.len() > 1 && word.starts_with('-') && !is_number) || is_windows_option(word)
}

/// `/O3`, but not `/ci/inc`.
fn is_windows_option(word: &str) -> bool {
    cfg!(windows) && word.strip_prefix('/').is_some_and(|rest| !rest.contains(is_separator))
}

/// The record may be from any system.
fn is_separator(c: char) -> bool {
    c == '/' || c == '\\'
}

fn last_name(path: &str) -> &str {
    path.trim_end_matches(is_separator).rsplit(is_separator).next().unwrap_or_default()
}

fn extension_of(path: &str) -> Option<&str> {
    last_name(path).rsplit_once('.').map(|(_, extension)| extension)
}

#[cfg(test)]
mod tests {
    use super::RecordedArguments;

    #[test]
    fn one_shader_is_not_two_inputs_of_its_name() {
        let line = ["cc", "a/m.sl", "b/m.sl"].map(str::to_owned);
        let recorded = RecordedArguments::of(&line, "b/m.sl", "sl");
        assert!(!recorded.names_only(&["b/m.sl"]));
        assert!(recorded.names_only(&["b/m.sl", "a/m.sl"]));
    }

    #[test]
    fn only_what_may_change_the_compile_is_a_change() {
        let words = |line: &str| Vec::from_iter(format!("cc {line}").split(' ').map(str::to_owned));
        // What is missing, added, swapped and unrecorded. A `+` marks each of the last includes.
        for (saved, now, expected) in [
            ("-O3 src/a.sl", "/tmp/a.sl", "-O3;;;"),
            ("-O3 src/a.sl", "-O0 /tmp/a.sl", "-O3;-O0;;"),
            ("-O 3 --bias -1 src/a.sl", "-O 3 --bias -2 /tmp/a.sl", "--bias -1;--bias -2;;"),
            ("-DN=1/3 -D M=1 src/a.sl", "-DN=2/3 -D M=1 /tmp/a.sl", "-DN=1/3;-DN=2/3;;"),
            (
                "--passes=cse/dce src/a.sl",
                "--passes=dce /tmp/a.sl",
                "--passes=cse/dce;--passes=dce;;",
            ),
            ("gfx10.3 src/a.sl fast.toml", "gfx11.0 /tmp/a.sl", "gfx10.3|fast.toml;gfx11.0;;"),
            ("src src/a.sl", "/tmp/a.sl", "src;;;"),
            ("--bias=1.5 src/a.sl", "--bias /tmp/a.sl", "--bias=1.5;--bias;;"),
            ("--first old.sl src/a.sl", "--first new.sl a.sl", "--first old.sl;--first new.sl;;"),
            ("-o a.spv src/a.sl", "-o a.hlsl /tmp/a.sl", "-o *.spv;-o *.hlsl;;"),
            ("--output=msl src/a.sl", "--output=spirv /tmp/a.sl", "--output msl;--output spirv;;"),
            ("-g src/a.sl", "-g 0 /tmp/a.sl", "-g;-g 0;;"),
            ("--dce --dce src/a.sl", "--dce /tmp/a.sl", "--dce;;;"),
            ("-O3 src/a.sl", "-O3 -fno-cse /tmp/a.sl", ";-fno-cse;;"),
            ("src/a.sl", "check @flags /tmp/a.sl", ";check|@flags;;"),
            ("-O0 -O3 src/a.sl", "-O3 -O0 /tmp/a.sl", ";;-O0|-O3;"),
            ("--ccp --dce --ccp src/a.sl", "--ccp --ccp --dce /tmp/a.sl", ";;--dce|--ccp;"),
            (
                "-g @flags --token=*** src/a.sl",
                "-g @flags --token=*** a.sl",
                ";;;@flags|--token=***",
            ),
            ("--target gfx9 -g src/a.sl", "/tmp/a.sl --target=gfx9 -g", ";;;"),
            ("-Ici/inc -o out/a.sl --in=src/a.sl", "-o /tmp/b.sl -I inc/ --in=a.sl", ";;;"),
            ("--with /ci/x/a.toml -MF a.d src/a.sl", "--with ./x/a.toml -MF b.d a.sl", ";;;"),
            ("-I ./v1/inc src/a.sl", "-I ./v2/inc a.sl", "-I ./v1/inc;+-I ./v2/inc;;"),
            ("-I ./inc src/a.sl", "-I . a.sl", "-I ./inc;+-I .;;"),
            ("-Iinc src/a.sl", "-Isrc -Iinc -Ilib a.sl", ";-Isrc|+-Ilib;;"),
            ("-e main x.frag", "-e main /tmp/a.sl", "a .frag input;;;"),
            ("-g src/b.sl src/a.sl c.frag", "-g /tmp/a.sl /tmp/b.sl", ";;;"),
            ("-g src", "-g /tmp/a.sl", ";;;"),
            ("-g src", "-g src", ";;;"),
            ("--outdir ci/v1.2 src/a.sl", "--outdir=scratch /tmp/a.sl", ";;;"),
            ("-I src src", "-Isrc /tmp/a.sl", ";;;"),
            ("-I src src", "/tmp/a.sl", "-I src;;;"),
            ("--in=unlike-its-name.sl", "--in=/tmp/a.sl", ";;;"),
            ("-g -- src/a.sl", "-g /tmp/copy.sl", ";;;"),
        ] {
            let recorded = RecordedArguments::of(&words(saved), "src/a.sl", "sl");
            let changes = recorded.changes_in(&words(now), "/nowhere".as_ref(), "copy.sl");
            let swapped = Vec::from_iter(changes.swapped.into_iter().flatten());
            let last_includes = changes.last_includes.iter().map(|it| format!("+{it}"));
            let added = Vec::from_iter(changes.added.into_iter().chain(last_includes));
            let all = [changes.missing, added, swapped, changes.unrecorded].map(|it| it.join("|"));
            assert_eq!(all.join(";"), expected, "{saved} | {now}");
        }
    }
}
