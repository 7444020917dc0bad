//! The steps that a policy is about.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::path::{Component, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Pattern, Patterns, Policy};
use crate::ir::{Program, Server, Step, StepId, StepKind, TOOL_SEPARATOR, ToolSpec, WorkflowId};
use crate::source::normalize;

/// A step of any workflow in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub workflow: WorkflowId,
    pub step: StepId,
}

/// A value for each step of a program.
#[derive(Clone)]
pub struct PerStep<T>(Vec<Vec<T>>);

/// An MCP tool that a step calls or may be offered.
#[derive(Clone, Copy)]
pub struct OfferedTool<'p> {
    pub server: &'p str,
    /// Absent for whatever tools the server has, where no list or lock names them.
    pub name: Option<&'p str>,
    /// As the lock has it.
    pub spec: Option<&'p ToolSpec>,
}

impl Policy {
    /// For each workflow, whether it passes the selector `workflows`.
    pub fn governed_workflows(&self, program: &Program) -> Vec<bool> {
        let Some(patterns) = &self.workflows else { return vec![true; program.workflows.len()] };
        let matcher = match self.root_folder {
            Some(_) => file_matcher(patterns.iter().map(String::as_str)),
            None => file_matcher(patterns.iter().filter_map(|pattern| in_any_folder(pattern))),
        };
        let folder = self.root_folder.clone().unwrap_or_default();
        let governs = |path: &PathBuf| {
            let path = normalize(&folder.join(path));
            let is_relative =
                |part: &Component| !matches!(part, Component::RootDir | Component::Prefix(_));
            let path = PathBuf::from_iter(path.components().filter(is_relative));
            // A pattern that cannot be read must not let a workflow off.
            matcher
                .as_ref()
                .ok()
                .is_none_or(|it| it.matched_path_or_any_parents(path, false).is_ignore())
        };
        program.workflows.iter().map(|workflow| governs(&workflow.path)).collect()
    }

    /// The steps of those workflows that pass the other selectors.
    pub fn selection(&self, program: &Program, governed: &[bool]) -> PerStep<bool> {
        PerStep::new(program, |place| {
            let step = &program[place];
            governed[place.workflow.0 as usize]
                && self.takes_name_and_kind(step)
                && passes(&self.tools, |it| {
                    program.tools_of(step).iter().any(|tool| tool.may_match(it))
                })
        })
    }

    pub fn takes_name_and_kind(&self, step: &Step) -> bool {
        passes(&self.steps, |it| it.matches(&step.name))
            && passes(&self.kinds, |it| it.matches(step.kind.name()))
    }
}

fn passes(selector: &Option<Patterns>, test: impl Fn(&Pattern) -> bool) -> bool {
    selector.as_ref().is_none_or(|list| list.iter().any(|pattern| test(pattern)))
}

/// Patterns as in `.gitignore`, for relative paths.
pub fn file_matcher<'a>(
    patterns: impl IntoIterator<Item = &'a str>,
) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    for pattern in patterns {
        let anchored = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/'));
        builder.add_line(None, anchored.unwrap_or(pattern))?;
    }
    builder.build()
}

/// A pattern for every file that `pattern` could mean, wherever it lies.
fn in_any_folder(pattern: &str) -> Option<&str> {
    let last = pattern.rsplit('/').next().filter(|last| last.contains('.'));
    (!pattern.starts_with('!')).then(|| last.unwrap_or("*"))
}

impl Program {
    pub fn places(&self) -> impl Iterator<Item = (Place, &Step)> {
        (0..).map(WorkflowId).zip(&self.workflows).flat_map(|(id, workflow)| {
            workflow.steps().map(move |(step, it)| (Place { workflow: id, step }, it))
        })
    }

    /// Whether the step may be offered tools that [`Self::tools_of`] leaves out, since a plugin,
    /// a server or a list could not be read.
    pub fn has_unknown_tools(&self, step: &Step) -> bool {
        let StepKind::Model(model) = &step.kind else { return false };
        let has_servers = self.runtime.server_gap || !self.runtime.servers.is_empty();
        !model.plugins.is_empty() && model.plugin_uses.is_empty()
            || self.runtime.server_gap && !model.tools.is_none()
            || step.gaps.provider && has_servers
    }

    pub fn tools_of<'p>(&'p self, step: &'p Step) -> Vec<OfferedTool<'p>> {
        let locked = |server: &Server| self.lock.as_ref()?.servers.get(&*server.name);
        let tool = |server: &'p Server, name: Option<&'p str>| OfferedTool {
            server: &server.name,
            name,
            spec: name.and_then(|name| locked(server)?.tools.get(name)),
        };
        let model = match &step.kind {
            StepKind::Model(model) => model,
            StepKind::Tool(call) => {
                let server = self.runtime.servers.get(call.server.0 as usize);
                return Vec::from_iter(server.map(|server| tool(server, Some(&call.tool))));
            }
            _ => return Vec::new(),
        };
        let mut tools = Vec::new();
        for (_, server) in self.servers_of(model) {
            let names =
                (model.tools.listed_for(server, model.provider.name, &self.runtime.servers))
                    .or_else(|| {
                        Some(server.filter.as_ref()?.iter().map(|it| it.as_str()).collect())
                    })
                    .or_else(|| Some(locked(server)?.tools.keys().map(String::as_str).collect()));
            let Some(names) = names else {
                tools.push(tool(server, None));
                continue;
            };
            let offered = names.into_iter().filter(|name| server.offers(name));
            let offered = offered.map(|name| tool(server, Some(name)));
            tools.extend(offered.filter(|it| it.spec.is_some() || locked(server).is_none()));
        }
        tools
    }
}

impl OfferedTool<'_> {
    /// Whether it is, or may be, a tool that `pattern` names.
    pub fn may_match(&self, pattern: &Pattern) -> bool {
        match self.name {
            Some(_) => pattern.matches(&self.to_string()),
            None => pattern.matches_some_from(&[self.server, TOOL_SEPARATOR].concat()),
        }
    }

    /// Whether `pattern` names it for sure.
    pub fn must_match(&self, pattern: &Pattern) -> bool {
        match self.name {
            Some(_) => pattern.matches(&self.to_string()),
            None => pattern.matches_all_from(&[self.server, TOOL_SEPARATOR].concat()),
        }
    }
}

impl fmt::Display for OfferedTool<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{TOOL_SEPARATOR}{}", self.server, self.name.unwrap_or("*"))
    }
}

impl Place {
    /// Another step of the same workflow.
    pub fn with(self, step: StepId) -> Self {
        Self { step, ..self }
    }
}

impl Index<Place> for Program {
    type Output = Step;

    fn index(&self, place: Place) -> &Step {
        &self[place.workflow][place.step]
    }
}

impl<T> PerStep<T> {
    pub fn new(program: &Program, mut value: impl FnMut(Place) -> T) -> Self {
        let workflows = (0..).map(WorkflowId).zip(&program.workflows).map(|(workflow, it)| {
            (0..it.steps.len() as u32)
                .map(|at| value(Place { workflow, step: StepId(at) }))
                .collect()
        });
        Self(workflows.collect())
    }
}

impl<T> Index<Place> for PerStep<T> {
    type Output = T;

    fn index(&self, place: Place) -> &T {
        &self.0[place.workflow.0 as usize][place.step.index()]
    }
}

impl<T> IndexMut<Place> for PerStep<T> {
    fn index_mut(&mut self, place: Place) -> &mut T {
        &mut self.0[place.workflow.0 as usize][place.step.index()]
    }
}
