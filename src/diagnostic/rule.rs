use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a finding matters.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Not reported.
    Off,
    /// Fails on some paths or values, or is almost surely a mistake.
    Warning,
    /// Malformed, or sure to fail.
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A kind of finding. `explain`, the manual and SARIF all derive from these.
#[derive(Debug)]
pub struct Rule {
    /// Stable: users write it in comments, settings and scripts.
    pub name: &'static str,
    pub level: Level,
    /// False for rules on capabilities, and for those without which there is no IR.
    pub allowable: bool,
    /// One line, in lower case.
    pub summary: &'static str,
    /// Why it matters, as Markdown paragraphs.
    pub reason: &'static str,
    /// Absent where no workflow text can show it, as with a failure at run time.
    pub example: Option<Example>,
}

/// A workflow that breaks a rule, and the fixed version. A test checks both.
///
/// Without a `workflow:` block, the first step is the entry point.
/// A line `# file: NAME` starts another file.
#[derive(Debug)]
pub struct Example {
    pub bad: &'static str,
    pub good: &'static str,
}

impl Rule {
    /// The reason, without the blank that a doc comment puts before each line.
    pub fn explanation(&self) -> String {
        let lines = self.reason.lines().map(|line| line.strip_prefix(' ').unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Declares a family of rules, and `FAMILY`, the list of them. The doc comment is the reason.
///
/// ```text
/// rules! {
///     /// A route can only lead to a step, a group or `$end`.
///     UNKNOWN_TARGET = "unknown-target", Error, fixed, "a route leads to no step" {
///         bad: "...", good: "...",
///     }
/// }
/// ```
macro_rules! rules {
    ($(
        $(#[doc = $reason:literal])+
        $id:ident = $name:literal, $level:ident, $allowable:ident, $summary:literal {
            $(bad: $bad:literal, good: $good:literal,)?
        }
    )*) => {
        $(
            $(#[doc = $reason])+
            pub static $id: &$crate::diagnostic::Rule = &$crate::diagnostic::Rule {
                name: $name,
                level: $crate::diagnostic::Level::$level,
                allowable: rules!(@$allowable),
                summary: $summary,
                reason: concat!($($reason, "\n"),+),
                example: rules!(@example $($bad, $good)?),
            };
        )*
        pub(super) static FAMILY: &[&$crate::diagnostic::Rule] = &[$($id),*];
    };
    (@allowable) => { true };
    (@fixed) => { false };
    (@example) => { None };
    (@example $bad:literal, $good:literal) => {
        Some($crate::diagnostic::rule::Example { bad: $bad, good: $good })
    };
}

pub(super) use rules;
