//! Parallel and for_each groups: one sliding window over members or items.

use std::cell::Ref;
use std::collections::HashMap;
use std::mem::take;

use sha2::{Digest, Sha256};

use super::retry::{self, Ending};
use super::save_result;
use super::window::Window;
use crate::data::{Data, Map};
use crate::diagnostic::wording::truncate;
use crate::event;
use crate::ir::scope::Scope;
use crate::ir::{FailureMode, ForEach, Parallel, StepId, StepKind, error_kind, shape};
use crate::run::bindings::Item;
use crate::run::context::StepRun;
use crate::run::error::{Raise, error_value};
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::Trigger;
use crate::run::state::{StoredFailure, Work};

/// A member or an item.
struct Part<'a> {
    /// Under which its work is kept.
    key: String,
    /// Under which `outputs` and `errors` have it.
    name: &'a str,
    step: StepId,
    item: Option<&'a Item>,
}

pub async fn parallel(this: &StepRun<'_>, group: &Parallel) -> Result<Data, Halt> {
    let names: Vec<String> =
        group.members.iter().map(|id| this.parent.workflow[**id].name.value.clone()).collect();
    let parts: Vec<Part> = (group.members.iter().zip(&names).enumerate())
        .map(|(index, (member, name))| {
            // A member may be listed twice.
            let repeat = names[..index].iter().filter(|earlier| *earlier == name).count();
            Part { key: format!("{name}:{repeat}"), name, step: **member, item: None }
        })
        .collect();
    let pending = unfinished(this, &parts, group.failure_mode);
    this.emit(event::ParallelStarted {
        agents: names.clone(),
        finished_count: parts.len() - pending.len(),
    });
    let ran = run_parts(this, pending, parts.len(), group.failure_mode).await;
    conclude(this, &parts, group.failure_mode, ran)
}

pub async fn for_each(this: &StepRun<'_>, group: &ForEach) -> Result<Data, Halt> {
    let items = items(this, group).map_err(|failure| failure.leaving(result(this, &[])))?;
    let parts: Vec<Part> = items
        .iter()
        .map(|item| Part {
            key: identity(item),
            name: &item.key,
            step: group.body,
            item: Some(item),
        })
        .collect();
    let (count, failure_mode, max_concurrent) =
        (items.len(), group.failure_mode, group.max_concurrent.get());
    let pending = unfinished(this, &parts, failure_mode);
    if count > 0 {
        let finished_count = count - pending.len();
        this.emit(event::ForEachStarted {
            item_count: count,
            max_concurrent,
            failure_mode,
            finished_count,
        });
    }
    let ran = run_parts(this, pending, max_concurrent as usize, failure_mode).await;
    conclude(this, &parts, failure_mode, ran)
}

/// Fails if two have the same key, since the result of one would be lost.
fn items(this: &StepRun, group: &ForEach) -> Result<Vec<Item>, Failure> {
    let item = |(index, value): (usize, Data)| {
        let key = group
            .key_by
            .as_ref()
            .and_then(|path| path.iter().try_fold(&value, |value, key| value.get(key)));
        let key = key.map_or_else(|| index.to_string(), |key| key.to_text().into_owned());
        Item { index, key, value, was_read: false.into() }
    };
    let values = this.read(Scope::Full, |bindings| bindings.list(&group.source))?;
    if let Some(limit) = group.max_items.filter(|limit| values.len() > **limit as usize) {
        let (name, length) = (&this.step_ref.name, values.len());
        let message = format!("`{name}` has {length} items, and its `max_items` is {}", *limit);
        return Err(Failure::new(Cause::BadValue, group.source.span, message)
            .related(limit.span, "the limit")
            .note("no item was started"));
    }
    let items: Vec<Item> = values.into_iter().enumerate().map(item).collect();
    let Some(key_by) = &group.key_by else { return Ok(items) };
    let mut seen = HashMap::new();
    let Some((first, again)) =
        items.iter().find_map(|it| Some((seen.insert(&it.key, it.index)?, it)))
    else {
        return Ok(items);
    };
    let (name, key) = (&this.step_ref.name, truncate(&again.key, 80));
    let message =
        format!("items {first} and {} of `{name}` have the same key, `{key}`", again.index);
    Err(Failure::new(Cause::BadValue, key_by.span, message)
        .note("no item was started")
        .help("key by a field that is different for each item, or remove `key_by` to get a list"))
}

/// If the `source` is edited before a resume, a result must not be taken for that of another item.
fn identity(item: &Item) -> String {
    let digest = Sha256::digest(serde_json::to_vec(&item.value).unwrap_or_default());
    format!(
        "{}:{:08x}",
        item.index,
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    )
}

/// The parts that are not over yet.
fn unfinished<'p>(this: &StepRun, parts: &'p [Part<'p>], mode: FailureMode) -> Vec<&'p Part<'p>> {
    this.iterations.set(parts.len());
    this.run().edit(&this.address, |work| {
        if !this.run().was_taken_over() {
            forget_failures(work, |it| it.is_unabsorbed || mode != FailureMode::ContinueOnError);
        }
        let kept = work.parts_mut();
        let is_over =
            |part: &Part| matches!(kept.get(&part.key), Some(Work::Done(_) | Work::Failed { .. }));
        parts.iter().filter(|part| !is_over(part)).collect()
    })
}

/// Runs `width` parts at a time, and gives the first failure that the group may absorb.
async fn run_parts(
    this: &StepRun<'_>,
    pending: Vec<&Part<'_>>,
    width: usize,
    mode: FailureMode,
) -> Result<Option<Failure>, Halt> {
    let (mut pending, mut running) = (pending.into_iter(), Window::new());
    let (mut first_failure, mut fatal, mut is_suspended) = (None, None, false);
    // After a fatal failure no part starts, but those that run may finish: they are paid for.
    let cancels_the_rest = |outcome: &Result<(), Halt>| {
        mode == FailureMode::FailFast
            && matches!(outcome, Err(Halt::Failed(it)) if !is_fatal(this, it))
    };
    loop {
        while fatal.is_none()
            && running.len() < width
            && let Some(part) = pending.next()
        {
            match this.parent.check_budgets() {
                Ok(()) => running.push(run_part(this, part, mode)),
                Err(failure) => fatal = Some(failure),
            }
        }
        if running.len() == 0 {
            break;
        }
        let _hold = fatal.is_some().then(|| this.run().forbid_handover());
        for outcome in running.next(cancels_the_rest).await {
            if cancels_the_rest(&outcome) {
                drop(running);
                this.run().host.effects.settle().await;
                return fatal.map_or(outcome, |it: Failure| Err(it.into())).map(|()| None);
            }
            match outcome {
                Ok(()) => {}
                Err(Halt::Suspended) => is_suspended = true,
                Err(Halt::Failed(failure)) if is_fatal(this, &failure) => {
                    _ = fatal.get_or_insert(failure)
                }
                Err(Halt::Failed(failure)) => _ = first_failure.get_or_insert(failure),
            }
        }
        this.run().host.effects.yield_now().await;
    }
    let is_doomed = mode == FailureMode::AllOrNothing && first_failure.is_some();
    match fatal {
        Some(failure) => Err(failure.into()),
        None if is_suspended && !is_doomed => Err(Halt::Suspended),
        None => Ok(first_failure),
    }
}

fn is_fatal(group: &StepRun, failure: &Failure) -> bool {
    failure.fatal_from_depth.is_some_and(|depth| depth <= group.parent.path.len())
}

async fn run_part(group: &StepRun<'_>, part: &Part<'_>, mode: FailureMode) -> Result<(), Halt> {
    let mut this = StepRun::in_group(group, part.step, &part.key, part.item);
    let failure = match retry::execute(&mut this).await {
        Ok(Ending::Output(output)) => {
            this.run().edit(&this.address, |work| *work = Work::Done(output));
            save_result(&this).await;
            return Ok(());
        }
        Err(Halt::Suspended) => return Err(Halt::Suspended),
        Ok(Ending::Handled(failure)) | Err(Halt::Failed(failure)) => failure,
    };
    let is_absorbed = mode == FailureMode::ContinueOnError && !is_fatal(group, &failure);
    this.run().edit(&this.address, |work| {
        let (error, failure) = (failure.error().map(error_value), failure.stored(!is_absorbed));
        *work = Work::Failed { failure, error, work: Box::new(take(work)) }
    });
    if is_absorbed && !matches!(this.step.kind, StepKind::Set(_)) {
        this.save(Trigger::Progress).await;
    }
    let place = match part.item {
        Some(item) => format!("in the item `{}` of this group", item.key),
        None => format!("in the member `{}` of this group", this.step_ref.name),
    };
    Err(failure.related(group.span(), place).into())
}

/// The group's result, unless too many parts have failed. `ran` is what [`run_parts`] gave.
fn conclude(
    this: &StepRun,
    parts: &[Part],
    mode: FailureMode,
    ran: Result<Option<Failure>, Halt>,
) -> Result<Data, Halt> {
    let first_failure = match ran {
        Ok(first_failure) => first_failure,
        Err(halt) => {
            // Only what ended the group early is tried again by a resume.
            let halt = halt.map_failure(|failure| as_group_failure(this, parts, failure));
            this.run().edit(&this.address, |work| forget_failures(work, |it| it.is_unabsorbed));
            return Err(halt);
        }
    };
    let is_done = |part: &&Part| matches!(*work_of(this, part), Work::Done(_));
    let (elapsed, success_count) = (this.elapsed(), parts.iter().filter(is_done).count());
    let failure_count = parts.len() - success_count;
    match &this.step.kind {
        _ if parts.is_empty() => {}
        StepKind::Parallel(_) => {
            this.emit(event::ParallelCompleted { elapsed, success_count, failure_count })
        }
        _ => this.emit(event::ForEachCompleted { elapsed, success_count, failure_count }),
    }
    if failure_count == 0 || (success_count > 0 && mode == FailureMode::ContinueOnError) {
        return Ok(result(this, parts));
    }
    let summary = format!("{failure_count} of {} in `{}` failed", parts.len(), this.step_ref.name);
    let failure = match first_failure.or_else(|| stored_failure(this, parts)) {
        Some(failure) => failure.note(summary),
        None => this.failure(Cause::Execution, summary),
    };
    let failure = as_group_failure(this, parts, failure);
    this.run().edit(&this.address, |work| forget_failures(work, |_| true));
    Err(failure.into())
}

/// The first failure from before a resume or a handover.
fn stored_failure(this: &StepRun, parts: &[Part]) -> Option<Failure> {
    parts.iter().find_map(|part| {
        let Work::Failed { failure, .. } = &*work_of(this, part) else { return None };
        let message = format!("`{}` failed: {}", part.name, failure.message);
        Some(this.failure(Cause::Execution, message))
    })
}

/// What templates see of the group: the outputs and errors of the parts that are over.
fn result(this: &StepRun, parts: &[Part]) -> Data {
    let (mut outputs, mut failures) = (Map::new(), Vec::new());
    for part in parts {
        match &*work_of(this, part) {
            Work::Done(output) => drop(outputs.insert(part.name.to_owned(), output.clone())),
            Work::Failed { failure, .. } => failures.push((part.name.to_owned(), failure.clone())),
            _ => {}
        }
    }
    let StepKind::ForEach(group) = &this.step.kind else {
        let errors = failures.into_iter().map(|(agent_name, failure)| {
            let StoredFailure { error_type: exception_type, message, suggestion, .. } = failure;
            (
                agent_name.clone(),
                shape::MemberError { agent_name, exception_type, message, suggestion },
            )
        });
        let (r#type, errors) = ("parallel".into(), errors.collect());
        let result = shape::ParallelResult { r#type, outputs: Default::default(), errors };
        return Data::from(result).with("outputs", outputs);
    };
    let errors = failures.into_iter().map(|(item_key, failure)| {
        let StoredFailure { error_type: exception_type, message, suggestion, .. } = failure;
        (item_key.clone(), shape::ItemError { item_key, exception_type, message, suggestion })
    });
    let outputs: Data = match group.key_by {
        Some(_) => outputs.into(),
        None => Vec::from_iter(outputs.into_values()).into(),
    };
    let (r#type, errors, count) = ("for_each".into(), errors.collect(), parts.len());
    let result = shape::ForEachResult { r#type, outputs: Default::default(), errors, count };
    Data::from(result).with("outputs", outputs)
}

/// Makes the failure that ended the group a `group.failed`, unless it or that of any part is one
/// that no route may take.
fn as_group_failure(this: &StepRun, parts: &[Part], failure: Failure) -> Failure {
    let (mut errors, mut ended) = (Map::new(), 0);
    for part in parts {
        match &*work_of(this, part) {
            Work::Failed { error: Some(error), .. } => {
                errors.insert(part.name.to_owned(), error.clone());
            }
            Work::Failed { error: None, .. } => return failure.past_routes(),
            Work::Done(_) => {}
            _ => continue,
        }
        ended += 1;
    }
    if failure.cause == Cause::Budget {
        return failure;
    }
    this.iterations.set(ended);
    let (name, first) = (&this.step_ref.name, &failure.diagnostic.message);
    let message = format!("{} of {} in `{name}` failed: {first}", errors.len(), parts.len());
    let error = Raise::of(error_kind::GROUP_FAILED, [errors.into()]).with_message(message);
    failure.raising_error(error).leaving(result(this, parts))
}

fn work_of<'a>(group: &StepRun<'a>, part: &Part) -> Ref<'a, Work> {
    Ref::map(group.run().work(&group.address), |work| work.at(std::slice::from_ref(&part.key)))
}

/// Lets failed parts be tried again, from as far as they had come.
fn forget_failures(group: &mut Work, forgets: impl Fn(&StoredFailure) -> bool) {
    for part in group.parts_mut().values_mut() {
        if let Work::Failed { work, failure, .. } = part
            && forgets(failure)
        {
            *part = take(&mut **work);
        }
    }
}
