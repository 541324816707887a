//! Compares the arguments that a saved failure had with those of a try.
//!
//! A failure that needs `-O3` looks fixed without it, or with `-fno-cse` added, or with its passes in
//! another order. The recorded command is never run, so the user types a new one, and that may also
//! differ in ways that do not matter:
//!
//! ```text
//! saved:  /ci/cc -O3 --target gfx9 -I /ci/inc -o a.bin shaders/a.sl shaders/b.sl
//! now:    ./cc --target=gfx9 -I inc -o /dev/null -g /tmp/in/a.sl
//! lacks:  -O3
//! adds:   -g
//! ```
//!
//! Both lines are what the compiler itself recorded, so a wrapper script makes no difference. Nothing
//! says which options take a value. So the word after an option is taken for its value, unless it is
//! another option or looks like an input. Only the last name in a path counts, and an output's not at all.

use crate::text::{excerpt, shell_word};

/// The options that name where the code goes.
const OUTPUT_OPTIONS: [&str; 6] = ["o", "Fo", "out", "output", "out-dir", "output-dir"];

/// An option with its value, or a word by itself such as a subcommand.
#[derive(Clone, Debug)]
struct Argument {
    name: String,
    value: Option<String>,
    typed: String,
}

impl Argument {
    fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.value == other.value
    }

    /// Whether this argument of a try does what `recorded` did.
    fn stands_for(&self, recorded: &Self) -> bool {
        // If the option turns out to take no value, a file after it was an input.
        let was_an_input =
            self.value.is_none() && recorded.value.as_ref().is_some_and(|it| it.contains('.'));
        self.name == recorded.name && (self.value == recorded.value || was_an_input)
    }

    /// A try compiles a copy of the input in another folder, so it may need to say where its files are.
    fn only_locates_files(&self) -> bool {
        self.name == "-I" || is_output(&self.name)
    }
}

/// How the arguments of a try differ from the recorded ones. Each is as it was typed.
#[derive(Clone, Debug, Default)]
pub struct ArgumentChanges {
    /// Recorded arguments that the try lacks.
    pub missing: Vec<String>,
    /// Arguments that only the try has.
    pub added: Vec<String>,
    /// The first two recorded arguments that the try has the other way round.
    pub swapped: Option<[String; 2]>,
}

/// The arguments of a saved failure that may have had a bearing on it.
#[derive(Clone, Debug, Default)]
pub struct RecordedArguments {
    /// `None` if the command line is not known.
    arguments: Option<Vec<Argument>>,
    /// The last name of each word that was taken for an input.
    inputs: Vec<String>,
    shader: String,
    extension: String,
}

impl RecordedArguments {
    /// `command_line` starts with the program. `shader` is the name of the shader that failed, and
    /// `extension` is that of its input.
    pub fn of(command_line: &[String], shader: &str, extension: &str) -> Self {
        let is_input = |word: &str| {
            let is_its_folder = shader
                .strip_prefix(word.trim_end_matches(is_separator))
                .is_some_and(|rest| rest.starts_with(is_separator));
            let has_its_extension = extension_of(word)
                .is_some_and(|it| it == extension || Some(it) == extension_of(shader));
            is_its_folder || has_its_extension || last_name(word) == last_name(shader)
        };
        // A file that follows no option is an input too, unless it is a response file.
        let (arguments, files): (Vec<_>, Vec<_>) = parse(command_line, is_input)
            .into_iter()
            .partition(|Argument { name, typed, .. }| {
                name.starts_with(['-', '@'])
                    || is_windows_option(name)
                    || !(is_input(typed) || typed.contains(|c| c == '.' || is_separator(c)))
            });
        let values = command_line.iter().filter_map(|word| split_option(word).1);
        let mut inputs = Vec::from_iter(files.into_iter().map(|file| file.name));
        inputs.extend(values.filter(|it| is_input(it)).map(|it| last_name(it).to_owned()));
        let arguments = (!command_line.is_empty()).then_some(arguments);
        Self { arguments, inputs, shader: shader.to_owned(), extension: extension.to_owned() }
    }

    /// Whether the two differ in nothing but their inputs, their outputs and the folders in their paths.
    pub fn is_same(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.arguments.as_deref().unwrap_or_default());
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.is_same(b))
    }

    /// Whether the command line names inputs, and all of them are among `shaders`.
    pub fn names_only(&self, shaders: &[&str]) -> bool {
        let is_among = |input: &String| shaders.iter().any(|shader| last_name(shader) == input);
        !self.inputs.is_empty() && self.inputs.iter().all(is_among)
    }

    /// The inputs that `command_line` does not name.
    pub fn inputs_missing_from(&self, command_line: &[String]) -> Vec<String> {
        let is_named = |input: &&String| command_line.iter().any(|word| word.ends_with(*input));
        self.inputs
            .iter()
            .filter(|input| !is_named(input))
            .map(|it| excerpt(it).into_owned())
            .collect()
    }

    /// Compares the `command_line` of a try.
    pub fn changes_in(&self, command_line: &[String]) -> ArgumentChanges {
        let mut changes = ArgumentChanges::default();
        let Some(recorded) = &self.arguments else { return changes };
        let given = Self::of(command_line, &self.shader, &self.extension).arguments;
        let mut given = Vec::from_iter(given.into_iter().flatten().enumerate());
        let mut previous = None;
        for wanted in recorded {
            let Some(at) = given.iter().position(|(_, it)| it.stands_for(wanted)) else {
                changes.missing.push(wanted.typed.clone());
                continue;
            };
            let (place, _) = given.remove(at);
            if !is_output(&wanted.name)
                && let Some((earlier_place, earlier)) = previous.replace((place, &wanted.typed))
                && place < earlier_place
            {
                changes.swapped.get_or_insert_with(|| [earlier.clone(), wanted.typed.clone()]);
            }
        }
        given.retain(|(_, it)| !it.only_locates_files());
        changes.added.extend(given.into_iter().map(|(_, it)| it.typed));
        changes
    }
}

fn parse(command_line: &[String], is_input: impl Fn(&str) -> bool) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut words = command_line.iter().skip(1).filter(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        if !is_option(word) {
            let start = if word.starts_with('@') { "@" } else { "" };
            let name = format!("{start}{}", last_name(&word[start.len()..]));
            arguments.push(Argument { name, value: None, typed: excerpt(word).into_owned() });
            continue;
        }
        let mut typed = excerpt(word).into_owned();
        let (name, mut value) = split_option(word);
        let is_value = |next: &&String| value.is_none() && !is_option(next) && !is_input(next);
        if let Some(next) = words.next_if(is_value) {
            typed += &format!(" {}", shell_word(&excerpt(next)));
            value = Some(next);
        }
        if is_output(name) || value.is_some_and(&is_input) {
            (value, typed) = (None, excerpt(name).into_owned());
        }
        let value = value.map(|value| last_name(value).to_owned());
        arguments.push(Argument { name: name.to_owned(), value, typed });
    }
    arguments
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
    fn only_what_may_change_the_compile_is_a_change() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned));
        // What is missing, added and swapped.
        for (saved, now, expected) in [
            ("cc -O3 src/a.sl", "./cc /tmp/a.sl", "-O3;;"),
            ("cc -O3 src/a.sl", "cc -O0 /tmp/a.sl", "-O3;-O0;"),
            ("cc -O 3 --bias -1 src/a.sl", "cc -O 3 --bias -2 /tmp/a.sl", "--bias -1;--bias -2;"),
            ("cc -DN=4 -D M=1 src/a.sl", "cc -DN=2 -D M=1 /tmp/a.sl", "-DN=4;-DN=2;"),
            ("cc fragment @ci/flags src/a.sl", "cc vertex /tmp/a.sl", "fragment|@ci/flags;vertex;"),
            ("cc -o a.bin src/a.sl", "cc /tmp/a.sl", "-o;;"),
            ("cc --with a.toml src/a.sl", "cc --with b.toml", "--with a.toml;--with b.toml;"),
            ("cc -g 3 src/a.sl", "cc -g /tmp/a.sl", "-g 3;-g;"),
            ("cc -g src/a.sl", "cc -g 0 /tmp/a.sl", "-g;-g 0;"),
            ("cc --dce --dce src/a.sl", "cc --dce /tmp/a.sl", "--dce;;"),
            ("cc -O3 src/a.sl", "cc -O3 -fno-cse /tmp/a.sl", ";-fno-cse;"),
            ("cc src/a.sl", "cc check @flags /tmp/a.sl", ";check|@flags;"),
            ("cc -O0 -O3 src/a.sl", "cc -O3 -O0 /tmp/a.sl", ";;-O0|-O3"),
            ("cc --ccp --dce --ccp src/a.sl", "cc --ccp --ccp --dce /tmp/a.sl", ";;--dce|--ccp"),
            ("cc --target gfx9 -g src/a.sl", "cc /tmp/a.sl --target=gfx9 -g", ";;"),
            ("cc -I/ci/inc -o a.bin --in=src/a.sl", "cc -o /dev/null -I ../inc/ --in=a.sl", ";;"),
            ("cc -g src/b.sl src/a.sl c.frag", "cc -g /tmp/a.sl /tmp/b.sl", ";;"),
            ("cc -g all.list", "cc -g /tmp/a.sl", ";;"),
            ("cc -g src", "cc -g /tmp/a.sl", ";;"),
            ("cc -g src", "cc -g src", ";;"),
            ("cc -g -- src/a.sl", "cc -I src -g /tmp/a.sl -o /dev/null", ";;"),
        ] {
            let recorded = RecordedArguments::of(&words(saved), "src/a.sl", "sl");
            let changes = recorded.changes_in(&words(now));
            let swapped = Vec::from_iter(changes.swapped.into_iter().flatten());
            let all = [changes.missing, changes.added, swapped].map(|it| it.join("|"));
            assert_eq!(all.join(";"), expected, "{saved} | {now}");
        }
    }
}
