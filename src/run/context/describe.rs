//! The events with which a workflow begins and ends.

use serde::Serialize;

use super::WorkflowRun;
use crate::data::map_of;
use crate::event::{
    self, AgentInfo, ErrorInfo, ForEachInfo, ParallelInfo, ProviderInfo, RouteInfo, SubworkflowInfo,
};
use crate::ir::{Callee, Exit, Setting, Status, Step, StepKind, Workflow};
use crate::run::failure::Halt;
use crate::run::host::Prompt;
use crate::run::route::{Termination, Transition, WorkflowResult};

impl RouteInfo {
    pub fn leaving(step: &Step, workflow: &Workflow) -> impl Iterator<Item = Self> {
        let route = move |exit, to: &str, retry| Self {
            from: step.name.value.clone(),
            to: to.to_owned(),
            when: condition(step, exit),
            on_error: caught_kinds(step, exit),
            retry,
        };
        let exits = step.exits().filter(|(exit, _)| *exit != Exit::End);
        let retries = step.error_routes.iter().enumerate().filter_map(move |(index, it)| {
            Some(route(Exit::Error(index), &step.name, Some(it.retry()?.max.get())))
        });
        exits.map(move |(exit, to)| route(exit, workflow.target_name(*to), None)).chain(retries)
    }
}

impl WorkflowRun<'_> {
    pub fn report_start(&self) {
        let (plan, options, workflow) = (self.run.plan, self.run.options, self.workflow);
        let mut metadata = map_of(workflow.metadata.clone());
        if self.caller.is_none() {
            metadata.extend(options.metadata.clone());
        }
        let providers = plan.program.model_steps().map(|(_, model)| model.provider.name.name());
        let mut started = event::WorkflowStarted {
            name: workflow.name.resolve(&options.variables),
            version: options.system.conductor_version.clone(),
            entry_point: workflow[*workflow.entry].name.value.clone(),
            yaml_source: plan.sources.get(workflow.file).map(|file| file.text.to_string()),
            metadata: metadata.into(),
            inputs: self.frame().inputs.clone(),
            system: options.system.clone(),
            run_id: options.run_id.clone(),
            log_file: options.event_log.as_ref().map(|path| path.to_string_lossy().into_owned()),
            providers: providers
                .map(|name| (name.into(), ProviderInfo { name: name.into() }))
                .collect(),
            ..Default::default()
        };
        workflow.named_steps().for_each(|(_, step)| self.describe_step(step, &mut started));
        self.emit(started);
        for text in self.run.state().guidance.iter().filter(|_| self.caller.is_none()) {
            self.emit(event::GuidanceApplied { text: text.clone(), source: "cli".into() });
        }
    }

    fn describe_step(&self, step: &Step, started: &mut event::WorkflowStarted) {
        let name = step.name.value.clone();
        started.routes.extend(RouteInfo::leaving(step, self.workflow));
        match &step.kind {
            StepKind::Parallel(group) => {
                let agents = group.members.iter().map(|id| self.workflow[**id].name.value.clone());
                started.parallel_groups.push(ParallelInfo { name, agents: agents.collect() });
            }
            StepKind::ForEach(group) => {
                let source = self.run.plan.sources.slice(group.source.span).to_owned();
                started.for_each_groups.push(ForEachInfo { name, source });
            }
            _ => started.agents.push(self.agent_info(step)),
        }
    }

    fn agent_info(&self, step: &Step) -> AgentInfo {
        fn setting<T: Serialize>(setting: &Setting<T>) -> Option<String> {
            match setting {
                Setting::Fixed(value) => serde_json::json!(value.value).as_str().map(str::to_owned),
                Setting::Rendered(template) => Some(template.text.clone()),
            }
        }
        let program = &self.run.plan.program;
        let (model, callee) = match &step.kind {
            StepKind::Model(model) => (Some(model), None),
            StepKind::Call(call) if let Callee::Local(id) = *call.callee => {
                (None, Some(&program[id]))
            }
            _ => (None, None),
        };
        AgentInfo {
            name: step.name.value.clone(),
            r#type: step.kind.name().to_owned(),
            provider_name: model
                .map_or(program.runtime.provider, |it| it.provider)
                .name
                .name()
                .into(),
            model: model.and_then(|it| Some(it.model.as_ref()?.text.clone())),
            reasoning_effort: model.and_then(|it| setting(it.effort.as_ref()?)),
            context_tier: model.and_then(|it| setting(it.context_tier.as_ref()?)),
            subworkflow: callee.map(|callee| SubworkflowInfo {
                name: callee.name.0.clone(),
                entry_point: callee[*callee.entry].name.value.clone(),
            }),
        }
    }

    pub fn report_route(&self, transition: &Transition) {
        let &Transition { from, exit, to, ref error_kind, .. } = transition;
        let (step, step_ref) = (&self.workflow[from], self.step_ref(from));
        let to = self.workflow.target_name(to).to_owned();
        if !matches!((exit, &step.kind), (Exit::GateOption(_), _) | (_, StepKind::Terminate(_))) {
            let (from_agent, error_kind) = (step_ref.name.clone(), error_kind.clone());
            self.run.emit(
                &step_ref,
                event::RouteTaken { from_agent, to_agent: to.clone(), error_kind },
            );
        }
        self.run.emit(
            &step_ref,
            event::StepRouted {
                to,
                exit: Some(exit),
                condition: condition(step, exit),
                error_kind: error_kind.clone(),
            },
        );
    }

    pub fn report_end(&self, outcome: &Result<WorkflowResult, Halt>) {
        let WorkflowResult { output, terminated } = match outcome {
            Ok(result) => result.clone(),
            Err(Halt::Failed(failure)) => {
                let error = failure.full_info(&self.run.plan.sources);
                return self.emit(event::WorkflowFailed { error, ..Default::default() });
            }
            Err(Halt::Suspended) if self.caller.is_some() => return,
            Err(Halt::Suspended) => {
                let questions = self.run.unanswered.borrow().iter().map(Prompt::describe).collect();
                return self.emit(event::WorkflowSuspended { questions });
            }
        };
        let (elapsed, end) = (self.elapsed(), terminated.as_ref());
        let termination_reason = end.map(|end| end.reason.clone());
        let terminated_by = end.map(|end| self.workflow[end.step].name.value.clone());
        let (is_explicit, status) = (end.map(|_| true), end.map(|end| end.status));
        match terminated {
            Some(Termination { status: Status::Failed, reason: message, .. }) => {
                self.emit(event::WorkflowFailed {
                    error: ErrorInfo {
                        error_type: "WorkflowTerminated".into(),
                        message,
                        ..Default::default()
                    },
                    elapsed: Some(elapsed),
                    output: Some(output),
                    termination_reason,
                    terminated_by,
                    is_explicit,
                    status,
                })
            }
            _ => self.emit(event::WorkflowCompleted {
                elapsed,
                output,
                termination_reason,
                terminated_by,
                is_explicit,
                status,
            }),
        }
    }
}

fn condition(step: &Step, exit: Exit) -> Option<String> {
    match exit {
        Exit::Route(index) => step.routes[index].when.as_ref().map(|when| when.text.clone()),
        Exit::GateOption(index) => {
            Some(format!("selection == '{}'", step.kind.gate_options()[index].value.0))
        }
        Exit::Abort => Some("outcome == 'aborted'".to_owned()),
        Exit::End => None,
        Exit::Error(index) => step.error_routes[index].when.as_ref().map(|when| when.text.clone()),
    }
}

fn caught_kinds(step: &Step, exit: Exit) -> Option<Vec<String>> {
    let Exit::Error(index) = exit else { return None };
    Some(step.error_routes[index].kinds.iter().map(|kind| kind.value.clone()).collect())
}
