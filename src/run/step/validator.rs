//! A second model call that grades a step's output. It fails the step only by reaching a limit.

use super::asker::{Asker, Consultation, schema, tolerate};
use crate::data::Data;
use crate::diagnostic::wording::truncate;
use crate::event::{self, Spend};
use crate::ir::{Validator, ValueKind};
use crate::run::effect::RequestKind;
use crate::run::failure::Halt;

pub async fn grade(asker: &Asker<'_>, validator: &Validator, output: Data) -> Result<Data, Halt> {
    let this = asker.this;
    let Some(issues) = objections(asker, validator, &output).await? else { return Ok(output) };
    let will_retry = validator.max_retries.get() > 0;
    this.emit(event::AgentValidationFailed {
        issues: issues.clone(),
        will_retry,
        rerun_errored: None,
    });
    this.notice(format!("the validator objects: {}", issues.join("; ")));
    if !will_retry {
        return Ok(output);
    }
    let list: String = issues.iter().map(|issue| format!("\n- {issue}")).collect();
    let message =
        format!("A reviewer turned down your last answer. Answer again, and put this right:{list}");
    asker.follow_up("revision", message).await.or_else(|halt| {
        let (address, why) = (this.step_ref.address(), tolerate(halt)?);
        this.emit(event::AgentValidationFailed {
            issues,
            will_retry: false,
            rerun_errored: Some(true),
        });
        this.warn(format!("`{address}` keeps the answer that its validator turned down: {why}"));
        Ok(output)
    })
}

/// The grader's issues, unless the output passes or the grader fails.
async fn objections(
    asker: &Asker<'_>,
    validator: &Validator,
    output: &Data,
) -> Result<Option<Vec<String>>, Halt> {
    let (this, criteria) = (asker.this, asker.this.resolve(&validator.criteria));
    let model = validator
        .model
        .as_ref()
        .map(|name| this.resolve(name))
        .or_else(|| asker.request.model.clone());
    let criteria_preview = truncate(&criteria, 200).into_owned();
    this.emit(event::AgentValidatorStart { model: model.clone(), criteria_preview });
    let prompt = format!(
        "Judge whether an answer meets the criteria. Set `passed` to true only if it meets all of them; \
         otherwise list in `issues` what its author must change.\n\n\
         <criteria>\n{criteria}\n</criteria>\n\n<task>\n{}\n</task>\n\n<answer>\n{:#}\n</answer>",
        asker.prompt,
        output.to_value(),
    );
    let output = Some(schema(&[("passed", ValueKind::Boolean), ("issues", ValueKind::Array)]));
    let question = Consultation {
        kind: RequestKind::Validator,
        model: model.clone(),
        prompt,
        system_prompt: None,
        output,
    };
    let (before, began) = (this.spent.take(), this.elapsed());
    let verdict = asker.consult("validator", question).await;
    let spent @ Spend { input_tokens, output_tokens, cost_usd } = this.spent.get();
    this.spent.set(before + spent);
    let verdict = verdict.or_else(|halt| {
        let (address, why) = (this.step_ref.address(), tolerate(halt)?);
        this.warn(format!("the validator of `{address}` failed, so the answer stands: {why}"));
        Ok::<_, Halt>(Data::Null)
    })?;
    let passed = verdict.get("passed") != Some(&Data::Bool(false));
    let issues = verdict.get("issues").and_then(Data::as_list).unwrap_or_default();
    let issues: Vec<String> = issues.iter().map(|issue| issue.to_text().into_owned()).collect();
    this.emit(event::AgentValidatorComplete {
        passed,
        issues: issues.clone(),
        errored: verdict.as_map().is_none(),
        model,
        tokens: spent.tokens(),
        input_tokens,
        output_tokens,
        cost_usd,
        elapsed: this.elapsed() - began,
    });
    Ok((!passed).then(|| {
        if issues.is_empty() { vec![format!("It must meet this: {criteria}")] } else { issues }
    }))
}
