//! Parallel and for_each groups: one sliding window over members or items.

use std::collections::HashMap;
use std::mem::take;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::window::Window;
use super::{perform, save_result};
use crate::data::{Data, Map};
use crate::diagnostic::wording::truncate;
use crate::event;
use crate::ir::scope::Scope;
use crate::ir::{FailureMode, ForEach, Parallel, StepId, StepKind, shape};
use crate::run::bindings::Item;
use crate::run::context::StepRun;
use crate::run::failure::{Cause, Failure, Halt};
use crate::run::host::Trigger;
use crate::run::state::{StoredFailure, Work};

/// A member or an item.
struct Part<'a> {
    /// Under which its work is kept.
    key: String,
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
            Part { key: format!("{name}:{repeat}"), step: **member, item: None }
        })
        .collect();
    let pending = unfinished(this, &parts, group.failure_mode);
    this.emit(event::ParallelStarted {
        agents: names.clone(),
        finished_count: parts.len() - pending.len(),
    });
    let first_failure = run_parts(this, pending, parts.len(), group.failure_mode).await?;
    let (mut outputs, mut errors) = (Map::new(), IndexMap::new());
    for (name, outcome) in
        names.into_iter().zip(conclude(this, &parts, group.failure_mode, first_failure)?)
    {
        match outcome {
            Ok(output) => drop(outputs.insert(name, output)),
            Err(StoredFailure { error_type: exception_type, message, suggestion }) => {
                errors.insert(
                    name.clone(),
                    shape::MemberError { agent_name: name, exception_type, message, suggestion },
                );
            }
        }
    }
    let result =
        shape::ParallelResult { r#type: "parallel".into(), outputs: Default::default(), errors };
    Ok(Data::from(result).with("outputs", outputs))
}

pub async fn for_each(this: &StepRun<'_>, group: &ForEach) -> Result<Data, Halt> {
    let items = items(this, group)?;
    let parts: Vec<Part> = items
        .iter()
        .map(|item| Part { key: identity(item), step: group.body, item: Some(item) })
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
    let first_failure = run_parts(this, pending, max_concurrent as usize, failure_mode).await?;
    let outcomes = conclude(this, &parts, failure_mode, first_failure)?;
    let (mut outputs, mut errors) = (Map::new(), IndexMap::new());
    for (Item { key, .. }, outcome) in items.into_iter().zip(outcomes) {
        match outcome {
            Ok(output) => drop(outputs.insert(key, output)),
            Err(StoredFailure { error_type: exception_type, message, suggestion }) => {
                errors.insert(
                    key.clone(),
                    shape::ItemError { item_key: key, exception_type, message, suggestion },
                );
            }
        }
    }
    let outputs: Data = match group.key_by {
        Some(_) => outputs.into(),
        None => Vec::from_iter(outputs.into_values()).into(),
    };
    let result = shape::ForEachResult {
        r#type: "for_each".into(),
        outputs: Default::default(),
        errors,
        count,
    };
    Ok(Data::from(result).with("outputs", outputs))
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
        if mode != FailureMode::ContinueOnError {
            forget_failures(work);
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
        for outcome in running.next(cancels_the_rest).await {
            if cancels_the_rest(&outcome) {
                drop(running);
                this.run().host.effects.settle().await;
                return outcome.map(|()| None);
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
    let this = StepRun::in_group(group, part.step, &part.key, part.item);
    let failure = match perform(&this).await {
        Ok(output) => {
            this.run().edit(&this.address, |work| *work = Work::Done(output));
            save_result(&this).await;
            return Ok(());
        }
        Err(Halt::Suspended) => return Err(Halt::Suspended),
        Err(Halt::Failed(failure)) => failure,
    };
    if mode == FailureMode::ContinueOnError && !is_fatal(group, &failure) {
        let failure = failure.stored();
        this.run().edit(&this.address, |work| {
            *work = Work::Failed { failure, work: Box::new(take(work)) }
        });
        if !matches!(this.step.kind, StepKind::Set(_)) {
            this.save(Trigger::Progress).await;
        }
    }
    let place = match part.item {
        Some(item) => format!("in the item `{}` of this group", item.key),
        None => format!("in the member `{}` of this group", this.step_ref.name),
    };
    Err(failure.related(group.span(), place).into())
}

/// The outcomes of all parts, in order, unless too many have failed.
fn conclude(
    this: &StepRun,
    parts: &[Part],
    mode: FailureMode,
    first_failure: Option<Failure>,
) -> Result<Vec<Result<Data, StoredFailure>>, Failure> {
    let outcome =
        |part: &Part| match this.run().work(&this.address).at(std::slice::from_ref(&part.key)) {
            Work::Done(output) => Some(Ok(output.clone())),
            Work::Failed { failure, .. } => Some(Err(failure.clone())),
            _ => None,
        };
    let outcomes: Vec<_> = parts.iter().filter_map(outcome).collect();
    let (elapsed, success_count) = (this.elapsed(), outcomes.iter().flatten().count());
    let failure_count = parts.len() - success_count;
    match &this.step.kind {
        _ if parts.is_empty() => {}
        StepKind::Parallel(_) => {
            this.emit(event::ParallelCompleted { elapsed, success_count, failure_count })
        }
        _ => this.emit(event::ForEachCompleted { elapsed, success_count, failure_count }),
    }
    if failure_count == 0 || (success_count > 0 && mode == FailureMode::ContinueOnError) {
        return Ok(outcomes);
    }
    this.run().edit(&this.address, forget_failures);
    let summary = format!("{failure_count} of {} in `{}` failed", parts.len(), this.step_ref.name);
    Err(match first_failure {
        Some(failure) => failure.note(summary),
        None => this.failure(Cause::Execution, summary),
    })
}

/// Lets failed parts be tried again, from as far as they had come.
fn forget_failures(group: &mut Work) {
    for part in group.parts_mut().values_mut() {
        if let Work::Failed { work, .. } = part {
            *part = take(&mut **work);
        }
    }
}
