//! `conductor gate respond`

use std::process::ExitCode;

use super::target::{self, Target};
use super::{Outcome, Stop, block_on, render};
use crate::diagnostic::wording::and_list;
use crate::host::answers::{self, Reply};
use crate::web::{Answer, control};

/// Answer the gates and questions of a run in another process
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  conductor gate respond --run-id 3f9c2a71 --choice ship")]
pub enum Command {
    Respond(Respond),
}

/// Answer a question of a run that has a page, is put aside, or is on Temporal
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor gate respond --run-id 3f9c2a71 --choice ship
  conductor gate respond --port 8080 --agent 'each[2]/approve' --choice revise --input 'Be brief'")]
pub struct Respond {
    #[command(flatten)]
    target: Target,
    /// An option's value; at the iteration limit, how many more iterations
    #[arg(short, long, value_name = "VALUE", required_unless_present = "input")]
    choice: Option<String>,
    /// The question's address or step, if several wait
    #[arg(short, long, value_name = "STEP")]
    agent: Option<String>,
    /// The text that the option asks for, or a free answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,
}

pub fn respond(args: &Respond) -> Outcome {
    if let Some(id) = &args.target.run_id {
        args.target.server.sync(Some(id))?;
    }
    block_on(async {
        let (address, started) = match (&args.target.run_id, args.target.port) {
            (Some(id), _) => {
                let (folder, record) = target::by_id(id)?;
                refuse_own(id)?;
                if !(record.is_put_aside() || record.is_live() && record.is_reachable()) {
                    control::client(&record, None)?;
                }
                let answer =
                    args.answer(&record.waiting, |it| record.prompt_ids.get(it).cloned())?;
                let (address, token) = (answer.agent_name.clone(), args.target.token());
                (address, control::answer(&folder, answer, token.as_deref()).await?)
            }
            (None, Some(port)) => (args.respond_on(port).await?, None),
            (None, None) => {
                let message =
                    "name the run with `--run-id` or `--port`; `conductor status` lists them";
                return Err(Stop::Usage(message.into()));
            }
        };
        let choice = args.choice.as_ref().map(|value| format!(" choice={value}"));
        let line = format!("Gate resolved: agent={address}{}", choice.unwrap_or_default());
        render::eprint(&format!("{}\n", render::one_line(&line)));
        started.iter().for_each(super::run::announce);
        Ok(ExitCode::SUCCESS)
    })
}

impl Respond {
    async fn respond_on(&self, port: u16) -> Outcome<String> {
        let client = self.target.client_on(port)?;
        let mut run = client.get(&["run"]).await?;
        refuse_own(run["run_id"].as_str().unwrap_or_default())?;
        let questions = run.get_mut("questions").map(serde_json::Value::take).unwrap_or_default();
        let waiting: Vec<_> = serde_json::from_value(questions.clone()).unwrap_or_default();
        let answer = self.answer(&waiting, |address| {
            let question = questions.as_array()?.iter().find(|it| it["step"] == address)?;
            question["prompt_id"].as_str().map(str::to_owned)
        })?;
        client.answer(&answer).await?;
        Ok(answer.agent_name)
    }

    fn answer(
        &self,
        waiting: &[crate::event::OpenQuestion],
        prompt_id: impl Fn(&str) -> Option<String>,
    ) -> Outcome<Answer> {
        let address = match (&self.agent, waiting) {
            (Some(name), _) => answers::find(name, waiting).map_err(Stop::Failed)?,
            (None, [only]) => &only.step,
            (None, []) => return Err(Stop::Failed("no gate is waiting for an answer".into())),
            (None, several) => {
                return Err(Stop::Failed(format!(
                    "{} are waiting; name one with `--agent`",
                    and_list(several.iter().map(|question| &question.step))
                )));
            }
        };
        let reply = Reply { value: self.choice.clone(), text: self.input.clone() };
        Ok(Answer::from_command(address.to_owned(), reply, prompt_id(address)))
    }
}

/// A gate is there for a person to decide, so no step may pass it.
fn refuse_own(run_id: &str) -> Outcome<()> {
    match target::is_own(run_id) {
        true => {
            Err(Stop::Failed(format!("a step of the run {run_id} may not answer that run's gates")))
        }
        false => Ok(()),
    }
}
