//! Splits a compiler's command line into [`Argument`]s, and finds the [`Role`] of each.
//!
//! Nothing says which options take a value, apart from the few that most compilers share. So the word after
//! an option is taken for its value, unless it is another option or a shader:
//!
//! ```text
//! slangc  -O0  blur.slang  -entry main  -I lib         -o build/blur.spv
//!         Other  Input     Other        IncludeFolder  Output
//! ```
//!
//! A wrong guess joins two arguments, so that `reduce` can only drop both or neither.

use crate::expression::expression;
use anyhow::{Context, Result, ensure};
use regex::Regex;
use shaderdump_format::arguments::has_shader_extension;
use shaderdump_format::{files, spirv, text};
use std::io::Read;
use std::path::{Path, is_separator};
use std::sync::LazyLock;

const OUTPUT_OPTIONS: &str = "-o -Fo -out --out -output --output";
/// These name something else that the compiler writes.
const WRITING_OPTIONS: &str = "-Fc -Fd -Fe -Fh -Fre -MF -depfile --depfile -reflection-json";
const INCLUDE_OPTIONS: &str = "-I -isystem -iquote -idirafter --include-dir --include-directory";
const DEFINE_OPTIONS: &str = "-D -U --define-macro --undef-macro --define";
/// These name a source that is read before the input.
const PRELUDE_OPTIONS: &str = "-include -imacros --include";
/// The value may follow these with no space.
const JOINING_OPTIONS: &str = "-I -D -U -Fo -Fc -Fd -Fe -Fh -MF -isystem -iquote";
const PROGRAM_EXTENSIONS: &str = "py sh js mjs pl rb jar exe bat cmd ps1 so dll dylib";
/// These run the program that follows them.
const WRAPPERS: &str = "env ccache sccache timeout nice time wine wine64 valgrind xcrun";
const MAX_RESPONSE_FILES: usize = 100;

/// An option up to where its value begins: `--output=`, `-Wp,` or `-L/`.
static OPTION: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^(?:[^=,]*[=,]|-[A-Za-z]{1,2}(?:\.\.)?/)"));
/// A path within a list, if it leads out of the current folder.
static INNER_PATH: LazyLock<Regex> = LazyLock::new(|| expression(r"[=,]((?:\.\.)?/[^,]+)"));
/// An option whose file is no source, and must not be copied.
static NAMES_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| expression("(?i)key|token|secret|passw|cred|licen|cert|auth"));

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A file to compile.
    Input,
    /// Any other file that the compiler may read, such as a list of limits.
    File,
    IncludeFolder,
    /// The file that gets the code.
    Output,
    /// Any other path that the compiler may write to.
    Written,
    /// A file that is used where it is, and is never copied: a script, a plug-in or a key.
    External,
    Define,
    Other,
}

/// An option with its value, or a word by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Empty for a word by itself. It ends in `=` if one was typed.
    pub option: String,
    pub value: Option<String>,
    /// The option and the value are one word.
    is_joined: bool,
    /// What surrounds a `value` that is a path within a list, as in `-Wp,-MD,/game/a.d`.
    around: [String; 2],
    pub role: Role,
}

impl Argument {
    /// An option that has no value.
    pub fn flag(option: String) -> Self {
        Self { option, value: None, is_joined: true, around: Default::default(), role: Role::Other }
    }

    pub fn words(&self) -> Vec<String> {
        match &self.value.as_ref().map(|value| self.around.join(value)) {
            // A path must not pass for an option or a response file.
            Some(path)
                if self.option.is_empty() && self.is_read() && path.starts_with(['-', '@']) =>
            {
                vec![format!("./{path}")]
            }
            Some(value) if self.is_joined => vec![format!("{}{value}", self.option)],
            Some(value) => vec![self.option.clone(), value.clone()],
            None => vec![self.option.clone()],
        }
    }

    /// Whether the argument names a file that belongs to the build.
    pub fn is_read(&self) -> bool {
        matches!(self.role, Role::Input | Role::File)
    }

    /// Whether the option is one that is known to name a folder of includes.
    pub fn is_include_option(&self) -> bool {
        is_among(&option_name(&self.option), INCLUDE_OPTIONS)
    }

    /// Whether the argument has a path that leads out of the current folder, other than its [`path`](Self::path).
    pub fn has_further_path(&self) -> bool {
        INNER_PATH.is_match(&self.around[1])
    }

    /// The value, or nothing for an option that has none.
    pub fn path(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// Makes this an input. The option before it may have nothing to do with it, and so is split off.
    pub(super) fn into_input(self) -> Vec<Self> {
        if self.is_joined || self.around != [""; 2] {
            return vec![Self { role: Role::Input, ..self }];
        }
        let input = Self { value: self.value, role: Role::Input, ..Self::flag(String::new()) };
        vec![Self::flag(self.option), input]
    }
}

/// How many of `words` name the program. That is more than one in `python3 tools/cc.py` or `env X=1 dxc`.
pub(super) fn program_length(words: &[String], folder: &Path) -> usize {
    let mut length = 1;
    loop {
        let (last, rest) = (Path::new(&words[length - 1]), &words[length..]);
        let is_wrapper =
            last.file_stem().is_some_and(|it| is_among(&it.to_string_lossy(), WRAPPERS));
        let next = if is_wrapper {
            let is_found = |word: &String| is_program(word, folder) || which::which(word).is_ok();
            rest.iter().position(is_found)
        } else {
            rest.first().filter(|word| is_program(word, folder)).map(|_| 0)
        };
        let Some(next) = next else { return length };
        length += next + 1;
    }
}

fn has_extension(word: &str, list: &str) -> bool {
    let extension = Path::new(word).extension().unwrap_or_default();
    is_among(&extension.to_string_lossy().to_ascii_lowercase(), list)
}

/// Whether `word` names a script, a library or an executable.
pub fn is_program(word: &str, folder: &Path) -> bool {
    let path = folder.join(word);
    // On some file systems every file may be run, so that alone proves nothing.
    let is_binary =
        word.contains(is_separator) && path.extension().is_none() && which::which(&path).is_ok();
    path.is_file() && (has_extension(word, PROGRAM_EXTENSIONS) || is_binary)
}

fn is_shader(word: &str, folder: &Path) -> bool {
    let (path, mut start) = (folder.join(word), [0; 4]);
    path.is_file()
        && (has_shader_extension(word)
            || (std::fs::File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
                && spirv::has_magic(&start)))
}

/// Puts the words of each response file in place of the `@FILE` that names it.
pub(super) fn expand_response_files(words: &[String], folder: &Path) -> Result<Vec<String>> {
    let (mut expanded, mut count) = (Vec::new(), 0);
    let mut pending = Vec::from_iter(words.iter().rev().cloned());
    while let Some(word) = pending.pop() {
        let Some(name) = word.strip_prefix('@').or(word.strip_prefix("-Oconfig=")) else {
            expanded.push(word);
            continue;
        };
        count += 1;
        ensure!(count <= MAX_RESPONSE_FILES, "the response file {name} names itself");
        let content = files::read_text(&folder.join(name), files::MAX_RECORD_BYTES)?;
        let mut content = Vec::from_iter(text::lines(&content)).join("\n");
        if cfg!(windows) {
            content = content.replace('\\', "/");
        }
        let inner = shlex::split(&content);
        let inner =
            inner.with_context(|| format!("a quote in the response file {name} is not closed"))?;
        pending.extend(inner.into_iter().rev());
    }
    Ok(expanded)
}

/// `words` follow the program, and their paths are relative to `folder`.
pub(super) fn parse(words: &[String], folder: &Path) -> Vec<Argument> {
    let (mut arguments, mut words) = (Vec::new(), words.iter().peekable());
    while let Some(word) = words.next() {
        let (option, joined) = split(word);
        let name = option_name(option);
        let lists =
            [OUTPUT_OPTIONS, WRITING_OPTIONS, INCLUDE_OPTIONS, DEFINE_OPTIONS, PRELUDE_OPTIONS];
        let is_value = |next: &&String| {
            let is_plain = split(next).0.is_empty() && name != "--";
            // glslang has a `-D` with no value, for HLSL.
            let is_certain = name != "-D" && lists.iter().any(|list| is_among(&name, list));
            is_certain || (is_plain && !is_shader(next, folder))
        };
        let value = joined.or_else(|| words.next_if(is_value).map(String::as_str));
        let mut argument = Argument {
            value: value.map(str::to_owned),
            is_joined: joined.is_some() || value.is_none(),
            role: value.map_or(Role::Other, |value| role_of(&name, value, folder)),
            ..Argument::flag(option.to_owned())
        };
        let inner = value
            .filter(|_| argument.role == Role::Other)
            .and_then(|it| Some((it, INNER_PATH.captures(it)?.get(1)?)));
        if let Some((value, path)) = inner {
            argument.role = role_of(&name, path.as_str(), folder);
            argument.around = [&value[..path.start()], &value[path.end()..]].map(str::to_owned);
            argument.value = Some(path.as_str().to_owned());
        }
        arguments.push(argument);
    }
    arguments
}

/// `-Fo` for `/Fo`, and `--output` for `--output=`.
fn option_name(option: &str) -> String {
    let name = option.trim_end_matches('=');
    name.strip_prefix('/').map_or(name.to_owned(), |rest| format!("-{rest}"))
}

/// Splits a word into its option, which may be empty, and a value that is joined to that.
fn split(word: &str) -> (&str, Option<&str>) {
    let is_option = word.starts_with('-') || is_windows_option(word);
    if !is_option || word.len() == 1 || word.parse::<f64>().is_ok() {
        return ("", Some(word));
    }
    let joining = JOINING_OPTIONS.split(' ').find(|it| word[1..].starts_with(&it[1..]));
    let end = match (joining, OPTION.find(word)) {
        (Some(option), _) => option.len(),
        (None, Some(found)) if found.as_str().ends_with('=') => found.end(),
        (None, Some(found)) => found.as_str().trim_end_matches([',', '.', '/']).len(),
        (None, None) if word.starts_with("-o") && word.contains('.') => 2,
        (None, None) => word.len(),
    };
    (&word[..end], (end < word.len()).then(|| &word[end..]))
}

/// DXC takes `/Fo` on any system.
fn is_windows_option(word: &str) -> bool {
    let first = word.strip_prefix('/').and_then(|rest| rest.split('/').next());
    first.is_some_and(|name| {
        cfg!(windows)
            || (!Path::new("/").join(name).exists() && name.starts_with(char::is_uppercase))
    })
}

fn role_of(option: &str, value: &str, folder: &Path) -> Role {
    let path = folder.join(value);
    // A bare word such as the `main` of `-entry main` is no path, even if a file has that name.
    let is_path = value.contains(is_separator) || value.contains('.') || option.is_empty();
    if is_among(option, DEFINE_OPTIONS) {
        Role::Define
    } else if value == "-" || value.starts_with("/dev/") && !value.starts_with("/dev/shm/") {
        Role::Other
    } else if is_among(option, OUTPUT_OPTIONS) && !path.is_dir() {
        Role::Output
    } else if is_among(option, OUTPUT_OPTIONS) || is_among(option, WRITING_OPTIONS) {
        Role::Written
    } else if is_among(option, INCLUDE_OPTIONS) || (value.contains(is_separator) && path.is_dir()) {
        Role::IncludeFolder
    } else if is_shader(value, folder) && is_path && !is_among(option, PRELUDE_OPTIONS) {
        Role::Input
    } else if is_path && path.is_file() {
        let is_external = is_program(value, folder) || NAMES_A_SECRET.is_match(option);
        if is_external { Role::External } else { Role::File }
    } else if value.contains(is_separator) && files::folder_of(&path).is_dir() {
        Role::Written
    } else {
        Role::Other
    }
}

#[cfg(test)]
mod tests {
    use super::{parse, program_length};

    #[test]
    fn each_argument_has_its_role_and_its_own_spelling() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("lib")).unwrap();
        for name in ["a.hlsl", "pre.hlsl", "old.spv", "main", "limits.conf", "cc.py", "id.pem"] {
            std::fs::write(folder.path().join(name), "text").unwrap();
        }
        let words = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned));
        for (line, expected) in [
            ("-V a.hlsl -o old.spv", "-V Other, a.hlsl Input, -o old.spv Output"),
            ("-T cs_6_0 -Emain -Foa.dxil", "-T cs_6_0 Other, -Emain Other, -Foa.dxil Output"),
            (
                "-Ilib -I lib -DA=a.hlsl",
                "-Ilib IncludeFolder, -I lib IncludeFolder, -DA=a.hlsl Define",
            ),
            ("-D -V -D N -entry main", "-D Other, -V Other, -D N Define, -entry main Other"),
            ("--in=a.hlsl --output=a.metal", "--in=a.hlsl Input, --output=a.metal Output"),
            ("-include pre.hlsl limits.conf", "-include pre.hlsl File, limits.conf File"),
            ("--log lib/a.txt -MF old.spv", "--log lib/a.txt Written, -MF old.spv Written"),
            ("--key-file id.pem --hook cc.py", "--key-file id.pem External, --hook cc.py External"),
            ("/T cs_6_0 /Fo a.dxil", "/T cs_6_0 Other, /Fo a.dxil Output"),
            ("-L/tmp/a.log -Wp,-MD,../a.d,-MP", "-L/tmp/a.log Written, -Wp,-MD,../a.d,-MP Written"),
            ("--bias -1 -o - -obfuscate", "--bias -1 Other, -o - Other, -obfuscate Other"),
        ] {
            let parsed = parse(&words(line), folder.path());
            let shown = parsed.iter().map(|it| format!("{} {:?}", it.words().join(" "), it.role));
            assert_eq!(Vec::from_iter(shown).join(", "), expected);
        }
        for (line, length) in
            [("dxc a.hlsl", 1), ("python3 cc.py a.hlsl", 2), ("env A=1 cc.py -V", 3)]
        {
            assert_eq!(program_length(&words(line), folder.path()), length, "{line}");
        }
    }
}
