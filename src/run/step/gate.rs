use serde_json::{Value, json};

use super::Task;
use crate::event::{Activity, Event};
use crate::ir::{Gate, shape};
use crate::run::record::merged;
use crate::run::{Cause, Choice, Failure, Menu, Picked};

pub async fn run(task: &Task<'_>, gate: &Gate) -> Result<Value, Failure> {
    let choices = gate.options.iter().map(|option| Choice {
        label: task.resolve(&option.label),
        value: task.resolve(&option.value),
        prompt_for: option.prompt_for.as_ref().map(|name| name.value.clone()),
        multiline: option.multiline,
    });
    let menu =
        Menu { prompt: task.render(&gate.prompt)?, question: None, choices: choices.collect() };
    let routes: Vec<&str> =
        gate.options.iter().map(|option| task.site.target(*option.route)).collect();
    let (index, output) = present(task, &menu, &routes, json!({})).await?;
    task.instance.edit(|frame| frame.option = index);
    Ok(output.into())
}

/// Shows a menu and logs both it and the choice, with `extra` fields. `routes` are those of a gate's options.
pub(super) async fn present(
    task: &Task<'_>,
    menu: &Menu,
    routes: &[&str],
    extra: Value,
) -> Result<(usize, shape::GateOutput), Failure> {
    let route = |index: usize| routes.get(index).copied().unwrap_or_default();
    let details = menu.choices.iter().enumerate().map(|(index, Choice { label, value, prompt_for, multiline })| {
        json!({"label": label, "value": value, "route": route(index), "prompt_for": prompt_for, "multiline": multiline})
    });
    let values: Vec<&String> = menu.choices.iter().map(|choice| &choice.value).collect();
    let shown = json!({"options": values, "option_details": details.collect::<Value>(), "prompt": menu.prompt});
    task.record("gate_presented", merged(shown, extra.clone()));

    let picked =
        pick(task, menu).await.and_then(|picked| Some((menu.choices.get(picked.index)?, picked)));
    let (choice, Picked { index, text }) = picked.ok_or_else(|| {
        task.failure(
            Cause::Unanswered,
            format!("the input ended before `{}` was answered", task.site.slot()),
        )
        .help("answer on a terminal, pipe in the number of an option, or pass `--skip-gates`")
    })?;
    let additional_input = choice.prompt_for.clone().zip(text).into_iter().collect();
    let output = shape::GateOutput { selected: choice.value.clone(), additional_input };
    let chosen = json!({
        "selected_option": output.selected, "route": route(index), "additional_input": output.additional_input,
    });
    task.record("gate_resolved", merged(chosen, extra));
    Ok((index, output))
}

async fn pick(task: &Task<'_>, menu: &Menu) -> Option<Picked> {
    if !task.run().options.skip_gates {
        return task.run().around.person.choose(&task.site, menu).await;
    }
    let notice = format!("--skip-gates takes the first option, {}", menu.choices.first()?.label);
    task.tell(&Event::Activity(&Activity::Notice(notice)));
    Some(Picked { index: 0, text: None })
}
