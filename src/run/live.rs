//! The real world.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::{Launch, Purpose, Skills, ToolUse, World, locate};
use crate::event::Site;
use crate::ir::{Model, Program, Provider, Skill, SkillSupport, shape};
use crate::limits::SCRIPT_OUTPUT_BYTES;
use crate::mcp::{self, Servers};
use crate::process::{Process, find_program};
use crate::provider::{self, Providers, Reply, Request, Setup};
use crate::skills;
use crate::source::Files;
use crate::template::{Text, Variables};

/// Dropping it ends every process that it started.
pub struct Live {
    pub providers: Providers,
    pub servers: Rc<Servers>,
    variables: Rc<Variables>,
    files: Box<dyn Files>,
    /// Scripts that have finished and left something running.
    background: RefCell<Vec<Process>>,
}

impl Live {
    /// Starts nothing. `notify` tells the user what servers are doing.
    pub fn new(
        program: &Program,
        variables: &Variables,
        files: Box<dyn Files>,
        notify: Rc<dyn Fn(&str)>,
    ) -> Self {
        let runtime = Rc::new(program.runtime.clone());
        let servers = Rc::new(Servers::new(&runtime, program.lock.as_ref(), variables, notify));
        let variables = Rc::new(variables.clone());
        let setup = Setup { runtime, variables: variables.clone(), servers: servers.clone() };
        Self {
            providers: Providers::new(setup),
            servers,
            variables,
            files,
            background: RefCell::default(),
        }
    }

    /// Lets what scripts have started in the background outlive the run.
    pub fn release_background(&self) {
        self.background.take().into_iter().for_each(Process::release);
    }

    /// Ends providers and servers in good order.
    pub async fn shutdown(&self) {
        self.providers.shutdown().await;
        self.servers.shutdown().await;
    }

    async fn launch(&self, launch: &Launch) -> io::Result<shape::ScriptOutput> {
        let mut process = Process::spawn(&mut command(launch)?)?;
        let child = &mut process.child;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let (Some(mut pipe), Some(text)) = (stdin, &launch.stdin) {
                // A script is free not to read its input.
                let _ = pipe.write_all(text.as_bytes()).await;
            }
            Ok(())
        };
        let ((), stdout, stderr, status) =
            tokio::try_join!(feed, read(stdout), read(stderr), process.wait())?;
        let mut background = self.background.borrow_mut();
        background.push(process);
        background.retain(Process::is_alive);
        Ok(shape::ScriptOutput { stdout, stderr, exit_code: exit_code(status) })
    }
}

impl World for Live {
    fn model<'a>(
        &'a self,
        _: &'a Site,
        _: Purpose,
        provider: Provider,
        request: &'a Request,
    ) -> LocalBoxFuture<'a, Result<Reply, provider::Failure>> {
        Box::pin(self.providers.complete(provider, request))
    }

    fn script<'a>(
        &'a self,
        _: &'a Site,
        launch: &'a Launch,
    ) -> LocalBoxFuture<'a, io::Result<shape::ScriptOutput>> {
        Box::pin(self.launch(launch))
    }

    fn tool<'a>(
        &'a self,
        _: &'a Site,
        tool: ToolUse<'a>,
    ) -> LocalBoxFuture<'a, Result<shape::ToolOutput, mcp::Error>> {
        let ToolUse { server, tool, arguments, working_dir, timeout, report } = tool;
        Box::pin(self.servers.call(server, tool, arguments, working_dir, timeout, report))
    }

    fn wait(&self, _: &Site, duration: Duration) -> LocalBoxFuture<'_, Duration> {
        Box::pin(async move {
            let start = Instant::now();
            tokio::time::sleep(duration).await;
            start.elapsed()
        })
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn skills(&self, model: &Model, folder: &Path) -> Result<Skills, String> {
        let (files, mut loaded) = (&*self.files, skills::Skills::default());
        for skill in &model.skills {
            if let Skill::Path(path) = &skill.value {
                let path = Text(path.to_string_lossy().into_owned()).resolve(&self.variables);
                loaded.add(&locate(Path::new(&path), folder), files)?;
            }
        }
        let support = model.provider.name.capabilities().skills;
        if support == SkillSupport::Injected {
            let text = loaded.injected_text(files)?;
            return match model.skill_limits.max_bytes.filter(|most| text.len() as u64 > *most) {
                Some(most) => Err(format!(
                    "the skills take {} bytes, and `skill_injection.max_bytes` is {most}",
                    text.len()
                )),
                None => Ok(Skills { text, folders: Vec::new() }),
            };
        }
        if let Some(discovery) = &model.skill_discovery {
            let project = discovery.project.then(|| skills::project_folders(folder, files));
            let personal = std::env::home_dir()
                .filter(|_| discovery.personal)
                .map(|home| skills::personal_folders(&home));
            loaded.discover(
                &[project, personal].map(Option::unwrap_or_default).concat(),
                &discovery.exclude,
                files,
            );
        }
        let can_load = |skill: &skills::Skill| {
            support != SkillSupport::InPlugins || !skill.discovered || skill.plugin(files).is_some()
        };
        let folders = loaded.found.into_iter().filter(can_load).map(|skill| skill.folder).collect();
        Ok(Skills { folders, text: String::new() })
    }
}

/// Only Windows needs help in finding it.
fn program(launch: &Launch) -> PathBuf {
    let folder = launch.working_dir.as_deref().unwrap_or(Path::new("."));
    if cfg!(windows)
        && let Ok(folder) = std::path::absolute(folder)
    {
        let own = launch.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        return find_program(&launch.command, own.map(|(_, path)| path), &folder);
    }
    launch.command.clone().into()
}

fn command(launch: &Launch) -> io::Result<Command> {
    let mut command = Command::new(program(launch));
    command.args(&launch.args).envs(launch.env.iter().map(|(name, value)| (name, value)));
    if let Some(folder) = &launch.working_dir {
        if !folder.is_dir() {
            let message = format!("its working directory `{}` does not exist", folder.display());
            return Err(io::Error::new(io::ErrorKind::NotADirectory, message));
        }
        command.current_dir(folder);
    }
    let stdin = if launch.stdin.is_some() { Stdio::piped() } else { Stdio::inherit() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(SCRIPT_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > SCRIPT_OUTPUT_BYTES {
        return Err(io::Error::other(format!(
            "it wrote more than {} MiB",
            SCRIPT_OUTPUT_BYTES >> 20
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// As in Python, a signal gives its number, negated.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return -signal;
    }
    status.code().unwrap_or(-1)
}
