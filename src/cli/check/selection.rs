//! `--select` and `--errors-only`

use super::report::Part;
use crate::diagnostic::{Diagnostic, Rule, rules};

#[derive(clap::Args)]
pub struct Selection {
    /// Report and fix only this rule, even if it is off; repeat it, or separate rules with commas
    #[arg(long = "select", value_name = "RULE", value_delimiter = ',', value_parser = rules::known)]
    pub rules: Vec<&'static Rule>,
    /// Report and fix no warnings
    #[arg(long, conflicts_with = "strict")]
    errors_only: bool,
}

impl Selection {
    pub fn includes(&self, found: &Diagnostic) -> bool {
        (self.rules.is_empty() || self.rules.contains(&found.rule))
            && (found.is_error() || !self.errors_only)
    }

    /// Whatever is selected, a check that could not be made must not look like one that passed.
    pub fn shows(&self, part: &Part, found: &Diagnostic) -> bool {
        self.includes(found)
            || (found.is_error() && part.is_mandatory(found))
            || (found.is_error() && !part.was_read)
            || (is_about_the_check(found) && (found.is_error() || !self.errors_only))
    }
}

/// Whether it says that the check itself fell short.
pub fn is_about_the_check(found: &Diagnostic) -> bool {
    [rules::INVALID_CONFIG, rules::TOO_MANY_FINDINGS].contains(&found.rule)
}
