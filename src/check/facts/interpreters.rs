//! Which parts of a command line are the source text of a program.

use std::ops::Range;

use crate::ir::Script;
use crate::template::Reference;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Shell,
    PowerShell,
    Cmd,
    Python,
    JavaScript,
    /// Perl and Ruby.
    Other,
}

/// Where a script step holds source text.
#[derive(Debug, PartialEq)]
pub struct Source {
    pub language: Language,
    /// As in `sh -c`.
    pub invocation: String,
    /// These arguments; with none, standard input.
    pub arguments: Range<usize>,
}

pub fn source_of(script: &Script) -> Option<Source> {
    let words: Vec<&str> = std::iter::once(&script.command)
        .chain(&script.args)
        .map(|word| word.text.as_str())
        .collect();
    // The interpreter may follow a launcher, as in `uv run python` or `env A=1 sh`.
    words.iter().enumerate().find_map(|(at, word)| {
        let (program, language) = program(word)?;
        let (flag, found) = source_among(language, &words[at + 1..])?;
        let invocation = format!("{program} {flag}").trim_end().to_owned();
        Some(Source { language, invocation, arguments: at + found.start..at + found.end })
    })
}

fn program(word: &str) -> Option<(String, Language)> {
    let variable = Reference::all(word).into_iter().find(|variable| variable.at == (0..word.len()));
    let path = variable.map_or(word, |variable| variable.default.unwrap_or(variable.name));
    let file = path.rsplit(['/', '\\']).next()?.to_lowercase();
    let name = file.trim_end_matches(".exe");
    let language = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "shell" => Language::Shell,
        "pwsh" | "powershell" => Language::PowerShell,
        "cmd" => Language::Cmd,
        "python" | "py" | "pypy" => Language::Python,
        "node" | "nodejs" | "bun" => Language::JavaScript,
        "perl" | "ruby" => Language::Other,
        _ if name.starts_with("{{") && name.contains("python") => {
            return Some(("python".to_owned(), Language::Python));
        }
        _ => return None,
    };
    Some((name.to_owned(), language))
}

/// The flag that introduces source text, and which of `arguments` hold that text.
fn source_among<'a>(language: Language, arguments: &[&'a str]) -> Option<(&'a str, Range<usize>)> {
    let mut at = 0;
    while let Some(&flag) = arguments.get(at) {
        at += 1;
        let lower = flag.to_lowercase();
        let letters = flag
            .strip_prefix('-')
            .filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()))
            .unwrap_or_default();
        match language {
            Language::Shell if letters.contains('c') => {
                let first = at
                    + arguments[at..]
                        .iter()
                        .take_while(|next| next.starts_with('-') && !next.contains(' '))
                        .count();
                return Some((flag, first..first + 1));
            }
            Language::Python if letters.ends_with('c') => return Some((flag, at..at + 1)),
            Language::JavaScript if ["-e", "-p", "-pe", "--eval", "--print"].contains(&flag) => {
                return Some((flag, at..at + 1));
            }
            Language::Other if letters.ends_with(['e', 'E']) => return Some((flag, at..at + 1)),
            // These join all that follows into one command.
            Language::PowerShell if lower.len() > 1 && "-command".starts_with(&lower) => {
                return Some((flag, at..arguments.len()));
            }
            Language::Cmd if ["/c", "/k"].contains(&&*lower) => {
                return Some((flag, at..arguments.len()));
            }
            Language::PowerShell if lower == "-file" || lower.ends_with(".ps1") => return None,
            Language::PowerShell | Language::Cmd => {}
            Language::Shell if letters.ends_with(['o', 'O']) => at += 1,
            Language::Python if ["-W", "-X"].contains(&flag) => at += 1,
            _ if flag == "-" || (language == Language::Shell && flag == "-s") => break,
            _ if flag.starts_with('-') && flag != "-m" => {}
            // A file of its own, to which the rest is data.
            _ => return None,
        }
    }
    Some(("", 0..0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_source_text_past_other_options() {
        let find = |language, line: &str| {
            source_among(language, &line.split(' ').collect::<Vec<_>>()).map(|(_, found)| found)
        };
        assert_eq!(find(Language::Shell, "-euo pipefail -c SOURCE name data"), Some(3..4));
        assert_eq!(find(Language::Shell, "build.sh -c data"), None);
        assert_eq!(find(Language::Python, "-W ignore -Ic SOURCE data"), Some(3..4));
        assert_eq!(find(Language::Python, "-m tool -c data"), None);
        assert_eq!(find(Language::PowerShell, "-ExecutionPolicy Bypass -Command A B"), Some(3..5));
        assert_eq!(find(Language::PowerShell, "-File a.ps1 -c data"), None);
        assert_eq!(find(Language::Shell, "-s"), Some(0..0));
    }
}
