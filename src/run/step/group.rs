//! Parallel and for_each groups: one sliding window over members or items.

use std::mem::take;

use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Item, Task};
use crate::event::{Event, Site};
use crate::ir::scope::Scope;
use crate::ir::{FailureMode, ForEach, Parallel, StepId, StepKind, shape};
use crate::run::state::{Fault, Work};
use crate::run::{Cause, Failure};
use crate::template::python;

/// A member or an item.
struct Part<'a> {
    /// Under which its work is kept.
    key: String,
    step: StepId,
    item: Option<&'a Item>,
}

pub async fn parallel(task: &Task<'_>, group: &Parallel) -> Result<Value, Failure> {
    let name = |step: StepId| task.site.workflow[step].name.value.clone();
    let names: Vec<String> = group.members.iter().map(|member| name(**member)).collect();
    let parts: Vec<Part> = (group.members.iter().zip(&names).enumerate())
        .map(|(index, (member, name))| {
            // A member may be listed twice.
            let repeat = names[..index].iter().filter(|earlier| *earlier == name).count();
            Part { key: format!("{name}:{repeat}"), step: **member, item: None }
        })
        .collect();
    task.record_in_group("parallel_started", json!({"agents": names}));
    let results = run_parts(task, &parts, parts.len(), group.failure_mode).await?;
    let mut result =
        shape::ParallelResult { r#type: "parallel".into(), outputs: Map::new(), errors: [].into() };
    for (name, outcome) in names.into_iter().zip(results) {
        match outcome {
            Ok(output) => drop(result.outputs.insert(name, output)),
            Err(Fault { error_type: exception_type, message, suggestion }) => {
                let error = shape::MemberError {
                    agent_name: name.clone(),
                    exception_type,
                    message,
                    suggestion,
                };
                result.errors.insert(name, error);
            }
        }
    }
    Ok(result.into())
}

pub async fn for_each(task: &Task<'_>, group: &ForEach) -> Result<Value, Failure> {
    let values = task.read(Scope::Full, |reader| reader.list(&group.source))?;
    let items: Vec<Item> =
        values.into_iter().enumerate().map(|(index, value)| item(group, index, value)).collect();
    let parts: Vec<Part> = items
        .iter()
        .map(|item| Part { key: identity(item), step: group.body, item: Some(item) })
        .collect();
    if !items.is_empty() {
        task.record_in_group("for_each_started", json!({
            "item_count": items.len(), "max_concurrent": group.max_concurrent, "failure_mode": group.failure_mode,
        }));
    }
    let results =
        run_parts(task, &parts, group.max_concurrent.get() as usize, group.failure_mode).await?;
    let (count, mut outputs, mut errors) = (items.len(), Vec::new(), indexmap::IndexMap::new());
    for (Item { key, .. }, outcome) in items.into_iter().zip(results) {
        match outcome {
            Ok(output) => outputs.push((key, output)),
            Err(Fault { error_type: exception_type, message, suggestion }) => {
                errors.insert(
                    key.clone(),
                    shape::ItemError { item_key: key, exception_type, message, suggestion },
                );
            }
        }
    }
    let outputs = match group.key_by {
        Some(_) => Value::Object(outputs.into_iter().collect()),
        None => outputs.into_iter().map(|(_, output)| output).collect(),
    };
    Ok(shape::ForEachResult { r#type: "for_each".into(), outputs, errors, count }.into())
}

fn item(group: &ForEach, index: usize, value: Value) -> Item {
    let key = group
        .key_by
        .as_ref()
        .and_then(|path| path.iter().try_fold(&value, |value, key| value.get(&**key)));
    Item { index, key: key.map_or_else(|| index.to_string(), python::to_text), value }
}

/// If the `source` is edited before a resume, a result must not be taken for that of another item.
fn identity(item: &Item) -> String {
    let digest = Sha256::digest(item.value.to_string());
    format!(
        "{}:{:08x}",
        item.index,
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    )
}

/// Runs the parts that have not finished, `width` at a time, and gives the outcomes of all, in order.
async fn run_parts(
    task: &Task<'_>,
    parts: &[Part<'_>],
    width: usize,
    mode: FailureMode,
) -> Result<Vec<Result<Value, Fault>>, Failure> {
    task.iterations.set(parts.len());
    let pending: Vec<&Part> = task.run().edit(&task.address, |work| {
        if mode != FailureMode::ContinueOnError {
            forget_failures(work);
        }
        let kept = work.parts_mut();
        let is_over =
            |part: &Part| matches!(kept.get(&part.key), Some(Work::Done(_) | Work::Failed { .. }));
        parts.iter().filter(|part| !is_over(part)).collect()
    });
    task.tell(&Event::Parts { total: parts.len(), done: parts.len() - pending.len() });
    let mut running =
        stream::iter(pending).map(|part| run_part(task, part, mode)).buffer_unordered(width.max(1));
    let mut first_failure = None;
    while let Some(outcome) = running.next().await {
        match outcome {
            Err(failure) if mode == FailureMode::FailFast => return Err(failure),
            Err(failure) => drop(first_failure.get_or_insert(failure)),
            Ok(()) => {}
        }
        tokio::task::coop::consume_budget().await;
    }
    judge(task, parts, mode, first_failure)?;
    let mut kept = task.run().edit(&task.address, |work| take(work.parts_mut()));
    let outcomes = parts.iter().filter_map(|part| match kept.remove(&part.key)? {
        Work::Done(output) => Some(Ok(output)),
        Work::Failed { fault, .. } => Some(Err(fault)),
        _ => None,
    });
    Ok(outcomes.collect())
}

async fn run_part(group: &Task<'_>, part: &Part<'_>, mode: FailureMode) -> Result<(), Failure> {
    let item_key = part.item.map(|item| item.key.as_str());
    let site = Site { id: part.step, group: Some(group.site.id), item_key, ..group.site };
    let address = [&group.address[..], std::slice::from_ref(&part.key)].concat();
    let task =
        Task { item: part.item, group: Some(group), ..Task::new(group.instance, site, address) };
    match task.perform().await {
        Ok(output) => {
            task.run().edit(&task.address, |work| *work = Work::Done(output));
            task.save_result();
            Ok(())
        }
        Err(failure) => {
            if mode == FailureMode::ContinueOnError {
                let fault = failure.fault();
                task.run().edit(&task.address, |work| {
                    *work = Work::Failed { fault, work: Box::new(take(work)) }
                });
                if !matches!(site.step().kind, StepKind::Set(_)) {
                    task.save();
                }
            }
            let place = item_key
                .map_or(format!("the member `{}`", site.name()), |key| format!("the item `{key}`"));
            Err(failure.related(group.span(), format!("in {place} of this group")))
        }
    }
}

/// Fails if too many parts have.
fn judge(
    task: &Task,
    parts: &[Part],
    mode: FailureMode,
    first: Option<Failure>,
) -> Result<(), Failure> {
    let is_done = |part: &&Part| {
        matches!(task.run().work(&task.address).at(std::slice::from_ref(&part.key)), Work::Done(_))
    };
    let (total, done) = (parts.len(), parts.iter().filter(is_done).count());
    if total > 0 {
        let counts = json!({"elapsed": task.elapsed(), "success_count": done, "failure_count": total - done});
        task.record_in_group(&format!("{}_completed", task.site.step().kind.name()), counts);
    }
    if done == total || (done > 0 && mode == FailureMode::ContinueOnError) {
        return Ok(());
    }
    task.run().edit(&task.address, forget_failures);
    let summary = format!("{} of {total} in `{}` failed", total - done, task.site.name());
    Err(match first {
        Some(failure) => failure.note(summary),
        None => task.failure(Cause::Execution, summary),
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
