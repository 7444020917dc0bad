//! What is printed and recorded when the interpreter has stopped.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use super::progress::Progress;
use super::session::Session;
use crate::cli::checkpoint::quoted;
use crate::cli::{Outcome, Stop, render};
use crate::data::Data;
use crate::diagnostic::wording::count;
use crate::diagnostic::{Diagnostic, rules};
use crate::event::{OpenQuestion, QuestionKind, Texts};
use crate::host::checkpoint::Checkpoints;
use crate::host::record::{Recorder, Status};
use crate::prompt::Choice;
use crate::run::{self, Failure, Prompt, WorkflowResult};

/// The exit code of a run that is put aside.
const WAITING: u8 = 3;

pub struct Conclusion<'a> {
    pub session: &'a Session<'a>,
    pub checkpoints: &'a Checkpoints,
    pub progress: &'a Progress,
    pub recorder: &'a Recorder,
}

impl Conclusion<'_> {
    /// `signal` is the exit code for the signal that stopped the run, if one did.
    pub fn report(&self, outcome: run::Outcome, signal: Option<u8>) -> Outcome {
        let (status, exit) = match outcome {
            run::Outcome::Completed(result) => {
                let exit = self.deliver(result);
                (if exit.is_ok() { Status::Completed } else { Status::Failed }, exit)
            }
            run::Outcome::Failed(failure) => {
                self.report_failure(failure);
                if self.checkpoints.exist() {
                    let id = &self.session.folder.id;
                    render::eprint(&format!(
                        "To go on from the last finished step: conductor resume {id}\n"
                    ));
                }
                signal.map_or((Status::Failed, Err(Stop::Reported)), |code| {
                    (Status::Stopped, Ok(code.into()))
                })
            }
            run::Outcome::Suspended(prompts) if self.checkpoints.are_current() => {
                self.put_aside(&prompts);
                (Status::Waiting, Ok(WAITING.into()))
            }
            run::Outcome::Suspended(_) => {
                let (plan, message) =
                    (&self.session.loaded.plan, "nobody can answer now, and the run cannot wait");
                let found =
                    Diagnostic::new(rules::UNANSWERED, plan.program.root().name.span, message);
                render::diagnostics(&[found.note("its checkpoint was not saved")], &plan.sources);
                (Status::Failed, Err(Stop::Reported))
            }
        };
        if let Err(error) = self.recorder.end(status) {
            self.progress.warn(&format!(
                "cannot write `{}`: {error}",
                self.session.folder.record().display()
            ));
        }
        exit
    }

    fn deliver(&self, result: WorkflowResult) -> Outcome {
        let failure = result.failure(self.session.loaded.plan.program.root());
        let mut output = Data::from(result.output);
        // A program that reads the result gets what the workflow asked to give it, but a screen or a log does not.
        if io::stdout().is_terminal() || self.session.serving.is_in_background() {
            output.replace_texts(&|text| self.session.mask.secrets().mask(text));
        }
        // The checkpoints stay until the result has been delivered.
        render::print_with(|out| writeln!(out, "{}", output.json(Some(2))))?;
        self.checkpoints.clear();
        self.recorder.edit(|record| record.has_result = true);
        let Some(failure) = failure else { return Ok(ExitCode::SUCCESS) };
        self.report_failure(failure);
        Err(Stop::Reported)
    }

    fn report_failure(&self, failure: Failure) {
        let (found, sources) = ([failure.into_diagnostic()], &self.session.loaded.plan.sources);
        self.progress.log(&render::full(&found, sources, render::Paint::NONE));
        render::diagnostics(&found, sources);
    }

    fn put_aside(&self, prompts: &[Prompt]) {
        let (id, paint) = (&self.session.folder.id, render::Paint::for_stream(&io::stderr()));
        let heading =
            format!("Run {id} is put aside, and waits for {}.", count(prompts.len(), "answer"));
        let mut text = format!("{}\n", paint.bold(&heading));
        for question in prompts.iter().map(Prompt::describe) {
            text +=
                &format!("\n{}\n", paint.bold(&format!("? {}", render::one_line(&question.step))));
            text.extend(
                render::printable(question.prompt.trim_end())
                    .lines()
                    .map(|line| format!("  {line}\n")),
            );
            text.push('\n');
            text.extend(
                answer_flags(&question)
                    .iter()
                    .map(|flags| format!("  conductor resume {id} {flags}\n")),
            );
        }
        self.progress.log(&text);
        render::eprint(&text);
    }
}

/// The flags for each way to answer, with its label as a comment.
fn answer_flags(question: &OpenQuestion) -> Vec<String> {
    let flag = |name: &str, value: &str| {
        format!("--{name} {}", quoted(format!("{}={value}", question.step)))
    };
    if question.kind == QuestionKind::IterationLimit {
        return vec![flag("answer", "10")];
    }
    let flags = question.option_details.iter().map(|option| {
        let text = option.prompt_for.as_ref().map(|name| flag("answer-text", &name.to_uppercase()));
        let value = (option.value != Choice::FREE_TEXT).then(|| flag("answer", &option.value));
        let comment = (option.label != option.value)
            .then(|| format!(" # {}", render::one_line(&option.label)));
        [value, text, comment].into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    flags.collect()
}
