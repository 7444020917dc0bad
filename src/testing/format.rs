//! The grammar of `NAME.test.yaml`. A key's comment is its description in the schema.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map as JsonMap, Value};

use crate::syntax::{
    Data, Either, Entry, List, Map, Optional, OrMapping, OrText, Required, Structure,
};

pub const VERSION: u32 = 1;

/// Cases that try a workflow with scripted results in place of models, programs and people.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "Conductor test", deny_unknown_fields)]
pub struct TestFile {
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    pub version: Required<u32>,
    /// The workflow, relative to this file. Default: this file's name without `.test`.
    pub workflow: Optional<String>,
    /// Inputs for every case that does not give its own.
    pub inputs: Optional<Map<Data>>,
    /// Variables for every case that does not give its own.
    pub variables: Optional<Map<String>>,
    /// Results for every case that does not give its own. A case need not use them.
    pub steps: Optional<Map<Results>>,
    /// The runs to try.
    pub cases: Required<List<Case>>,
}

/// One run of the workflow.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    pub name: Required<String>,
    /// The workflow's inputs, as values of their declared types.
    pub inputs: Optional<Map<Data>>,
    /// Values for `${NAME}`. The environment is not read.
    pub variables: Optional<Map<String>>,
    /// By step name, a result, or a list with one for each time that the step runs. The last one repeats.
    pub steps: Optional<Map<Results>>,
    /// How many more iterations are granted, for each time that `max_iterations` is reached. Default: none.
    pub extra_iterations: Optional<List<u32>>,
    /// What must be true of the run. Without `failure`, it must succeed.
    pub expect: Optional<Expectation>,
}

/// One result or several.
pub type Results = OrText<OrMapping<List<OrText<StepResult>>, StepResult>>;

/// What a step gives. Text alone is short for `reply`, `stdout`, `text` or `choose`, as suits the step.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct StepResult {
    /// The text of a model step that declares no `output`.
    pub reply: Optional<String>,
    /// A model's fields, the JSON that a script prints, a tool's structured content, or a sub-workflow's result.
    pub output: Optional<Map<Data>>,
    /// What a script prints.
    pub stdout: Optional<String>,
    /// What a script prints to stderr.
    pub stderr: Optional<String>,
    /// A script's exit code. Default: 0.
    pub exit_code: Optional<i32>,
    /// A tool's text, or what is typed for a gate option's `prompt_for`.
    pub text: Optional<String>,
    /// Whether a tool marks its result as an error.
    pub is_error: Optional<bool>,
    /// The `value` of the gate's option that is chosen.
    pub choose: Optional<String>,
    /// The answers to a questions step, by id. Other questions are skipped.
    pub answers: Optional<Map<String>>,
    /// Whether the questions are aborted once `answers` has no more to say.
    pub abort: Optional<bool>,
    /// Results for the steps of a sub-workflow.
    pub steps: Optional<Map<Results>>,
    /// The step fails with this message.
    pub fail: Optional<String>,
    /// The step fails with this kind of error, as its error routes see it.
    pub kind: Optional<String>,
    /// The `details` of that error.
    pub details: Optional<Map<Data>>,
    /// Whether to really ask the model, run the script, call the tool or wait.
    pub real: Optional<bool>,
}

/// What must be true of a run.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Expectation {
    /// Every step and group that the workflow starts, in order, without what runs inside them.
    pub path: Optional<List<String>>,
    /// Steps and groups that the path holds in this order, with any others around them.
    pub path_contains: Optional<List<String>>,
    /// Fields of the workflow's result. Others are not compared.
    pub output: Optional<Map<Data>>,
    /// Parts of those fields: some of a text, some keys of a mapping, some items of a list.
    pub output_contains: Optional<Map<Data>>,
    /// The run must fail, with this text in its message, or as its kind or the name of its rule.
    pub failure: Optional<String>,
    /// By step name, text that its prompt, command line or arguments must hold at least once.
    pub sent: Optional<Map<Texts>>,
    /// By step name, text that they must never hold.
    pub not_sent: Optional<Map<Texts>>,
    /// By step name, how many times it runs. `CALL/STEP` names a step of a sub-workflow.
    pub calls: Optional<Map<Count>>,
}

/// One text or several.
pub type Texts = OrText<List<String>>;

/// An exact number, or bounds.
pub type Count = OrMapping<u32, Bounds>;

/// How many times a step may run.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Bounds {
    /// Default: 0.
    pub at_least: Optional<u32>,
    /// Default: no limit.
    pub at_most: Optional<u32>,
}

/// The entries of a mapping, with their values. A file with an unread value is never run.
pub fn entries<T>(map: Option<&Map<T>>) -> impl Iterator<Item = (&str, &Entry<T>, &T)> {
    let all = map.into_iter().flat_map(|map| &map.0);
    all.filter_map(|(name, entry)| Some((name.as_str(), entry, entry.value.as_ref()?)))
}

pub fn object(map: &Map<Data>) -> JsonMap<String, Value> {
    entries(Some(map)).map(|(name, _, data)| (name.to_owned(), json(data))).collect()
}

pub fn json(data: &Data) -> Value {
    match data {
        Either::Special(text) => text.text.as_str().into(),
        Either::Usual(Structure::Scalar(value)) => value.clone(),
        Either::Usual(Structure::Map(map)) => object(map).into(),
        Either::Usual(Structure::List(items)) => {
            items.iter().flat_map(|item| &item.value).map(json).collect()
        }
    }
}
