//! What is drawn, apart from the language that it is drawn in.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::Analysis;
use crate::cli::{disk, render};
use crate::diagnostic::{Diagnostic, Level};
use crate::ir::{
    Chosen, ErrorRoute, Exit, Program, Route, Status, Step, StepId, StepKind, Target, Workflow,
};
use crate::source::{FileId, Sources, Span};

/// Characters in a line of a label, and lines in a condition.
const WIDTH: usize = 40;
const CONDITION_LINES: usize = 6;

/// No id holds a user's text, so only labels need escaping.
#[derive(Default)]
pub struct Diagram {
    pub nodes: Vec<Node>,
    /// Each group, with the members that are drawn in its frame.
    pub frames: Vec<Vec<Node>>,
    pub edges: Vec<Edge>,
}

pub struct Node {
    pub id: String,
    pub lines: Vec<String>,
    pub shape: Shape,
    /// That of its worst finding.
    pub level: Level,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Terminal,
    Model,
    Plain,
    Person,
    Call,
    Group,
    Note,
}

pub struct Edge {
    pub from: String,
    pub to: String,
    pub lines: Vec<String>,
    /// From a group to a member, rather than a route.
    pub membership: bool,
}

const START: &str = "start";
/// `end` is a keyword in Mermaid.
const END: &str = "finish";

impl Diagram {
    pub fn of(program: &Program, analysis: &Analysis) -> Self {
        let workflow = program.root();
        let mut diagram = Self::default();
        diagram.nodes.push(Node::new(START, START, Shape::Terminal));
        diagram.add_edges(workflow);

        let mut findings = findings_by_step(workflow, analysis);
        let mut nodes: BTreeMap<StepId, Node> = (workflow.steps())
            .map(|(id, step)| {
                let (shape, kind) = describe(step, program, &analysis.sources);
                let mut node = Node::new(&name(id), &step.name, shape);
                node.lines.push(clipped(&kind));
                (id, node.marked(findings.remove(&Some(id)).unwrap_or_default()))
            })
            .collect();
        for (id, step) in workflow.steps().filter(|(_, step)| step.kind.is_group()) {
            let inside = [id].into_iter().chain(step.kind.members());
            diagram.frames.push(inside.filter_map(|id| nodes.remove(&id)).collect());
        }
        diagram.nodes.extend(nodes.into_values());
        if diagram.edges.iter().any(|edge| edge.to == END) {
            diagram.nodes.push(Node::new(END, "$end", Shape::Terminal));
        }
        let elsewhere = findings.remove(&None);
        diagram.nodes.extend(
            elsewhere
                .map(|found| Node::new("rest", "outside the steps", Shape::Note).marked(found)),
        );
        diagram
    }

    pub fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().chain(self.frames.iter().flatten())
    }

    fn add_edges(&mut self, workflow: &Workflow) {
        if !workflow.gaps.entry {
            self.edges.push(Edge::route(START, Target::Step(*workflow.entry), ""));
        }
        let mut ends = Vec::new();
        for (id, step) in workflow.steps() {
            let from = name(id);
            for (exit, to) in step.exits() {
                let text = match exit {
                    Exit::Route(at) => {
                        &numbered(at, step.routes.len(), route_label(&step.routes[..=at]))
                    }
                    Exit::GateOption(at) => &step.kind.gate_options()[at].label.0,
                    Exit::Abort => "abort",
                    Exit::Error(at) => &error_label(&step.error_routes, at),
                    Exit::End => {
                        // A terminate step is drawn as an end of its own.
                        let is_terminate = matches!(step.kind, StepKind::Terminate(_));
                        ends.extend((!is_terminate).then(|| from.clone()));
                        continue;
                    }
                };
                self.edges.push(Edge::route(&from, *to, text));
            }
            for at in
                (0..step.error_routes.len()).filter(|&at| step.error_routes[at].retry().is_some())
            {
                self.edges.push(Edge::route(
                    &from,
                    Target::Step(id),
                    &error_label(&step.error_routes, at),
                ));
            }
            let to_member =
                |member| Edge { membership: true, ..Edge::route(&from, Target::Step(member), "") };
            self.edges.extend(step.kind.members().into_iter().map(to_member));
        }

        // A step without routes ends the workflow, unless it only ever runs in a group.
        let reached = |membership: bool| -> BTreeSet<&String> {
            let edges = self
                .edges
                .iter()
                .filter(|edge| edge.membership == membership && edge.from != edge.to);
            edges.map(|edge| &edge.to).collect()
        };
        let (routed, grouped) = (reached(false), reached(true));
        ends.retain(|from| routed.contains(from) || !grouped.contains(from));
        self.edges.extend(ends.iter().map(|from| Edge::route(from, Target::End, "")));
    }
}

fn error_label(routes: &[ErrorRoute], at: usize) -> String {
    let when = routes[at].when.as_ref().map(|when| without_braces(&when.text));
    numbered(at, routes.len(), &routes[at].describe_with(when))
}

/// Among several routes the first that holds is taken, and a drawing does not keep their order.
fn numbered(at: usize, routes: usize, label: &str) -> String {
    match routes {
        1 => label.to_owned(),
        _ => format!("({}) {label}", at + 1),
    }
}

/// The label of the last of these routes.
fn route_label(routes: &[Route]) -> &str {
    match routes.last().and_then(|route| route.when.as_ref()) {
        Some(when) => without_braces(&when.text),
        None if routes.iter().any(|route| route.when.is_some()) => "otherwise",
        None => "",
    }
}

fn name(step: StepId) -> String {
    format!("s{}", step.0)
}

/// A step's shape, and the line under its name.
fn describe(step: &Step, program: &Program, sources: &Sources) -> (Shape, String) {
    let label = || step.kind.label(&program.runtime).map(|(_, text)| text);
    let (shape, detail) = match &step.kind {
        StepKind::Model(model) => {
            let own = matches!(model.provider.chosen, Chosen::InStep(_));
            (Shape::Model, own.then(|| model.provider.name.to_string()))
        }
        // A command line is too long for a node.
        StepKind::Script(_) => (Shape::Plain, None),
        StepKind::Gate(_) | StepKind::Questions(_) => (Shape::Person, None),
        StepKind::Call(_) => (Shape::Call, label()),
        StepKind::Terminate(end) => (
            Shape::Terminal,
            Some(if end.status == Status::Failed { "failed" } else { "success" }.into()),
        ),
        StepKind::Parallel(_) => (Shape::Group, None),
        StepKind::ForEach(group) => {
            (Shape::Group, Some(sources.slice(group.source.span).to_owned()))
        }
        _ => (Shape::Plain, label()),
    };
    let kind = step.kind.name();
    (shape, detail.map_or_else(|| kind.to_owned(), |detail| format!("{kind}: {detail}")))
}

/// Each finding under the steps that hold it, or that name the file which holds it; else under `None`.
pub fn findings_by_step<'a>(
    workflow: &Workflow,
    analysis: &'a Analysis,
) -> BTreeMap<Option<StepId>, Vec<&'a Diagnostic>> {
    let files: BTreeMap<_, FileId> =
        analysis.sources.iter().map(|(id, file)| (disk::real_path(&file.path), id)).collect();
    let mut named_at: BTreeMap<FileId, Vec<Span>> = BTreeMap::new();
    for (link, path) in &analysis.links {
        if let Some(&file) =
            files.get(&disk::real_path(path)).filter(|&&file| file != workflow.file)
        {
            named_at.entry(file).or_default().push(*link);
        }
    }
    let holder = |span: Span| {
        let holders = workflow.steps().filter(|(_, step)| {
            step.span.file == span.file && step.span.range().contains(&(span.start as usize))
        });
        holders.min_by_key(|(_, step)| step.span.range().len()).map(|(id, _)| id)
    };

    let mut findings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for found in &analysis.diagnostics {
        let (mut steps, mut seen, mut places) =
            (BTreeSet::new(), BTreeSet::new(), vec![found.span]);
        while let Some(place) = places.pop() {
            match holder(place) {
                Some(step) => drop(steps.insert(Some(step))),
                None if seen.insert(place.file) => {
                    places.extend(named_at.get(&place.file).into_iter().flatten())
                }
                None => {}
            }
        }
        steps.extend(steps.is_empty().then_some(None));
        steps.into_iter().for_each(|step| findings.entry(step).or_default().push(found));
    }
    findings
}

impl Node {
    fn new(id: &str, title: &str, shape: Shape) -> Self {
        Self { id: id.to_owned(), lines: vec![clipped(title)], shape, level: Level::Off }
    }

    fn marked(mut self, findings: Vec<&Diagnostic>) -> Self {
        let rules: BTreeSet<_> =
            findings.iter().map(|found| (found.level.name(), found.rule.name)).collect();
        self.lines.extend(rules.into_iter().map(|(level, rule)| format!("{level}: {rule}")));
        self.level = findings.iter().map(|found| found.level).max().unwrap_or(Level::Off);
        self
    }
}

impl Edge {
    fn route(from: &str, to: Target, text: &str) -> Self {
        let to = match to {
            Target::Step(step) => name(step),
            Target::End => END.to_owned(),
        };
        Self { from: from.to_owned(), to, lines: wrapped(text), membership: false }
    }
}

/// The fill and the outline of a node with findings.
pub fn colours(level: Level) -> Option<(&'static str, &'static str)> {
    match level {
        Level::Off => None,
        Level::Warning => Some(("#fff3cd", "#b8860b")),
        Level::Error => Some(("#ffdcdc", "#c62828")),
    }
}

fn without_braces(condition: &str) -> &str {
    let inner = condition.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
    inner.filter(|inner| !inner.contains("}}")).unwrap_or(condition)
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    if lines.len() > CONDITION_LINES {
        lines.truncate(CONDITION_LINES);
        lines[CONDITION_LINES - 1].push_str(" …");
    }
    lines.iter().map(|line| clipped(line)).collect()
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(2 * WIDTH) {
        Some((end, _)) => render::one_line(&text[..end]) + "…",
        None => render::one_line(text),
    }
}
