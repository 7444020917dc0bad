//! Steps of every kind, and their parts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Execution, IdentifierScope, Plugins, Restart};
use crate::ir::{Backoff, ContextTier, Effort, FusionTier, Provider, RetryOn, Status, ValueKind};
use crate::syntax::value::*;
use crate::template::convert::OutputType;

/// The reader chooses the variant by the key `type`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Agent(ModelStep),
    Script(ScriptStep),
    Set(SetStep),
    Wait(WaitStep),
    HumanGate(GateStep),
    Questions(QuestionsStep),
    Workflow(WorkflowStep),
    Mcp(McpStep),
    Terminate(TerminateStep),
    Unknown(UnknownStep),
}

/// The keys that kinds of step have in common.
pub struct Common {
    pub name: Required<Name>,
    pub description: Nullable<String>,
    pub input: Optional<List<Name>>,
    pub routes: Optional<List<Route>>,
}

/// Declares a kind of step, with the common keys. Serde's `flatten` would lose their spans.
macro_rules! step {
    ($(#[$doc:meta])* $name:ident $(+ $routes:ident)? { $($(#[$key_doc:meta])* $key:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        pub struct $name {
            /// The name by which routes and templates know the step. Its result is `NAME.output`.
            name: Required<Name>,
            /// The kind of step. Default: `agent`.
            #[serde(rename = "type")]
            _type: Nullable<Unchecked>,
            /// What the step does, for readers.
            description: Nullable<String>,
            /// What its templates can read under `context.mode: explicit`: `workflow.input.NAME`, `STEP.output`, `STEP.output.FIELD` or `GROUP.outputs`. End with `?` what may be missing.
            input: Optional<List<Name>>,
            $($(#[$key_doc])* pub $key: $type,)*
            $(
                /// Where to go next: the first route that matches wins. With none, the workflow ends. Those with `on_error` are for when the step fails.
                $routes: Optional<List<Route>>,
            )?
        }

        impl $name {
            fn take_common(&mut self) -> Common {
                use std::mem::take;
                Common {
                    name: take(&mut self.name),
                    description: take(&mut self.description),
                    input: take(&mut self.input),
                    routes: Key(None$(.or(self.$routes.0.take()))?),
                }
            }
        }
    };
}

/// A value that has been read already.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline, with = "serde_json::Value")]
struct Unchecked;

impl Step {
    /// `None` for a kind that has neither key.
    pub fn take_execution(&mut self) -> Option<(Nullable<Execution>, Nullable<Restart>)> {
        match self {
            Self::Agent(ModelStep { execution, restart, .. })
            | Self::Script(ScriptStep { execution, restart, .. })
            | Self::Workflow(WorkflowStep { execution, restart, .. })
            | Self::Mcp(McpStep { execution, restart, .. }) => {
                Some((std::mem::take(execution), std::mem::take(restart)))
            }
            _ => None,
        }
    }

    pub fn take_common(&mut self) -> Common {
        match self {
            Self::Agent(step) => step.take_common(),
            Self::Script(step) => step.take_common(),
            Self::Set(step) => step.take_common(),
            Self::Wait(step) => step.take_common(),
            Self::HumanGate(step) => step.take_common(),
            Self::Questions(step) => step.take_common(),
            Self::Workflow(step) => step.take_common(),
            Self::Mcp(step) => step.take_common(),
            Self::Terminate(step) => step.take_common(),
            Self::Unknown(step) => step.take_common(),
        }
    }
}

step! {
    /// Calls a model.
    ModelStep + routes {
        /// What to ask the model. A template: the model sees only what it prints.
        prompt: Optional<Text>,
        /// The model's standing instructions. A template.
        system_prompt: Nullable<Text>,
        /// The provider for this step, instead of `runtime.provider`.
        provider: Nullable<Provider>,
        /// The model for this step, instead of `runtime.default_model`. A template.
        model: Nullable<Text>,
        /// The tools that the model may use; an MCP tool is `SERVER__TOOL`. `[]` allows none. Default: the top-level `tools`, or else all.
        tools: Nullable<List<Name>>,
        /// Limits the vendor's own tools to these classes: `read`, `write`, `network` and `shell`. MCP tools stay.
        builtin_tools: Nullable<List<crate::ir::Ability>>,
        /// The fields that the model must return. Without any, its reply is `output.result`.
        output: Nullable<Map<Field>>,
        /// Accepted for older workflows. It has no effect, but `raw` forbids `output`.
        output_mode: Nullable<OutputMode>,
        /// How hard the model thinks.
        reasoning: Nullable<Reasoning>,
        /// The size of the model's context window, or a template that gives it.
        context_tier: Nullable<OrTemplate<ContextTier>>,
        /// copilot: the tier of the model `fusion` or `auto`, or a template that gives it.
        fusion_tier: Nullable<OrTemplate<FusionTier>>,
        /// copilot: the tier of the model `auto`, such as `efficiency`, `balance` or `intelligence`. A template.
        auto_tier: Nullable<Text>,
        /// Seconds for the whole step, retries included.
        timeout_seconds: Nullable<Real<1>>,
        /// Seconds for one attempt's conversation.
        max_session_seconds: Nullable<Real<1>>,
        /// How many rounds of tool calls the model may make.
        max_agent_iterations: Nullable<Whole<1, 500>>,
        /// How to try again after a provider's error. Without it there are 3 attempts.
        retry: Nullable<Retry>,
        /// Steps with the same key and working directory continue one conversation. Not a template.
        session_key: Nullable<Text>,
        /// Lets the user discuss the output before the run goes on.
        dialog: Nullable<Dialog>,
        /// Has a model grade the output, and runs the step again if it falls short.
        validator: Nullable<Validator>,
        /// Settings for the aca provider's sandbox.
        sandbox: Nullable<Sandbox>,
        /// The step's skills, instead of the runtime's and of discovered ones.
        skills: Nullable<List<Name>>,
        /// The step's plugins, instead of the runtime's.
        plugins: Nullable<Plugins>,
        /// Where the step and its stdio servers run, relative to the workflow's file. A template. It is not a sandbox.
        working_dir: Nullable<Text>,
        /// claude-agent-sdk: another folder that its file tools may use, and whose `.claude/skills` load. A template.
        settings_dir: Nullable<Text>,
        /// Where the step runs, and its secrets.
        execution: Nullable<Execution>,
        /// What `resume` does if the step began and has no result.
        restart: Nullable<Restart>,
    }
}

step! {
    /// Runs a program. Its output has `stdout`, `stderr`, `exit_code`, and the keys of any JSON object that it prints.
    ScriptStep + routes {
        /// The program, which is started without a shell. A template.
        command: Required<Text>,
        /// The program's arguments. Each is a template.
        args: Optional<List<Text>>,
        /// Variables to add to the program's environment. Not templates.
        env: Optional<Map<Text>>,
        /// Where the program runs, relative to the folder in which `conductor` was started. A template.
        working_dir: Nullable<Text>,
        /// What the program reads on its standard input. A template.
        stdin: Nullable<Text>,
        /// Seconds after which the program is stopped and the step fails.
        timeout: Nullable<Whole<1>>,
        /// The fields of the JSON object that the program must print.
        output: Nullable<Map<Field>>,
        /// The kinds of error that the program may write to the file `$CONDUCTOR_ERROR_OUT`, so that `check` can hold routes to them.
        raises: Nullable<List<Name>>,
        /// Where the step runs, and its secrets.
        execution: Nullable<Execution>,
        /// What `resume` does if the step began and has no result.
        restart: Nullable<Restart>,
    }
}

step! {
    /// Computes a value from templates.
    SetStep + routes {
        /// A template whose text, read as YAML, is the step's output.
        value: Nullable<Text>,
        /// A template for each field of the step's output. They cannot read each other.
        values: Nullable<Map<Text>>,
        /// The type as which to read `value`. `string` keeps the text exactly. Default: `auto`.
        output_type: Nullable<OutputType>,
        /// The fields that the value must have.
        output: Nullable<Map<Field>>,
    }
}

step! {
    /// Pauses the run. Its output is `waited_seconds`.
    WaitStep + routes {
        /// Seconds, or text such as `500ms`, `30s`, `5m` or `1h`, up to 24 hours. A template.
        duration: Required<OrText<Real<0>>>,
        /// Why the run waits, to show to the user. A template.
        reason: Nullable<Text>,
    }
}

step! {
    /// Asks a person to choose. Its output has `selected` and `additional_input`.
    GateStep + routes {
        /// What to show above the options. A template.
        prompt: Required<Text>,
        /// The choices, each with its route. `--skip-gates` takes the first.
        options: Required<List<GateOption>>,
    }
}

step! {
    /// Asks a person a series of questions. Its output has `answers`, by question id, and `transcript`.
    QuestionsStep + routes {
        /// What to show before the first question. A template.
        prompt: Optional<Text>,
        /// The questions, unless `source` gives them.
        questions: Nullable<List<Question>>,
        /// A path to a list of questions, such as `STEP.output.FIELD`. Not a template.
        source: Nullable<Name>,
        /// Whether the user may go back, and review the answers. Default: true.
        allow_back: Nullable<bool>,
        /// Whether the user may skip a question. Default: true.
        allow_skip: Nullable<bool>,
        /// Whether the user may skip all remaining questions. Default: true.
        allow_skip_all: Nullable<bool>,
        /// Whether the user may abort. Default: false.
        allow_abort: Nullable<bool>,
        /// Where an abort leads. Default: `$end`.
        abort_route: Nullable<Name>,
    }
}

step! {
    /// Runs another workflow. Its output is that workflow's result.
    WorkflowStep + routes {
        /// The workflow's file, relative to this one. It runs with the root workflow's provider and servers.
        workflow: Required<Name>,
        /// A template for each of its inputs, read as JSON if it parses. Without this key, it gets this workflow's inputs.
        input_mapping: Nullable<Map<Text>>,
        /// The depth of calls at which this one fails. Default: 10.
        max_depth: Nullable<Whole<1, 10>>,
        /// Where the step runs, and its secrets.
        execution: Nullable<Execution>,
        /// What `resume` does if the step began and has no result.
        restart: Nullable<Restart>,
    }
}

step! {
    /// Calls one MCP tool, with no model. Its output has `is_error`, `content`, `structured`, and the keys of `structured`.
    McpStep + routes {
        /// The name of an entry in `runtime.mcp_servers`.
        server: Required<Name>,
        /// The server's own name for the tool.
        tool: Required<Name>,
        /// The tool's arguments. Every string in them is a template.
        arguments: Nullable<Map<Data>>,
        /// Seconds after which the call fails.
        timeout: Nullable<Real<0>>,
        /// The fields that its output must have.
        output: Nullable<Map<Field>>,
        /// Where the step runs, and its secrets.
        execution: Nullable<Execution>,
        /// What `resume` does if the step began and has no result.
        restart: Nullable<Restart>,
    }
}

step! {
    /// Ends the workflow, with success or failure.
    TerminateStep {
        /// How the workflow ends.
        status: Required<Status>,
        /// Why it ends. A template.
        reason: Required<Text>,
        /// The result, instead of the top-level `output`: a template for each field.
        output_template: Nullable<Map<Text>>,
    }
}

step! {
    /// A step whose `type` could not be read.
    UnknownStep + routes {}
}

/// A way out of a step or a group.
#[derive(Deserialize, JsonSchema)]
pub struct Route {
    /// The step or group to run next, or `$end`.
    pub to: Optional<Name>,
    /// When to take it: `"{{ output.score > 7 }}"`, or in bare form `score > 7`. Default: always.
    pub when: Nullable<Text>,
    /// Templates for fields to add to the result. Used only on a route to `$end`.
    pub output: Nullable<Map<Text>>,
    /// Takes the route when the step fails with this kind of error, one of a list, or with `true` any. Its `when` and `output` can read `error`.
    pub on_error: Optional<OnError>,
    /// On an error route, runs the step again in place of going `to` another.
    pub retry: Optional<RouteRetry>,
}

/// A list of kinds, `true`, or one kind.
pub type OnError = OrScalar<List<Name>, OrName<bool>>;

/// How an error route runs its step again.
#[derive(Deserialize, JsonSchema)]
pub struct RouteRetry {
    /// How many more times the step may run. Default: 3.
    pub max: Optional<Whole<1, 10>>,
    /// How the delay grows. Default: `exponential`.
    pub backoff: Optional<Backoff>,
    /// The first delay. Default: 5.
    pub initial_seconds: Optional<Real<0, 300>>,
    /// The share of a delay by which it may be longer or shorter. Default: 0.25.
    pub jitter: Optional<Real<0, 1>>,
}

/// One field of a step's output.
#[derive(Deserialize, JsonSchema)]
pub struct Field {
    /// The field's type.
    pub r#type: Required<ValueKind>,
    /// What the field means. A model is shown this.
    pub description: Nullable<Name>,
    /// For an array, what each item is.
    pub items: Nullable<Field>,
    /// For an object, its fields.
    pub properties: Nullable<Map<Field>>,
    /// The only values that a string, a number or a boolean may have.
    pub r#enum: Nullable<List<Data>>,
    /// A regular expression that must match somewhere in a string.
    pub pattern: Nullable<Name>,
    /// The fewest characters in a string.
    #[serde(rename = "minLength")]
    pub min_length: Nullable<Whole<0>>,
    /// The most characters in a string.
    #[serde(rename = "maxLength")]
    pub max_length: Nullable<Whole<0>>,
    /// The least that a number may be.
    pub minimum: Nullable<f64>,
    /// The most that a number may be.
    pub maximum: Nullable<f64>,
    /// Whether it must be present. Only a field inside `properties` may be left out. Default: true.
    pub required: Optional<bool>,
    /// Whether it may be null. Default: false.
    pub nullable: Optional<bool>,
}

/// Accepted for older workflows.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    /// The step declares no fields.
    Raw,
    /// The step may declare fields.
    Envelope,
}

/// How hard a model thinks.
#[derive(Deserialize, JsonSchema)]
pub struct Reasoning {
    /// A level, or a template that gives one.
    pub effort: Required<OrTemplate<Effort>>,
}

/// How to try again after a provider's error.
#[derive(Deserialize, JsonSchema)]
pub struct Retry {
    /// How many attempts to make in all. Default: 1, which is no retry.
    pub max_attempts: Optional<Whole<1, 10>>,
    /// How the delay grows. Default: `exponential`.
    pub backoff: Optional<Backoff>,
    /// The first delay. Default: 2.
    pub delay_seconds: Optional<Real<0, 300>>,
    /// The failures that are worth another attempt. Default: both kinds.
    pub retry_on: Optional<List<RetryOn>>,
    /// How often a reply that does not fit `output` is sent back for correction.
    pub max_parse_recovery_attempts: Nullable<Whole<0, 10>>,
}

/// Lets the user discuss a step's output.
#[derive(Deserialize, JsonSchema)]
pub struct Dialog {
    /// When to start a discussion, in words for a model to judge. Not a template.
    pub trigger_prompt: Required<Text>,
    /// How the model is to talk, added to its system prompt in each turn. Not a template.
    pub conversation_prompt: Nullable<Text>,
}

/// Has a model grade a step's output. It never fails the step.
#[derive(Deserialize, JsonSchema)]
pub struct Validator {
    /// What a good output is, in words for a model to judge. Not a template.
    pub criteria: Required<Text>,
    /// The model that grades. Default: the step's.
    pub model: Nullable<Text>,
    /// How often the step runs again after a bad grade. Default: 1.
    pub max_retries: Optional<Whole<0, 1>>,
}

/// Settings for the aca provider's sandbox.
#[derive(Deserialize, JsonSchema)]
pub struct Sandbox {
    /// What shares one sandbox, instead of the provider's setting.
    #[serde(rename = "identifier_scope")]
    pub _identifier_scope: Nullable<IdentifierScope>,
    /// The working directory inside the sandbox.
    #[serde(rename = "working_dir")]
    pub _working_dir: Nullable<String>,
}

/// One choice at a gate. Nothing in it is a template.
#[derive(Deserialize, JsonSchema)]
pub struct GateOption {
    /// What the user sees.
    pub label: Required<Text>,
    /// What `output.selected` then holds.
    pub value: Required<Text>,
    /// The step or group to run next, or `$end`.
    pub route: Required<Name>,
    /// Asks for text as well, which is then `output.additional_input.NAME`.
    pub prompt_for: Nullable<Name>,
    /// Whether that text may have several lines. Default: false.
    pub multiline: Optional<bool>,
}

/// One question.
#[derive(Deserialize, JsonSchema)]
pub struct Question {
    /// The question. A template.
    pub text: Required<Text>,
    /// Its key in `output.answers`. Default: `q1`, `q2` and so on.
    pub id: Nullable<Name>,
    /// More to show with it. A template.
    pub hint: Nullable<Text>,
    /// Answers to choose from. Each is a template.
    pub choices: Nullable<List<Text>>,
    /// The answer if the question is skipped. Not a template.
    pub default: Nullable<Text>,
    /// Whether the user may type an answer. Default: true.
    pub allow_free_text: Optional<bool>,
    /// Whether the user must answer, unless there is a `default`. Default: false.
    pub required: Optional<bool>,
    /// Whether a typed answer may have several lines. Default: true.
    pub multiline: Optional<bool>,
}
