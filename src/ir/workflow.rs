use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Bounded, Entries, Step, StepId, Target, ValueKind};
use crate::source::{FileId, Span, Spanned};
use crate::template::Text;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Workflow {
    pub name: Spanned<Text>,
    pub description: Option<String>,
    pub version: Option<String>,
    pub metadata: Map<String, Value>,
    pub file: FileId,
    /// The real file, symlinks resolved, relative to the folder of the root's real file.
    /// In a plan, a fetched one starts at `$CONDUCTOR_HOME`.
    pub path: PathBuf,
    pub entry: Spanned<StepId>,
    /// Steps, then groups and their inline steps.
    pub steps: Vec<Step>,
    /// With none declared, any input may be passed and read.
    pub inputs: Vec<Input>,
    pub output: Entries,
    pub instructions: Vec<Text>,
    pub context: Context,
    pub limits: Limits,
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "Exposure::is_default")]
    pub mcp: Exposure,
    #[serde(skip)]
    pub gaps: WorkflowGaps,
}

/// What lowering could not read. It has reported the error, or awaits a `--define`, so the checker
/// stays quiet about all that depends on it. A plan has no gaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkflowGaps {
    /// `entry` is a placeholder.
    pub entry: bool,
    /// Some step is missing from `steps`, or has an unknown name.
    pub steps: bool,
    /// Some input is missing from `inputs`.
    pub inputs: bool,
    /// Some entry is missing from `output`.
    pub output: bool,
    /// The context mode is a placeholder.
    pub context: bool,
    /// The iteration limit is a placeholder.
    pub limits: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub name: Spanned<String>,
    pub kind: ValueKind,
    pub required: bool,
    /// Strings in it may hold `${VAR}`.
    pub default: Option<Value>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    pub mode: ContextMode,
    /// Where the mode was chosen, if it was.
    pub mode_span: Option<Span>,
    pub max_tokens: Option<Spanned<u64>>,
    pub trim: TrimStrategy,
}

/// Which outputs a step's own templates can read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextMode {
    /// Those of every step that has run.
    #[default]
    Accumulate,
    /// That of the step just before.
    LastOnly,
    /// Those that the step lists in `input`.
    Explicit,
}

/// How stored outputs are cut down to `max_tokens`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrimStrategy {
    /// Delete the oldest outputs.
    #[default]
    DropOldest,
    /// Shorten long text fields.
    Truncate,
    /// Replace the older half by a digest.
    Summarize,
}

pub type MaxIterations = Bounded<1, 500>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub max_iterations: MaxIterations,
    /// Where `max_iterations` was set, if it was.
    pub max_iterations_span: Option<Span>,
    pub timeout_seconds: Option<Spanned<u64>>,
    pub budget_usd: Option<Spanned<f64>>,
    pub budget_mode: BudgetMode,
}

impl Limits {
    /// The budget, if spending it stops the run.
    pub fn enforced_budget(&self) -> Option<Spanned<f64>> {
        self.budget_usd.filter(|_| self.budget_mode == BudgetMode::Enforce)
    }
}

/// What happens when the budget is spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetMode {
    /// The run reports it and goes on.
    #[default]
    Audit,
    /// The run fails.
    Enforce,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub show_summary: bool,
    pub pricing: IndexMap<String, Price>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// How `conductor mcp serve` offers a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exposure {
    pub expose: bool,
    pub mode: CallMode,
    pub read_only: bool,
    pub destructive: Option<bool>,
    pub estimated_minutes: Option<usize>,
}

/// Whether a call of a workflow's tool waits for the result, if it does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallMode {
    /// It returns the run's id at once.
    #[default]
    Async,
    /// It waits as long as the server allows.
    Sync,
    /// The same as `async`.
    Auto,
}

impl Default for Exposure {
    fn default() -> Self {
        let (mode, read_only, destructive, estimated_minutes) = Default::default();
        Self { expose: true, mode, read_only, destructive, estimated_minutes }
    }
}

impl Exposure {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Workflow {
    pub fn steps(&self) -> impl Iterator<Item = (StepId, &Step)> {
        (0..).map(StepId).zip(&self.steps)
    }

    /// The steps and groups that routes and templates can name: all but inline ones.
    pub fn named_steps(&self) -> impl Iterator<Item = (StepId, &Step)> {
        self.steps().filter(|(_, step)| step.inline_in.is_none())
    }

    /// A route's target, as a workflow writes it.
    pub fn target_name(&self, target: Target) -> &str {
        match target {
            Target::Step(id) => &self[id].name,
            Target::End => "$end",
        }
    }

    pub fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| *input.name == name)
    }
}

impl std::ops::Index<StepId> for Workflow {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.index()]
    }
}

impl Input {
    /// What the input holds when it is not given, unless it must be.
    pub fn fallback(&self) -> Option<Value> {
        self.default.clone().or_else(|| (!self.required).then(|| self.kind.zero()))
    }
}
