//! Steps and their routes, and the simple kinds of step.

use super::Lowerer;
use super::groups::Inline;
use super::model::{Inherited, is_given};
use super::names::{Body, Declared};
use super::runtime::Shared;
use crate::diagnostic::{Diagnostic, Level, rules};
use crate::ir::scope::Scope;
use crate::ir::*;
use crate::source::{Span, Spanned};
use crate::syntax::{self, Either};
use crate::template::convert;

/// What the steps of one workflow are lowered against.
pub struct StepContext<'s> {
    pub shared: &'s Shared,
    pub inherited: Inherited,
    /// The size of what each step inherits, servers included.
    pub inherited_entries: usize,
    /// From `workflow.defaults`.
    pub defaults: Execution,
    /// `None` if it could not be read.
    pub mode: Option<ContextMode>,
}

impl Lowerer<'_> {
    pub fn steps(&mut self, declared: Vec<Declared>, setup: &StepContext) -> Vec<Step> {
        let mut inline = Inline { first_id: declared.len(), steps: Vec::new() };
        let mut steps = Vec::with_capacity(declared.len());
        for step in declared {
            let step = self.step(step, None, setup, &mut steps, &mut inline);
            steps.push(step);
        }
        steps.append(&mut inline.steps);
        steps
    }

    /// `earlier` holds the steps before it, and so all that a group can hold.
    pub fn step(
        &mut self,
        declared: Declared,
        inline_in: Option<StepId>,
        setup: &StepContext,
        earlier: &mut [Step],
        inline: &mut Inline,
    ) -> Step {
        let Declared { name, span, mut common, mut body, skipped } = declared;
        let execution = match &mut body {
            Body::Step(step) => self.execution(step, &setup.defaults),
            Body::Parallel(_) | Body::ForEach(_) => Execution::default(),
        };
        if matches!(body, Body::Step(syntax::Step::HumanGate(_))) {
            let words = [
                "a human gate ignores `routes` without `on_error`",
                "a gate follows its options' `route`",
            ];
            self.keep_error_routes(&mut common.routes, words);
        }
        let mut gaps = StepGaps::default();
        let kind = match body {
            Body::Step(step) => self.kind(step, &name, skipped, setup, &mut gaps),
            Body::Parallel(group) => Some(self.parallel(group, &name, earlier, &mut gaps)),
            Body::ForEach(group) => self.for_each(group, setup, earlier, inline),
        };
        // A key that was refused may have been meant to route the step.
        gaps.routes |= skipped == Level::Error && common.routes.key().is_none();
        gaps.output |= kind.is_none();
        let input_span = common.input.key();
        let input = self.input_list(common.input, inline_in.is_some(), setup.mode, &mut gaps);
        let (routes, error_routes) = self.routes(common.routes, &mut gaps);
        Step {
            name,
            span,
            description: common.description.value(),
            input,
            input_span,
            routes,
            error_routes,
            inline_in,
            execution,
            kind: kind
                .unwrap_or(StepKind::Set(Set { value: SetValue::Many(Vec::new()), output: None })),
            gaps,
        }
    }

    /// `None` if too little of it could be read.
    fn kind(
        &mut self,
        step: syntax::Step,
        name: &Spanned<String>,
        skipped: Level,
        setup: &StepContext,
        gaps: &mut StepGaps,
    ) -> Option<StepKind> {
        use syntax::Step as Written;
        if matches!(step, Written::Agent(_) | Written::Mcp(_)) {
            self.count_inherited(setup, name.span)?;
        }
        Some(match step {
            Written::Agent(step) => {
                if skipped == Level::Off {
                    self.require_prompt(&step, name);
                }
                gaps.output = skipped == Level::Error && step.output.key().is_none();
                StepKind::Model(self.model(step, setup, gaps).into())
            }
            Written::Script(step) => StepKind::Script(self.script(step, gaps).into()),
            Written::Set(step) => StepKind::Set(self.set(step, name.span, gaps)?),
            Written::Wait(step) => StepKind::Wait(self.wait(step)),
            Written::HumanGate(step) => StepKind::Gate(self.gate(step, gaps)),
            Written::Questions(step) => {
                StepKind::Questions(self.questions(step, name.span, gaps).into())
            }
            Written::Workflow(step) => StepKind::Call(self.call(step, gaps)?),
            Written::Mcp(step) => StepKind::Tool(self.tool_call(step, setup, gaps)?.into()),
            Written::Terminate(step) => StepKind::Terminate(self.terminate(step, gaps)),
            Written::Unknown(_) => {
                gaps.routes = true;
                return None;
            }
        })
    }

    fn script(&mut self, step: syntax::ScriptStep, gaps: &mut StepGaps) -> Script {
        self.forbid_blank(&step.command, "command");
        let args = step.args.value().unwrap_or_default();
        let env_names: Vec<_> =
            step.env.get().iter().flat_map(|env| &env.0).map(|it| &*it.0).collect();
        for text in args.iter().filter_map(|arg| arg.value.as_ref()).chain(step.stdin.get()) {
            self.report_shell_variables(text, &env_names);
        }
        Script {
            command: self.required_template(step.command, Scope::Step),
            args: args.into_iter().map(|arg| self.item(arg, Scope::Step)).collect(),
            env: self.literals(step.env.value(), "a script's `env`"),
            working_dir: self.optional(step.working_dir, Scope::Step).filter(is_given),
            stdin: self.optional(step.stdin, Scope::Step),
            timeout_seconds: step.timeout.number(),
            output: self.output_fields(step.output, gaps),
            raises: self.raises(step.raises, gaps),
        }
    }

    fn set(&mut self, step: syntax::SetStep, name: Span, gaps: &mut StepGaps) -> Option<Set> {
        let keys = [("value", step.value.key()), ("values", step.values.key())];
        self.require_one_of(keys, "a set step", name);
        if let (Some(key), None, Some(_)) = (step.output_type.key(), keys[0].1, keys[1].1) {
            let help = "it applies to a single `value`";
            self.report_with_help(
                rules::CONFLICTING_KEYS,
                key,
                "`output_type` cannot go with `values`",
                help,
            );
        }
        gaps.output |= step.output_type.is_unread() || step.values.lacks(syntax::Map::has_unread);
        gaps.output |= keys.iter().all(|(_, key)| key.is_some());
        let output = self.output_fields(step.output, gaps);
        let value = match self.optional(step.value, Scope::Step) {
            Some(value) => SetValue::One(value, step.output_type.value().unwrap_or_default()),
            None => SetValue::Many(self.entries(step.values.value()?, Scope::Step)),
        };
        Some(Set { value, output })
    }

    /// Reports a step that has both of two keys, or neither.
    pub fn require_one_of(&mut self, keys: [(&str, Option<Span>); 2], noun: &str, name: Span) {
        let [(first, first_key), (second, second_key)] = keys;
        match (first_key, second_key) {
            (None, None) => {
                self.report_message(
                    rules::MISSING_KEY,
                    name,
                    format!("{noun} needs `{first}` or `{second}`"),
                );
            }
            (Some(first_key), Some(second_key)) => {
                let message = format!("{noun} takes `{first}` or `{second}`, not both");
                let diagnostic = Diagnostic::new(rules::CONFLICTING_KEYS, second_key, message);
                self.report(
                    diagnostic.related(first_key, "the other one").help("remove one of them"),
                );
            }
            _ => {}
        }
    }

    fn wait(&mut self, step: syntax::WaitStep) -> Wait {
        let entry = step.duration.entry();
        let span = entry.as_ref().map(|entry| entry.span).unwrap_or_default();
        let duration = match entry.and_then(|entry| entry.value) {
            Some(Either::Special(text)) => self.template(text, Scope::Step),
            Some(Either::Usual(seconds)) => Template {
                text: seconds.0.to_string(),
                gap: false,
                ..self.placeholder(span, Scope::Step)
            },
            None => self.placeholder(span, Scope::Step),
        };
        if !duration.gap
            && !duration.text.contains('{')
            && let Err(message) = convert::duration(&duration.text)
        {
            self.report_message(rules::INVALID_VALUE, span, message);
        }
        Wait { duration, reason: self.optional(step.reason, Scope::Step) }
    }

    fn terminate(&mut self, step: syntax::TerminateStep, gaps: &mut StepGaps) -> Terminate {
        self.forbid_blank(&step.reason, "reason");
        gaps.output |= step.output_template.lacks(syntax::Map::has_unread);
        let output = step.output_template.entry().map(|entry| entry.value.unwrap_or_default());
        Terminate {
            status: step.status.value().unwrap_or(Status::Success),
            reason: self.required_template(step.reason, Scope::Step),
            output: output.map(|output| self.entries(output, Scope::Result)),
        }
    }
}
