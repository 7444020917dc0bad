//! The keys and values that could stand at a place in YAML. Completion lists them all, and hover
//! describes the one that is written.

use std::collections::BTreeMap;
use std::path::Path;

use tower_lsp_server::ls_types::CompletionItemKind as Icon;

use super::grammar::Slot;
use super::trail::Trail;
use super::view::View;
use super::{error_kinds, markdown};
use crate::cli::Disk;
use crate::diagnostic::wording;
use crate::ir::{
    Callee, Environment, Program, Provider, Server, Step, StepKind, TOOL_SEPARATOR, ToolSpec, Type,
    Workflow,
};
use crate::source::FileId;
use crate::{catalogue, environment};

#[derive(Clone)]
pub struct Offer {
    pub label: String,
    pub icon: Icon,
    pub detail: String,
    /// Markdown.
    pub documentation: String,
    /// What to write, if not the label.
    pub text: Option<String>,
}

/// A place in a YAML file.
pub struct YamlPosition<'a> {
    pub trail: Trail<'a>,
    pub slot: Slot,
    /// Absent while the file is too new to be a workflow.
    pub known: Option<(&'a Program, &'a Workflow)>,
    /// The file of the root workflow.
    root: Option<&'a Path>,
}

impl Offer {
    pub fn new(label: impl Into<String>, icon: Icon) -> Self {
        Self {
            label: label.into(),
            icon,
            detail: String::new(),
            documentation: String::new(),
            text: None,
        }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// Whether it is a step or a server, of which its declaration tells more.
    pub fn names_a_declaration(&self) -> bool {
        self.icon == Icon::FUNCTION || self.icon == Icon::MODULE
    }

    /// Whether it is a model or a kind of error, whose name goes on past `-` and `.`.
    pub fn is_dotted(&self) -> bool {
        self.icon == Icon::CONSTANT || self.icon == Icon::EVENT
    }

    pub fn documented(self, documentation: impl Into<String>) -> Self {
        Self { documentation: documentation.into(), ..self }
    }
}

impl<'a> YamlPosition<'a> {
    /// `top` and `host` are the role of the trail's file.
    pub fn new(trail: Trail<'a>, (top, host): &(Slot, FileId), view: Option<&'a View>) -> Self {
        let program = view.and_then(|view| view.analysis.program.as_ref());
        let known =
            program.and_then(|it| Some((it, it.workflows.iter().find(|it| it.file == *host)?)));
        Self { slot: top.follow(&trail), trail, known, root: view.map(|view| view.path(FileId(0))) }
    }

    /// The keys of a mapping here.
    pub fn keys(&self) -> Vec<Offer> {
        let free = match (self.slot.owner, self.slot.key, self.slot.depth) {
            ("WorkflowStep", "input_mapping", 0) => self.callee_inputs(),
            ("McpStep", "arguments", 0) => self.tool_arguments(),
            _ => None,
        };
        free.unwrap_or_else(|| {
            let keys = self.slot.keys(self.trail.node).into_iter();
            keys.map(|key| key_offer(key.name, "", key.is_required).documented(key.description))
                .collect()
        })
    }

    /// The names and words that a value here can be.
    pub fn values(&self) -> Vec<Offer> {
        if let Some(provider) = self.model_provider() {
            return model_offers(provider);
        }
        let Some((program, workflow)) = self.known else { return self.words() };
        let steps = workflow.named_steps().map(|(_, step)| step);
        let servers = program.runtime.servers.iter();
        match (self.slot.owner, self.slot.key, self.slot.depth) {
            ("Header", "entry_point", 0) => steps.map(step_offer).collect(),
            ("Route", "to", 0)
            | ("GateOption", "route", 0)
            | ("QuestionsStep", "abort_route", 0) => {
                let end = Offer::new("$end", Icon::KEYWORD).documented("Ends the workflow.");
                steps.map(step_offer).chain([end]).collect()
            }
            ("Route", "on_error", depth) => {
                let kinds = error_kinds::offers(program, workflow, &self.trail);
                kinds.into_iter().chain((depth == 0).then(error_kinds::any)).collect()
            }
            ("Parallel", "agents", 1) => steps
                .filter(|step| {
                    matches!(step.kind, StepKind::Model(_) | StepKind::Set(_) | StepKind::Tool(_))
                })
                .map(step_offer)
                .collect(),
            ("Execution" | "DefaultExecution", "profile", 0) => {
                self.environment_offers(|it| it.profiles.keys().collect())
            }
            ("SecretUse", "ref", 0) => self.environment_offers(|it| it.secrets.keys().collect()),
            ("McpStep", "server", 0) => servers.map(|server| server_offer(server, "")).collect(),
            ("McpStep", "tool", 0) => {
                self.server().map(|server| tool_offers(program, server, "")).unwrap_or_default()
            }
            ("Server", "tools", 1) => {
                let name = self.trail.levels.iter().rev().nth(2).and_then(|(_, name)| *name);
                locked(program, name.unwrap_or_default())
                    .map(|(tool, spec)| tool_offer(tool, Some(spec)))
                    .collect()
            }
            ("" | "ModelStep", "tools", 1) => {
                servers.flat_map(|server| qualified(program, server)).collect()
            }
            _ => self.words(),
        }
    }

    /// The provider that would serve a model that is named here, if this is a place for one.
    pub fn model_provider(&self) -> Option<Provider> {
        let levels_to_provider = match (self.slot.owner, self.slot.key, self.slot.depth) {
            ("Runtime", "default_model", 0) | ("ModelStep", "model", 0) => 0,
            ("Validator", "model", 0) => 1,
            _ => return None,
        };
        let (mapping, _) = self.trail.levels.iter().rev().nth(levels_to_provider)?;
        let written = mapping.get("provider").map(|it| it.get("name").unwrap_or(it));
        let inherited = self.known.map(|(program, _)| program.runtime.provider.name);
        Some(written.and_then(|name| name.text()?.parse().ok()).or(inherited).unwrap_or_default())
    }

    /// The `names` of all environments within reach, each with those that have it.
    fn environment_offers(&self, names: fn(&Environment) -> Vec<&String>) -> Vec<Offer> {
        let found = self.root.map(|root| environment::reachable(root, &Disk::default()));
        let environments = found.unwrap_or_default().environments;
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for environment in &environments {
            for name in names(environment) {
                owners.entry(name).or_default().push(&environment.name);
            }
        }
        let offer = |(name, owners): (&String, _)| {
            Offer::new(name, Icon::ENUM_MEMBER)
                .documented(format!("In {}.", wording::and_list(owners)))
        };
        owners.into_iter().map(offer).collect()
    }

    fn words(&self) -> Vec<Offer> {
        let is_provider = self.slot.is("Provider", self.trail.node);
        let offer = |(word, meaning): (&str, &str)| {
            let table = word.parse().ok().filter(|_| is_provider).map(markdown::capabilities);
            let documentation =
                markdown::paragraphs([meaning.to_owned(), table.unwrap_or_default()]);
            Offer::new(word, Icon::ENUM_MEMBER).documented(documentation)
        };
        self.slot.words(self.trail.node).into_iter().map(offer).collect()
    }

    fn server(&self) -> Option<&'a Server> {
        let name = self.trail.sibling("server")?.text()?;
        self.known?.0.runtime.servers.iter().find(|server| *server.name == name)
    }

    fn tool_arguments(&self) -> Option<Vec<Offer>> {
        let lock = self.known?.0.lock.as_ref()?;
        let schema =
            &lock.tool(&self.server()?.name, self.trail.sibling("tool")?.text()?)?.input_schema;
        let arguments = Type::of_json_schema(schema);
        let offers = arguments.as_object()?.members.iter().map(|(name, member)| {
            let description = markdown::prose(schema["properties"][name]["description"].as_str());
            key_offer(name, &markdown::brief(&member.ty), member.required).documented(description)
        });
        Some(offers.collect())
    }

    fn callee_inputs(&self) -> Option<Vec<Offer>> {
        let ((program, workflow), path) = (self.known?, self.trail.sibling("workflow")?.text()?);
        let callee = workflow.steps.iter().find_map(|step| match &step.kind {
            StepKind::Call(call) if call.written == path => Some(*call.callee),
            _ => None,
        });
        let Callee::Local(callee) = callee? else { return None };
        let offers = program[callee].inputs.iter().map(|input| {
            key_offer(&input.name, input.kind.name(), input.fallback().is_none())
                .documented(markdown::prose(input.description.as_deref()))
        });
        Some(offers.collect())
    }
}

fn key_offer(name: &str, ty: &str, is_required: bool) -> Offer {
    let detail = [ty, if is_required { "(required)" } else { "" }].join(" ");
    Offer::new(name, Icon::PROPERTY).detail(detail.trim())
}

/// The provider's models that are in service and not about to end, its default first.
fn model_offers(provider: Provider) -> Vec<Offer> {
    let can = provider.capabilities();
    let listed = can.vendor.into_iter().flat_map(catalogue::models);
    let mut models: Vec<_> =
        listed.filter(|it| it.ending().is_none() && it.price.is_some()).collect();
    models.sort_by_key(|model| Some(model.name) != can.default_model);
    let offer = |model: &catalogue::ModelInfo| {
        Offer::new(model.name, Icon::CONSTANT)
            .detail(model.summary())
            .documented(markdown::model(model))
    };
    models.into_iter().map(offer).collect()
}

fn step_offer(step: &Step) -> Offer {
    let description = markdown::prose(step.description.as_deref());
    Offer::new(&*step.name, Icon::FUNCTION).detail(step.kind.name()).documented(description)
}

fn server_offer(server: &Server, suffix: &str) -> Offer {
    let detail = format!("{} MCP server", server.transport.name());
    Offer::new(format!("{}{suffix}", *server.name), Icon::MODULE).detail(detail)
}

/// A server's tools as a model sees them. With none known, the start of such a name.
fn qualified(program: &Program, server: &Server) -> Vec<Offer> {
    let tools = tool_offers(program, server, &format!("{}{TOOL_SEPARATOR}", *server.name));
    if tools.is_empty() { vec![server_offer(server, TOOL_SEPARATOR)] } else { tools }
}

fn tool_offers(program: &Program, server: &Server, prefix: &str) -> Vec<Offer> {
    let names: Vec<&str> = match &server.filter {
        Some(filter) => filter.iter().map(|name| name.as_str()).collect(),
        None => locked(program, &server.name).map(|(name, _)| name.as_str()).collect(),
    };
    let spec = |name| program.lock.as_ref()?.tool(&server.name, name);
    names.into_iter().map(|name| tool_offer(&format!("{prefix}{name}"), spec(name))).collect()
}

fn tool_offer(label: &str, spec: Option<&ToolSpec>) -> Offer {
    let unlocked = || "Run `conductor mcp lock` to see its description and schema.".to_owned();
    Offer::new(label, Icon::METHOD)
        .detail("MCP tool")
        .documented(spec.map_or_else(unlocked, markdown::tool))
}

fn locked<'p>(
    program: &'p Program,
    server: &str,
) -> impl Iterator<Item = (&'p String, &'p ToolSpec)> + use<'p> {
    program
        .lock
        .as_ref()
        .and_then(|lock| lock.servers.get(server))
        .into_iter()
        .flat_map(|it| &it.tools)
}
