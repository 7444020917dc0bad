//! The real world.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;

use super::{Launch, Purpose, Skills, ToolUse, World, locate};
use crate::event::Site;
use crate::ir::{Model, Program, Provider, Skill, SkillSupport, shape};
use crate::mcp::{self, Servers};
use crate::process::{Output, Script, Scripts};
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
    pub scripts: Scripts,
}

impl Live {
    /// Starts nothing. `spill_folder` is for tool results that are cut short.
    pub fn new(
        program: &Program,
        variables: &Variables,
        files: Box<dyn Files>,
        user: Rc<dyn mcp::User>,
        spill_folder: std::path::PathBuf,
    ) -> Self {
        let runtime = Rc::new(program.runtime.clone());
        let servers =
            Rc::new(Servers::new(&runtime, program.lock.as_ref(), variables, user, spill_folder));
        let variables = Rc::new(variables.clone());
        let setup = Setup { runtime, variables: variables.clone(), servers: servers.clone() };
        Self {
            providers: Providers::new(setup),
            servers,
            variables,
            files,
            scripts: Scripts::new(),
        }
    }

    /// Lets what scripts have started in the background outlive the run.
    pub fn release_background(&self) {
        self.scripts.release_background();
    }

    /// Ends providers and servers in good order.
    pub async fn shutdown(&self) {
        self.providers.shutdown().await;
        self.servers.shutdown().await;
        self.scripts.shutdown().await;
    }

    async fn launch(&self, site: &Site<'_>, launch: &Launch) -> io::Result<shape::ScriptOutput> {
        let script = Script {
            command: launch.command.clone(),
            arguments: launch.args.clone(),
            env: launch.env.clone(),
            directory: launch.working_dir.clone(),
            stdin: launch.stdin.clone(),
            step: site.label(),
        };
        let Output { stdout, stderr, exit_code } = self.scripts.run(script).await?;
        Ok(shape::ScriptOutput { stdout, stderr, exit_code })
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
        site: &'a Site,
        launch: &'a Launch,
    ) -> LocalBoxFuture<'a, io::Result<shape::ScriptOutput>> {
        Box::pin(self.launch(site, launch))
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
