//! Limits on iterations, time and money.

use serde_json::json;

use super::step::Task;
use super::workflow::Instance;
use super::{Cause, Failure, pricing};
use crate::diagnostic::wording::count;
use crate::event::{Event, Spend, Usage};
use crate::ir::{BudgetMode, StepId, StepKind};
use crate::limits::EMPTY_PASSES;
use crate::source::Spanned;

impl Instance<'_> {
    /// Lets the step start if iterations are left, or once the user has allowed more.
    pub async fn check_iterations(&self, id: StepId) -> Result<(), Failure> {
        let step = &self.workflow[id];
        let needed = match &step.kind {
            StepKind::Parallel(group) => group.members.len(),
            _ => 1,
        };
        loop {
            let (used, limit) = self.iterations();
            if used + needed <= limit {
                return Ok(());
            }
            let message = format!(
                "`{}` cannot start: {used} of {} used",
                *step.name,
                count(limit, "iteration") + if limit == 1 { " is" } else { " are" }
            );
            match self.ask_for_iterations(id, &message).await {
                0 => return Err(self.out_of_iterations(id, message)),
                more => self.edit(|frame| frame.granted += more as usize),
            }
        }
    }

    fn iterations(&self) -> (usize, usize) {
        let frame = self.frame();
        let used = frame.iterations.max(frame.history.len().saturating_sub(EMPTY_PASSES));
        (used, frame.granted.saturating_add(self.workflow.limits.max_iterations.get() as usize))
    }

    async fn ask_for_iterations(&self, id: StepId, problem: &str) -> u32 {
        let (site, options) = (self.site_of(id), self.run.options);
        let (used, limit) = self.iterations();
        let recent = self.recent_steps();
        let subject = if site.step().kind.is_group() { "group_name" } else { "agent_name" };
        let gate_id = format!("{}:{}:{limit}", site.label(), options.run_id);
        let mut reached = json!({
            subject: site.name(), "gate_id": gate_id, "current_iteration": used, "max_iterations": limit,
            "agent_history": recent, "skip_gates": options.skip_gates,
            "possible_loop": matches!(&recent[..], [.., a, b, c] if a == b && b == c),
        });
        if let StepKind::Parallel(group) = &site.step().kind {
            reached["agent_count"] = group.members.len().into();
        }
        self.run.tell(&site, &Event::Record("iteration_limit_reached", &reached));
        let prompt = format!("{problem}.\nHow many more iterations may the run use? (0 stops it)");
        let mut more = options.skip_gates.then_some(0);
        while more.is_none() {
            let reply = self.run.around.person.reply(&site, &prompt).await.unwrap_or_default();
            more = if reply.is_empty() { Some(0) } else { reply.parse::<i32>().ok() };
        }
        let more = more.unwrap_or(0).max(0).unsigned_abs();
        let resolved = json!({
            subject: site.name(), "gate_id": gate_id,
            "continue_execution": more > 0, "additional_iterations": more, "aborted": false,
        });
        self.run.tell(&site, &Event::Record("iteration_limit_resolved", &resolved));
        more
    }

    fn out_of_iterations(&self, id: StepId, message: String) -> Failure {
        let mut failure = Failure::new(Cause::Iterations, self.workflow[id].name.span, message)
            .help("raise `limits.max_iterations`");
        if let recent @ [_, ..] = &self.recent_steps()[..] {
            failure = failure.note(format!("the last steps were {}", recent.join(" → ")));
        }
        match self.workflow.limits.max_iterations_span {
            Some(span) => failure.related(span, "the limit"),
            None => failure,
        }
    }

    fn recent_steps(&self) -> Vec<String> {
        let history = &self.frame().history;
        history[history.len().saturating_sub(5)..].to_vec()
    }

    pub fn out_of_time(&self, limit: Spanned<u64>) -> Failure {
        let name = &self.site().step().name;
        let message = format!("the workflow was still at `{}` after {} s", name.value, *limit);
        Failure::new(Cause::WorkflowTimeout, name.span, message)
            .related(limit.span, "the limit")
            .detail("elapsed_seconds", self.started.elapsed().as_secs_f64())
            .detail("timeout_seconds", *limit)
            .detail("current_agent", name.as_str())
    }

    pub fn check_budget(&self) -> Result<(), Failure> {
        let limits = &self.workflow.limits;
        let Some(budget) = limits.budget_usd else { return Ok(()) };
        let spent = self.spent_usd();
        if spent <= self.reported_usd.get() + *budget {
            return Ok(());
        }
        self.reported_usd.set(spent);
        let site = self.site();
        let data = json!({
            "budget_usd": *budget, "spent_usd": spent,
            "budget_mode": limits.budget_mode, "current_agent": site.name(),
        });
        self.run.tell(&site, &Event::Record("budget_exceeded", &data));
        let message = format!("${spent:.4} has been spent, and the budget is ${}", *budget);
        if limits.budget_mode == BudgetMode::Audit {
            self.run.tell(&site, &Event::Warning(&message));
            return Ok(());
        }
        Err(Failure::new(Cause::Budget, budget.span, message)
            .related(site.step().name.span, "the run stopped here")
            .help("raise `limits.budget_usd`")
            .detail("budget_usd", *budget)
            .detail("spent_usd", spent)
            .detail("current_agent", site.name()))
    }

    fn spent_usd(&self) -> f64 {
        let totals = self.run.totals();
        let own = || totals.against_budget.get(&self.budget_key()).copied();
        if self.caller.is_some() { own() } else { totals.spend().cost_usd }.unwrap_or(0.0)
    }

    pub fn budget_key(&self) -> String {
        self.address.join("/")
    }
}

impl Task<'_> {
    /// Adds the cost of a call to this step and to every workflow above it.
    pub fn charge(
        &self,
        provider: crate::ir::Provider,
        model: &str,
        usage: Usage,
        reported_usd: Option<f64>,
    ) {
        let spend =
            pricing::spend(&self.instance.workflow.cost, provider, model, usage, reported_usd);
        let run = self.instance.run;
        run.tell(&self.site, &Event::Charged(spend));
        let mut top = self;
        for task in std::iter::successors(Some(self), |task| task.parent()) {
            task.spent.set(task.spent.get() + spend);
            top = task;
        }
        let totals = &mut run.state.borrow_mut().totals;
        let sum: &mut Spend = totals.spent.entry(top.site.name().to_owned()).or_default();
        *sum = *sum + spend;
        let mut has_budget = false;
        for instance in self.instance.lineage().filter(|it| it.workflow.limits.budget_usd.is_some())
        {
            has_budget = true;
            if instance.caller.is_some() {
                *totals.against_budget.entry(instance.budget_key()).or_default() +=
                    spend.cost_usd.unwrap_or(0.0);
            }
        }
        if spend.cost_usd.is_none() && !totals.unpriced.iter().any(|known| known == model) {
            totals.unpriced.push(model.to_owned());
            if has_budget {
                let warning = format!(
                    "`{model}` has no price, so the budget does not count it; give it one under `cost.pricing`"
                );
                run.tell(&self.site, &Event::Warning(&warning));
            }
        }
    }
}
