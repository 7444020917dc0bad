//! Following a run on Temporal: its progress, its questions, its page and its end.

use std::cell::Cell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::future::pending;
use std::process::ExitCode;

use tokio::sync::mpsc::UnboundedReceiver;

use crate::cli::run::progress::Progress;
use crate::cli::run::session::Session;
use crate::cli::run::{answering, summary};
use crate::cli::status::respond_command;
use crate::cli::{Outcome, Stop, load, render};
use crate::diagnostic::Diagnostic;
use crate::event::{OpenQuestion, QuestionKind};
use crate::host::record::{Mode, Status};
use crate::temporal::connection::Connection;
use crate::temporal::control;
use crate::temporal::message::{Ending, Problem, Reply, Start};
use crate::temporal::mirror::{Follower, Mirror};
use crate::trace::Tracer;
use crate::web::{Action, Command};

/// Exit codes: of a run that waits, and those that stand for SIGHUP and SIGTERM.
const WAITING: u8 = 3;
const HUNG_UP: u8 = 129;
const STOPPED: u8 = 143;

/// A run that this process follows. It holds the claim on the run's folder.
struct Attachment<'a> {
    session: &'a Session<'a>,
    start: &'a Start,
    connection: &'a Connection,
    mirror: &'a Mirror<'a>,
    progress: Progress,
    /// The exit code for the signal that stopped the run.
    signalled: Cell<Option<u8>>,
}

/// Why this process no longer follows a run that goes on.
enum Departure {
    Detached,
    NobodyCanAnswer,
    Signal(u8),
}

pub async fn attach(
    session: &Session<'_>,
    start: &Start,
    connection: &Connection,
    mirror: &Mirror<'_>,
    signals: UnboundedReceiver<u8>,
) -> Outcome {
    let (progress, signalled) = (Progress::new(session.verbosity), None.into());
    let this = Attachment { session, start, connection, mirror, progress, signalled };
    let (progress, folder) = (&this.progress, &session.folder);
    let mut options = start.options(&folder.id, load::environment());
    options.event_log = Some(folder.events());
    session.open_log_file(&options, progress)?;
    mirror.recorder.edit(|it| (it.mode, it.pid) = (Mode::Fg, Some(std::process::id())));
    let warn = |warning: &str| progress.warn(warning);
    // A trace is made of all the events, so only a process that sees them all can send one.
    let tracer = (!session.flags.hosting.detach && !mirror.has_begun.get())
        .then(|| Tracer::start(&options.variables, folder, &warn))
        .flatten();
    let observers = [progress as _, &tracer.as_ref() as _];
    let following = async {
        tokio::select! {
            biased;
            ended = mirror.follow(Follower { observers: &observers, warn: &warn }) => {
                ended.map(|()| None).map_err(Stop::Failed)
            }
            code = this.heed_signals(signals) => Ok(Some(Departure::Signal(code))),
            departure = this.attend(&options.variables) => departure.map(Some),
        }
    };
    let departure = progress.show(Default::default(), following).await?;
    if let Some(tracer) = &tracer {
        tracer.finish().await.iter().for_each(|warning| warn(warning));
    }
    let Some(departure) = departure else {
        let ending = mirror.ending.take().unwrap_or_default();
        if !ending.was_refused {
            let (root, took) = (session.loaded.plan.program.root(), this.time_taken());
            progress.say(&summary::of(&ending.totals, root, &options, took));
        }
        return this.conclude(ending);
    };
    this.depart(&departure)
}

impl Attachment<'_> {
    /// The first signal stops the run. After another, or a hang-up, this process no longer waits for it.
    async fn heed_signals(&self, mut signals: UnboundedReceiver<u8>) -> u8 {
        let first = signals.recv().await.unwrap_or(HUNG_UP);
        self.session.serving.is_closing.set(true);
        if first == HUNG_UP {
            return first;
        }
        self.signalled.set(Some(first));
        self.progress.say("Stopping the run.\n");
        let stop = async {
            let action = Action::Stop { close: true };
            match control::send(self.connection, &self.session.folder.id, action).await {
                Ok(()) => pending().await,
                Err(refusal) => self.progress.warn(&refusal.message),
            }
        };
        tokio::select! {
            _ = signals.recv() => first,
            () = stop => first,
        }
    }

    /// Once a worker has admitted the run: detaches, or serves its page and asks its questions.
    async fn attend(&self, variables: &crate::template::Variables) -> Outcome<Departure> {
        let (session, mirror) = (self.session, self.mirror);
        let _ = mirror.changes.subscribe().wait_for(|()| mirror.has_begun.get()).await;
        if session.flags.hosting.detach {
            return Ok(Departure::Detached);
        }
        session.serving.start(session, &mirror.recorder, &session.log_stem(variables))?;
        session.serving.report_start();
        tokio::select! {
            () = self.ask_questions() => Ok(Departure::NobodyCanAnswer),
            never = self.forward_commands() => match never {},
        }
    }

    async fn forward_commands(&self) -> Infallible {
        let serving = self.session.serving;
        loop {
            let Command { action, responder } = serving.next_command().await;
            if let Action::Stop { close } = action {
                serving.is_closing.update(|earlier| earlier || close);
            }
            let _ = responder
                .send(control::send(self.connection, &self.session.folder.id, action).await);
        }
    }

    /// Returns when the input has ended, a question waits, and there is no page.
    async fn ask_questions(&self) {
        let (mut changes, run_id) = (self.mirror.changes.subscribe(), &self.session.folder.id);
        // A gate that a policy keeps from being skipped waits, as if nobody could be asked.
        let (mut seen, mut has_input_ended) = (HashSet::new(), self.start.skip_gates);
        loop {
            // After a handover, a question that is asked again may have an id that it had before.
            let open = HashSet::<_>::from_iter(self.questions().map(|(id, _)| id));
            seen.retain(|id| open.contains(id));
            let Some((prompt_id, question)) = self.questions().find(|(id, _)| !seen.contains(id))
            else {
                let _ = changes.changed().await;
                continue;
            };
            let answer = async {
                let _turn = self.progress.pause().await;
                answering::ask_terminal(&question.clone().into()).await
            };
            let is_closed = |(): &()| self.questions().all(|(id, _)| id != prompt_id);
            let picked = tokio::select! {
                answer = answer, if !has_input_ended => answer.map(|answer| answer.picked),
                _ = changes.wait_for(is_closed), if !has_input_ended => continue,
                else => None,
            };
            has_input_ended = picked.is_none();
            seen.insert(prompt_id.clone());
            if has_input_ended && self.session.serving.port().is_some() {
                let (address, command) = (&question.step, respond_command(run_id, &question));
                self.progress.say(&format!("`{address}` waits for the page, or for: {command}\n"));
            } else if has_input_ended && question.kind != QuestionKind::Dialog {
                return;
            } else {
                let reply = Reply::Picked { prompt_id: prompt_id.clone(), picked };
                if let Err(refusal) = control::answer(self.connection, run_id, reply).await {
                    self.progress.warn(&refusal.message);
                    seen.remove(&prompt_id);
                }
            }
        }
    }

    /// With their ids.
    fn questions(&self) -> impl Iterator<Item = (String, OpenQuestion)> {
        let record = self.mirror.recorder.record();
        let named =
            |it: &OpenQuestion| Some((record.prompt_ids.get(&it.step)?.clone(), it.clone()));
        Vec::from_iter(record.waiting.iter().filter_map(named)).into_iter()
    }

    fn time_taken(&self) -> std::time::Duration {
        let parse = |time: &str| time.parse::<jiff::Timestamp>().ok();
        let began = parse(&self.start.system.started_at);
        let ended = self.mirror.recorder.record().ended_at.as_deref().and_then(parse);
        let took =
            ended.zip(began).and_then(|(end, start)| end.duration_since(start).try_into().ok());
        took.unwrap_or_else(|| self.progress.elapsed())
    }

    fn conclude(&self, ending: Ending) -> Outcome {
        let (sources, id) = (&self.session.loaded.plan.sources, &self.session.folder.id);
        if let Some(output) = &ending.output {
            render::print_with(|out| writeln!(out, "{output}"))?;
        }
        match ending.problem {
            Some(Problem::Findings(found)) => {
                let found = Vec::from_iter(found.into_iter().map(Diagnostic::from));
                self.progress.log(&render::full(&found, sources, render::Paint::NONE));
                render::diagnostics(&found, sources);
            }
            Some(Problem::Message(message)) => render::error(&message),
            None => {}
        }
        if ending.is_resumable {
            render::eprint(&format!(
                "To go on from the last finished step: conductor resume {id}\n"
            ));
        }
        match ending.status {
            Status::Completed => Ok(ExitCode::SUCCESS),
            Status::Stopped => Ok(self.signalled.get().unwrap_or(STOPPED).into()),
            _ => Err(Stop::Reported),
        }
    }

    fn depart(&self, departure: &Departure) -> Outcome {
        let id = &self.session.folder.id;
        let follow = format!("To follow it, or to get its result: conductor resume {id}");
        match *departure {
            Departure::Detached => {
                self.session.verbosity.say(&format!("Run {id} goes on in Temporal. {follow}"));
                render::print(&format!("{id}\n")).map(|()| ExitCode::SUCCESS)
            }
            Departure::NobodyCanAnswer => {
                let questions = self.questions().map(|(_, question)| {
                    let prompt =
                        render::printable(question.prompt.trim_end()).replace('\n', "\n  ");
                    let (address, command) = (&question.step, respond_command(id, &question));
                    format!("\n? {}\n  {prompt}\n\n  {command}\n", render::one_line(address))
                });
                let questions: String = questions.collect();
                render::eprint(&format!("Run {id} waits in Temporal.\n{questions}\n{follow}\n"));
                Ok(WAITING.into())
            }
            Departure::Signal(code) => {
                render::eprint(&format!("Run {id} has not ended yet. {follow}\n"));
                Ok(code.into())
            }
        }
    }
}
