//! Words for what went wrong, with the way out where the mistake is a common one.

use super::bare::{USE_JINJA, is_keyword};
use super::lexer::Kind;
use super::statement::Open;
use super::{Dialect, Parser, scan};
use crate::diagnostic::wording;
use crate::template::tree::{Extent, Name};
use crate::template::{SyntaxError, python};

pub const SPLIT_IT: &str = "give its parts names with `{% set %}`";
const USE_RAW: &str = "text that is no template goes between `{% raw %}` and `{% endraw %}`";

const BLOCKS: [&str; 10] =
    ["if", "for", "set", "with", "macro", "call", "filter", "block", "autoescape", "raw"];
const OTHER_TAGS: [&str; 6] = ["elif", "else", "include", "import", "from", "extends"];

impl Parser<'_> {
    /// The next token is not the `expected` one.
    pub(super) fn unexpected(&self, expected: &str) -> SyntaxError {
        (self.foreign_operator(expected).or_else(|| self.unclosed_tag()))
            .or_else(|| self.common_mistake(expected))
            .unwrap_or_else(|| match self.at_end() {
                true => SyntaxError::new(
                    self.previous.at,
                    format!("expected {expected} after {}", python::excerpt(self.previous.text)),
                ),
                false => SyntaxError::new(
                    self.token.at,
                    format!("expected {expected}, found {}", python::excerpt(self.token.text)),
                ),
            })
    }

    pub(super) fn closer(&self) -> &'static str {
        if self.text[self.opener.range()].starts_with("{{") { "}}" } else { "%}" }
    }

    pub(super) fn sees_opener(&self) -> bool {
        matches!(self.text.as_bytes()[self.token.at.start as usize..], [b'{', b'{' | b'%', ..])
    }

    /// An operator of another language.
    fn foreign_operator(&self, expected: &str) -> Option<SyntaxError> {
        let (written, at) = (self.token.text, self.token.at);
        let (before, after) = (&self.text[..at.start as usize], &self.text[at.end as usize..]);
        let wants_value = expected == "a value";
        let wants_operator = expected.starts_with("`") && expected != "`=`";
        let meant = match written {
            "!" if wants_value => "not",
            _ if !wants_operator && !expected.starts_with("the end") => return None,
            "&&" | "AND" => "and",
            "||" | "OR" => "or",
            "===" => "==",
            "=" if !after.starts_with(['>', '<', '~']) => "==",
            "!==" => "!=",
            _ => return None,
        };
        let is_word = meant.starts_with(char::is_alphabetic);
        let gap = |touches: bool| if is_word && touches { " " } else { "" };
        let left = gap(before.ends_with(|character: char| !" \t\n(".contains(character)));
        let right = gap(after.starts_with(|character: char| !character.is_whitespace()));
        // `not` binds more loosely than `!`, so `!a == b` cannot be fixed word for word.
        let rest_of_tag = after.split(['}', '\n']).next().unwrap_or_default();
        let certain = meant != "not" || !rest_of_tag.contains(['=', '<', '>']);
        let message = match written {
            "=" => "`=` does not compare".to_owned(),
            _ => format!("there is no `{written}` operator"),
        };
        Some(SyntaxError {
            replacement: certain.then(|| format!("{left}{meant}{right}")),
            ..SyntaxError::new(at, message).help(format!("write `{meant}`"))
        })
    }

    fn unclosed_tag(&self) -> Option<SyntaxError> {
        if self.dialect == Dialect::Bare {
            return None;
        }
        let (opener, closer) = (&self.text[self.opener.range()][..2], self.closer());
        let (end, closed) = scan::tag_end(self.text, self.opener);
        let nested = self.sees_opener() && self.previous.text != "}" && self.holds_inner_tag(end);
        if nested {
            let at = Extent { end: self.token.at.start + 2, ..self.token.at };
            return Some(
                SyntaxError::new(at, "a tag cannot hold another tag")
                    .help("inside a tag, write the name without braces"),
            );
        }
        if !closed {
            return Some(
                SyntaxError::new(self.opener, format!("this `{opener}` is never closed"))
                    .help(format!("end the tag with `{closer}`; {USE_RAW}")),
            );
        }
        (self.at_end() && !self.token.text.ends_with(closer)).then(|| {
            let at = Extent { start: self.token.at.end.saturating_sub(2), ..self.token.at };
            let message = format!("a tag that starts with `{opener}` ends with `{closer}`");
            SyntaxError {
                replacement: Some(closer.into()),
                ..SyntaxError::new(at, message).opened(self.opener)
            }
        })
    }

    /// Whether the tag being read is closed after the one that starts at `inner`.
    fn holds_inner_tag(&self, inner: usize) -> bool {
        inner == self.token.at.start as usize && {
            let (end, _) = scan::tag_end(self.text, Extent::new(inner, inner + 2));
            scan::tag_end(self.text, Extent::new(end, end)).1
        }
    }

    fn common_mistake(&self, expected: &str) -> Option<SyntaxError> {
        let (written, at) = (self.token.text, self.token.at);
        let bare = self.dialect == Dialect::Bare;
        let error = |message: &str, help: &str| Some(SyntaxError::new(at, message).help(help));
        match (self.previous.text, written) {
            (_, "{") if bare && self.sees_opener() => Some(
                SyntaxError::new(
                    Extent { end: at.end + 1, ..at },
                    "a bare condition cannot hold a tag",
                )
                .help("a condition is a template only if it has both `{{` and `}}`"),
            ),
            (_, "\n") if bare => error(
                "a bare condition ends with its line",
                "put the whole condition in brackets, or on one line",
            ),
            (_, "~" | "," | "for" | "lambda") if bare => {
                error(&format!("a bare condition cannot use `{written}` here"), USE_JINJA)
            }
            _ if bare && expected == "a value" && is_keyword(written) => error(
                &format!("expected a value, found the keyword `{written}`"),
                &format!("if it is a field of the output, write `output_{written}`"),
            ),
            (_, "?") => error("there is no `?` operator", "write `a if condition else b`"),
            (_, "??") => error("there is no `??` operator", "write `value | default(other)`"),
            (_, "for") => error("there are no comprehensions", "use `map`, `select` or a loop"),
            ("else", "if") if !bare => {
                let at = Extent { start: self.previous.at.start, ..at };
                let error = SyntaxError::new(at, "there is no `else if` tag").help("write `elif`");
                Some(SyntaxError { replacement: Some("elif".into()), ..error })
            }
            ("{{", _) if self.token.kind == Kind::End => {
                let tag = Extent { start: self.opener.start, ..at };
                Some(SyntaxError::new(tag, "this tag is empty").help(USE_RAW))
            }
            ("{{", "." | "#" | "/" | ">" | "$") => {
                error(&format!("an expression cannot start with `{written}`"), USE_RAW)
            }
            _ => None,
        }
    }
}

pub fn never_closed(keyword: &str, tag: Extent) -> SyntaxError {
    SyntaxError::new(tag, format!("this `{{% {keyword} %}}` is never closed"))
        .help(format!("end it with `{{% end{keyword} %}}`"))
        .opened(tag)
}

/// A tag that does not exist, or does not belong where it is.
pub fn misplaced_tag(word: Name, open: Option<Open>) -> SyntaxError {
    let Name { text: word, at } = word;
    let ended = word.strip_prefix("end").filter(|block| BLOCKS.contains(block));
    if ended.is_some() || word == "elif" || word == "else" {
        let Some(Open { keyword, at: opened }) = open else {
            let block = ended.unwrap_or("if");
            return SyntaxError::new(at, format!("`{word}` has no `{{% {block} %}}` before it"));
        };
        return SyntaxError::new(at, format!("expected `end{keyword}`, found `{word}`"))
            .help(format!("close the `{keyword}` first, with `{{% end{keyword} %}}`"))
            .opened(opened);
    }
    let error = SyntaxError::new(at, format!("there is no `{word}` tag"));
    let meant = match (word, open) {
        ("do", _) => return error.help("write `{% set _ = … %}` to call it for its effect"),
        ("break" | "continue", _) => {
            return error.help("choose the items instead: `{% for x in items if … %}`");
        }
        ("elseif" | "elsif", _) => "elif".to_owned(),
        (_, Some(open)) if word.starts_with("end") || word == "fi" => {
            format!("end{}", open.keyword)
        }
        _ => {
            return match wording::closest(word, BLOCKS.into_iter().chain(OTHER_TAGS)) {
                Some(close) => SyntaxError {
                    guess: Some(close.into()),
                    ..error.help(format!("did you mean `{close}`?"))
                },
                None => error.help(USE_RAW),
            };
        }
    };
    SyntaxError { replacement: Some(meant.clone()), ..error.help(format!("write `{meant}`")) }
}
