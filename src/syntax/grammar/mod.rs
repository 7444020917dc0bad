//! The whole grammar. A key's comment is its description in the schema and in the editor.

mod execution;
mod runtime;
mod step;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::value::*;
use crate::ir::{BudgetMode, CallMode, ContextMode, FailureMode, TrimStrategy, ValueKind};
pub use {execution::*, runtime::*, step::*};

/// A workflow: steps that call models, run scripts and ask people, and the routes between them.
#[derive(Deserialize, JsonSchema)]
pub struct Root {
    /// The workflow's name, first step, inputs and settings.
    pub workflow: Required<Header>,
    /// The steps, of every kind. Their order means nothing: routes lead from one to the next.
    pub agents: Required<List<Step>>,
    /// Groups of steps that run side by side.
    pub parallel: Optional<List<Parallel>>,
    /// Groups that run one step for each item of a list.
    pub for_each: Optional<List<ForEach>>,
    /// The tools of every model step that has no list of its own. An MCP tool is `SERVER__TOOL`.
    pub tools: Optional<List<Name>>,
    /// The workflow's result: a template for each field, rendered when it ends.
    pub output: Optional<Map<Text>>,
}

/// The workflow's name, first step, inputs and settings.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Header {
    /// The workflow's name, which templates read as `workflow.name`.
    pub name: Required<Text>,
    /// The step or group that runs first.
    pub entry_point: Required<Name>,
    /// What the workflow does, for its readers.
    pub description: Nullable<String>,
    /// The workflow's own version, as text.
    pub version: Nullable<String>,
    /// Any data. It is not used, so it is the place for YAML anchors.
    pub metadata: Optional<serde_json::Map<String, Value>>,
    /// Text that is put before every prompt. Not a template.
    pub instructions: Optional<List<Text>>,
    /// The inputs, which templates read as `workflow.input.NAME`.
    pub input: Optional<Map<Input>>,
    /// Which earlier outputs a step can read.
    pub context: Optional<Context>,
    /// Bounds on a run's steps, time and spending.
    pub limits: Optional<Limits>,
    /// Prices, and whether to show what a run cost.
    pub cost: Optional<Cost>,
    /// The profile and the restart mode of steps that set none.
    pub defaults: Nullable<Defaults>,
    /// Files to pack for containers and retained workspaces. A local run has no use for them.
    pub bundle: Nullable<Bundle>,
    /// The folder that a run's steps share. Only the root workflow may have this.
    pub workspace: Nullable<Workspace>,
    /// How `conductor mcp serve` offers the workflow as a tool. It has no effect on a run.
    pub mcp: Optional<Exposure>,
    /// Accepted for older workflows. Hooks have no effect.
    pub hooks: Nullable<Hooks>,
    /// The provider, the MCP servers and the defaults for model steps.
    pub runtime: Optional<Runtime>,
}

/// One input of the workflow.
#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// The input's type. A value from the command line is read as this.
    pub r#type: Required<ValueKind>,
    /// Whether it must be given, unless it has a `default`. Default: true. An optional input with no default is empty, zero or false.
    pub required: Optional<bool>,
    /// Its value when it is not given.
    pub default: Nullable<Data>,
    /// What the input is for.
    pub description: Nullable<String>,
}

/// How `conductor mcp serve` offers the workflow as a tool.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Exposure {
    /// Whether it is offered. Default: true.
    pub expose: Optional<bool>,
    /// Whether a call waits for the result, if it does not say. Default: `async`.
    pub mode: Optional<CallMode>,
    /// Tells the client that a run changes nothing. Default: false.
    pub read_only: Optional<bool>,
    /// Tells the client whether a run may delete or overwrite something.
    pub destructive: Optional<bool>,
    /// Tells the model how long a run takes.
    pub estimated_minutes: Nullable<Whole<1>>,
}

/// Which earlier outputs a step can read.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Context {
    /// Which outputs a step's own templates see. Routes and the result always see all. Default: `accumulate`.
    pub mode: Optional<ContextMode>,
    /// The size, in estimated tokens, above which stored outputs are trimmed for good.
    pub max_tokens: Nullable<Whole<0>>,
    /// How outputs are trimmed to `max_tokens`. Default: `drop_oldest`.
    pub trim_strategy: Nullable<TrimStrategy>,
}

/// Bounds on a run.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Limits {
    /// How many steps may run. Every step, group member and loop item counts. Default: 10.
    pub max_iterations: Optional<Whole<1, 500>>,
    /// The time for the whole run, waits and people's answers included.
    pub timeout_seconds: Nullable<Whole<1>>,
    /// What the run may spend on models, in US dollars.
    pub budget_usd: Nullable<Real<0>>,
    /// What happens when the budget is spent. Default: `audit`.
    pub budget_mode: Optional<BudgetMode>,
}

/// Prices, and whether to show what a run cost.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Cost {
    /// Whether to print tokens and cost when the run ends. Default: true.
    pub show_summary: Optional<bool>,
    /// Accepted for older workflows. It has no effect.
    pub show_per_agent: Optional<bool>,
    /// Prices by model name, which override the built-in ones.
    pub pricing: Optional<Map<Price>>,
}

/// A model's prices, in US dollars for a million tokens.
#[derive(Deserialize, JsonSchema)]
pub struct Price {
    /// For tokens sent to the model.
    pub input_per_mtok: Required<Real<0>>,
    /// For tokens that the model writes.
    pub output_per_mtok: Required<Real<0>>,
    /// For tokens read from the prompt cache. Default: `input_per_mtok`.
    pub cache_read_per_mtok: Optional<Real<0>>,
    /// For tokens written to the prompt cache. Default: `input_per_mtok`.
    pub cache_write_per_mtok: Optional<Real<0>>,
}

/// Accepted for older workflows. Hooks have no effect.
#[derive(Deserialize, JsonSchema)]
pub struct Hooks {
    /// It has no effect.
    #[serde(rename = "on_start")]
    pub _on_start: Nullable<String>,
    /// It has no effect.
    #[serde(rename = "on_complete")]
    pub _on_complete: Nullable<String>,
    /// It has no effect.
    #[serde(rename = "on_error")]
    pub _on_error: Nullable<String>,
}

/// Steps that run side by side. Read their results as `GROUP.outputs.STEP`.
#[derive(Deserialize, JsonSchema)]
pub struct Parallel {
    /// The name by which routes and templates know the group.
    pub name: Required<Name>,
    /// What the group does, for readers.
    pub description: Nullable<String>,
    /// The names of two or more model, set or mcp steps.
    pub agents: Required<List<Name>>,
    /// What a member's failure does. Default: `fail_fast`.
    pub failure_mode: Optional<FailureMode>,
    /// Where to go next: the first route that matches wins. With none, the workflow ends.
    pub routes: Optional<List<Route>>,
}

/// One step, run for each item of a list. Read its results as `GROUP.outputs`.
#[derive(Deserialize, JsonSchema)]
pub struct ForEach {
    /// The name by which routes and templates know the group.
    pub name: Required<Name>,
    /// Always `for_each`.
    #[serde(rename = "type")]
    pub _type: Required<ForEachType>,
    /// What the group does, for readers.
    pub description: Nullable<String>,
    /// The list, as a path and not a template: `STEP.output.FIELD` or `workflow.input.NAME`.
    pub source: Required<Name>,
    /// The name by which the step's templates read the item. Its position is `_index`.
    pub r#as: Required<Name>,
    /// The model, set, mcp or workflow step to run.
    pub agent: Required<Step>,
    /// How many items run at once. Default: 10.
    pub max_concurrent: Optional<Whole<1, 100>>,
    /// The most items that the list may have. A longer one fails the group before any item starts.
    pub max_items: Nullable<Whole<1, 1_000_000_000>>,
    /// A path inside the item. With it, `outputs` is a mapping from that key, and the step can read `_key`.
    pub key_by: Nullable<Name>,
    /// What an item's failure does. Default: `fail_fast`.
    pub failure_mode: Optional<FailureMode>,
    /// Where to go next: the first route that matches wins. With none, the workflow ends.
    pub routes: Optional<List<Route>>,
}

/// The type of a for_each group.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForEachType {
    /// One step, run for each item of a list.
    ForEach,
}
