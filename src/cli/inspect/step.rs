//! The rounds of one step, as text.

use super::format::{self, Cell, Page};
use crate::cli::checkpoint::quoted;
use crate::event::{AnswerOrigin, Spend};
use crate::history::{
    Attempt, Details, Dialog, ModelRound, Question, Round, ScriptRound, StepDetail, ToolCall,
    Validator,
};

pub fn write(page: &mut Page, detail: &StepDetail) {
    for round in &detail.rounds {
        let step = &round.summary;
        let title = format!("{} ({}), round {}", step.step, step.r#type, format::round(step));
        let figures =
            format::figures(Some(format::seconds(step.elapsed)), step.tokens, step.cost_usd);
        page.section(&title, format::status(step.status), &figures, |page| {
            write_round(page, round)
        });
    }
    page.text.pop();
}

fn write_round(page: &mut Page, Round { summary: step, details, output, notes }: &Round) {
    page.field("Started", &format::local_time(&step.started_at));
    page.optional("Item", step.item.as_ref());
    match details {
        Details::Model(model) => write_model(page, model),
        Details::Script(script) => write_script(page, script),
        Details::Mcp { server, tool, arguments } => {
            page.field("Tool", &format!("{tool}, of the server {server}"));
            page.data("Arguments", arguments);
        }
        Details::Questions { questions } => {
            questions.iter().for_each(|it| write_question(page, it))
        }
        Details::Call { workflow, inputs } => {
            page.field("Workflow", workflow);
            page.data("Inputs", &inputs.clone().into());
        }
        Details::Wait { duration_seconds, reason } => {
            page.field("Wait", &format::seconds(*duration_seconds));
            page.optional("Reason", reason.as_ref());
        }
        Details::Group { parts } => page.field("Parts", &parts.join("\n")),
        Details::None {} => {}
    }
    notes.iter().for_each(|note| page.field("Note", note));
    // These would only repeat the fields above.
    let is_shown = matches!(details, Details::Script(_) | Details::Questions { .. });
    if let Some(output) = output.as_ref().filter(|_| !is_shown) {
        page.data("Output", output);
    }
    page.optional("Error", step.error.as_ref());
    if let Some(raised) = &step.raised {
        page.field("Kind", &raised.kind);
        if !raised.details.is_empty() {
            page.data("Details", &raised.details.clone().into());
        }
    }
    page.optional("Route", step.route.as_ref().map(format::route).as_ref());
}

fn write_model(page: &mut Page, round: &ModelRound) {
    let names = [round.model.as_deref(), round.provider.map(|provider| provider.name())];
    page.field("Model", &Vec::from_iter(names.into_iter().flatten()).join(", on "));
    page.optional("System", round.system_prompt.as_ref());
    page.optional("Prompt", round.prompt.as_ref());
    for (number, attempt) in (1..).zip(&round.attempts) {
        write_attempt(page, number, attempt);
    }
    if let Some(dialog) = &round.dialog {
        write_dialog(page, dialog);
    }
    if let Some(validator) = &round.validator {
        write_validator(page, validator);
    }
}

fn write_attempt(page: &mut Page, number: usize, attempt: &Attempt) {
    let (status, reason_label) = match (&attempt.answer, &attempt.refused) {
        (Some(_), None) => ("taken", ""),
        (Some(_), Some(_)) => ("refused", "Refused"),
        (None, Some(_)) => ("failed", "Error"),
        (None, None) => ("no answer", ""),
    };
    page.section(
        &format!("Attempt {number}"),
        format::status(status),
        &usage(attempt.usage),
        |page| {
            page.optional("Prompt", attempt.prompt.as_ref());
            attempt.reasoning.iter().for_each(|text| page.field("Reasoning", text));
            attempt.messages.iter().for_each(|text| page.field("Said", text));
            attempt.tool_calls.iter().for_each(|call| write_tool_call(page, call));
            if let Some(answer) = &attempt.answer {
                page.data("Answer", answer);
            }
            page.optional(reason_label, attempt.refused.as_ref());
        },
    );
}

fn write_tool_call(page: &mut Page, call: &ToolCall) {
    page.field("Called", &format!("{} {}", call.name, call.arguments.to_json(None)));
    let label = if call.is_error { "Failed" } else { "Result" };
    page.field(label, call.result.as_deref().unwrap_or("(none)"));
}

fn write_dialog(page: &mut Page, dialog: &Dialog) {
    page.section("Dialog", Cell::default(), &usage(dialog.usage), |page| {
        for turn in &dialog.messages {
            page.field(if turn.role == "user" { "User" } else { "Model" }, &turn.content);
        }
    });
}

fn write_validator(page: &mut Page, validator: &Validator) {
    let status = validator.passed.map_or("no verdict", |it| if it { "passed" } else { "objected" });
    page.section("Validator", format::status(status), &usage(validator.usage), |page| {
        page.optional("Model", validator.model.as_ref());
        page.field("Criteria", &validator.criteria);
        validator.issues.iter().for_each(|issue| page.field("Issue", issue));
    });
}

fn usage(spend: Spend) -> String {
    let count = |tokens| indicatif::HumanCount(tokens).to_string();
    let tokens = (spend.tokens() > 0).then(|| {
        format!("{} tokens in, {} out", count(spend.input_tokens), count(spend.output_tokens))
    });
    format::figures(tokens, 0, spend.cost_usd)
}

fn write_script(page: &mut Page, script: &ScriptRound) {
    // An argument is often a whole program, which keeps its lines.
    let word = |word: &String| match word.is_empty() || word.contains('\n') {
        true => format!("'{}'", word.replace('\'', r"'\''")),
        false => quoted(word),
    };
    if !script.command.is_empty() {
        let words = [&script.command].into_iter().chain(&script.args).map(word);
        page.field("Command", &Vec::from_iter(words).join(" "));
    }
    page.optional("Folder", script.working_dir.as_ref());
    page.field("Env", &script.env.join(", "));
    page.optional("Stdin", script.stdin.as_ref());
    page.optional("Stdout", script.stdout.as_ref());
    page.optional("Stderr", script.stderr.as_ref());
    page.optional("Exit code", script.exit_code.map(|code| code.to_string()).as_ref());
}

fn write_question(page: &mut Page, question: &Question) {
    page.field("Shown", &question.prompt);
    page.field("Options", &question.options.join(", "));
    let origin = question.answered_from.map_or("", |origin| match origin {
        AnswerOrigin::Terminal => ", from the terminal",
        AnswerOrigin::Page => ", from the page",
        AnswerOrigin::Command => ", from a command",
        AnswerOrigin::SkipGates => ", by --skip-gates",
    });
    page.optional(
        "Answer",
        question.answer.as_ref().map(|answer| format!("{answer}{origin}")).as_ref(),
    );
    page.optional("Text", question.text.as_ref());
    page.optional("Refused", question.refused.as_ref());
}
