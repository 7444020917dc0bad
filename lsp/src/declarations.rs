//! The names that a workflow declares, as a tree.

use std::fmt;

use super::view::View;
use crate::ir::{
    Entry, Field, Fields, QuestionList, SetValue, Step, StepId, StepKind, Type, Workflow,
    WorkflowId,
};
use crate::source::{Span, Spanned};

/// Siblings of one kind share a namespace. With one name they are one thing, declared twice.
pub struct Declaration<'p> {
    pub name: &'p Spanned<String>,
    pub kind: Kind,
    /// All the text that belongs to it.
    pub extent: Span,
    /// A step's `type`, or a server's transport.
    pub variety: &'static str,
    /// Absent where only the checker can tell, and it has not run.
    pub ty: Option<Type>,
    pub description: Option<&'p str>,
    pub children: Vec<Declaration<'p>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Input,
    Server,
    Step,
    Group,
    Item,
    Field,
    Answer,
    Result,
}

/// For each of the view's workflows, what it declares at its top.
pub fn all(view: &View) -> Vec<Vec<Declaration<'_>>> {
    (0..view.workflows().len() as u32).map(|index| of(view, WorkflowId(index))).collect()
}

/// Each list of siblings in the tree.
pub fn families<'d, 'p>(tops: &'d [Vec<Declaration<'p>>]) -> Vec<&'d [Declaration<'p>]> {
    let mut families: Vec<&[Declaration]> = tops.iter().map(Vec::as_slice).collect();
    let mut next = 0;
    while let Some(family) = families.get(next).copied() {
        families.extend(family.iter().map(|it| it.children.as_slice()).filter(|it| !it.is_empty()));
        next += 1;
    }
    families
}

/// The declaration whose name is at `span`.
pub fn find<'d, 'p>(tops: &'d [Vec<Declaration<'p>>], span: Span) -> Option<&'d Declaration<'p>> {
    families(tops).into_iter().flatten().find(|declaration| declaration.name.span == span)
}

fn of(view: &View, id: WorkflowId) -> Vec<Declaration<'_>> {
    let Some(program) = &view.analysis.program else { return Vec::new() };
    let workflow = &program[id];
    let signature = view.analysis.inferred.workflows.get(id.0 as usize);
    let inputs = workflow.inputs.iter().map(|input| Declaration {
        ty: Some(Type::of_kind(input.kind)),
        description: input.description.as_deref(),
        ..Declaration::new(&input.name, Kind::Input)
    });
    let servers = program.runtime.servers.iter().filter(|_| id == WorkflowId::ROOT).map(|server| {
        Declaration {
            variety: server.transport.name(),
            ..Declaration::new(&server.name, Kind::Server)
        }
    });
    let types = signature.map_or(&[][..], |signature| &signature.steps);
    let steps = workflow.named_steps().map(|(id, _)| step(workflow, id, types));
    let endings = workflow.steps.iter().flat_map(|step| {
        let own =
            if let StepKind::Terminate(end) = &step.kind { end.output.as_deref() } else { None };
        step.route_outputs().chain(own.unwrap_or_default())
    });
    let result = signature.map(|signature| &signature.result);
    let results = workflow.output.iter().chain(endings).map(|it| entry(it, Kind::Result, result));
    inputs.chain(servers).chain(steps).chain(results).collect()
}

fn step<'p>(workflow: &'p Workflow, id: StepId, types: &[Type]) -> Declaration<'p> {
    let (Step { name, span, description, kind, .. }, ty) = (&workflow[id], types.get(id.index()));
    let declared = |output: &'p Option<Fields>| output.as_ref().map(fields).unwrap_or_default();
    let answer = |name: &'p Spanned<String>| Declaration {
        ty: Some(Type::String),
        ..Declaration::new(name, Kind::Answer)
    };
    let mut children = match kind {
        StepKind::Model(model) => declared(&model.output),
        StepKind::Script(script) => declared(&script.output),
        StepKind::Set(set) => {
            let values = if let SetValue::Many(values) = &set.value { &values[..] } else { &[] };
            let values = values.iter().map(|value| entry(value, Kind::Field, ty));
            declared(&set.output).into_iter().chain(values).collect()
        }
        StepKind::Gate(gate) => {
            gate.options.iter().filter_map(|it| it.prompt_for.as_ref()).map(answer).collect()
        }
        StepKind::Questions(questions) => match &questions.list {
            QuestionList::Written(list) => {
                list.iter().map(|question| answer(&question.id)).collect()
            }
            QuestionList::Source(_) => Vec::new(),
        },
        StepKind::ForEach(group) => {
            vec![Declaration::new(&group.variable, Kind::Item), step(workflow, group.body, types)]
        }
        _ => Vec::new(),
    };
    children.retain(|child| !child.name.span.is_empty());
    Declaration {
        name,
        kind: if kind.is_group() { Kind::Group } else { Kind::Step },
        extent: *span,
        variety: kind.name(),
        ty: ty.cloned(),
        description: description.as_deref(),
        children,
    }
}

fn fields(list: &Fields) -> Vec<Declaration<'_>> {
    fn inside(field: &Field) -> &Fields {
        field.items.as_deref().map_or(&field.properties, inside)
    }
    (list.iter())
        .map(|(name, field)| {
            let children = fields(inside(field));
            Declaration {
                extent: name.span.to(children.last().map_or(name.span, |last| last.extent)),
                ty: Some(Type::of_field(field)),
                description: field.description.as_deref(),
                children,
                ..Declaration::new(name, Kind::Field)
            }
        })
        .collect()
}

fn entry<'p>(entry: &'p Entry, kind: Kind, owner: Option<&Type>) -> Declaration<'p> {
    let member = owner.and_then(|owner| owner.as_object()?.members.get(&*entry.name));
    Declaration {
        extent: entry.name.span.to(entry.value.span),
        ty: member.map(|member| member.ty.clone()),
        ..Declaration::new(&entry.name, kind)
    }
}

impl<'p> Declaration<'p> {
    fn new(name: &'p Spanned<String>, kind: Kind) -> Self {
        Self {
            name,
            kind,
            extent: name.span,
            variety: "",
            ty: None,
            description: None,
            children: Vec::new(),
        }
    }
}

impl Kind {
    pub fn namespace(self) -> Self {
        if self == Self::Group { Self::Step } else { self }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input",
            Self::Server => "MCP server",
            Self::Step => "step",
            Self::Group => "group",
            Self::Item => "loop variable",
            Self::Field => "output field",
            Self::Answer => "answer",
            Self::Result => "result field",
        })
    }
}
