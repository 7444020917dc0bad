//! One workflow file: its header, its inputs and its result.

use serde_json::Value;

use super::Lowerer;
use super::calls::Parsed;
use super::runtime::Shared;
use super::steps::StepContext;
use crate::diagnostic::{Diagnostic, Fix, rules};
use crate::ir::scope::Scope;
use crate::ir::{
    Bounded, BudgetMode, Context, Cost, Exposure, Input, Limits, Price, StepGaps, StepId,
    ValueKind, Workflow, WorkflowGaps,
};
use crate::source::{Span, Spanned};
use crate::syntax::{self, Data, Entry, Structure};
use crate::yaml;

const DEFAULT_MAX_ITERATIONS: u32 = 10;

impl Lowerer<'_> {
    /// The first workflow is the root, and leaves in `shared` what holds for all the others.
    pub fn workflow(&mut self, parsed: Parsed, shared: &mut Option<Shared>) -> Workflow {
        let Parsed { file, mut root, complete, depth } = parsed;
        let mark = self.reader.mark();
        let lacks_header = root.workflow.is_unread();
        let header = std::mem::take(&mut root.workflow).value().unwrap_or_default();
        let gaps = gaps(&root, &header);

        let declared = self.declare(file, &mut root, &header, gaps.inputs || lacks_header);
        self.names.has_gap |= !complete;
        self.names.depth = depth;
        let (mut own, mut inherited) = self.runtime(header.runtime, shared.is_none());
        own.runtime.retained_workspace =
            self.retained_workspace(header.workspace, shared.is_none());
        self.check_bundle(header.bundle);
        let defaults = self.defaults(header.defaults);
        self.inherit_tools(&mut inherited, root.tools);
        let (shared, ignored) = match shared {
            Some(shared) => (&*shared, Some(own)),
            None => (&*shared.insert(own), None),
        };
        let context = context(header.context.value().unwrap_or_default());
        let mode = Some(context.mode).filter(|_| !gaps.context && !lacks_header);
        let inherited_entries = inherited.entries() + shared.runtime.servers.len();
        let steps = self
            .steps(declared, &StepContext { shared, inherited, inherited_entries, defaults, mode });
        if let Some(own) = ignored {
            self.report_ignored_settings(&own, shared, &steps);
        }

        let entry = header.entry_point.name().and_then(|name| self.step_named(&name));
        if let Some(key) = header.hooks.key() {
            self.report_with_help(
                rules::IGNORED_KEY,
                key,
                "hooks have no effect",
                "use a step instead",
            );
        }
        let instructions = header.instructions.value().into_iter().flatten();
        let inputs = header.input.value().unwrap_or_default().read();
        let nowhere = Span::new(file, 0..0);
        let mut workflow = Workflow {
            name: (header.name.spanned().map(|name| name.map(|name| self.text(name))))
                .unwrap_or(Spanned::new(Default::default(), nowhere)),
            description: header.description.value(),
            version: header.version.value(),
            metadata: header.metadata.value().unwrap_or_default(),
            file,
            path: self.path_from_root(file),
            entry: entry.unwrap_or(Spanned::new(StepId(0), nowhere)),
            steps,
            inputs: inputs.filter_map(|(name, input)| self.input(name, input.value)).collect(),
            output: self.entries(root.output.value().unwrap_or_default(), Scope::Result),
            instructions: instructions
                .filter_map(|text| Some(self.literal(text.value?, "`instructions`")))
                .collect(),
            context,
            limits: self.limits(header.limits.value().unwrap_or_default()),
            cost: self.cost(header.cost.value().unwrap_or_default()),
            mcp: exposure(header.mcp.value().unwrap_or_default()),
            gaps: WorkflowGaps { entry: entry.is_none(), steps: self.names.has_gap, ..gaps },
        };
        if !complete {
            self.reader.forget(mark);
        }
        if !complete || lacks_header {
            mark_all_gaps(&mut workflow);
        }
        workflow
    }

    fn input(&mut self, name: Spanned<String>, input: syntax::Input) -> Option<Input> {
        let kind = input.r#type.value()?;
        let is_sure = !input.required.is_unread();
        Some(Input {
            default: (input.default.entry())
                .map(|default| self.default(&name, kind, default).unwrap_or_else(|| kind.zero())),
            name,
            kind,
            required: input.required.value().unwrap_or(is_sure),
            description: input.description.value(),
        })
    }

    fn default(&mut self, name: &str, kind: ValueKind, default: Entry<Data>) -> Option<Value> {
        let (span, mut fix) = (default.span, None);
        let value = match default.value? {
            Data::Special(text) if kind != ValueKind::String && text.is_file => {
                let data = self.reader.read(text.span.file)?;
                self.json(data)
            }
            Data::Special(text) if kind != ValueKind::String => {
                let fixed = self.reader.fix(&text.text, span)?;
                let spelt = yaml::to_json(&fixed).ok().filter(|it| ValueKind::of(it) == Some(kind));
                match spelt {
                    Some(value) if fixed != text.text => value,
                    _ => {
                        fix = spelt.map(|_| Fix::suggested(text.span, &fixed));
                        fixed.into()
                    }
                }
            }
            data => self.json(data),
        };
        let found = ValueKind::of(&value).filter(|found| *found != kind);
        let Some(found) = found else { return Some(value) };
        if kind == ValueKind::String && matches!(found, ValueKind::Number | ValueKind::Boolean) {
            fix = Some(Fix::suggested(span, yaml::quoted(self.reader.sources.slice(span))));
        }
        let (kind, found) = (kind.name(), found.name());
        let message = format!("`{name}` has type `{kind}`, but its default has type `{found}`");
        let help = fix.as_ref().map(|fix| format!("write `{}`", fix.edits[0].text));
        self.report(Diagnostic { help, fix, ..Diagnostic::new(rules::WRONG_TYPE, span, message) });
        None
    }

    /// Data whose strings keep their references.
    fn json(&mut self, data: Data) -> Value {
        match data {
            Data::Special(text) => self.literal(text, "an input's `default`").0.into(),
            Data::Usual(Structure::Scalar(scalar)) => scalar,
            Data::Usual(Structure::List(items)) => {
                items.into_iter().filter_map(|item| Some(self.json(item.value?))).collect()
            }
            Data::Usual(Structure::Map(map)) => {
                map.read().map(|(key, data)| (key.value, self.json(data.value))).collect()
            }
        }
    }

    fn limits(&mut self, limits: syntax::Limits) -> Limits {
        let has_budget = limits.budget_usd.key().is_some();
        let budget_usd = limits.budget_usd.number();
        if let Some(budget) = budget_usd.filter(|budget| budget.value == 0.0) {
            self.report_message(
                rules::INVALID_VALUE,
                budget.span,
                "`budget_usd` must be more than 0",
            );
        }
        if let Some(budget) =
            budget_usd.filter(|it| **it > 0.0 && limits.budget_mode.key().is_none())
        {
            self.report_budget_without_mode(budget.span);
        }
        let budget_mode = limits.budget_mode.setting();
        if let Some(mode) = budget_mode.filter(|mode| **mode == BudgetMode::Enforce && !has_budget)
        {
            self.report_with_help(
                rules::NO_EFFECT,
                mode.span,
                "there is no budget to enforce",
                "add `budget_usd`",
            );
        }
        let max_iterations = limits.max_iterations.number();
        Limits {
            max_iterations: max_iterations
                .map_or(Bounded::of::<DEFAULT_MAX_ITERATIONS>(), |max| *max),
            max_iterations_span: max_iterations.map(|max| max.span),
            timeout_seconds: limits.timeout_seconds.number(),
            budget_usd,
            budget_mode: budget_mode.map(|mode| mode.value).unwrap_or_default(),
        }
    }

    fn cost(&mut self, cost: syntax::Cost) -> Cost {
        if let Some(key) = cost.show_per_agent.key() {
            self.report_message(rules::NO_EFFECT, key, "`show_per_agent` has no effect");
        }
        let usd = |price: Option<syntax::Real<0>>| price.map_or(0.0, |price| price.0);
        let price = |price: syntax::Price| {
            // Cached tokens with no price of their own are plain input, so a budget still counts them.
            let input = usd(price.input_per_mtok.value());
            Price {
                input,
                output: usd(price.output_per_mtok.value()),
                cache_read: price.cache_read_per_mtok.value().map_or(input, |price| price.0),
                cache_write: price.cache_write_per_mtok.value().map_or(input, |price| price.0),
            }
        };
        let pricing = cost.pricing.value().unwrap_or_default().read();
        Cost {
            show_summary: cost.show_summary.value().unwrap_or(true),
            pricing: pricing.map(|(model, entry)| (model.value, price(entry.value))).collect(),
        }
    }
}

fn context(context: syntax::Context) -> Context {
    let mode = context.mode.setting();
    Context {
        mode: mode.map(|mode| mode.value).unwrap_or_default(),
        mode_span: mode.map(|mode| mode.span),
        max_tokens: context.max_tokens.number(),
        trim: context.trim_strategy.value().unwrap_or_default(),
    }
}

fn exposure(mcp: syntax::Exposure) -> Exposure {
    Exposure {
        expose: mcp.expose.value().unwrap_or(true),
        mode: mcp.mode.value().unwrap_or_default(),
        read_only: mcp.read_only.value().unwrap_or_default(),
        destructive: mcp.destructive.value(),
        estimated_minutes: mcp.estimated_minutes.number().map(|minutes| minutes.value),
    }
}

fn gaps(root: &syntax::Root, header: &syntax::Header) -> WorkflowGaps {
    let is_untyped = |(_, input): &(String, Entry<syntax::Input>)| {
        input.value.as_ref().is_none_or(|input| input.r#type.is_unread())
    };
    WorkflowGaps {
        inputs: header.input.lacks(|inputs| inputs.0.iter().any(is_untyped)),
        output: root.output.lacks(syntax::Map::has_unread),
        context: header.context.lacks(|context| context.mode.is_unread()),
        limits: header.limits.lacks(|limits| limits.max_iterations.is_unread()),
        ..WorkflowGaps::default()
    }
}

/// Marks everything as unread, so that the checker reports nothing that depends on it.
fn mark_all_gaps(workflow: &mut Workflow) {
    let entry = workflow.gaps.entry;
    workflow.gaps = WorkflowGaps {
        entry,
        steps: true,
        inputs: true,
        output: true,
        context: true,
        limits: true,
    };
    for step in &mut workflow.steps {
        step.gaps.routes = true;
        step.gaps.provider = true;
    }
    let last = workflow.steps.iter_mut().max_by_key(|step| step.span.end);
    if let Some(last) = last {
        last.gaps = StepGaps { output: true, input: true, ..last.gaps };
    }
}
