//! What the names in and around an environment may be made of.

use crate::diagnostic::{Diagnostic, rules, wording};
use crate::source::Spanned;

pub struct NameRule {
    noun: &'static str,
    /// Allowed beside letters and digits.
    marks: &'static str,
    may_start_with_digit: bool,
}

/// A profile or a secret.
pub const ENTRY: NameRule =
    NameRule { noun: "a profile or a secret", marks: "_.-", may_start_with_digit: true };
pub const VARIABLE: NameRule =
    NameRule { noun: "a variable", marks: "_", may_start_with_digit: false };
pub const HEADER: NameRule =
    NameRule { noun: "a header", marks: "-_.!#$%&'*+^|~`", may_start_with_digit: true };
/// What `--environment` takes for a name. All else is a path.
pub const DOCUMENT: NameRule =
    NameRule { noun: "an environment", marks: "_-", may_start_with_digit: true };

impl NameRule {
    pub fn allows(&self, name: &str) -> bool {
        name.starts_with(|first: char| self.may_start_with_digit || !first.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || self.marks.contains(it))
    }

    pub fn check(&self, name: Spanned<String>) -> Result<Spanned<String>, Box<Diagnostic>> {
        if self.allows(&name) {
            return Ok(name);
        }
        let message = format!("`{}` cannot be the name of {}", *name, self.noun);
        let marks = wording::and_list(self.marks.chars().take(3));
        let found = Diagnostic::new(rules::INVALID_VALUE, name.span, message);
        Err(found.help(format!("use letters and digits, with {marks}")).into())
    }
}
