//! `run` and `resume` on Temporal.

mod attach;

use std::path::PathBuf;

use super::serving::Serving;
use super::session::{self, Session};
use super::{Flags, resume, signal};
use crate::cli::load::{self, Loaded};
use crate::cli::worker::DEFAULT_QUEUE;
use crate::cli::{Outcome, Stop, Verbosity, block_on, disk, render};
use crate::data::Map;
use crate::host::checkpoint::{self, Origin};
use crate::host::preflight;
use crate::host::record::Record;
use crate::plan::Plan;
use crate::run::{Options, State, inputs};
use crate::temporal::connection::Connection;
use crate::temporal::launch::{self, Beginning};
use crate::temporal::message::Start;
use crate::temporal::mirror::Mirror;
use crate::temporal::{Server, control};
use crate::web;
use attach::attach;

pub fn run(session: &Session, server: &Server, state: &State) -> Outcome {
    let outcome = block_on(begin(session, server, state));
    // A run that was refused leaves nothing on this machine.
    if !session.folder.events().metadata().is_ok_and(|log| log.len() > 0)
        && Record::read(&session.folder).is_none_or(|it| !it.is_live() && !it.is_interrupted())
    {
        let _ = std::fs::remove_dir_all(&session.folder.path);
    }
    outcome
}

async fn begin(session: &Session<'_>, server: &Server, state: &State) -> Outcome {
    let Session { loaded: Loaded { plan, .. }, flags, folder, .. } = session;
    let mut found = preflight::unsupported(&plan.program);
    found.extend(inputs::check(plan.program.root(), state.inputs().unwrap_or(&Map::new())));
    if !found.is_empty() {
        render::diagnostics(&found, &plan.sources);
        return Err(Stop::Reported);
    }
    let start = describe(session, session.options(&session::Start::New)?);
    launch::refuse_secrets(&start, plan, Some(state), &session.mask)?;
    let connection = Connection::open(server).await?;
    let mirror = Mirror::open(&connection, folder, control::new_record(folder))?;
    let queue = flags.hosting.task_queue.as_deref().unwrap_or(DEFAULT_QUEUE);
    launch_and_attach(session, &start, Beginning::New(state), queue, &connection, &mirror).await
}

async fn launch_and_attach(
    session: &Session<'_>,
    start: &Start,
    beginning: Beginning<'_>,
    queue: &str,
    connection: &Connection,
    mirror: &Mirror<'_>,
) -> Outcome {
    let (id, plan) = (&session.folder.id, &session.loaded.plan);
    let is_resumed = matches!(beginning, Beginning::Resumed(_));
    launch::require_worker(connection, queue).await?;
    // From here on, a signal must stop the run and not only this process.
    let signals = signal::each();
    mirror.begin(launch::start(connection, id, queue, start, plan, beginning).await?);
    if is_resumed {
        session.verbosity.say(&format!("Resuming run {id}"));
    }
    attach(session, start, connection, mirror, signals).await
}

fn describe(session: &Session, options: Options) -> Start {
    let (program, flags) = (&session.loaded.plan.program, &session.flags);
    let name = program.root().name.resolve(&options.variables);
    let has_sessions = program.model_steps().any(|(_, model)| model.session_key.is_some());
    Start {
        launch: String::new(),
        workflow: session.workflow.clone(),
        origin: Origin { event_log_path: None, ..session.origin(&options) },
        name: session.mask.secrets().redact(&name),
        folder: options.folder,
        skip_gates: flags.skip_gates,
        system: options.system,
        guidance: flags.guidance.clone(),
        store: None,
        is_pinned: flags.hosting.pin || has_sessions,
        traceparent: options.variables.get("TRACEPARENT").cloned(),
    }
}

/// Follows a run that is going, gives the result of one that has one, and starts a stopped one again.
pub fn resume(
    record: &Record,
    mut flags: Flags,
    verbosity: Verbosity,
    serving: &Serving,
) -> Outcome {
    let (folder, id) = (record.folder(), &record.run_id);
    // Other commands hold it for a moment, to bring the copy up to date.
    let _claim = (0..30).find_map(|_| folder.claim().ok()).ok_or_else(|| {
        Stop::Failed(format!("another process on this machine is following the run {id}"))
    })?;
    let server = record.temporal.as_ref().map(Server::from).unwrap_or_default();
    let server = Server { store: flags.hosting.server.store().or(server.store), ..server };
    // Loading may fetch, which needs a runtime of its own. So this one ends first.
    let (latest, (earlier, plan), checkpoint) = block_on(async {
        let connection = Connection::open(&server).await?;
        let latest = connection.describe(id).await?;
        let latest = latest.ok_or(format!("Temporal no longer has the run {id}"))?;
        let mirror = Mirror::open(&connection, &folder, web::control::read(&folder)?)?;
        mirror.catch_up(&latest).await?;
        Ok((latest, mirror.definition()?, mirror.checkpoint.take()))
    })?;
    let checkpoint = checkpoint.filter(|_| !latest.is_running);
    let mask = serving.mask.clone();
    let loaded = match &checkpoint {
        Some(checkpoint) if earlier.origin.workflow_path.is_file() => {
            let begun = launch::steps_begun(checkpoint)?;
            resume::inherit(&mut flags, earlier.origin.clone(), |step| begun.contains(step));
            let path = PathBuf::from(disk::shown(&earlier.origin.workflow_path));
            let loaded = flags.load(&path, verbosity, &mask)?;
            if checkpoint::hash(&loaded.plan.sources) != earlier.origin.workflow_hash {
                render::warning(resume::CHANGED);
            }
            loaded
        }
        _ => as_it_began(&earlier, plan, &mut flags, checkpoint.is_some())?,
    };
    mask.add_program(&loaded.plan.program, &loaded.plan.sources, &load::environment());
    let (workflow, folder) = (earlier.workflow.clone(), folder.clone());
    let session = Session { workflow, loaded, flags, verbosity, mask, folder, serving };
    block_on(async {
        let (connection, folder) = (Connection::open(&server).await?, &session.folder);
        let mirror = Mirror::open(&connection, folder, web::control::read(folder)?)?;
        let Some(checkpoint) = checkpoint else {
            return attach(&session, &earlier, &connection, &mirror, signal::each()).await;
        };
        let resumed =
            session::Start::Resumed { origin: earlier.origin.clone().into(), replies: Vec::new() };
        let options =
            Options { directory: earlier.origin.directory.clone(), ..session.options(&resumed)? };
        let (mut start, plan) = (describe(&session, options), &session.loaded.plan);
        start.is_pinned |= earlier.is_pinned;
        launch::refuse_secrets(&start, plan, None, &session.mask)?;
        let queue = session.flags.hosting.task_queue.as_deref().unwrap_or(&latest.queue);
        let beginning = Beginning::Resumed(checkpoint);
        launch_and_attach(&session, &start, beginning, queue, &connection, &mirror).await
    })
}

/// The plan in the run's history: for a run that is not started again, or whose file is not on this machine.
fn as_it_began(
    start: &Start,
    plan: Plan,
    flags: &mut Flags,
    starts_again: bool,
) -> Outcome<Loaded> {
    let (id, file) = (&start.origin.run_id, start.origin.workflow_path.clone());
    let changes_run = flags.skip_gates || !flags.guidance.is_empty() || !flags.metadata.is_empty();
    if !starts_again && (changes_run || flags.changes_plan()) {
        return Err(Stop::Usage(format!("the run {id} has not stopped, so no flag can change it")));
    }
    if flags.changes_plan() {
        let file = file.display();
        return Err(Stop::Usage(format!(
            "`{file}` is not here, so no flag can change how it loads"
        )));
    }
    resume::inherit(flags, start.origin.clone(), |_| true);
    Ok(Loaded { plan, file, folder: start.folder.clone(), carried: start.origin.policies.clone() })
}
