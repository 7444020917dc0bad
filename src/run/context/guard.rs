//! Judges `after` and `at_most.runs` again before each selected step, from what really happened.
//!
//! A proof covers the runs of one text from its start. This covers a resume after an edit, and the
//! iterations that a person adds.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

use super::{Run, StepRun};
use crate::data::Data;
use crate::ir::policy::{Clause, Milestone, PerStep, Place, Policy};
use crate::ir::scope::{ERROR, OUTPUT, WORKFLOW};
use crate::ir::{Callee, Program, Step, StepKind, Workflow};
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::ledger::{Ledger, Open, Values};
use crate::run::state::{Frame, State};
use crate::source::Span;

pub struct Guard<'a> {
    watched: Vec<Watched<'a>>,
    /// The addresses of the steps that an earlier process left unfinished, until they start again.
    interrupted: RefCell<BTreeSet<String>>,
    /// A test has mocked a whole sub-workflow, so what its steps would have met is not known.
    pub is_blind: Cell<bool>,
}

struct Watched<'a> {
    policy: &'a Policy,
    selected: PerStep<bool>,
    is_excused: OnceCell<bool>,
}

impl<'a> Guard<'a> {
    pub fn new(program: &'a Program, state: &mut State) -> Self {
        let watch = |policy: &'a Policy| {
            let governed = policy.governed_workflows(program);
            let selected =
                governed.contains(&true).then(|| policy.selection(program, &governed))?;
            Some(Watched { policy, selected, is_excused: OnceCell::new() })
        };
        let guarded =
            program.policies.iter().filter(|it| !it.after.is_empty() || it.runs.is_some());
        let interrupted = RefCell::new(state.totals.ledger.open.keys().cloned().collect());
        let this = Self {
            watched: guarded.filter_map(watch).collect(),
            interrupted,
            is_blind: false.into(),
        };
        let ledger = &mut state.totals.ledger;
        if let Some(frame) =
            state.root.frame().filter(|_| !this.watched.is_empty() && !ledger.has_begun())
        {
            this.replay(program, program.root(), frame, ledger);
        }
        for Watched { policy, selected, .. } in
            this.watched.iter().filter(|it| it.policy.runs.is_some())
        {
            let names = program
                .places()
                .filter(|&(place, _)| selected[place])
                .map(|(_, step)| step.name.as_str());
            let starts =
                BTreeSet::from_iter(names).into_iter().map(|name| ledger.starts_of(name)).sum();
            ledger.runs.entry(policy.name.value.clone()).or_insert(starts);
        }
        this
    }

    /// For a run that gets its first policy at a resume: all that its histories still tell.
    fn replay(&self, program: &Program, workflow: &Workflow, frame: &Frame, ledger: &mut Ledger) {
        let find = |name: &String| {
            workflow.named_steps().map(|(_, step)| step).find(|step| *step.name == *name)
        };
        let scopes = [String::new()];
        for name in &frame.history {
            ledger.start(&scopes, name);
            let Some(step) = find(name) else { continue };
            let inside = steps_inside(program, workflow, step);
            inside.iter().for_each(|inner| ledger.start(&scopes, &inner.name));
            let result = frame.results.get(name).filter(|it| it.get(ERROR).is_none());
            for inner in inside {
                let outputs = result.filter(|_| matches!(step.kind, StepKind::Parallel(_)));
                let output = outputs.and_then(|it| it.get("outputs")?.get(&inner.name));
                ledger.end(&scopes, &inner.name, output.map(|it| self.values(inner, it)));
            }
            let output =
                result.and_then(|it| if step.kind.is_group() { Some(it) } else { it.get(OUTPUT) });
            let output = output.filter(|_| !(ledger.has_skipped && asks_a_person(step)));
            ledger.end(&scopes, name, output.map(|it| self.values(step, it)));
        }
        if let Some((StepKind::Call(call), child)) =
            frame.current.as_ref().and_then(find).map(|it| &it.kind).zip(frame.work.frame())
            && let Callee::Local(callee) = *call.callee
        {
            self.replay(program, &program[callee], child, ledger);
        }
    }

    /// The milestones that name `step`, each with its policy.
    fn milestones(&self, step: &Step) -> impl Iterator<Item = (&Watched<'a>, &'a Milestone)> {
        let all = self.watched.iter().flat_map(|watched| {
            watched.policy.after.iter().flat_map(|entry| &entry.any_of).map(move |it| (watched, it))
        });
        all.filter(|(_, milestone)| milestone.step.matches(&step.name))
    }

    /// What milestones ask of the step's output. A gate's answer and a script's exit code are kept
    /// in any case, for a policy that is added at a resume.
    fn values(&self, step: &Step, output: &Data) -> Values {
        let value = |keys: &[&str]| {
            let found = keys.iter().try_fold(output, |value, key| value.get(key));
            found.filter(|it| it.as_map().is_none() && it.as_list().is_none()).map(Data::to_value)
        };
        let asked = self.milestones(step).map(|(_, it)| it).filter(|it| it.value.is_some());
        let mut values: Values = asked
            .filter_map(|it| Some((it.field.join("."), value(&it.keys(&step.kind)?)?)))
            .collect();
        let (field, key) = match step.kind {
            StepKind::Gate(_) => ("", "selected"),
            StepKind::Script(_) => ("exit_code", "exit_code"),
            _ => return values,
        };
        values.extend(value(&[key]).map(|found| (field.to_owned(), found)));
        values
    }
}

impl Watched<'_> {
    fn is_excused(&self, run: &Run) -> bool {
        *self.is_excused.get_or_init(|| {
            let Ok(Some(unless)) = self.policy.excuse(run.plan.program.root()) else {
                return false;
            };
            let inputs =
                Data::Null.with("input", run.state().inputs().cloned().unwrap_or_default());
            run.engine.holds(&unless.text, &Data::Null.with(WORKFLOW, inputs)).unwrap_or(false)
        })
    }

    fn is_waived(&self, clause: Clause, step: Span) -> bool {
        let Policy { is_mandatory, is_waived, waivers, .. } = self.policy;
        // A bound is on all its steps together.
        let mut waivers = waivers.iter().filter(|it| it.is_broken && it.clause == clause);
        !is_mandatory && (*is_waived || waivers.any(|it| clause == Clause::Runs || it.at == step))
    }
}

impl StepRun<'_> {
    /// Fails if a policy forbids the step to start, and otherwise notes that it does.
    pub fn guard_start(&self) -> Result<(), Failure> {
        let (run, guard) = (self.run(), &self.run().guard);
        if guard.watched.is_empty() {
            return Ok(());
        }
        let (address, scopes) = (self.ledger_address(), self.scopes());
        let start = (self.parent.frame().history.len(), self.retry);
        // A step that a resume takes up again has started once.
        let was_interrupted = guard.interrupted.borrow_mut().remove(&address);
        let earlier = run
            .state()
            .totals
            .ledger
            .open
            .get(&address)
            .filter(|it| was_interrupted && it.start == start)
            .cloned();
        let mut judged = earlier.as_ref().map_or_else(Vec::new, |it| it.judged.clone());
        let place = Place { workflow: self.parent.id, step: self.id };
        let is_due = |it: &&Watched| {
            it.selected[place] && !judged.contains(&it.policy.name) && !it.is_excused(run)
        };
        let due = Vec::from_iter(guard.watched.iter().filter(is_due));
        for watched in due.iter().filter(|_| !guard.is_blind.get()) {
            self.judge(watched, &scopes, earlier.is_none())?;
        }

        let ledger = &mut run.state.borrow_mut().totals.ledger;
        for name in BTreeSet::from_iter(due.iter().map(|it| &it.policy.name.value)) {
            ledger
                .runs
                .get_mut(name)
                .into_iter()
                .for_each(|runs| *runs += u64::from(earlier.is_none()));
            judged.push(name.clone());
        }
        if earlier.is_none() {
            ledger.close(&address);
            ledger.start(&scopes, &self.step.name);
        }
        ledger.open.insert(address, Open { start, judged });
        Ok(())
    }

    fn judge(&self, watched: &Watched, scopes: &[String], is_new: bool) -> Result<(), Failure> {
        let (policy, name, ledger) =
            (watched.policy, &*self.step.name, &self.run().state().totals.ledger);
        let refusal = |clause, asked: Span, problem: String| {
            if watched.is_waived(clause, self.span()) {
                return Ok(());
            }
            let mut failure =
                self.failure(Cause::Policy, format!("{}: {problem}", policy.heading(clause)));
            failure.fatal_from_depth = Some(0);
            Err(failure.related(asked, "the policy asks for this").note("the step was not started"))
        };
        for entry in &policy.after {
            if !entry.any_of.iter().any(|milestone| ledger.holds(scopes, milestone, &policy.since))
            {
                let problem = format!("`{name}` would start without `{}`", *entry.written);
                refusal(Clause::After, entry.written.span, problem).map_err(|it| {
                    it.help(
                        "route this run through that step, or start a new one with `conductor run`",
                    )
                })?;
            }
        }
        let starts = ledger.runs.get(&*policy.name).copied().unwrap_or(0) + u64::from(is_new);
        match policy.runs.filter(|limit| starts > u64::from(**limit)) {
            Some(limit) => refusal(
                Clause::Runs,
                limit.span,
                format!("`{name}` would be start {starts} of at most {}", *limit),
            ),
            None => Ok(()),
        }
    }

    pub fn guard_end(&self, outcome: &Result<Data, Halt>) {
        let (run, guard) = (self.run(), &self.run().guard);
        let was_skipped = outcome.is_ok() && asks_a_person(self.step) && self.is_skipped();
        run.state.borrow_mut().totals.ledger.has_skipped |= was_skipped;
        let output = match outcome {
            _ if guard.watched.is_empty() => return,
            Ok(output) => Some(output).filter(|_| !was_skipped),
            Err(Halt::Failed(failure)) if failure.cause != Cause::Policy => None,
            Err(_) => return,
        };
        let ledger = &mut run.state.borrow_mut().totals.ledger;
        ledger.end(&self.scopes(), &self.step.name, output.map(|it| guard.values(self.step, it)));
        if outcome.is_ok() {
            ledger.close(&self.ledger_address());
        }
    }

    /// Whether `--skip-gates` answers this gate or these questions. It gives no approval that a policy asks for.
    pub fn is_skipped(&self) -> bool {
        let (run, first) = (self.run(), self.step.kind.gate_options().first());
        let would_meet = |milestone: &Milestone| match first {
            Some(option) if milestone.keys(&self.step.kind) == Some(vec!["selected"]) => {
                milestone.accepts(Some(&self.resolve(&option.value).into()))
            }
            Some(_) => milestone.value.is_none(),
            None => true,
        };
        run.options.skip_gates
            && !run
                .guard
                .milestones(self.step)
                .any(|(watched, it)| would_meet(it) && !watched.is_excused(run))
    }

    fn ledger_address(&self) -> String {
        self.address.join("/")
    }

    fn scopes(&self) -> Vec<String> {
        let items = self.lineage().filter(|it| it.item.is_some()).map(Self::ledger_address);
        items.chain([String::new()]).collect()
    }
}

fn asks_a_person(step: &Step) -> bool {
    matches!(step.kind, StepKind::Gate(_) | StepKind::Questions(_))
}

/// Every step that may run inside a group or a call.
fn steps_inside<'p>(program: &'p Program, workflow: &'p Workflow, step: &'p Step) -> Vec<&'p Step> {
    let mut inside =
        Vec::from_iter(step.kind.members().into_iter().map(|member| &workflow[member]));
    let (mut entered, mut next, mut outer) = (BTreeSet::new(), 0, Some(step));
    while let Some(step) = outer {
        if let StepKind::Call(call) = &step.kind
            && let Callee::Local(callee) = *call.callee
            && entered.insert(callee.0)
        {
            inside.extend(&program[callee].steps);
        }
        (outer, next) = (inside.get(next).copied(), next + 1);
    }
    inside
}
