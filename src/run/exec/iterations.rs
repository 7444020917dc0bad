//! The limit on iterations, which a person may raise.

use crate::diagnostic::wording::count;
use crate::event::{self, AnswerOrigin, QuestionKind};
use crate::ir::StepKind;
use crate::limits::EMPTY_PASSES;
use crate::prompt::Menu;
use crate::run::context::{StepRun, WorkflowRun};
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::{Prompt, Trigger};

/// Lets the step start if iterations are left, or once the user has allowed more.
pub async fn require(this: &StepRun<'_>) -> Result<(), Halt> {
    loop {
        let (used, limit) = usage(this.parent);
        if used + members(this).unwrap_or(1) <= limit {
            return Ok(());
        }
        let verb = if limit == 1 { "is" } else { "are" };
        let message = format!(
            "`{}` cannot start: {used} of {} {verb} used",
            *this.step.name,
            count(limit, "iteration")
        );
        match Box::pin(ask_for_more(this, &message)).await? {
            0 => return Err(out_of_iterations(this, message).into()),
            more => this.parent.edit(|frame| frame.granted += more as usize),
        }
        this.save(Trigger::Progress).await;
    }
}

/// Iterations used, and allowed.
fn usage(workflow: &WorkflowRun) -> (usize, usize) {
    let frame = workflow.frame();
    let used = frame.iterations.max(frame.history.len().saturating_sub(EMPTY_PASSES));
    (used, frame.granted.saturating_add(workflow.workflow.limits.max_iterations.get() as usize))
}

fn members(this: &StepRun) -> Option<usize> {
    let kind = &this.group.unwrap_or(this).step.kind;
    if let StepKind::Parallel(group) = kind { Some(group.members.len()) } else { None }
}

async fn ask_for_more(this: &StepRun<'_>, problem: &str) -> Result<u32, Halt> {
    let (options, address) = (this.run().options, this.step_ref.address());
    let ((used, limit), recent) = (usage(this.parent), recent_steps(this));
    let gate_id = format!("{address}:{}:{limit}", options.run_id);
    this.emit(event::IterationLimitReached {
        gate_id: gate_id.clone(),
        current_iteration: used,
        max_iterations: limit,
        possible_loop: matches!(&recent[..], [.., a, b, c] if a == b && b == c),
        agent_history: recent,
        skip_gates: options.skip_gates,
        agent_count: members(this),
    });
    let text = format!("{problem}.\nHow many more iterations may the run use? (0 stops it)");
    let menu = Menu { prompt: text, ..Menu::default() };
    let prompt =
        Prompt { address: address + ":iterations", kind: QuestionKind::IterationLimit, menu };
    let mut granted = options.skip_gates.then_some((0, AnswerOrigin::SkipGates));
    let (more, origin) = loop {
        if let Some(granted) = granted {
            break granted;
        }
        let answer = this.ask(&format!("iterations:{limit}"), prompt.clone()).await?;
        let number =
            if answer.text().is_empty() { Some(0) } else { answer.text().parse::<i32>().ok() };
        granted = number.map(|number| (number.max(0).unsigned_abs(), answer.origin));
    };
    this.emit(event::IterationLimitResolved {
        gate_id,
        continue_execution: more > 0,
        additional_iterations: more,
        aborted: false,
        answered_from: Some(origin),
    });
    Ok(more)
}

fn out_of_iterations(this: &StepRun, message: String) -> Failure {
    let mut failure =
        this.failure(Cause::Iterations, message).help("raise `limits.max_iterations`");
    failure.fatal_from_depth = Some(this.parent.path.len());
    if let recent @ [_, ..] = &recent_steps(this)[..] {
        failure = failure.note(format!("the last steps were {}", recent.join(" → ")));
    }
    match this.parent.workflow.limits.max_iterations_span {
        Some(span) => failure.related(span, "the limit"),
        None => failure,
    }
}

fn recent_steps(this: &StepRun) -> Vec<String> {
    let history = &this.parent.frame().history;
    history[history.len().saturating_sub(5)..].to_vec()
}
