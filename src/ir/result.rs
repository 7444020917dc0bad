//! Which entries of a workflow's result are text. The checker and the interpreter both ask here.

use std::collections::HashSet;

use super::scope::{OUTPUT, Scope, WORKFLOW};
use super::{
    Callee, Entry, Field, Fields, Program, SetValue, StepId, StepKind, Template, ValueKind,
    Workflow, WorkflowId,
};
use crate::template::convert::OutputType;
use crate::template::tree::{Expr, ExprKind, Literal, Node};

impl Workflow {
    /// Whether this entry of the result is a lone read of a value declared `string`, so that its
    /// text must not become a number. `last` is the step whose route holds the entry, if one does.
    pub fn result_is_text(
        &self,
        program: &Program,
        entry: &Template,
        last: Option<StepId>,
    ) -> bool {
        TextReads { program, seen: HashSet::new() }.template(self, entry, last)
    }

    /// The same for an entry that has been parsed.
    pub fn parsed_result_is_text(
        &self,
        program: &Program,
        nodes: &[Node],
        scope: Scope,
        last: Option<StepId>,
    ) -> bool {
        TextReads { program, seen: HashSet::new() }.nodes(self, nodes, scope, last)
    }

    /// Every template that can give an entry of the result, with the step that holds it.
    pub fn result_entries(&self) -> impl Iterator<Item = (&Entry, Option<StepId>)> {
        let of_steps = self.steps().flat_map(|(id, step)| {
            let own =
                if let StepKind::Terminate(end) = &step.kind { end.output.as_ref() } else { None };
            step.route_outputs()
                .chain(own.into_iter().flatten())
                .map(move |entry| (entry, Some(id)))
        });
        self.output.iter().map(|entry| (entry, None)).chain(of_steps)
    }
}

/// A key in a path such as `a.b[0]`; `None` is an index.
type Key<'a> = Option<&'a str>;

struct TextReads<'p> {
    program: &'p Program,
    /// The sub-workflows' entries that have been followed, so that recursion ends.
    seen: HashSet<(WorkflowId, String)>,
}

impl TextReads<'_> {
    fn template(&mut self, workflow: &Workflow, template: &Template, last: Option<StepId>) -> bool {
        let nodes = crate::template::parse(&template.text);
        nodes.is_ok_and(|nodes| self.nodes(workflow, &nodes, template.scope, last))
    }

    fn nodes(
        &mut self,
        workflow: &Workflow,
        nodes: &[Node],
        scope: Scope,
        last: Option<StepId>,
    ) -> bool {
        let mut printed = nodes
            .iter()
            .filter(|node| !matches!(node, Node::Text(text, _) if text.trim().is_empty()));
        let (Some(Node::Print(read)), None) = (printed.next(), printed.next()) else {
            return false;
        };
        let Some((root, keys)) = path(read) else { return false };

        let own = last.filter(|_| scope.is_route() && root == OUTPUT);
        let named = workflow.named_steps().find(|(_, step)| *step.name == root).map(|(id, _)| id);
        match (own, named, &keys[..]) {
            (Some(step), _, keys) | (_, Some(step), [Some(OUTPUT), keys @ ..]) => {
                self.output(workflow, step, keys)
            }
            (_, Some(group), keys) => {
                workflow[group].kind.is_group() && self.output(workflow, group, keys)
            }
            (_, _, [Some("input"), Some(name)]) if root == WORKFLOW => {
                workflow.input(name).is_some_and(|input| input.kind == ValueKind::String)
            }
            _ => false,
        }
    }

    /// Follows `keys` into a step's output, or into the whole of a group.
    fn output(&mut self, workflow: &Workflow, step: StepId, keys: &[Key]) -> bool {
        let declares =
            |fields: &Option<Fields>| fields.as_ref().is_some_and(|fields| in_fields(fields, keys));
        match (&workflow[step].kind, keys) {
            (StepKind::Model(model), _) => declares(&model.output),
            (StepKind::Script(script), _) => declares(&script.output),
            (StepKind::Set(set), []) => matches!(set.value, SetValue::One(_, OutputType::String)),
            (StepKind::Set(set), _) => declares(&set.output),
            (StepKind::Call(call), [Some(name)]) => {
                matches!(*call.callee, Callee::Local(callee) if self.child_entry(callee, name))
            }
            (StepKind::Parallel(group), [Some("outputs"), Some(name), keys @ ..]) => {
                let member = group.members.iter().find(|member| *workflow[***member].name == *name);
                member.is_some_and(|member| self.output(workflow, **member, keys))
            }
            (StepKind::ForEach(group), [Some("outputs"), _, keys @ ..]) => {
                self.output(workflow, group.body, keys)
            }
            _ => false,
        }
    }

    /// Whether every template that can give the sub-workflow's entry `name` is a text read.
    fn child_entry(&mut self, callee: WorkflowId, name: &str) -> bool {
        if !self.seen.insert((callee, name.to_owned())) {
            return true;
        }
        let child = &self.program[callee];
        let mut entries =
            child.result_entries().filter(|(entry, _)| *entry.name == name).peekable();
        entries.peek().is_some()
            && entries.all(|(entry, last)| self.template(child, &entry.value, last))
    }
}

fn path<'e>(read: &'e Expr) -> Option<(&'e str, Vec<Key<'e>>)> {
    let (owner, key) = match &read.kind {
        ExprKind::Name(root) => return Some((root, Vec::new())),
        ExprKind::Attribute(owner, name) => (owner, Some(name.text)),
        ExprKind::Index(owner, index) => match &index.kind {
            ExprKind::Literal(Literal::Text(name)) => (owner, Some(&**name)),
            _ => (owner, None),
        },
        _ => return None,
    };
    let (root, mut keys) = path(owner)?;
    keys.push(key);
    Some((root, keys))
}

fn in_fields(fields: &Fields, keys: &[Key]) -> bool {
    let [Some(key), rest @ ..] = keys else { return false };
    fields.iter().any(|(name, field)| **name == *key && in_field(field, rest))
}

fn in_field(field: &Field, keys: &[Key]) -> bool {
    match keys {
        [] => field.kind == ValueKind::String,
        [None, rest @ ..] => field.items.as_ref().is_some_and(|item| in_field(item, rest)),
        _ => in_fields(&field.properties, keys),
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::Settings;
    use crate::check::testing::analysis;

    const WORKFLOW: &str = r#"workflow:
  name: root
  entry_point: ask
  input: {version: {type: string}, count: {type: number}}
agents:
  - name: ask
    output:
      tag: {type: string}
      rows: {type: array, items: {type: object, properties: {id: {type: string}, n: {type: number}}}}
    routes: [{to: $end, output: {entry: "READ"}}]
  - {name: run, type: script, command: run}
  - {name: exact, type: set, value: x, output_type: string}
  - {name: loose, type: set, value: x}
  - {name: child, type: workflow, workflow: child.yaml}
  - {name: member, output: {tag: {type: string}}}
parallel: [{name: both, agents: [member, loose]}]
for_each:
  - {name: each, type: for_each, source: ask.output.rows, as: row, agent: {name: one, output: {tag: {type: string}}}}
# file: child.yaml
workflow: {name: child, entry_point: again, input: {version: {type: string}}}
agents:
  - {name: again, type: workflow, workflow: child.yaml, routes: [{to: $end, output: {mixed: "1", deep: "{{ output.deep }}"}}]}
output:
  kept: "{{ workflow.input.version }}"
  mixed: "{{ workflow.input.version }}"
  deep: "{{ workflow.input.version }}"
"#;

    fn is_text(template: &str) -> bool {
        let program =
            analysis(&WORKFLOW.replace("READ", template), &Settings::default()).program.unwrap();
        let (root, last) = (program.root(), *program.root().entry);
        root.result_is_text(&program, &root[last].routes[0].output[0].value, Some(last))
    }

    #[test]
    fn a_lone_read_of_a_declared_string_is_text() {
        for read in [
            "workflow.input.version",
            "ask.output.tag",
            "ask['output']['tag']",
            "output.tag",
            "ask.output.rows[0].id",
            "exact.output",
            "child.output.kept",
            "child.output.deep",
            "both.outputs.member.tag",
            "each.outputs[0].tag",
        ] {
            assert!(is_text(&format!("{{{{ {read} }}}} ")), "{read}");
        }
    }

    #[test]
    fn nothing_else_is() {
        for read in [
            "workflow.input.count",
            "ask.output.rows[0].n",
            "ask.output.tag | trim",
            "ask.output.tag }}.{{ ask.output.tag",
            "run.output.stdout",
            "loose.output",
            "child.output.mixed",
            "child.output.unknown",
        ] {
            assert!(!is_text(&format!("{{{{ {read} }}}}")), "{read}");
        }
    }
}
