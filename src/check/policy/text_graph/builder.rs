//! Finds what feeds each slot, by the kind of its step and what its templates print.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Crossing, Move, Slot, Via};
use crate::check::facts::{Facts, Location};
use crate::check::flow::graph::node;
use crate::check::policy::keys::{Key, Path, is_declared_choice, joined, named, split, takes};
use crate::check::policy::reach::{Reach, callee, members};
use crate::check::policy::reads::{Read, Uses};
use crate::ir::policy::Place;
use crate::ir::scope::{self, ERROR, OUTPUT, Visible};
use crate::ir::{
    DataPath, ForEach, PathRoot, Program, QuestionList, SetValue, Step, StepId, StepKind, Template,
    TemplateRole, WorkflowId,
};
use crate::template::convert::OutputType;
use crate::template::is_jinja_condition;

/// Past this many slots, paths are no longer followed into `set` values and mapped inputs.
const MOST_EXACT_SLOTS: usize = 200_000;

pub struct Builder<'a, 'p> {
    reach: &'a Reach<'p>,
    program: &'p Program,
    facts: &'a [Facts<'p>],
    pub slots: IndexSet<Slot<'p>, FxBuildHasher>,
    moves: Vec<Move<'p>>,
    /// The slot that is being fed, and how.
    to: u32,
    crossing: Crossing,
    via: Via,
    /// A key with a variable may be the same as any other.
    shares_sessions: bool,
}

type Carrier<'p> = Option<Location<'p>>;

impl<'a, 'p> Builder<'a, 'p> {
    pub fn new(reach: &'a Reach<'p>, facts: &'a [Facts<'p>]) -> Self {
        let program = reach.program;
        let mut keys = program.model_steps().filter_map(|(_, model)| model.session_key.as_ref());
        let shares_sessions = keys.any(|key| key.literal().is_none());
        let (slots, moves, crossing, via) = Default::default();
        Self { reach, program, facts, slots, moves, to: 0, crossing, via, shares_sessions }
    }

    /// Feeds each slot in turn, and so adds those that feed it.
    pub fn feed_all(mut self) -> (IndexSet<Slot<'p>, FxBuildHasher>, Vec<Move<'p>>) {
        while let Some(slot) = self.slots.get_index(self.to as usize).cloned() {
            self.feed(slot);
            self.to += 1;
        }
        (self.slots, self.moves)
    }

    fn add(&mut self, from: Slot<'p>, carrier: Carrier<'p>) {
        if !matches!(from, Slot::Seen(place) | Slot::Result(place, _) if !self.reach.is_live(place))
        {
            let from = self.slots.insert_full(from).0 as u32;
            self.moves.push(Move {
                from,
                to: self.to,
                carrier,
                crossing: self.crossing,
                via: self.via,
            });
        }
    }

    fn across(&mut self, crossing: Crossing, feed: impl FnOnce(&mut Self)) {
        self.crossing = crossing;
        feed(self);
        self.crossing = Crossing::None;
    }

    fn feed(&mut self, slot: Slot<'p>) {
        match slot {
            Slot::Given(_)
            | Slot::Tool(..)
            | Slot::UnknownTools(_)
            | Slot::Unreadable(_)
            | Slot::Session(_) => {}
            Slot::Seen(place) => self.seen(place),
            Slot::Input(workflow, path) => self.input(workflow, &path),
            Slot::Errors(workflow) => self.errors(workflow),
            Slot::Result(place, path) => {
                let (step, (first, rest)) = (&self.program[place], split(&path));
                if first == Some(ERROR) || first.is_none() && !step.error_routes.is_empty() {
                    self.error(place);
                }
                match step.kind.is_group() {
                    true => self.group(place, first, rest),
                    false if first.is_none_or(|key| key == OUTPUT) => self.output(place, rest),
                    false => {}
                }
            }
        }
    }

    fn seen(&mut self, place: Place) {
        let step = &self.program[place];
        for (_, template) in step.kind.templates() {
            self.template(place.workflow, Some(place.step), template, &[]);
        }
        let program = self.program;
        for tool in program.tools_of(step) {
            self.add(Slot::Tool(tool.server, tool.name), None);
        }
        if program.has_unknown_tools(step) {
            self.add(Slot::UnknownTools(step.name.span), None);
        }
        match &step.kind {
            StepKind::Model(model) => {
                let Some(key) = &model.session_key else { return };
                let session = Slot::Session(if self.shares_sessions { "" } else { &key.0 });
                let (seen, to) = (self.to, self.slots.insert_full(session.clone()).0 as u32);
                self.add(session, None);
                self.to = to;
                self.across(Crossing::Everywhere, |this| {
                    this.add(Slot::Seen(place), None);
                    this.add(Slot::Result(place, vec![named(OUTPUT)]), None);
                });
                self.to = seen;
            }
            StepKind::Questions(questions) => {
                if let QuestionList::Source(source) = &questions.list {
                    self.data_path(place.workflow, source, &[], Some(Location::At(source.span)));
                }
            }
            _ => {}
        }
    }

    fn errors(&mut self, workflow: WorkflowId) {
        let (reach, program) = (self.reach, self.program);
        for &place in reach.live_in(workflow) {
            self.add(Slot::Result(place, vec![named(ERROR)]), None);
            // An error in a route passes by the step's own error routes.
            for (role, template) in program[place].templates() {
                if role == TemplateRole::Condition && !is_jinja_condition(&template.text) {
                    self.quoted(workflow, Some(place.step), template, Uses::of_bare(template));
                } else if matches!(role, TemplateRole::Condition | TemplateRole::Result) {
                    self.quoted(workflow, Some(place.step), template, Uses::of(template));
                }
            }
        }
        for (entry, step) in program[workflow].result_entries().filter(|(_, step)| step.is_none()) {
            self.quoted(workflow, step, &entry.value, Uses::of(&entry.value));
        }
        self.result_entries(workflow, &[]);
    }

    fn error(&mut self, place: Place) {
        let step = &self.program[place];
        self.add(Slot::Seen(place), None);
        for (_, template) in step.kind.templates() {
            self.quoted(place.workflow, Some(place.step), template, Uses::of(template));
        }
        if let StepKind::ForEach(group) = &step.kind {
            let carrier = Some(Location::At(group.source.span));
            self.data_path(place.workflow, &group.source, &[], carrier);
        }
        members(step)
            .for_each(|it| self.add(Slot::Result(place.with(it), vec![named(ERROR)]), None));
        if let Some(callee) = callee(step) {
            self.across(Crossing::OutOf(place), |this| this.add(Slot::Errors(callee), None));
        }
    }

    /// Reads a part of a step's result. After a failure, an output has not been held to its schema.
    fn result(
        &mut self,
        place: Place,
        path: Path<'p>,
        may_have_failed: bool,
        carrier: Carrier<'p>,
    ) {
        let step = &self.program[place];
        if may_have_failed
            && is_unchecked_after_failure(step)
            && is_declared_choice(step, split(&path).1)
        {
            self.add(Slot::Seen(place), carrier);
        }
        self.add(Slot::Result(place, path), carrier);
    }

    /// Whether a template of `reader`, or else the workflow's `output`, may find that `place` has failed.
    fn may_have_failed(&self, place: Place, reader: Option<StepId>) -> bool {
        let facts = &self.facts[place.workflow.0 as usize];
        let follows = |node| facts.may_follow_failure(place.step, node);
        is_unchecked_after_failure(&self.program[place])
            && reader.map_or_else(
                || follows(facts.flow.graph.output),
                |reader| {
                    reader == place.step
                        || self.reach.hosts(place.with(reader)).any(|it| follows(node(it.step)))
                },
            )
    }

    /// The part at `path` of the output of a step that is no group.
    fn output(&mut self, place: Place, path: &[Key<'p>]) {
        let (step, (first, rest)) = (&self.program[place], split(path));
        let carries = match &step.kind {
            _ if is_declared_choice(step, path) => false,
            StepKind::Model(_) => true,
            StepKind::Script(_) => first != Some("exit_code"),
            StepKind::Tool(_) => first != Some("is_error"),
            StepKind::Set(set) => {
                match &set.value {
                    SetValue::One(
                        _,
                        OutputType::Number | OutputType::Integer | OutputType::Boolean,
                    ) => {}
                    SetValue::One(template, OutputType::String) => {
                        self.template(place.workflow, Some(place.step), template, &[])
                    }
                    SetValue::One(template, _) => {
                        self.template(place.workflow, Some(place.step), template, path)
                    }
                    SetValue::Many(entries) => {
                        for entry in entries.iter().filter(|it| takes(path, &it.name)) {
                            self.template(place.workflow, Some(place.step), &entry.value, rest);
                        }
                    }
                }
                false
            }
            StepKind::Call(_) => {
                if let Some(callee) = callee(step) {
                    self.across(Crossing::OutOf(place), |this| this.result_entries(callee, path));
                }
                false
            }
            StepKind::Questions(questions) => match (first, &questions.list) {
                (Some("answered_count" | "skipped_count" | "answered_any" | "outcome"), _) => false,
                (Some("answers"), QuestionList::Written(written)) => {
                    for choice in written.iter().flat_map(|question| &question.choices) {
                        self.template(place.workflow, Some(place.step), choice, &[]);
                    }
                    false
                }
                _ => true,
            },
            StepKind::Terminate(_) => true,
            StepKind::Gate(_)
            | StepKind::Wait(_)
            | StepKind::Parallel(_)
            | StepKind::ForEach(_) => false,
        };
        if carries {
            self.add(Slot::Seen(place), None);
        }
    }

    /// The part of a group's result under the key `part`, at `path`.
    fn group(&mut self, place: Place, part: Option<&str>, path: &[Key<'p>]) {
        let (step, (_, rest)) = (&self.program[place], split(path));
        let has = |name| part.is_none_or(|part| part == name);
        for member in members(step).map(|member| place.with(member)) {
            let is_read = match &step.kind {
                StepKind::Parallel(_) => takes(path, &self.program[member].name),
                _ => path.first() != Some(&Key::Keys),
            };
            if is_read && has("outputs") {
                self.add(Slot::Result(member, joined(&[named(OUTPUT)], rest)), None);
            }
            if is_read && has("errors") {
                self.add(Slot::Result(member, vec![named(ERROR)]), None);
            }
        }
        // A loop over the results gives their keys.
        let may_be_key = !rest.iter().any(|key| matches!(key, Key::Named(_)));
        if let StepKind::ForEach(group) = &step.kind
            && (has("errors") || has("outputs") && may_be_key)
        {
            self.item_key(place.workflow, group, None);
        }
    }

    fn item_key(&mut self, workflow: WorkflowId, group: &'p ForEach, carrier: Carrier<'p>) {
        let Some(keys) = &group.key_by else { return };
        let path = Vec::from_iter([Key::Any].into_iter().chain(keys.iter().map(|key| named(key))));
        self.data_path(workflow, &group.source, &path, carrier.or(Some(Location::At(keys.span))));
    }

    fn result_entries(&mut self, workflow: WorkflowId, path: &[Key<'p>]) {
        let program = self.program;
        for (entry, step) in
            program[workflow].result_entries().filter(|(it, _)| takes(path, &it.name))
        {
            if step.is_none_or(|step| self.reach.is_live(Place { workflow, step })) {
                self.template(workflow, step, &entry.value, split(path).1);
            }
        }
    }

    fn input(&mut self, workflow: WorkflowId, path: &[Key<'p>]) {
        if workflow == WorkflowId::ROOT {
            self.add(Slot::Given(path.to_vec()), None);
        }
        let reach = self.reach;
        for &caller in reach.callers(workflow) {
            self.across(Crossing::Into(caller), |this| this.argument(caller, path));
        }
    }

    /// What a call passes for the part of its workflow's inputs at `path`.
    fn argument(&mut self, caller: Place, path: &[Key<'p>]) {
        let step = &self.program[caller];
        let StepKind::Call(call) = &step.kind else { return };
        if step.gaps.input {
            self.add(Slot::Unreadable(step.name.span), None);
        }
        let Some(mapping) = &call.input_mapping else {
            return self.inputs(
                caller.workflow,
                path.to_vec(),
                Some(Location::At(call.callee.span)),
            );
        };
        for entry in mapping.iter().filter(|it| takes(path, &it.name)) {
            self.template(caller.workflow, Some(caller.step), &entry.value, split(path).1);
        }
    }

    fn inputs(&mut self, workflow: WorkflowId, path: Path<'p>, carrier: Carrier<'p>) {
        let is_called = !self.reach.callers(workflow).is_empty();
        self.add(if is_called { Slot::Input(workflow, path) } else { Slot::Given(path) }, carrier);
    }

    /// All that the template prints; or, where it prints one value as JSON, the part of that at `path`.
    fn template(
        &mut self,
        workflow: WorkflowId,
        step: Option<StepId>,
        template: &'p Template,
        path: &[Key<'p>],
    ) {
        let Some(Uses { printed, stored, .. }) = Uses::of(template) else {
            return self.add(Slot::Unreadable(template.span), None);
        };
        for (mut read, at) in printed {
            if read.is_exact && !path.is_empty() && self.slots.len() < MOST_EXACT_SLOTS {
                read.keys = joined(&read.keys, path);
            }
            self.read(workflow, step, template, read, Some(at));
        }
        self.via = Via::Storage;
        stored
            .into_iter()
            .for_each(|(read, at)| self.read(workflow, step, template, read, Some(at)));
        self.via = Via::Text;
    }

    /// All that an error in the template may quote.
    fn quoted(
        &mut self,
        workflow: WorkflowId,
        step: Option<StepId>,
        template: &'p Template,
        uses: Option<Uses<'p>>,
    ) {
        let Some(uses) = uses else { return self.add(Slot::Unreadable(template.span), None) };
        self.via = Via::Error;
        for (read, at) in uses.quoted {
            self.read(workflow, step, template, read, Some(at));
        }
        self.via = Via::Text;
    }

    fn read(
        &mut self,
        workflow: WorkflowId,
        step: Option<StepId>,
        template: &Template,
        read: Read<'p>,
        carrier: Carrier<'p>,
    ) {
        let (program, Read { root, keys, .. }) = (self.program, read);
        let view = step
            .map_or(scope::View::EVERYTHING, |step| program[workflow].view(step, template.scope));
        let own = step.map(|step| Place { workflow, step });
        match (view.item_of, own) {
            (Some(group), _) if root == *group.variable => {
                return self.data_path(
                    workflow,
                    &group.source,
                    &joined(&[Key::Any], &keys),
                    carrier,
                );
            }
            (Some(group), _) if root == scope::KEY => self.item_key(workflow, group, carrier),
            (_, Some(own)) if view.own_output && root == OUTPUT => {
                let keys = if program[own].kind.is_group() {
                    keys
                } else {
                    joined(&[named(OUTPUT)], &keys)
                };
                return self.result(own, keys, view.own_error, carrier);
            }
            (_, Some(own)) if view.own_error && root == ERROR => {
                return self.add(Slot::Result(own, vec![named(ERROR)]), carrier);
            }
            _ => {}
        }
        let is_known =
            |visible| if program[workflow].gaps.context { Visible::All } else { visible };
        if let Some(&read) = self.facts[workflow.0 as usize].steps_by_name.get(root) {
            let place = Place { workflow, step: read };
            for path in visible_parts(is_known(view.outputs), PathRoot::Step(read), &keys) {
                self.result(place, path, self.may_have_failed(place, step), carrier);
            }
        }
        // A step may have one of these names, but it hides them only once it has run.
        if root == scope::WORKFLOW && takes(&keys, "input") {
            for path in visible_parts(is_known(view.inputs), PathRoot::Inputs, split(&keys).1) {
                self.inputs(workflow, path, carrier);
            }
        } else if root == scope::SUMMARY {
            let reach = self.reach;
            reach
                .live_in(workflow)
                .iter()
                .for_each(|&it| self.add(Slot::Result(it, Vec::new()), carrier));
        }
    }

    fn data_path(
        &mut self,
        workflow: WorkflowId,
        source: &'p DataPath,
        more: &[Key<'p>],
        carrier: Carrier<'p>,
    ) {
        let path = joined(&Vec::from_iter(source.keys.iter().map(|key| named(key))), more);
        match *source.root {
            PathRoot::Inputs => self.inputs(workflow, path, carrier),
            PathRoot::Step(step) => self.result(Place { workflow, step }, path, true, carrier),
        }
    }
}

/// The parts of `path` that a template is shown.
fn visible_parts<'p>(visible: Visible<'p>, root: PathRoot, path: &[Key<'p>]) -> Vec<Path<'p>> {
    let Visible::Listed(listed) = visible else { return vec![path.to_vec()] };
    let narrow = |entry: &'p DataPath| {
        // An entry gives the whole of an input, of a group's errors and of an item.
        let is_whole =
            root == PathRoot::Inputs || entry.keys.first().is_some_and(|key| **key == "errors");
        let mut narrowed = path.to_vec();
        for (at, key) in entry.keys.iter().enumerate().take(if is_whole { 1 } else { 2 }) {
            match narrowed.get_mut(at) {
                Some(Key::Named(name)) if *name != **key => return None,
                Some(Key::Keys) => break,
                Some(read) => *read = named(key),
                None => narrowed.push(named(key)),
            }
        }
        Some(narrowed)
    };
    listed
        .iter()
        .map(|entry| &entry.path)
        .filter(|it| *it.root == root)
        .filter_map(narrow)
        .collect()
}

/// Whether the step can leave by an error route, and then still has an output.
fn is_unchecked_after_failure(step: &Step) -> bool {
    matches!(step.kind, StepKind::Script(_) | StepKind::Tool(_))
        && step.error_routes.iter().any(|route| route.retry().is_none())
}
