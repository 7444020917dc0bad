//! A second model call that grades a step's output. It can improve the output, but never fails the step.

use serde_json::{Value, json};

use super::cut;
use super::model::{Asker, schema};
use crate::event::{Activity, Event};
use crate::ir::{Validator, ValueKind};
use crate::provider::Answer;
use crate::run::Purpose;
use crate::template::python;

const PROMPT_CHARACTERS: usize = 6000;
const OUTPUT_CHARACTERS: usize = 8000;

pub async fn grade(asker: &Asker<'_>, validator: &Validator, output: Value) -> Value {
    let task = asker.task;
    let criteria = task.resolve(&validator.criteria);
    let Some(issues) = objections(asker, validator, &criteria, &output).await else {
        return output;
    };
    let will_retry = validator.max_retries.get() > 0;
    task.record("agent_validation_failed", json!({"issues": issues, "will_retry": will_retry}));
    let notice = format!("the validator objects: {}", issues.join("; "));
    task.tell(&Event::Activity(&Activity::Notice(notice)));
    if !will_retry {
        return output;
    }
    let issues_list: String = issues.iter().map(|issue| format!("\n- {issue}")).collect();
    let addition = format!(
        "\n\nA reviewer turned down your last answer. Answer again, and put this right:{issues_list}"
    );
    asker.ask(&addition).await.unwrap_or_else(|failure| {
        task.record(
            "agent_validation_failed",
            json!({"issues": issues, "will_retry": false, "rerun_errored": true}),
        );
        let (label, why) = (task.site.label(), failure.diagnostic.message);
        task.tell(&Event::Warning(&format!(
            "`{label}` keeps the answer that its validator turned down: {why}"
        )));
        output
    })
}

/// The grader's issues, unless the output passes or the grader fails.
async fn objections(
    asker: &Asker<'_>,
    validator: &Validator,
    criteria: &str,
    output: &Value,
) -> Option<Vec<String>> {
    let task = asker.task;
    let model = validator.model.as_ref().map(|name| task.resolve(name));
    let model = model.as_deref().or(asker.request.model);
    task.record(
        "agent_validator_start",
        json!({"model": model, "criteria_preview": cut(criteria, 200)}),
    );
    let prompt = format!(
        "Judge whether an answer meets the criteria. Set `passed` to true only if it meets all of them; \
         otherwise list in `issues` what its author must change.\n\n\
         <criteria>\n{criteria}\n</criteria>\n\n<task>\n{}\n</task>\n\n<answer>\n{}\n</answer>",
        cut(asker.prompt, PROMPT_CHARACTERS),
        cut(&format!("{output:#}"), OUTPUT_CHARACTERS),
    );
    let fields = schema(&[("passed", ValueKind::Boolean), ("issues", ValueKind::Array)]);
    let (before, began) = (task.spent.take(), task.elapsed());
    let verdict = match asker.consult(Purpose::Validator, model, &prompt, Some(&fields)).await {
        Ok(Answer::Object(verdict)) => Value::Object(verdict),
        Ok(Answer::Text(_)) => Value::Null,
        Err(failure) => {
            let (label, why) = (task.site.label(), failure.diagnostic.message);
            task.tell(&Event::Warning(&format!(
                "the validator of `{label}` failed, so the answer stands: {why}"
            )));
            Value::Null
        }
    };
    let spent = task.spent.get();
    task.spent.set(before + spent);
    let passed = verdict["passed"] != false;
    let issues: Vec<String> =
        verdict["issues"].as_array().into_iter().flatten().map(python::to_text).collect();
    task.record("agent_validator_complete", json!({
        "passed": passed, "issues": issues, "errored": verdict.is_null(), "model": model,
        "tokens": spent.tokens(), "input_tokens": spent.input_tokens, "output_tokens": spent.output_tokens,
        "cost_usd": spent.cost_usd, "elapsed": task.elapsed() - began,
    }));
    (!passed).then(|| {
        if issues.is_empty() { vec![format!("It must meet this: {criteria}")] } else { issues }
    })
}
