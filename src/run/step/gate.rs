//! A step of `type: human_gate`, and the menu that it shares with a questions step.

use crate::data::Data;
use crate::event::{self, AnswerOrigin, OpenQuestion, QuestionKind};
use crate::ir::{Gate, shape};
use crate::prompt::{Choice, Menu, Picked};
use crate::run::context::StepRun;
use crate::run::failure::Halt;
use crate::run::host::{Answer, Prompt};

pub async fn run(this: &StepRun<'_>, gate: &Gate) -> Result<Data, Halt> {
    let choices = gate.options.iter().map(|option| Choice {
        label: this.resolve(&option.label),
        value: this.resolve(&option.value),
        prompt_for: option.prompt_for.as_ref().map(|name| name.value.clone()),
        multiline: option.multiline,
    });
    let menu =
        Menu { prompt: this.render(&gate.prompt)?, question: None, choices: choices.collect() };
    let prompt = Prompt { address: this.step_ref.address(), kind: QuestionKind::Gate, menu };
    let (answer, output) = present(this, prompt, None).await?;
    this.parent.edit(|frame| frame.option = answer.picked.index);
    Ok(output.into())
}

/// Shows a menu, and reports both it and the choice. A questions step gives a `prompt_id`.
pub(super) async fn present(
    this: &StepRun<'_>,
    prompt: Prompt,
    prompt_id: Option<String>,
) -> Result<(Answer, shape::GateOutput), Halt> {
    let OpenQuestion { step: address, prompt: text, options, mut option_details, .. } =
        prompt.describe();
    for (detail, option) in option_details.iter_mut().zip(this.step.kind.gate_options()) {
        detail.route = this.parent.workflow.target_name(*option.route).to_owned();
    }
    let step_type = prompt_id.as_ref().map(|_| this.step.kind.name().to_owned());
    this.emit(event::GatePresented {
        address,
        options,
        option_details: option_details.clone(),
        prompt: text,
        prompt_id: prompt_id.clone(),
        step_type: step_type.clone(),
    });
    let answer = match this.is_skipped() {
        true => {
            this.notice(format!(
                "--skip-gates takes the first option, {}",
                option_details[0].label
            ));
            Answer { picked: Picked { index: 0, text: None }, origin: AnswerOrigin::SkipGates }
        }
        false => {
            if this.run().options.skip_gates {
                this.notice(
                    "--skip-gates cannot give this answer, since a policy asks for it".to_owned(),
                );
            }
            this.ask(&prompt.menu.question.clone().unwrap_or_default(), prompt).await?
        }
    };
    let chosen = option_details.swap_remove(answer.picked.index);
    let additional_input = chosen.prompt_for.zip(answer.picked.text.clone()).into_iter().collect();
    let output = shape::GateOutput { selected: chosen.value, additional_input };
    this.emit(event::GateResolved {
        selected_option: output.selected.clone(),
        route: chosen.route,
        additional_input: output.additional_input.clone(),
        answered_from: Some(answer.origin),
        prompt_id,
        step_type,
    });
    Ok((answer, output))
}
