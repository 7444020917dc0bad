//! House rules that the checker proves and the interpreter guards. See `docs/policies.md`.

mod pattern;
mod select;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scope::OUTPUT;
use super::{Ability, StepKind, Template, Workflow};
use crate::source::{Span, Spanned};
use crate::template::parse_bare;
use crate::template::tree::{Expr, ExprKind, Literal};
pub use pattern::Pattern;
pub use select::{OfferedTool, PerStep, Place, file_matcher};

/// A list of names, which spans the whole list.
pub type Patterns = Spanned<Vec<Spanned<Pattern>>>;
pub type TextSources = Spanned<Vec<Spanned<TextSource>>>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub name: Spanned<String>,
    /// It came from `--policy`, so nothing allows or lowers its findings.
    pub is_mandatory: bool,
    /// The root workflow's folder, from where `workflows` start. Absent if that is not known.
    pub root_folder: Option<PathBuf>,

    pub steps: Option<Patterns>,
    pub kinds: Option<Patterns>,
    pub tools: Option<Patterns>,
    /// Patterns as in `.gitignore`.
    pub workflows: Option<Spanned<Vec<String>>>,

    pub after: Vec<Requirement>,
    pub since: Vec<Spanned<Pattern>>,
    /// A bare condition on the root's inputs.
    pub unless: Option<Template>,
    pub may: Option<Spanned<Grants>>,
    pub never_sees: Option<TextSources>,
    pub never_combines: Option<Spanned<Combination>>,
    pub models: Option<Patterns>,
    pub runs: Option<Spanned<u32>>,
    pub usd: Option<Spanned<f64>>,

    /// Whether `policy-broken` was lowered for the whole workflow. The guard then stops nothing.
    pub is_waived: bool,
    /// The findings that were allowed when it was checked.
    pub waivers: Vec<Waiver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clause {
    After,
    May,
    NeverSees,
    NeverCombines,
    Models,
    Runs,
    Usd,
}

/// An entry of `after`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub written: Spanned<String>,
    /// It holds while any of these does.
    pub any_of: Vec<Milestone>,
}

/// A step has finished, perhaps with a certain value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Milestone {
    pub step: Pattern,
    /// The keys after its name. A first `output` may be left out.
    pub field: Vec<String>,
    /// A string, a number or a boolean.
    pub value: Option<Value>,
}

/// The entries of `may`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Grants {
    pub abilities: Vec<Ability>,
    pub tools: Vec<Pattern>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Combination {
    pub private: TextSources,
    pub untrusted: TextSources,
}

/// Where text comes from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TextSource {
    /// The keys after the root's `workflow.input`.
    Input(Vec<Pattern>),
    Output {
        step: Pattern,
        field: Vec<Pattern>,
    },
    /// What a `SERVER__TOOL` returns.
    Tool(Pattern),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub clause: Clause,
    /// The place of the finding, which is a step's name.
    pub at: Span,
    /// Otherwise it was only unproved, and the guard still judges it.
    pub is_broken: bool,
}

impl Policy {
    /// Each clause that it has, with its place.
    pub fn clauses(&self) -> impl Iterator<Item = (Clause, Span)> {
        let spans = [
            (Clause::After, self.after.first().map(|it| it.written.span)),
            (Clause::May, self.may.as_ref().map(|it| it.span)),
            (Clause::NeverSees, self.never_sees.as_ref().map(|it| it.span)),
            (Clause::NeverCombines, self.never_combines.as_ref().map(|it| it.span)),
            (Clause::Models, self.models.as_ref().map(|it| it.span)),
            (Clause::Runs, self.runs.map(|it| it.span)),
            (Clause::Usd, self.usd.map(|it| it.span)),
        ];
        spans.into_iter().filter_map(|(clause, span)| Some((clause, span?)))
    }

    /// Its `unless`, if it has one. The error says why it excuses nothing.
    pub fn excuse(&self, root: &Workflow) -> Result<Option<&Template>, String> {
        let Some(unless) = &self.unless else { return Ok(None) };
        let other = parse_bare(&unless.text).map_or(Some(&*unless.text), |condition| {
            other_read(&condition, root).map(|read| &unless.text[read.at.range()])
        });
        other.map_or(Ok(Some(unless)), |read| {
            Err(format!("`unless` excuses nothing: it reads `{read}`, which is not a declared input of `{}`", root.name.0))
        })
    }

    /// How a finding on one of its clauses begins.
    pub fn heading(&self, clause: Clause) -> String {
        format!("policy `{}`, `{}`", *self.name, clause.name())
    }
}

/// The first part of `expr` that reads anything but a declared input of `root`.
fn other_read<'e>(expr: &'e Expr<'e>, root: &Workflow) -> Option<&'e Expr<'e>> {
    fn path<'e>(expr: &'e Expr) -> Option<Vec<&'e str>> {
        let (owner, key) = match &expr.kind {
            ExprKind::Name(name) => return Some(vec![name]),
            ExprKind::Attribute(owner, name) => (owner, name.text),
            ExprKind::Index(owner, key)
                if let ExprKind::Literal(Literal::Text(key)) = &key.kind =>
            {
                (owner, &**key)
            }
            _ => return None,
        };
        Some([path(owner)?, vec![key]].concat())
    }
    match path(expr).as_deref() {
        Some(["workflow", "input", name, ..]) if root.input(name).is_some() => None,
        Some(["int" | "float" | "str"]) => None,
        Some(_) => Some(expr),
        None => {
            let mut found = None;
            expr.for_each_child(|child| found = found.or_else(|| other_read(child, root)));
            found
        }
    }
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Self::After => "after",
            Self::May => "may",
            Self::NeverSees => "never_sees",
            Self::NeverCombines => "never_combines",
            Self::Models => "models",
            Self::Runs => "at_most.runs",
            Self::Usd => "at_most.usd",
        }
    }
}

impl Requirement {
    /// Each alternative is a bit in the checker's search.
    pub const MOST_ALTERNATIVES: usize = 32;
}

impl Milestone {
    /// The keys of the value in the output of a step of this kind. A name alone stands for a gate's
    /// answer, which no other step can give by taking the gate's name.
    pub fn keys(&self, kind: &StepKind) -> Option<Vec<&str>> {
        let written = Vec::from_iter(self.field.iter().map(String::as_str));
        match (kind, written.strip_prefix(&[OUTPUT]).unwrap_or(&written)) {
            (StepKind::Gate(_), []) => Some(vec!["selected"]),
            _ if written.is_empty() => None,
            (_, keys) => Some(keys.to_vec()),
        }
    }

    /// Whether a step that finished with `found` at those keys meets it. As in Python, `true` is 1.
    pub fn accepts(&self, found: Option<&Value>) -> bool {
        let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
        self.value.as_ref().is_none_or(|wanted| {
            found.is_some_and(|found| {
                found == wanted || number(found).is_some_and(|it| number(wanted) == Some(it))
            })
        })
    }
}

impl Grants {
    /// A shell can do all the rest.
    pub fn allows(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability) || self.abilities.contains(&Ability::Shell)
    }
}
