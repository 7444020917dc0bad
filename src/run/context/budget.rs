//! What calls cost, and the budgets of every workflow above them.

use super::workflow::Uncounted;
use super::{StepRun, WorkflowRun};
use crate::catalogue::{self, Price};
use crate::event::{self, ErrorInfo, Spend, Usage};
use crate::ir::{Provider, StepKind};
use crate::run::failure::{Cause, Failure};
use crate::source::Spanned;

impl WorkflowRun<'_> {
    /// Fails if this workflow, or one above it, has gone over an enforced budget. An audited one is reported.
    pub fn check_budgets(&self) -> Result<(), Failure> {
        self.lineage().try_for_each(|it| it.check_budget(|spent, budget| spent > budget))
    }

    fn check_budget(&self, is_over: fn(f64, f64) -> bool) -> Result<(), Failure> {
        let Some(budget) = self.workflow.limits.budget_usd else { return Ok(()) };
        let (spent, is_enforced) = (self.spent_usd(), self.enforced_budget().is_some());
        if let Some(uncounted) = self.uncounted.get() {
            return Err(self.cannot_count(budget, uncounted));
        }
        if !is_over(spent, *budget) {
            return Ok(());
        }
        let message = format!("${spent:.4} has been spent, and the budget is ${}", *budget);
        let current_agent = self.workflow[self.position()].name.value.clone();
        // An audited budget is reported again each time that it has been spent once more.
        if self.reported_usd.get().is_none_or(|reported| !is_enforced && spent > reported + *budget)
        {
            self.reported_usd.set(Some(spent));
            let (budget_mode, current_agent) =
                (self.workflow.limits.budget_mode, current_agent.clone());
            self.emit(event::BudgetExceeded {
                budget_usd: *budget,
                spent_usd: spent,
                budget_mode,
                current_agent,
            });
            if !is_enforced {
                self.emit(event::Warning { message: message.clone() });
            }
        }
        if !is_enforced {
            return Ok(());
        }
        Err(self.budget_failure(budget, message).help("raise `limits.budget_usd`").details(
            ErrorInfo {
                budget_usd: Some(*budget),
                spent_usd: Some(spent),
                current_agent: Some(current_agent),
                ..ErrorInfo::default()
            },
        ))
    }

    fn cannot_count(&self, budget: Spanned<f64>, uncounted: &Uncounted) -> Failure {
        let (problem, help) = match uncounted {
            Uncounted::NoPrice(model) => {
                (format!("`{model}` has no price"), "give it one under `cost.pricing`")
            }
            Uncounted::NoUsage(model) => (
                format!("a call to `{model}` did not report what it used"),
                "resume to go on without counting that call; a server that never reports usage needs `budget_mode: audit`",
            ),
        };
        self.budget_failure(budget, format!("the budget cannot be enforced: {problem}")).help(help)
    }

    fn budget_failure(&self, budget: Spanned<f64>, message: String) -> Failure {
        let mut failure = Failure::new(Cause::Budget, budget.span, message);
        failure.fatal_from_depth = Some(self.path.len());
        failure.related(self.workflow[self.position()].name.span, "the run stopped here")
    }

    /// Whether the calls under way may take all that is left of the budget.
    pub(super) fn is_all_reserved(&self) -> bool {
        let left = self.enforced_budget().map(|budget| *budget - self.spent_usd());
        left.is_some_and(|left| left > 0.0 && left <= self.reserved_usd.get())
    }

    pub(super) fn enforced_budget(&self) -> Option<Spanned<f64>> {
        self.workflow.limits.enforced_budget()
    }

    fn spent_usd(&self) -> f64 {
        let totals = &self.run.state().totals;
        let own = || totals.against_budget.get(&self.budget_key()).copied();
        if self.caller.is_some() { own() } else { totals.spend().cost_usd }.unwrap_or(0.0)
    }

    /// A sub-workflow's budget is for one call of it.
    pub fn forget_spend(&self) {
        self.run.state.borrow_mut().totals.against_budget.remove(&self.budget_key());
    }

    fn budget_key(&self) -> String {
        self.address.join("/")
    }
}

impl StepRun<'_> {
    /// Fails if an enforced budget allows no further request.
    pub fn check_may_spend(&self) -> Result<(), Failure> {
        self.enforcers().try_for_each(|it| it.check_budget(|spent, budget| spent >= budget))
    }

    /// Fails before the first request if a budget is enforced and the model's calls could not be priced.
    pub fn require_price(&self, provider: Provider, model: Option<&str>) -> Result<(), Failure> {
        let Some((workflow, budget)) =
            self.enforcers().find_map(|it| Some((it, it.enforced_budget()?)))
        else {
            return Ok(());
        };
        match model.filter(|_| !provider.capabilities().reports_cost) {
            Some(model) if self.price(model).is_none() => {
                Err(workflow.cannot_count(budget, &Uncounted::NoPrice(model.to_owned())))
            }
            _ => self.check_may_spend(),
        }
    }

    /// Adds the cost of a call to this step and to every workflow above it.
    pub(super) fn charge(&self, model: String, usage: Usage, reported_usd: Option<f64>) {
        let cost_usd = self.cost(&model, usage, reported_usd);
        let spend =
            Spend { input_tokens: usage.all_input(), output_tokens: usage.output, cost_usd };
        self.lineage().for_each(|it| it.spent.update(|spent| spent + spend));
        let is_first_unpriced = self.add_to_totals(&model, spend);
        self.emit(event::AgentUsage {
            model: model.clone(),
            input_tokens: spend.input_tokens,
            output_tokens: spend.output_tokens,
            cache_read_tokens: usage.cache_read,
            cache_write_tokens: usage.cache_write,
            cost_usd,
        });
        if cost_usd.is_none() {
            self.enforcers()
                .for_each(|it| drop(it.uncounted.set(Uncounted::NoPrice(model.clone()))));
        }
        let is_audited = || self.parent.lineage().any(|it| it.workflow.limits.budget_usd.is_some());
        if is_first_unpriced && self.enforcers().next().is_none() && is_audited() {
            self.warn(format!("`{model}` has no price, so the audit leaves it out; give it one under `cost.pricing`"));
        }
    }

    pub(super) fn note_uncounted(&self, model: &str) {
        self.enforcers()
            .for_each(|it| drop(it.uncounted.set(Uncounted::NoUsage(model.to_owned()))));
    }

    /// Gives whether `model` is now known to have no price, and was not before.
    fn add_to_totals(&self, model: &str, spend: Spend) -> bool {
        let totals = &mut self.run().state.borrow_mut().totals;
        let top = self.lineage().last().unwrap_or(self);
        let sum = totals.spent.entry(top.step_ref.name.clone()).or_default();
        *sum = *sum + spend;
        for it in self
            .parent
            .lineage()
            .filter(|it| it.caller.is_some() && it.workflow.limits.budget_usd.is_some())
        {
            *totals.against_budget.entry(it.budget_key()).or_default() +=
                spend.cost_usd.unwrap_or(0.0);
        }
        let is_new =
            spend.cost_usd.is_none() && !totals.unpriced.iter().any(|known| known == model);
        totals.unpriced.extend(is_new.then(|| model.to_owned()));
        is_new
    }

    /// By a workflow's own price, else what the provider reported, else the catalogue.
    fn cost(&self, answered: &str, usage: Usage, reported_usd: Option<f64>) -> Option<f64> {
        // A gateway may answer under another name than the one that was asked for and priced.
        let asked = self.model.borrow();
        let names = || [Some(answered), asked.as_deref()].into_iter().flatten();
        let declared = names().find_map(|name| self.declared_price(name));
        let listed = || names().find_map(|name| self.listed_price(name));
        declared.map(|it| it.cost(usage)).or(reported_usd).or_else(|| Some(listed()?.cost(usage)))
    }

    pub(super) fn price(&self, model: &str) -> Option<Price> {
        self.declared_price(model).or_else(|| self.listed_price(model))
    }

    /// The nearest `cost.pricing` wins.
    fn declared_price(&self, model: &str) -> Option<Price> {
        self.parent.lineage().find_map(|it| Price::declared(&it.workflow.cost, model))
    }

    fn listed_price(&self, model: &str) -> Option<Price> {
        let StepKind::Model(step) = &self.step.kind else { return None };
        catalogue::price(&self.parent.workflow.cost, step.provider.name, model)
    }

    pub(super) fn enforcers(&self) -> impl Iterator<Item = &WorkflowRun<'_>> {
        self.parent.lineage().filter(|it| it.enforced_budget().is_some())
    }
}
