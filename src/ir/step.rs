use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Bounded, Entries, Entry, ErrorAction, ErrorRoute, Execution, Fields, Model, Runtime, ServerId,
    TOOL_SEPARATOR, Template, TemplateList, TemplateRole, WorkflowId,
};
use crate::source::{Span, Spanned};
use crate::template::Text;
use crate::template::convert::OutputType;

/// An index into a workflow's steps.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct StepId(pub u32);

/// A step or a group.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub name: Spanned<String>,
    /// Its whole mapping.
    pub span: Span,
    pub description: Option<String>,
    /// Its `input` list, which applies only in explicit mode.
    pub input: Vec<InputEntry>,
    /// Where the key `input` is, if it is there.
    pub input_span: Option<Span>,
    /// Those for success. With none the workflow ends. Always empty on gates, terminate steps and inline steps.
    pub routes: Vec<Route>,
    /// Those with `on_error`, in order. Inside a group only retries are taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_routes: Vec<ErrorRoute>,
    /// The for_each group in which it is written. Nothing can name such a step.
    pub inline_in: Option<StepId>,
    pub kind: StepKind,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub execution: Execution,
    #[serde(skip)]
    pub gaps: StepGaps,
}

/// What lowering could not read of a step; see [`super::WorkflowGaps`].
#[derive(Clone, Copy, Debug, Default)]
pub struct StepGaps {
    /// Its output's shape is unknown. If even its kind is, it stands as a `set` with no values.
    pub output: bool,
    /// A route, a condition, an option or a member is missing.
    pub routes: bool,
    /// An entry is missing from `input` or `input_mapping`.
    pub input: bool,
    /// Its provider or its tools are placeholders.
    pub provider: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Model(Box<Model>),
    Script(Box<Script>),
    Set(Set),
    Wait(Wait),
    Gate(Gate),
    Questions(Box<Questions>),
    Call(Call),
    Tool(Box<ToolCall>),
    Terminate(Terminate),
    Parallel(Parallel),
    ForEach(Box<ForEach>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub to: Spanned<Target>,
    /// In Jinja or bare form.
    pub when: Option<Template>,
    pub output: Entries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Step(StepId),
    End,
}

/// A way to leave a step.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// The route at this index.
    Route(usize),
    /// The gate's option at this index.
    GateOption(usize),
    /// A questions step is aborted.
    Abort,
    /// The step has no routes, or is a terminate step.
    End,
    /// The step has failed, and the error route at this index leads on.
    Error(usize),
}

/// A dotted path that is not a template: a `source`, or an entry of `input`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DataPath {
    /// Spans the step's name, or `workflow.input`.
    pub root: Spanned<PathRoot>,
    /// The keys as a template would write them: `s.a` has `output`, with an empty span, then `a`.
    pub keys: Vec<Spanned<String>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PathRoot {
    Inputs,
    Step(StepId),
}

/// An entry of a step's `input`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InputEntry {
    pub path: DataPath,
    /// Whether it ends in `?`.
    pub optional: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub command: Template,
    pub args: Vec<Template>,
    pub env: IndexMap<String, Spanned<Text>>,
    pub working_dir: Option<Template>,
    pub stdin: Option<Template>,
    pub timeout_seconds: Option<Spanned<u64>>,
    pub output: Option<Fields>,
    /// The kinds of error that it says it raises. It may raise others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub raises: Vec<Spanned<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    pub value: SetValue,
    pub output: Option<Fields>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SetValue {
    One(Template, OutputType),
    Many(Entries),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// A number is held as its text.
    pub duration: Template,
    pub reason: Option<Template>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub prompt: Template,
    pub options: Vec<GateOption>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GateOption {
    pub label: Text,
    pub value: Spanned<Text>,
    pub route: Spanned<Target>,
    pub prompt_for: Option<Spanned<String>>,
    pub multiline: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Questions {
    pub prompt: Option<Template>,
    pub list: QuestionList,
    pub allow_back: bool,
    pub allow_skip: bool,
    pub allow_skip_all: bool,
    /// Where an abort leads, if it is allowed. Without `abort_route` it spans `allow_abort`.
    pub abort: Option<Spanned<Target>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionList {
    Written(Vec<Question>),
    Source(DataPath),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    /// `q1`, `q2`… unless written; then the span is empty.
    pub id: Spanned<String>,
    pub text: Template,
    pub hint: Option<Template>,
    pub choices: Vec<Template>,
    pub default: Option<Text>,
    pub allow_free_text: bool,
    pub required: bool,
    pub multiline: bool,
}

/// A step of `type: workflow`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub callee: Spanned<Callee>,
    /// The reference as it was written.
    pub written: String,
    /// Spans the key `input_mapping`. Without one, the child gets the parent's inputs.
    pub input_mapping: Option<Spanned<Entries>>,
    pub max_depth: Option<Bounded<1, 10>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Callee {
    Local(WorkflowId),
    /// A reference that has not been fetched.
    Registry,
}

/// A step of `type: mcp`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub server: Spanned<ServerId>,
    pub tool: Spanned<String>,
    pub arguments: Vec<(Spanned<String>, ToolArgument)>,
    /// The workflow's `runtime.working_dir`, in which a stdio server runs.
    pub working_dir: Option<Template>,
    pub timeout_seconds: Option<Spanned<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Fields>,
    /// Whether the keys of `structured` are fields of the output too. Not in the first release.
    #[serde(default)]
    pub merges_structured: bool,
    /// Whether an argument that the tool's schema gives no type is read as YAML. Likewise.
    #[serde(default)]
    pub reads_untyped: bool,
}

/// YAML data in which every string is a template.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolArgument {
    Template(Template),
    /// A number, a boolean or null.
    Scalar(Spanned<serde_json::Value>),
    List(Spanned<Vec<ToolArgument>>),
    Map(Spanned<Vec<(Spanned<String>, ToolArgument)>>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Terminate {
    pub status: Status,
    pub reason: Template,
    /// Replaces the workflow's `output`.
    pub output: Option<Entries>,
}

/// How a terminate step ends the workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The run succeeds.
    Success,
    /// The run prints its result and exits with 1.
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Parallel {
    /// Model, set and mcp steps.
    pub members: Vec<Spanned<StepId>>,
    pub failure_mode: FailureMode,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForEach {
    pub source: DataPath,
    /// The name given by `as`.
    pub variable: Spanned<String>,
    /// A model, set, mcp or workflow step.
    pub body: StepId,
    pub max_concurrent: Bounded<1, 100>,
    /// A longer list fails the group before any item starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_items: Option<Spanned<u32>>,
    /// A path inside the item; a leading loop variable has been dropped.
    pub key_by: Option<Spanned<Vec<Spanned<String>>>>,
    pub failure_mode: FailureMode,
}

/// What a failure inside a group does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureMode {
    /// The first failure fails the run.
    #[default]
    FailFast,
    /// All run; the group fails only if none succeeded.
    ContinueOnError,
    /// All run; the group fails if any failed.
    AllOrNothing,
}

impl StepId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Step {
    /// Every exit as written, in order, even routes after a catch-all. `End` has an empty span.
    pub fn exits(&self) -> impl Iterator<Item = (Exit, Spanned<Target>)> {
        // No `..` here or in `templates`: a new field must be placed before this compiles.
        let Self {
            name,
            span: _,
            description: _,
            input: _,
            input_span: _,
            routes,
            error_routes,
            inline_in: _,
            kind,
            execution: _,
            gaps,
        } = self;
        let abort = match kind {
            StepKind::Questions(questions) => questions.abort,
            StepKind::Model(_)
            | StepKind::Script(_)
            | StepKind::Set(_)
            | StepKind::Wait(_)
            | StepKind::Gate(_)
            | StepKind::Call(_)
            | StepKind::Tool(_)
            | StepKind::Terminate(_)
            | StepKind::Parallel(_)
            | StepKind::ForEach(_) => None,
        };
        let ends = routes.is_empty() && !gaps.routes && !matches!(kind, StepKind::Gate(_));
        let end = Spanned::new(Target::End, Span { end: name.span.start, ..name.span });
        let options = kind.gate_options().iter().enumerate();
        let errors = error_routes.iter().enumerate();
        (routes.iter().enumerate().map(|(at, route)| (Exit::Route(at), route.to)))
            .chain(options.map(|(at, option)| (Exit::GateOption(at), option.route)))
            .chain(ends.then_some((Exit::End, end)))
            .chain(abort.map(|target| (Exit::Abort, target)))
            .chain(errors.filter_map(|(at, route)| Some((Exit::Error(at), route.target()?))))
    }

    /// The `output` of the route behind an exit, which goes over the result if the workflow ends there.
    pub fn exit_output(&self, exit: Exit) -> &[Entry] {
        match exit {
            Exit::Route(at) => &self.routes[at].output,
            Exit::Error(at) => match &self.error_routes[at].action {
                ErrorAction::Leave { output, .. } => output,
                ErrorAction::Retry(_) => &[],
            },
            Exit::GateOption(_) | Exit::Abort | Exit::End => &[],
        }
    }

    /// The entries in the `output` of all its routes.
    pub fn route_outputs(&self) -> impl Iterator<Item = &Entry> {
        self.exits().flat_map(|(exit, _)| self.exit_output(exit))
    }

    /// The step's own templates, then those of its routes. A group's members have their own.
    pub fn templates(&self) -> impl Iterator<Item = (TemplateRole, &Template)> {
        self.kind.templates().chain(self.route_templates())
    }

    /// The templates of its routes and error routes.
    pub fn route_templates(&self) -> impl Iterator<Item = (TemplateRole, &Template)> {
        let Self {
            name: _,
            span: _,
            description: _,
            input: _,
            input_span: _,
            routes,
            error_routes,
            inline_in: _,
            kind: _,
            execution: _,
            gaps: _,
        } = self;
        let mut list = TemplateList::default();
        for Route { to: _, when, output } in routes {
            list.add(TemplateRole::Condition, when);
            list.add_entries(TemplateRole::Result, output);
        }
        for ErrorRoute { kinds: _, span: _, when, action } in error_routes {
            list.add(TemplateRole::Condition, when);
            if let ErrorAction::Leave { to: _, output } = action {
                list.add_entries(TemplateRole::Result, output);
            }
        }
        list.into_iter()
    }
}

impl StepKind {
    /// Its `type`, as a workflow spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Model(_) => "agent",
            Self::Script(_) => "script",
            Self::Set(_) => "set",
            Self::Wait(_) => "wait",
            Self::Gate(_) => "human_gate",
            Self::Questions(_) => "questions",
            Self::Call(_) => "workflow",
            Self::Tool(_) => "mcp",
            Self::Terminate(_) => "terminate",
            Self::Parallel(_) => "parallel",
            Self::ForEach(_) => "for_each",
        }
    }

    /// The outside thing that the step runs, for views: a label and its name.
    pub fn label(&self, runtime: &Runtime) -> Option<(&'static str, String)> {
        match self {
            Self::Script(script) => Some(("command", script.command.text.clone())),
            Self::Call(call) => Some(("workflow", call.written.clone())),
            Self::Tool(call) => {
                let server = runtime.servers.get(call.server.0 as usize);
                let server = server.map_or("", |server| &server.name);
                Some(("tool", format!("{server}{TOOL_SEPARATOR}{}", *call.tool)))
            }
            _ => None,
        }
    }

    /// What [`Exit::GateOption`] indexes. Empty for any step but a gate.
    pub fn gate_options(&self) -> &[GateOption] {
        if let Self::Gate(gate) = self { &gate.options } else { &[] }
    }

    /// The templates of the step itself, without those of its routes.
    pub fn templates(&self) -> impl Iterator<Item = (TemplateRole, &Template)> {
        use TemplateRole as Role;
        let mut list = TemplateList::default();
        match self {
            Self::Model(model) => model.list_templates(&mut list),
            Self::Script(script) => {
                let Script {
                    command,
                    args,
                    env: _,
                    working_dir,
                    stdin,
                    timeout_seconds: _,
                    output: _,
                    raises: _,
                } = &**script;
                list.add(Role::Command, [command]);
                list.add(Role::WorkingDir, working_dir);
                list.add(Role::Argument, args);
                list.add(Role::Stdin, stdin);
            }
            Self::Set(Set { value, output: _ }) => match value {
                SetValue::One(template, _) => list.add(Role::SetValue, [template]),
                SetValue::Many(entries) => list.add_entries(Role::SetValue, entries),
            },
            Self::Wait(Wait { duration, reason }) => {
                list.add(Role::Setting, [duration]);
                list.add(Role::Message, reason);
            }
            Self::Gate(Gate { prompt, options: _ }) => list.add(Role::Message, [prompt]),
            Self::Questions(questions) => questions.list_templates(&mut list),
            Self::Call(Call { callee: _, written: _, input_mapping, max_depth: _ }) => {
                list.add_entries(Role::MappedInput, input_mapping.iter().flat_map(|it| it.iter()));
            }
            Self::Tool(call) => {
                let ToolCall {
                    server: _,
                    tool: _,
                    arguments,
                    working_dir,
                    timeout_seconds: _,
                    output: _,
                    merges_structured: _,
                    reads_untyped: _,
                } = &**call;
                list.add(Role::WorkingDir, working_dir);
                arguments.iter().for_each(|(_, argument)| argument.list_templates(&mut list));
            }
            Self::Terminate(Terminate { status: _, reason, output }) => {
                list.add(Role::Message, [reason]);
                list.add_entries(Role::Result, output.iter().flatten());
            }
            Self::Parallel(Parallel { members: _, failure_mode: _ }) => {}
            Self::ForEach(group) => {
                let ForEach {
                    source: _,
                    variable: _,
                    body: _,
                    max_concurrent: _,
                    max_items: _,
                    key_by: _,
                    failure_mode: _,
                } = &**group;
            }
        }
        list.into_iter()
    }

    /// A group is read as `g.outputs`, and a step as `s.output`.
    pub fn is_group(&self) -> bool {
        matches!(self, Self::Parallel(_) | Self::ForEach(_))
    }

    /// The steps that a group runs.
    pub fn members(&self) -> Vec<StepId> {
        match self {
            Self::Parallel(group) => group.members.iter().map(|member| **member).collect(),
            Self::ForEach(group) => vec![group.body],
            _ => Vec::new(),
        }
    }
}

impl Questions {
    fn list_templates<'a>(&'a self, out: &mut TemplateList<'a>) {
        let Self { prompt, list, allow_back: _, allow_skip: _, allow_skip_all: _, abort: _ } = self;
        out.add(TemplateRole::Message, prompt);
        let QuestionList::Written(questions) = list else { return };
        for question in questions {
            let Question {
                id: _,
                text,
                hint,
                choices,
                default: _,
                allow_free_text: _,
                required: _,
                multiline: _,
            } = question;
            out.add(TemplateRole::Message, [text].into_iter().chain(hint).chain(choices));
        }
    }
}

impl ToolArgument {
    fn list_templates<'a>(&'a self, out: &mut TemplateList<'a>) {
        match self {
            Self::Template(template) => out.add(TemplateRole::ToolArgument, [template]),
            Self::Scalar(_) => {}
            Self::List(items) => items.iter().for_each(|item| item.list_templates(out)),
            Self::Map(entries) => entries.iter().for_each(|(_, item)| item.list_templates(out)),
        }
    }
}
