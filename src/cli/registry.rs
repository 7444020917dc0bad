//! `conductor registry`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::disk::{self, Disk};
use super::remote::Remote;
use super::render::{self, one_line};
use super::{Outcome, Stop, Verbosity};
use crate::diagnostic::wording::count;
use crate::ir::{Commit, Pins};
use crate::registry::{Entry, GitSource, Index, Kind, Location, Registries, Repository, cache};
use crate::source::expand_home;
use crate::{git, private};

const TAGS_SHOWN: usize = 5;

/// Keep the list of registries, whose workflows are named as NAME@REGISTRY
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor registry add team acme/workflows
  conductor registry list team
  conductor run review@team#v1.2")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a registry, without contacting it
    #[command(after_help = "\
Examples:
  conductor registry add team acme/workflows
  conductor registry add ops git@example.com:ops/workflows.git
  conductor registry add mine ./shelf --default")]
    Add {
        name: String,
        /// OWNER/REPO on GitHub, a git address, or a folder
        source: String,
        /// What the source is, where its form does not tell
        #[arg(short = 't', long = "type", value_name = "TYPE")]
        kind: Option<Kind>,
        /// Make it the registry of references that name none
        #[arg(short, long)]
        default: bool,
    },
    /// List the registries, or the workflows of one
    #[command(after_help = "Examples:\n  conductor registry list\n  conductor registry list team")]
    List { name: Option<String> },
    /// Show a registry's source and its workflows
    #[command(after_help = "Examples:\n  conductor registry show team")]
    Show { name: String },
    /// Remove a registry from the list
    #[command(after_help = "Examples:\n  conductor registry remove team")]
    Remove { name: String },
    /// Choose the registry of references that name none
    #[command(after_help = "Examples:\n  conductor registry set-default team")]
    SetDefault { name: String },
    /// Fetch the default branch of one registry, or of all
    #[command(
        after_help = "Examples:\n  conductor registry update\n  conductor registry update team"
    )]
    Update { name: Option<String> },
}

pub fn run(args: &Args, verbosity: Verbosity) -> Outcome {
    match &args.command {
        Command::Add { name, source, kind, default } => {
            let entry = new_entry(source.trim(), *kind)?;
            verbosity.say(&edit(|list| add(list, name, entry, *default))?);
        }
        Command::Remove { name } => verbosity.say(&edit(|list| {
            entry(list, name)?;
            list.registries.shift_remove(name);
            Ok(match list.default.take_if(|default| default == name) {
                Some(_) => format!("removed `{name}`; there is now no default registry"),
                None => format!("removed `{name}`"),
            })
        })?),
        Command::SetDefault { name } => verbosity.say(&edit(|list| {
            entry(list, name)?;
            list.default = Some(name.clone());
            Ok(format!("`{name}` is the default registry"))
        })?),
        Command::List { name: None } => list_all(&read()?, verbosity)?,
        Command::List { name: Some(name) } => show(name, false, verbosity)?,
        Command::Show { name } => show(name, true, verbosity)?,
        Command::Update { name } => return update(name.as_deref(), verbosity),
    }
    Ok(ExitCode::SUCCESS)
}

/// A registry's files as they are now.
pub struct Opened {
    pub index: Index,
    /// Absent for a folder.
    pub version: Option<(Repository, Commit)>,
}

/// Reads a folder, or fetches a repository's default branch. The error is a whole sentence.
pub fn open(name: &str, entry: &Entry, remote: &mut Remote) -> Result<Opened, String> {
    let (folder, version) = match entry.location(name, &Disk::default())? {
        Location::Folder(folder) => (folder, None),
        Location::Git(repository) => {
            let source = GitSource { repository, revision: Default::default() };
            let commit = remote.latest(&source)?;
            let tree = cache::tree(&private::home(), &source.repository, &commit);
            (tree, Some((source.repository, commit)))
        }
    };
    let index = Index::read(&folder, &Disk::default());
    Ok(Opened {
        index: index.map_err(|reason| format!("the registry `{name}` {reason}"))?,
        version,
    })
}

fn new_entry(source: &str, kind: Option<Kind>) -> Outcome<Entry> {
    let is_git = Repository::parse(source).is_some();
    let absolute = || disk::real_path(&expand_home(Path::new(source), &Disk::default()));
    let absolute = || crate::source::normalize(&absolute()).to_string_lossy().into_owned();
    let is_folder = !source.is_empty() && !source.starts_with('-') && !source.contains("://");
    let (kind, source) = match kind {
        None | Some(Kind::Github) if is_git => (Kind::Github, source.to_owned()),
        Some(Kind::Github) if is_folder && Path::new(&absolute()).is_dir() => {
            let path = absolute().replace('\\', "/");
            (Kind::Github, format!("file:///{}", path.trim_start_matches('/')))
        }
        None | Some(Kind::Path)
            if is_folder && !source.contains('#') || Path::new(source).is_dir() =>
        {
            (Kind::Path, absolute())
        }
        _ => {
            let advice = match source.contains('#') {
                true => "a version goes in each reference, as in `NAME@REGISTRY#REF`",
                false => "give `OWNER/REPO`, a git address or a folder",
            };
            let shown = Repository::without_credentials(source);
            return Err(Stop::Failed(format!(
                "`{shown}` is not the source of a registry; {advice}"
            )));
        }
    };
    Ok(Entry { kind, source })
}

fn add(list: &mut Registries, name: &str, entry: Entry, is_default: bool) -> Outcome<String> {
    if !Registries::is_name(name) {
        return Err(Stop::Failed(format!(
            "`{name}` cannot name a registry; use letters, digits, `.`, `_` and `-`, \
             but not `_adhoc` or `_meta`"
        )));
    }
    if list.registries.contains_key(name) {
        return Err(Stop::Failed(format!(
            "there is a registry `{name}` already; `conductor registry remove {name}` removes it"
        )));
    }
    let what = if entry.kind == Kind::Path { "the folder" } else { "the git repository" };
    let mut done =
        format!("added `{name}`: {what} {}", Repository::without_credentials(&entry.source));
    list.registries.insert(name.into(), entry);
    if is_default || list.default.is_none() {
        list.default = Some(name.into());
        done += ", as the default";
    }
    Ok(done)
}

fn list_all(list: &Registries, verbosity: Verbosity) -> Outcome<()> {
    if list.registries.is_empty() {
        verbosity.say("there are no registries; `conductor registry add NAME SOURCE` adds one");
    }
    let width = render::column_width(list.registries.keys());
    let lines = list.registries.iter().map(|(name, Entry { kind, source })| {
        let mark = if list.default.as_ref() == Some(name) { "  (default)" } else { "" };
        let source = Repository::without_credentials(source);
        format!("{:width$}  {:6}  {}{mark}\n", one_line(name), kind.name(), one_line(&source))
    });
    render::print(&String::from_iter(lines))
}

fn show(name: &str, with_source: bool, verbosity: Verbosity) -> Outcome<()> {
    let list = read()?;
    let entry = entry(&list, name)?;
    if with_source {
        let source = one_line(&Repository::without_credentials(&entry.source));
        let mark = if list.default.as_deref() == Some(name) { " (default)" } else { "" };
        let kind = entry.kind.name();
        render::print(&format!(
            "Registry: {name}{mark}\nType:     {kind}\nSource:   {source}\n\n"
        ))?;
    }
    let Opened { index, version } =
        open(name, entry, &mut Remote::new(verbosity, Pins::new())).map_err(Stop::Failed)?;
    if index.workflows.is_empty() {
        verbosity.say(&format!("`{name}` has no workflows"));
    }
    let width = render::column_width(index.workflows.keys());
    let mut text = String::new();
    for (name, listing) in &index.workflows {
        text += format!("{:width$}  {}", one_line(name), one_line(&listing.description)).trim_end();
        text += "\n";
    }
    // A remote that cannot be reached has been warned of.
    let tags = version.and_then(|(repository, _)| git::tags(&repository).ok()).unwrap_or_default();
    if !tags.is_empty() {
        text += &format!("\nTags: {}\n", one_line(&tags[..tags.len().min(TAGS_SHOWN)].join(", ")));
    }
    render::print(&text)
}

fn update(name: Option<&str>, verbosity: Verbosity) -> Outcome {
    let list = read()?;
    if let Some(name) = name {
        entry(&list, name)?;
    } else if list.registries.is_empty() {
        verbosity.say("there are no registries");
    }
    let mut remote = Remote::new(verbosity, Pins::new()).without_stale_commits();
    let mut code = ExitCode::SUCCESS;
    for (name, entry) in
        list.registries.iter().filter(|(it, _)| name.is_none_or(|name| name == *it))
    {
        match open(name, entry, &mut remote) {
            Ok(Opened { index, version }) => {
                let place =
                    version.map_or("in its folder".into(), |(_, it)| format!("at {}", it.short()));
                verbosity
                    .say(&format!("{name}: {} {place}", count(index.workflows.len(), "workflow")));
            }
            Err(message) => {
                render::error(&message);
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

fn read() -> Outcome<Registries> {
    Registries::read(&Disk::default()).map_err(Stop::Failed)
}

fn entry<'a>(list: &'a Registries, name: &str) -> Outcome<&'a Entry> {
    list.registries.get(name).ok_or_else(|| Stop::Failed(list.unknown(name)))
}

/// Changes the list in one step, one process at a time. `change` says what it did.
fn edit(change: impl FnOnce(&mut Registries) -> Outcome<String>) -> Outcome<String> {
    let path: PathBuf = disk::real_path(&private::home().join(Registries::FILE_NAME));
    let fail = |error: std::io::Error| {
        Stop::Failed(format!("cannot write `{}`: {}", path.display(), disk::reason(&error)))
    };
    let lock = private::append(&private::home().join("registries.lock")).map_err(fail)?;
    lock.lock().map_err(fail)?;
    let mut list = read()?;
    let done = change(&mut list)?;
    let write = || {
        // A temporary file is private, as a source may hold credentials.
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        draft.write_all(toml::to_string(&list).map_err(std::io::Error::other)?.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&path).map_err(|failure| failure.error)
    };
    write().map(|_| done).map_err(fail)
}
