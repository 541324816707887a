//! Finds the arguments that a saved failure had and that a try lacks.
//!
//! A failure that needs `-O3` looks fixed without it. The recorded command is never run, so the user
//! types a new one, and that may differ in ways that do not matter:
//!
//! ```text
//! saved:  /ci/cc -O3 --target gfx9 -I /ci/inc -o a.bin shaders/a.sl shaders/b.sl
//! now:    ./cc --target=gfx10 -I inc -o /dev/null -g /tmp/in/a.sl
//! lacks:  -O3, --target gfx9
//! ```
//!
//! Both lines are what the compiler itself recorded, so a wrapper script makes no difference. Nothing
//! says which options take a value. So the word after an option is taken for its value, unless it is
//! another option or looks like an input. Only the last name in a path counts, and an output's not at all.
//!
//! A try may have more options, unless one of them undoes a recorded one, as in `-O3 -O0`.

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

    /// What the option sets. That is the same for `-O3` and `-Os`, for `-fx` and `-fno-x`, for `--enable-x` and
    /// `--disable-x`, and for `-DN=1` and `-U N`. `None` for a word by itself, or an option that adds to a list.
    fn subject(&self) -> Option<String> {
        let name = self.name.strip_prefix(['-', '/'])?;
        let value = self.value.as_deref().unwrap_or_default();
        match name.split_at_checked(1)? {
            ("I" | "L", "") => None,
            ("O", level) if level.len() <= 2 || level == "fast" => Some("O".to_owned()),
            ("D" | "U", "") => Some(format!("D{}", value.split('=').next()?)),
            ("D" | "U", defined) => Some(format!("D{defined}")),
            _ => {
                let words = ["no-", "enable-", "disable-"];
                Some(words.iter().fold(name.to_owned(), |name, word| name.replacen(word, "", 1)))
            }
        }
    }
}

/// How the arguments of a try differ from the recorded ones. Each is as it was typed.
#[derive(Clone, Debug, Default)]
pub struct ArgumentChanges {
    /// Recorded arguments that the try lacks, or undoes with a later option.
    pub missing: Vec<String>,
    /// Options that only the try has.
    pub added: Vec<String>,
}

/// The arguments of a saved failure that may have had a bearing on it.
#[derive(Clone, Debug, Default)]
pub struct RecordedArguments {
    /// `None` if the command line is not known.
    arguments: Option<Vec<Argument>>,
    /// The last name of each word that was taken for an input.
    inputs: Vec<String>,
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
        Self { arguments: (!command_line.is_empty()).then_some(arguments), inputs }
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

    /// Compares the `command_line` of a try. `copy` is the name of the file that the try gave as the input.
    pub fn changes_in(&self, command_line: &[String], copy: &str) -> ArgumentChanges {
        let Some(recorded) = &self.arguments else { return ArgumentChanges::default() };
        let given = parse(command_line, |word| last_name(word) == copy);
        let stands_for = |it: &Argument, wanted: &Argument| match (&wanted.value, &it.value) {
            (Some(was), Some(now)) => it.name == wanted.name && was == now,
            // The option turns out to take no value, so a file after it was an input.
            (Some(was), None) => it.name == wanted.name && was.contains('.'),
            (None, Some(_)) if it.typed.contains('=') => false,
            // A word by itself passes for a value when it comes to follow an option.
            (None, now) => it.name == wanted.name || now.as_ref() == Some(&wanted.name),
        };
        let is_added = |it: &&Argument| {
            is_option(&it.name) && !recorded.iter().any(|wanted| stands_for(it, wanted))
        };
        // Of two options that set one thing, the later one counts.
        let last_to_set = |all: &'_ [Argument], subject: &String| {
            all.iter().rposition(|it| it.subject().as_ref() == Some(subject))
        };
        let mut missing = Vec::new();
        for (at, wanted) in recorded.iter().enumerate() {
            let subject = wanted.subject().filter(|it| last_to_set(recorded, it) == Some(at));
            let last = subject.and_then(|it| last_to_set(&given, &it)).map(|at| &given[at]);
            if !given.iter().any(|it| stands_for(it, wanted)) {
                missing.push(wanted.typed.clone());
            } else if let Some(last) = last.filter(|it| !stands_for(it, wanted)) {
                missing.push(format!("{} after {}", wanted.typed, last.typed));
            }
        }
        let added = given.iter().filter(is_added).map(|it| it.typed.clone()).collect();
        ArgumentChanges { missing, added }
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
        let is_output = OUTPUT_OPTIONS.contains(&name.trim_start_matches(['-', '/']));
        if is_output || value.is_some_and(&is_input) {
            (value, typed) = (None, excerpt(name).into_owned());
        }
        let value = value.map(|value| last_name(value).to_owned());
        arguments.push(Argument { name: name.to_owned(), value, typed });
    }
    arguments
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
    fn only_what_may_change_the_compile_is_missed() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(str::to_owned));
        for (saved, now, missing) in [
            ("cc -O3 src/a.sl", "./cc /tmp/a.sl", "-O3"),
            ("cc -O3 src/a.sl", "cc -O0 /tmp/a.sl", "-O3"),
            ("cc -O 3 --bias -1 src/a.sl", "cc -O 0 --bias -2 /tmp/a.sl", "-O 3|--bias -1"),
            ("cc -DN=4 -D M=1 src/a.sl", "cc -DN=2 -D M=1 /tmp/a.sl", "-DN=4"),
            ("cc fragment @ci/flags src/a.sl", "cc vertex /tmp/a.sl", "fragment|@ci/flags"),
            ("cc -o a.bin src/a.sl", "cc /tmp/a.sl", "-o"),
            ("cc --config fast.toml src/a.sl", "cc --config slow.toml", "--config fast.toml"),
            ("cc --target gfx9 -g src/a.sl", "cc /tmp/a.sl -v -g --target=gfx9", ""),
            ("cc -I/ci/inc -o a.bin --in=src/a.sl", "cc -I ../inc/ -o /dev/null --in=a.sl", ""),
            ("cc -g src/b.sl src/a.sl c.frag", "cc -g /tmp/a.sl", ""),
            ("cc -g all.list", "cc -g /tmp/a.sl", ""),
            ("cc -g 3 src/a.sl", "cc -g /tmp/a.sl", "-g 3"),
            ("cc -g src", "cc -g /tmp/a.sl", ""),
            ("cc --opt src/a.sl", "cc --opt --opt=no /tmp/a.sl", "--opt after --opt=no"),
            ("cc -O3 src/a.sl", "cc -O3 -Os /tmp/a.sl", "-O3 after -Os"),
            ("cc -O0 -O3 src/a.sl", "cc -O3 -O0 /tmp/a.sl", "-O3 after -O0"),
            (
                "cc -fcse -DN=4 src/a.sl",
                "cc -fcse -DN=4 -fno-cse -U N",
                "-fcse after -fno-cse|-DN=4 after -U N",
            ),
            ("cc -O3 -DN=4 -I inc src/a.sl", "cc -O0 -O3 -DN=4 -DM -I inc -I more", ""),
            ("cc fragment -g -- src/a.sl", "cc -g fragment /tmp/a.sl", ""),
        ] {
            let recorded = RecordedArguments::of(&words(saved), "src/a.sl", "sl");
            assert_eq!(
                recorded.changes_in(&words(now), "a.sl").missing.join("|"),
                missing,
                "{saved} | {now}"
            );
        }
    }
}
