//! `conductor resume`

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::serving::Serving;
use super::session::{Session, Start};
use super::{Flags, current_directory, detach, hosted};
use crate::cli::checkpoint::{peek, quoted, status, time};
use crate::cli::{Outcome, Stop, Verbosity, disk, load, render};
use crate::data::Data;
use crate::diagnostic::{rules, wording};
use crate::host::answers::Reply;
use crate::host::background::Handover;
use crate::host::checkpoint::{self, Origin, Saved};
use crate::host::record::{Record, Status};
use crate::host::run_folder::RunFolder;
use crate::private;
use crate::registry::Reference;
use crate::run::restart;
use crate::source::{normalize, relative};
use crate::web::{Refusal, control};

pub(super) const CHANGED: &str =
    "the workflow has changed since the checkpoint; finished steps keep their results";

/// Go on with a run that failed, was stopped or waits for an answer, without repeating finished work;
/// or follow a run on Temporal
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor resume 3f9c2a71
  conductor resume 3f9c2a71 --answer approve=ship
  conductor resume workflow.yaml")]
pub struct Args {
    /// A run's id; or a workflow or plan, if it is clear which of its runs is meant
    #[arg(required_unless_present = "from")]
    run: Option<PathBuf>,
    /// Takes the place of `run`, and is never read as a file's name.
    #[arg(skip)]
    id: Option<String>,
    /// Resume this checkpoint instead of the run's newest
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Answer a question that waits, by an option's value
    #[arg(long, value_name = "STEP=VALUE", value_parser = answer)]
    answer: Vec<(String, String)>,
    /// Give the text that an option asks for, or a free answer
    #[arg(long, value_name = "STEP=TEXT", value_parser = answer)]
    answer_text: Vec<(String, String)>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, verbosity: Verbosity) -> Outcome {
    if args.flags.web_bg {
        return detach::run();
    }
    let (serving, flags) = (Serving::new(args.flags.port())?, args.flags.clone());
    let outcome = resume(args, verbosity, &serving);
    serving.finish(outcome, flags, verbosity)
}

/// Resumes the run that this process has been serving since it ended.
pub(super) fn served(
    folder: &RunFolder,
    flags: Flags,
    verbosity: Verbosity,
    serving: &Serving,
) -> Outcome {
    let (id, answer, answer_text) = (Some(folder.id.clone()), Vec::new(), Vec::new());
    resume(Args { run: None, id, from: None, answer, answer_text, flags }, verbosity, serving)
}

fn resume(args: Args, verbosity: Verbosity, serving: &Serving) -> Outcome {
    let Args { run, id, from, answer, answer_text, mut flags } = args;
    let id = id.or_else(|| serving.handover()?.run_id.clone());
    let named =
        id.as_deref().or(run.as_deref().filter(|path| !path.is_file()).and_then(Path::to_str));
    if let Some(record) = hosted_run(named, &flags)? {
        if from.is_some() || !answer.is_empty() || !answer_text.is_empty() {
            return Err(Stop::Usage(
                "a run on Temporal has one checkpoint, and takes answers from `conductor gate respond`"
                    .into(),
            ));
        }
        return hosted::resume(&record, flags, verbosity, serving);
    }
    flags.hosting.refuse_locally()?;
    let file = run.as_deref().filter(|path| id.is_none() && path.is_file()).map(disk::real_path);
    let file = file.or_else(|| file_of_reference(run.as_deref().filter(|_| id.is_none())?));
    let chosen = match (&from, &file) {
        (Some(path), _) => disk::real_path(path),
        (None, Some(file)) => of_workflow(file)?,
        (None, None) => of_run(&id.map(PathBuf::from).or(run).unwrap_or_default())?,
    };
    let Saved { origin, folder, .. } =
        peek(&chosen).map_err(|problem| unusable(&chosen, &problem))?;
    let _claim = folder.claim_to_run().map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => {
            Stop::Failed(format!("the run {} is still going, so it cannot be resumed", folder.id))
        }
        _ => Stop::Failed(format!(
            "cannot lock `{}`: {}",
            folder.path.display(),
            disk::reason(&error)
        )),
    })?;
    // Another process may have taken the run further before we had the lock.
    let path = if from.is_some() {
        chosen
    } else {
        siblings(&chosen).into_iter().next().ok_or_else(|| ended(&folder.id))?
    };

    let moved = moved_workflow(&origin).filter(|_| file.is_none());
    let file = file.or(moved.clone()).unwrap_or_else(|| origin.workflow_path.clone());
    enter_directory(&origin, &file, &mut flags)?;
    let newest = peek(&path).map_err(|problem| unusable(&path, &problem))?;
    let begun = newest.state.root.steps_begun();
    inherit(&mut flags, Origin { policies: newest.origin.policies.clone(), ..origin }, |step| {
        begun.contains(step)
    });
    let workflow = PathBuf::from(disk::shown(&file));
    let mask = serving.mask.clone();
    let loaded = flags.load(&workflow, verbosity, &mask)?;
    let saved = checkpoint::read(&path, &mask.secrets(), &load::environment());
    let Saved { origin, state, created_at, is_suspended, missing_variables, referenced, .. } =
        saved.map_err(|problem| unusable(&path, &problem))?;
    if moved.is_some() && checkpoint::hash(&loaded.plan.sources) != origin.workflow_hash {
        return Err(not_its_workflow(&workflow, &path));
    }
    if !missing_variables.is_empty() {
        let names = wording::and_list(missing_variables);
        return Err(Stop::Failed(format!(
            "the run's results hold the value of {names}, which is never saved; set it again to resume"
        )));
    }
    // They were secret before, even if an edit has removed their use.
    referenced.iter().for_each(|(name, value)| mask.add(value, &format!("${{{name}}}")));
    if checkpoint::hash(&loaded.plan.sources) != origin.workflow_hash {
        render::warning(CHANGED);
    }
    let refusals = restart::refusals(&loaded.plan.program, &state);
    if !is_suspended && !refusals.is_empty() {
        render::diagnostics(&refusals, &loaded.plan.sources);
        return Err(Stop::Reported);
    }
    let position = state.position().unwrap_or("the start");
    verbosity.say(&format!(
        "Resuming run {} at {position}, as of {}",
        folder.id,
        time(&created_at)
    ));
    let values =
        answer.into_iter().map(|(name, value)| (name, Reply { value: Some(value), text: None }));
    let texts =
        answer_text.into_iter().map(|(name, text)| (name, Reply { value: None, text: Some(text) }));
    let replies = values.chain(texts).chain(handed_answer(serving, &folder)?).collect();
    let start = Start::Resumed { origin: origin.into(), replies };
    Session { workflow, loaded, flags, verbosity, mask, folder, serving }.run(state, start)
}

/// Makes the workflow load as it did when the run began, but for what the flags say now.
pub(super) fn inherit(
    Flags { check, .. }: &mut Flags,
    origin: Origin,
    has_begun: impl Fn(&str) -> bool,
) {
    check.provider = check.provider.or(origin.provider);
    check.pins = origin.pins;
    check.environment.chosen = check.environment.chosen.take().or(origin.environment);
    check.allow.extend(origin.allow.iter().filter_map(|name| rules::named(name)));
    check.allow.sort_by_key(|rule| rule.name);
    check.allow.dedup();
    check.carried = origin.policies;
    // Only the steps that have run can hold a source's text.
    check.carried.exposures.retain(|it| has_begun(&it.step));
}

/// The copy of the run with this id, if that is on Temporal.
fn hosted_run(id: Option<&str>, flags: &Flags) -> Outcome<Option<Record>> {
    let server = &flags.hosting.server;
    if server.server().is_some() {
        server.sync(Some(id.ok_or(Stop::Usage("name a run on Temporal by its id".into()))?))?;
    }
    let record = id.and_then(RunFolder::of).as_ref().and_then(Record::read);
    Ok(record.filter(|record| record.temporal.is_some()))
}

/// The answer of `gate respond`. Another may have been taken between its look at the run and our claim.
fn handed_answer(serving: &Serving, folder: &RunFolder) -> Outcome<Option<(String, Reply)>> {
    let Some(Handover { answer: Some((address, reply)), prompt_id, .. }) = serving.handover()
    else {
        return Ok(None);
    };
    let record = control::read(folder)?;
    if record.status == Status::Stopped {
        return Err(control::not_running(&record).into());
    }
    let is_meant = prompt_id.is_none() || record.prompt_ids.get(address) == prompt_id.as_ref();
    match record.is_put_aside() && is_meant {
        true => Ok(Some((address.clone(), reply.clone()))),
        false => Err(Refusal::answered(address).into()),
    }
}

/// The file that a reference stood for in its newest stopped run. It may stand for another by now.
fn file_of_reference(written: &Path) -> Option<PathBuf> {
    written.to_str().filter(|text| Reference::is_meant(text))?;
    let records = RunFolder::all().filter_map(|folder| Record::read(&folder));
    let stopped =
        records.filter(|it| it.workflow == written && !checkpoint::of_run(&it.run_id).is_empty());
    stopped.max_by(|a, b| a.started_at.cmp(&b.started_at)).map(|it| it.workflow_path)
}

/// The newest checkpoint of the run with this id.
fn of_run(id: &Path) -> Outcome<PathBuf> {
    let id = id.to_string_lossy();
    match &newest_of_each(checkpoint::of_run(&id))[..] {
        [path] => Ok(path.clone()),
        [] if RunFolder::of(&id).is_some_and(|folder| folder.is_alive()) => {
            Err(Stop::Failed(format!("the run {id} is still going, so it cannot be resumed")))
        }
        [] if RunFolder::of(&id).is_some_and(|folder| folder.record().exists()) => Err(ended(&id)),
        [] => Err(Stop::Failed(format!(
            "there is no file or run `{id}`; `conductor checkpoint list` shows what can be resumed"
        ))),
        several => {
            let commands =
                several.iter().map(|path| format!("\n  conductor resume --from {}", quoted(path)));
            Err(Stop::Failed(format!(
                "runs of several workflows have the id `{id}`; choose one:{}",
                commands.collect::<String>()
            )))
        }
    }
}

/// The newest checkpoint of a workflow, unless its user could mean another run, or none.
fn of_workflow(file: &Path) -> Outcome<PathBuf> {
    let (paths, shown) = (newest_of_each(checkpoint::list(Some(file))), disk::shown(file));
    let runs = paths.iter().map(|path| peek(path).map_err(|problem| unusable(path, &problem)));
    let runs: Vec<Saved> = runs.collect::<Outcome<_>>()?;
    let Some(newest) = runs.first() else {
        return Err(Stop::Failed(format!(
            "there is no checkpoint of `{shown}`; a run that ends leaves none, and `conductor checkpoint list` shows all"
        )));
    };
    let differs = |other: &Saved| {
        other.origin.directory != newest.origin.directory
            || other.state.inputs() != newest.state.inputs()
    };
    let problem = match later_success(file, newest) {
        _ if runs.iter().any(differs) => {
            format!("the stopped runs of `{shown}` differ in their inputs or their folder")
        }
        Some(later) => format!("a later run of `{shown}`, {}, has succeeded", later.run_id),
        None => return Ok(paths[0].clone()),
    };
    let listed = runs.iter().map(|saved| {
        let inputs = Data::from(saved.state.inputs().cloned().unwrap_or_default()).preview(200);
        format!(
            "\n\n  conductor resume {}\n    {}, {}\n    in {} with {inputs}",
            saved.folder.id,
            time(&saved.created_at),
            status(saved),
            saved.origin.directory.display(),
        )
    });
    Err(Stop::Failed(format!(
        "{problem}, so name the run that you mean:{}",
        listed.collect::<String>()
    )))
}

fn later_success(file: &Path, stopped: &Saved) -> Option<Record> {
    let parse = |time: &str| time.parse::<jiff::Timestamp>().ok();
    let began = Record::read(&stopped.folder)
        .map_or_else(|| stopped.created_at.clone(), |record| record.started_at);
    RunFolder::all().filter_map(|folder| Record::read(&folder)).find(|record| {
        record.status == Status::Completed
            && record.workflow_path == file
            && parse(&record.started_at) > parse(&began)
    })
}

/// Of checkpoints that are newest first, the newest of each run.
fn newest_of_each(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut newest = IndexMap::new();
    for path in &paths {
        newest.entry(checkpoint::owner(path)).or_insert(path);
    }
    newest.into_values().cloned().collect()
}

/// The checkpoints of the same run, newest first.
fn siblings(path: &Path) -> Vec<PathBuf> {
    checkpoint::list(None)
        .into_iter()
        .filter(|other| checkpoint::owner(other) == checkpoint::owner(path))
        .collect()
}

/// Where the workflow would be if the run's project, which is gone, had moved to the current folder.
fn moved_workflow(origin: &Origin) -> Option<PathBuf> {
    let is_gone = !origin.directory.exists() && !origin.workflow_path.exists();
    let file = PathBuf::from(relative(&origin.directory, &origin.workflow_path));
    (is_gone && file.is_file()).then(|| disk::real_path(&file))
}

/// Another project may have a file of the same name.
fn not_its_workflow(workflow: &Path, checkpoint: &Path) -> Stop {
    Stop::Failed(format!(
        "`{}` differs from the workflow that the run had; to go on with it all the same: \
         conductor resume {} --from {}",
        workflow.display(),
        quoted(workflow),
        quoted(checkpoint)
    ))
}

/// Goes to the folder in which the run began, or to its place beside a workflow that has moved.
fn enter_directory(origin: &Origin, file: &Path, flags: &mut Flags) -> Outcome<()> {
    let (here, mut directory) = (current_directory()?, origin.directory.clone());
    if !directory.is_dir() && file != origin.workflow_path {
        let from_workflow =
            relative(origin.workflow_path.parent().unwrap_or(&directory), &directory);
        directory = normalize(&file.with_file_name(from_workflow));
        render::warning(&format!(
            "`{}` is gone, so the run goes on in `{}`",
            origin.directory.display(),
            directory.display()
        ));
    }
    if directory == here {
        return Ok(());
    }
    // These were named from where the user stands.
    flags.check.policy.iter_mut().for_each(|path| *path = here.join(&*path));
    flags.log_file = flags
        .log_file
        .take()
        .map(|path| if path == Path::new("auto") { path } else { here.join(path) });
    private::home();
    std::env::set_current_dir(&directory).map_err(|error| {
        Stop::Failed(format!(
            "the run began in `{}`, and cannot go on there: {}",
            directory.display(),
            disk::reason(&error)
        ))
    })?;
    // SAFETY: no other thread has been started yet. A run that is already served is in its folder.
    unsafe { std::env::set_var("PWD", &directory) };
    Ok(())
}

fn ended(id: &str) -> Stop {
    let record = RunFolder::of(id).as_ref().and_then(Record::read);
    Stop::Failed(match record.filter(|record| record.has_result) {
        Some(record) => control::not_running(&record).message + ", so there is nothing to resume",
        None => {
            format!("the run {id} has no checkpoint: it has ended, or stopped before it saved one")
        }
    })
}

/// An older checkpoint would repeat work, so that is the user's choice.
fn unusable(path: &Path, problem: &str) -> Stop {
    let fallback = siblings(path).into_iter().find(|other| other != path && peek(other).is_ok()).map(|path| {
        format!("\nAn earlier one is intact, though it repeats later work: conductor resume --from {}", quoted(path))
    });
    Stop::Failed(format!(
        "the checkpoint `{}` {problem}{}",
        path.display(),
        fallback.unwrap_or_default()
    ))
}

/// An item's key may hold `=` and brackets itself. It ends at the `]/` before the name of a step.
fn answer(text: &str) -> Result<(String, String), &'static str> {
    let signs = || text.match_indices('=').map(|(at, _)| at);
    let is_after_keys =
        |&at: &usize| text[..at].rsplit("]/").next().is_some_and(|step| !step.contains('['));
    let at = signs().find(is_after_keys).or(signs().next_back());
    let at = at.filter(|&at| at > 0).ok_or("write it as STEP=VALUE")?;
    Ok((text[..at].trim().to_owned(), text[at + 1..].to_owned()))
}
