//! Keeps passwords and tokens out of the records, which people attach to bug reports.
//!
//! A game's launcher starts it with arguments such as `--accessToken X` or `-AUTH_PASSWORD=X`, and
//! the game's driver is our host. Only the name of an option can tell that its value is secret.

/// Stands in for a secret value.
pub const MASK: &str = "***";

/// A name is secret if it ends with one of these. The end decides, since `--token-file` and
/// `--dump-tokens` take no secret, and compilers have `--pass` and `--cache-key`.
const SECRET_ENDINGS: &str = "password passwd pwd passphrase secret token jwt bearer auth \
    authorization authcode credential credentials cookie ticket session sessionid apikey appkey \
    accesskey authkey clientkey licensekey licencekey privatekey secretkey sessionkey sshpass dbpass";

/// Whether an option or a variable of this name is likely to hold a secret.
pub fn looks_secret(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    // A variable may go on to say which secret it is, as `API_TOKEN_PROD` does.
    let is_qualified = ["TOKEN_", "SECRET_", "PASSWORD_"].iter().any(|word| name.contains(word));
    (is_qualified
        && name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_'))
        || SECRET_ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
}

/// Whether `word` is a secret option whose value is the next word. `/token` is an option as Windows
/// writes it, and `/srv/token` is a path.
fn takes_secret(word: &str) -> bool {
    let Some(name) = word.strip_prefix(['-', '+', '/']) else { return false };
    let is_switch = name.trim_start_matches('-').starts_with("no-");
    !name.contains(['=', '/', '\\']) && !is_switch && looks_secret(name)
}

/// Returns a command line with each value masked that looks secret.
pub fn mask_secrets(arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let (mut masked, mut is_value) = (Vec::new(), false);
    for argument in arguments {
        // A password may start with one dash, but two start the next option.
        if is_value && !argument.starts_with("--") {
            masked.push(MASK.to_owned());
        } else {
            masked.push(mask_within(&mask_user_in_url(&argument)));
        }
        is_value = takes_secret(&argument);
    }
    masked
}

/// Masks the rest of `argument` after the first secret name in it, as in `--token=X`, `/pwd:X`,
/// `https://host/?token=X` or `game --token X`. A secret may hold any character, so nothing tells
/// where it ends.
fn mask_within(argument: &str) -> String {
    let mut start = 0;
    for (at, separator) in argument.match_indices(['=', ':', ' ', '&', '?', ',', ';']) {
        let name = &argument[start..at];
        start = at + 1;
        let is_secret = match separator {
            "=" | ":" => looks_secret(name),
            " " => takes_secret(name),
            _ => false,
        };
        if is_secret && start < argument.len() {
            return format!("{}{MASK}", &argument[..start]);
        }
    }
    argument.to_owned()
}

/// Masks the `user:password` of `https://user:password@host/`.
fn mask_user_in_url(argument: &str) -> String {
    let Some((scheme, rest)) = argument.split_once("://") else { return argument.to_owned() };
    let until = |ends: &[char]| rest.split(ends).next().unwrap_or_default();
    let (authority, url) = (until(&['/', ' ']), until(&[' ']));
    // A colon that no port follows starts a password, which may hold a slash.
    let has_password =
        authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    match authority.rfind('@').or(if has_password { url.find('@') } else { None }) {
        Some(at) => format!("{scheme}://{MASK}{}", &rest[at..]),
        None => argument.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(line: &str) -> String {
        mask_secrets(line.split('|').map(str::to_owned)).join("|")
    }

    #[test]
    fn secrets_are_masked_however_the_option_is_spelt() {
        for (typed, recorded) in [
            ("game|--accessToken|x|a.glsl", "game|--accessToken|***|a.glsl"),
            ("-AUTH_PASSWORD=a b=c|-O2", "-AUTH_PASSWORD=***|-O2"),
            ("--password|-x|--api-key|y", "--password|***|--api-key|***"),
            ("/pwd:x|/Token|y|+password|z", "/pwd:***|/Token|***|+password|***"),
            ("GITHUB_TOKEN=x|-Dserver.secret2=y", "GITHUB_TOKEN=***|-Dserver.secret2=***"),
            ("--url=https://h/a?v=1&token=x&y", "--url=https://h/a?v=1&token=***"),
            ("https://me:x@y@host/a@b", "https://***@host/a@b"),
            ("https://me:x/y@host/a@b", "https://***@host/a@b"),
            ("-c|game -w --token x y", "-c|game -w --token ***"),
            ("-H|Authorization: Bearer x", "-H|Authorization:***"),
            (r#"--login={"password":"x"}"#, r#"--login={"password":***"#),
            ("--no-auth|--token|x", "--no-auth|--token|***"),
        ] {
            assert_eq!(masked(typed), recorded);
        }
    }

    #[test]
    fn the_options_of_a_compiler_stay() {
        let line = "cc|--pass|dce|--dump-tokens|a.glsl|--cache-key=1|--author=me|--token-file|t|\
            token|b.glsl|/srv/token|c.glsl|C:\\token.glsl|https://host:80/a@b|--no-auth|d.glsl|--token=|é:ü";
        assert_eq!(masked(line), line);
    }
}
