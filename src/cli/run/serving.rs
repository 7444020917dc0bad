//! A run's server. It may outlive the run's end, and so see the run resumed.

use std::cell::{Cell, OnceCell, RefCell};
use std::future::pending;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use tokio::sync::{Mutex, mpsc};

use super::session::Session;
use super::{Flags, resume, signal};
use crate::cli::{Outcome, Stop, Verbosity, block_on, disk, load, render, serve};
use crate::host::Mask;
use crate::host::background::{self, Handover, Started, Starter};
use crate::host::record::{Mode, Record, Recorder};
use crate::host::run_folder::{PortLock, RunFolder};
use crate::ir::StepKind;
use crate::secrets::HIDDEN;
use crate::web::{self, Action, Command, Listener, Live, Refusal, Responder, Runs, Server};

pub const PORT_VARIABLE: &str = "CONDUCTOR_WEB_PORT";

const POLL: Duration = Duration::from_millis(50);

/// What all the sessions of this process share.
pub struct Serving {
    pub mask: Mask,
    /// Whether the process is to exit as soon as the run has stopped.
    pub is_closing: Cell<bool>,
    /// The port and the token, under a `--web` flag.
    address: Option<(u16, String)>,
    listener: Cell<Option<Listener>>,
    sender: mpsc::UnboundedSender<Command>,
    commands: Mutex<mpsc::UnboundedReceiver<Command>>,
    served: OnceCell<Served>,
    starter: Option<Starter>,
    /// Who waits to hear that the run has begun.
    waiter: RefCell<Option<Waiter>>,
}

struct Served {
    server: Server,
    folder: RunFolder,
    /// Of standard output and standard error, in the background.
    logs: Option<(PathBuf, PathBuf)>,
    _lock: PortLock,
}

enum Waiter {
    Starter(Started),
    Request(Responder),
}

impl Serving {
    /// Takes the port, and masks secrets in all that is printed from now on. No other thread may have been started.
    pub fn new(port: Option<u16>) -> Outcome<Self> {
        let starter = std::env::var_os(background::VARIABLE).map(|it| Starter::meet(it.into()));
        let starter = starter.transpose().map_err(|error| {
            Stop::Failed(format!("cannot start in the background: {}", disk::reason(&error)))
        })?;
        let handed = starter.as_ref().and_then(|starter| starter.handover.token.clone());
        let given_token = handed.or_else(web::given_token);
        for name in [web::TOKEN_VARIABLE, background::VARIABLE, PORT_VARIABLE] {
            // SAFETY: there is no other thread. No step must inherit these.
            unsafe { std::env::remove_var(name) };
        }
        let mask = Mask::of_environment(&load::environment());
        given_token.iter().for_each(|token| mask.add(token, HIDDEN));
        let filter = mask.clone();
        render::set_stderr_filter(Box::new(move |text| {
            filter.secrets().mask(text).map_or(text.into(), Into::into)
        }));

        let listener = port.map(|port| serve::bind(port, given_token)).transpose()?;
        let (sender, commands) = mpsc::unbounded_channel();
        Ok(Self {
            mask,
            is_closing: false.into(),
            address: listener.as_ref().map(|it| (it.port(), it.token().to_owned())),
            listener: listener.into(),
            sender,
            commands: commands.into(),
            served: OnceCell::new(),
            starter,
            waiter: None.into(),
        })
    }

    pub fn port(&self) -> Option<u16> {
        self.address.as_ref().map(|(port, _)| *port)
    }

    /// From the process that started this one, until the run has begun.
    pub fn handover(&self) -> Option<&Handover> {
        self.starter.as_ref().filter(|_| self.served.get().is_none()).map(|it| &it.handover)
    }

    pub fn is_in_background(&self) -> bool {
        self.starter.is_some()
    }

    /// Serves the session's run, if that was asked for, and says so in its record.
    /// `log_stem` is the start of the names of a background run's logs.
    pub fn start(&self, session: &Session, recorder: &Recorder, log_stem: &str) -> Outcome<()> {
        let Some((port, token)) = &self.address else { return Ok(()) };
        let unwritable = |error: io::Error| {
            let (folder, reason) = (session.folder.path.display(), disk::reason(&error));
            Stop::Failed(format!("cannot serve the run without writing to `{folder}`: {reason}"))
        };
        let mut unannounced = None;
        if let Some(listener) = self.listener.take() {
            let (folder, url) = (session.folder.clone(), listener.url());
            let _lock = folder.hold_port(*port).map_err(unwritable)?;
            let logs = self.move_logs(session, &url, log_stem)?;
            let live = Live {
                folder: folder.clone(),
                mask: self.mask.clone(),
                commands: self.sender.clone(),
            };
            let server = serve::start(listener, Runs::Live(live), Router::new())?;
            self.served.get_or_init(|| Served { server, folder, logs, _lock });
            unannounced = Some(url).filter(|_| !self.is_in_background());
        }
        let logs = self.served.get().and_then(|served| served.logs.clone());
        recorder.edit(|record| {
            record.mode = if self.is_in_background() { Mode::Bg } else { Mode::FgWeb };
            (record.port, record.token) = (Some(*port), Some(token.clone()));
            record.url = Some(web::url(*port, Some(token)));
            (record.stdout_log, record.stderr_log) = logs.unzip();
        });
        recorder.write().map_err(unwritable)?;
        if let Some(url) = unannounced {
            render::eprint(&format!("Dashboard: {url}\n"));
        }
        // A step could print it, with `conductor status`.
        self.mask.add(token, HIDDEN);
        Ok(())
    }

    fn move_logs(
        &self,
        session: &Session,
        url: &str,
        stem: &str,
    ) -> Outcome<Option<(PathBuf, PathBuf)>> {
        let Some(starter) = &self.starter else { return Ok(None) };
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|it| PathBuf::from(format!("{stem}.bg.{it}.log")));
        let notices = starter.move_logs(&stdout, &stderr).map_err(|error| {
            Stop::Failed(format!("cannot make `{}`: {}", stderr.display(), disk::reason(&error)))
        })?;
        let has_questions = !session.flags.skip_gates
            && (session.loaded.plan.program.steps())
                .any(|(_, step)| matches!(step.kind, StepKind::Gate(_) | StepKind::Questions(_)));
        let (run_id, url, stderr_log) = (session.folder.id.clone(), url.to_owned(), stderr.clone());
        let started = Started { run_id, url, stderr_log, has_questions, notices };
        self.waiter.replace(Some(Waiter::Starter(started)));
        Ok(Some((stdout, stderr)))
    }

    /// Tells whoever started or resumed the run that it has begun, and has taken its answers.
    pub fn report_start(&self) {
        match (self.waiter.take(), &self.starter) {
            // The run goes on even if its starter has gone.
            (Some(Waiter::Starter(started)), Some(starter)) => _ = starter.report(&started),
            (Some(Waiter::Request(responder)), _) => _ = responder.send(Ok(())),
            _ => {}
        }
    }

    pub async fn next_command(&self) -> Command {
        match self.commands.lock().await.recv().await {
            Some(command) => command,
            None => pending().await,
        }
    }

    /// Serves on for as long as someone looks. The run must not be claimed, so that others can resume it.
    pub fn finish(self, mut outcome: Outcome, flags: Flags, verbosity: Verbosity) -> Outcome {
        let Some(served) = self.served.get() else { return outcome };
        let flags = Flags { guidance: Vec::new(), ..flags };
        while !self.is_closing.get()
            && let Some(responder) = block_on(self.wait_for_resume(served, verbosity))?
        {
            self.waiter.replace(Some(Waiter::Request(responder)));
            let resumed = resume::served(&served.folder, flags.clone(), verbosity, &self);
            let Some(Waiter::Request(responder)) = self.waiter.take() else {
                outcome = resumed;
                continue;
            };
            let reason = match resumed {
                Err(Stop::Failed(reason)) => self.mask.secrets().redact(&reason),
                _ => "the run cannot be resumed; its terminal or its log says why".to_owned(),
            };
            let _ = responder.send(Err(Refusal::conflict(reason)));
        }
        self.remove_token(&served.folder);
        outcome
    }

    async fn wait_for_resume(
        &self,
        served: &Served,
        verbosity: Verbosity,
    ) -> Outcome<Option<Responder>> {
        let mut signal = std::pin::pin!(signal::listen());
        let is_on_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        if is_on_terminal {
            verbosity.say("The page is served until you press Ctrl-C.");
        }
        let unused = async || {
            while is_on_terminal || served.server.is_in_use() {
                tokio::time::sleep(POLL).await;
            }
        };
        loop {
            let Command { action, responder } = tokio::select! {
                biased;
                _ = &mut signal => return Ok(None),
                command = self.next_command() => command,
                () = unused() => return Ok(None),
            };
            match action {
                Action::Resume => return Ok(Some(responder)),
                Action::Stop { close: true } => {
                    let _ = responder.send(Ok(()));
                    return Ok(None);
                }
                _ => _ = responder.send(Err(Refusal::ended())),
            }
        }
    }

    /// A process that has resumed the run meanwhile has replaced the record.
    fn remove_token(&self, folder: &RunFolder) {
        let is_ours = || Record::read(folder).filter(|record| record.port == self.port());
        if is_ours().is_some()
            && let Ok(_claim) = folder.claim()
            && let Some(record) = is_ours()
        {
            let _ = record.unserved().write(folder);
        }
    }
}
