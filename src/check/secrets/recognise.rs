//! Tells a credential from a placeholder, a path or a plain word.

use std::ops::Range;

use crate::template::Reference;

/// The prefixes of well-known tokens.
const PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "hf_",
    "npm_",
    "pypi-",
    "tvly-",
    "ctx7sk-",
];

/// Endings of names under which any real-looking value is a credential.
const SURE_NAMES: &[&str] = &[
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "subscriptionkey",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "authorization",
];

/// Endings of names under which only a random value is one, and the exceptions to both lists.
const LIKELY_NAMES: &[&str] =
    &["key", "auth", "pat", "pass", "credential", "credentials", "cookie", "sig"];
const HARMLESS_NAMES: &[&str] = &[
    "publickey",
    "cachekey",
    "idempotencykey",
    "partitionkey",
    "sessionkey",
    "pagetoken",
    "nexttoken",
];

/// Words that mark a value as made up.
const PLACEHOLDERS: &[&str] = &[
    "dummy",
    "test",
    "fake",
    "mock",
    "example",
    "sample",
    "demo",
    "placeholder",
    "your",
    "change",
    "replace",
    "insert",
    "todo",
    "unused",
    "needed",
    "required",
    "none",
    "empty",
    "local",
    "ollama",
    "studio",
    "redacted",
    "xxx",
    "...",
    "***",
    "<",
];

/// A value made of nothing but these only says what should stand there.
const GENERIC_WORDS: &[&str] = &[
    "my", "a", "the", "some", "any", "no", "not", "api", "access", "auth", "key", "token",
    "secret", "password", "pass", "value", "here", "sk", "dev", "admin", "root", "user", "guest",
    "postgres", "default", "true", "false", "enabled", "disabled",
];

/// The credential that `value` is, given that it stands under `name`.
pub fn named<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let is_sure = name_is_sure(name)?;
    let value = without_scheme(value.trim());
    // A variable's default is as much in the file as any other text.
    let value = match Reference::all(value).first() {
        Some(reference) => without_scheme(reference.default?),
        None => value,
    };
    let is_secret = is_literal(value) && (is_random(value) || (is_sure && !is_placeholder(value)));
    is_secret.then_some(value)
}

/// The credentials inside a URL, a command line or code, each with its name if it has one.
pub fn embedded(text: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    text.match_indices(['=', ':']).filter_map(move |(at, _)| {
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST)];
        if let Some(address) = rest.strip_prefix("//") {
            let authority = address.split(|c: char| c == '/' || c.is_whitespace()).next()?;
            let (_, password) = authority.rsplit_once('@')?.0.split_once(':')?;
            return Some((Some("password"), named("password", password)?));
        }
        let before = text[..at].trim_end_matches([' ', '"', '\'']);
        let name = &before[before.trim_end_matches(is_name).len()..];
        name_is_sure(name)?;
        let value = without_scheme(rest.trim_start_matches([' ', '"', '\'', '-']));
        let value = value.split(|c: char| c.is_whitespace() || "&;,\"'()}".contains(c)).next()?;
        // In code a name is often given an expression, so the name alone is trusted only for a lone flag.
        let is_flag = name.starts_with("--") && name.len() == at;
        Some((Some(name), named(name, value).filter(|value| is_flag || is_random(value))?))
    })
}

/// Bytes of a credential that are looked at.
const LONGEST: usize = 4096;

/// The ranges of tokens with a well-known prefix.
pub fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    const SHORTEST: usize = 20;
    let in_token = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let (bytes, mut probe) = (text.as_bytes(), SHORTEST - 1);
    // A word that is long enough covers one of every `SHORTEST` bytes, so the others need no look.
    let words = std::iter::from_fn(move || {
        let (before, after) = bytes.split_at_checked(probe)?;
        let start = probe - before.iter().rev().take_while(|byte| in_token(byte)).count();
        let end = probe + after.iter().take_while(|byte| in_token(byte)).count();
        probe = end + SHORTEST;
        Some(start..end)
    });
    words.filter(|at| at.len() >= SHORTEST).filter(|at| {
        let word = &text[at.clone()];
        PREFIXES.iter().any(|prefix| word.starts_with(prefix)) && is_random(word)
    })
}

/// `None` if the name suggests no credential at all.
pub fn name_is_sure(name: &str) -> Option<bool> {
    let ends = |endings: &[&str]| {
        endings.iter().any(|ending| {
            let mut letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
            ending.bytes().rev().all(|wanted| {
                letters.next().is_some_and(|letter| letter.eq_ignore_ascii_case(&wanted))
            })
        })
    };
    let is_sure = ends(SURE_NAMES);
    ((is_sure || ends(LIKELY_NAMES)) && !ends(HARMLESS_NAMES)).then_some(is_sure)
}

fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    value
        .split_once(' ')
        .filter(|(word, _)| is_scheme(word))
        .map_or(value, |(_, rest)| rest.trim_start())
}

/// Whether it is the value itself, and not a way to get it.
fn is_literal(value: &str) -> bool {
    !value.starts_with(['$', '%', '/', '.', '~', '@'])
        && !value.contains(char::is_whitespace)
        && !["{{", "{%", "${", "://", "\\"].iter().any(|sign| value.contains(sign))
}

/// Whether it has a long run of letters and digits that nobody would type.
fn is_random(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_uuid = value.len() == 36 && value.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let looks_random = |run: &str| {
        let changes = |class: fn(&u8) -> bool| {
            run.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count()
        };
        run.len() >= 16
            && (changes(u8::is_ascii_digit) >= 3 || changes(u8::is_ascii_uppercase) * 2 > run.len())
    };
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    (if is_uuid { looks_random(value) && !value.contains("0000") } else { runs.any(looks_random) })
        && !["example", "xxxx"].iter().any(|sign| lower.contains(sign))
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let mut words = lower.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let names_a_variable =
        value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    // Short lower-case words say what kind of credential to use, as in `oauth` or `keychain`.
    let is_word = value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    value.len() < 7
        || names_a_variable
        || is_word
        || PLACEHOLDERS.iter().any(|sign| lower.contains(sign))
        || words.all(|word| GENERIC_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "9d41c07be35a48f2a6107c3e";

    #[test]
    fn values_under_a_secret_like_name_are_credentials() {
        assert_eq!(named("Authorization", &format!("Bearer {RANDOM}")), Some(RANDOM));
        assert_eq!(named("X-Api-Key", &format!("${{KEY:-{RANDOM}}}")), Some(RANDOM));
        assert_eq!(named("MAPS_KEY", RANDOM), Some(RANDOM));
        assert_eq!(named("DB_PASSWORD", "tr0mb0ne!"), Some("tr0mb0ne!"));
    }

    #[test]
    fn placeholders_references_and_other_names_are_not() {
        for value in [
            "dummy",
            "ollama",
            "lm-studio",
            "sk-test-key",
            "not-needed",
            "YOUR_API_KEY",
            "<token>",
            "my-secret-token",
            "${KEY}",
            "${KEY:-}",
            "Bearer ${KEY}",
            "{{ workflow.input.key }}",
            "$KEY",
            "/run/secrets/key",
            "GITHUB_TOKEN",
            "4096",
            "",
        ] {
            assert_eq!(named("api_key", value), None, "{value}");
        }
        for name in ["COMMIT", "MAX_TOKENS", "TOKEN_FILE", "CACHE_KEY"] {
            assert_eq!(named(name, RANDOM), None, "{name}");
        }
        assert_eq!(named("PROJECT_KEY", "PLATFORM-2"), None);
    }

    #[test]
    fn credentials_are_found_inside_urls_and_commands() {
        let secrets =
            |text: &str| embedded(text).map(|(_, secret)| secret.to_owned()).collect::<Vec<_>>();
        assert_eq!(secrets(&format!("https://h/mcp?a=1&apiKey={RANDOM}&b=2")), [RANDOM]);
        assert_eq!(secrets(&format!("curl -H 'Authorization: Bearer {RANDOM}' h")), [RANDOM]);
        assert_eq!(secrets("postgres://app:tr0mb0ne!@db/main"), ["tr0mb0ne!"]);
        assert_eq!(secrets("--password=tr0mb0ne!"), ["tr0mb0ne!"]);
        assert!(
            secrets("postgres://app:password@db token = readAccessToken2(); key=lambda x: x")
                .is_empty()
        );
    }

    #[test]
    fn a_token_needs_a_known_start_and_a_random_rest() {
        let text = format!("é ghp_{RANDOM} task-{RANDOM} sk-some-long-name-of-a-step");
        assert_eq!(
            tokens(&text).map(|at| &text[at]).collect::<Vec<_>>(),
            [format!("ghp_{RANDOM}")]
        );
    }
}
