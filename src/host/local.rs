//! Real models, programs, servers, folders and time.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use futures::future::LocalBoxFuture;

use super::errors::{provider_error, script_error, server_error};
use crate::data::map_of;
use crate::event::{StepRef, Timestamp};
use crate::ir::{self, Model, Program, Step, StepKind};
use crate::mcp::{self, Servers};
use crate::process::{self, ErrorFile, Output, Script, Scripts};
use crate::provider::{self, Answer, Providers, Reply, Setup};
use crate::run::effect::{
    EffectError, EffectErrorKind, EffectId, ModelRequest, ModelResponse, Request, Response,
    ScriptRequest, ScriptResponse, Skills, ToolRequest,
};
use crate::run::{Effects, Options, Reporter};
use crate::source::{Files, normalize};
use crate::template::Variables;
use crate::trace::Tracer;

/// Dropping it ends every process that it started.
pub struct Local<'a> {
    program: &'a Program,
    pub providers: Providers,
    pub servers: Rc<Servers>,
    pub scripts: Scripts,
    /// What every script gets, beside the environment of this process.
    pub script_env: Vec<(String, String)>,
    /// Gives each script its `TRACEPARENT`.
    pub tracer: OnceCell<Tracer>,
    variables: Rc<Variables>,
    files: Box<dyn Files>,
    /// One moment on both clocks. Time goes on by the second, which is never set back.
    epoch: (Timestamp, Instant),
}

impl<'a> Local<'a> {
    /// Starts nothing. `spill` is for tool results that are cut short.
    pub fn new(
        program: &'a Program,
        options: &Options,
        files: Box<dyn Files>,
        user: Rc<dyn mcp::User>,
        spill: mcp::SpillPlace,
    ) -> Self {
        let (runtime, variables) =
            (Rc::new(program.runtime.clone()), Rc::new(options.variables.clone()));
        let servers =
            Rc::new(Servers::new(&runtime, program.lock.as_ref(), &variables, user, spill));
        let setup = Setup { runtime, variables: variables.clone(), servers: servers.clone() };
        let script_env = [("PYTHONUTF8", "1"), ("CONDUCTOR_SELF_RUN_ID", &options.run_id)];
        Self {
            program,
            providers: Providers::new(setup),
            servers,
            scripts: Scripts::new(),
            script_env: script_env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            tracer: OnceCell::new(),
            variables,
            files,
            epoch: (
                Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
                Instant::now(),
            ),
        }
    }

    /// Ends providers, servers and scripts gracefully.
    pub async fn shutdown(&self) {
        let helpers = async {
            self.providers.shutdown().await;
            self.servers.shutdown().await;
        };
        futures::join!(helpers, self.scripts.shutdown());
    }

    /// Fails if the step lacks its profile or a secret. `run` has asked that of all steps beforehand.
    pub fn admit(&self, step: &Step) -> Result<(), EffectError> {
        super::environment::refusal(self.program, step, &self.variables).map_or(Ok(()), |found| {
            let error = EffectError::new(EffectErrorKind::Failed, found.message);
            Err(EffectError { help: found.help, ..error })
        })
    }

    async fn ask_model(
        &self,
        request: &ModelRequest,
        reporter: &dyn Reporter,
    ) -> Result<Response, EffectError> {
        let question = provider::Request {
            prompt: &request.prompt,
            system_prompt: request.system_prompt.as_deref(),
            model: request.model.as_deref(),
            output: request.output.as_ref(),
            tools: &request.tools,
            builtin_tools: request.builtin_tools.as_deref(),
            effort: request.effort,
            context_tier: request.context_tier,
            tier: request.tier.as_ref(),
            working_dir: &request.working_dir,
            settings_dir: request.settings_dir.as_deref(),
            claude_code: &request.claude_code,
            max_agent_iterations: request.max_agent_iterations,
            max_session: request.max_session,
            retry: request.retry.as_ref(),
            skills: &request.skills,
            plugins: &request.plugins,
            keep_session: request.keep_session,
            session: request.session.as_deref(),
            keep_conversation: request.keep_conversation,
            follow_up: request.follow_up.as_ref(),
            report: &|activity| reporter.report(activity),
            budget: reporter,
            enforces_budget: self.program.enforces_budget(),
        };
        let reply = self.providers.complete(request.provider, &question).await;
        let Reply { answer, model, session, conversation } =
            reply.map_err(|it| provider_error(it, request))?;
        let answer = match answer {
            Answer::Text(text) => text.into(),
            Answer::Object(fields) => map_of(fields).into(),
        };
        Ok(Response::Model(ModelResponse { answer, model, session, conversation }))
    }

    async fn run_script(
        &self,
        step: &StepRef,
        request: ScriptRequest,
    ) -> Result<Response, EffectError> {
        let ScriptRequest {
            command,
            args: arguments,
            env,
            inherits_variables,
            working_dir: directory,
            stdin,
            timeout,
            retry,
        } = request;
        let own = env.into_iter().map(|(name, value)| (name, value.resolve(&self.variables)));
        let traceparent = self.tracer.get().and_then(|tracer| tracer.traceparent(step));
        let traceparent = traceparent.map(|value| ("TRACEPARENT".to_owned(), value));
        let error_file = ErrorFile::new().map_err(|error| {
            let message = format!("there is no folder for its error file: {error}");
            EffectError::new(EffectErrorKind::Failed, message)
        })?;
        let for_errors = [
            (ir::ERROR_FILE_VARIABLE.to_owned(), error_file.path().to_string_lossy().into_owned()),
            (ir::RETRY_VARIABLE.to_owned(), retry.to_string()),
        ];
        let env = self
            .script_env
            .iter()
            .cloned()
            .chain(traceparent)
            .chain(own)
            .chain(for_errors)
            .collect();
        let script = Script {
            command,
            arguments,
            env,
            inherits_variables,
            directory,
            stdin,
            timeout,
            step: step.address(),
        };
        let Output { stdout, stderr, exit_code } =
            self.scripts.run(script).await.map_err(script_error)?;
        Ok(Response::Script(ScriptResponse {
            stdout: stdout.into(),
            stderr: stderr.into(),
            exit_code,
            error_file: error_file.read(),
        }))
    }

    async fn call_tool(
        &self,
        request: ToolRequest,
        reporter: &dyn Reporter,
    ) -> Result<Response, EffectError> {
        let ToolRequest { server, tool, arguments: values, reads_untyped, working_dir, timeout } =
            request;
        let arguments = mcp::Arguments { values, reads_untyped };
        let report = |activity| reporter.report(activity);
        let output =
            self.servers.call(server, &tool, arguments, &working_dir, timeout, &report).await;
        output
            .map(|output| Response::Tool(output.into()))
            .map_err(|it| server_error(it, Some(&tool)))
    }

    fn load_skills(&self, step: &StepRef, base: &Path) -> Result<Response, EffectError> {
        let skills = match step.id.map(|(workflow, id)| &self.program[workflow][id].kind) {
            Some(StepKind::Model(model)) => self.skills(model, base),
            _ => Ok(Skills::default()),
        };
        skills
            .map(Response::Skills)
            .map_err(|problem| EffectError::new(EffectErrorKind::Failed, problem))
    }

    /// The skills of a model step whose workflow lies in `folder`.
    pub fn skills(&self, model: &Model, folder: &Path) -> Result<Skills, String> {
        super::skills::load(model, &self.program.runtime, folder, &self.variables, &*self.files)
    }
}

impl Effects for Local<'_> {
    fn perform<'a>(
        &'a self,
        id: EffectId,
        request: Request,
        reporter: &'a dyn Reporter,
    ) -> LocalBoxFuture<'a, Result<Response, EffectError>> {
        // A run that has gone on from the failure of a server may have repaired it.
        if !id.is_one_of_many() {
            self.servers.forget_failures();
        }
        match request {
            Request::Model(request) => {
                Box::pin(async move { self.ask_model(&request, reporter).await })
            }
            Request::Script(request) => {
                Box::pin(async move { self.run_script(&id.step, request).await })
            }
            Request::Tool(request) => Box::pin(self.call_tool(request, reporter)),
            Request::Folder { written, base } => {
                Box::pin(async move { find_folder(&written, &base) })
            }
            Request::Skills { base } => Box::pin(async move { self.load_skills(&id.step, &base) }),
            Request::Workflow { .. } => Box::pin(async { Ok(Response::Workflow(None)) }),
        }
    }

    fn now(&self) -> Timestamp {
        self.epoch.0 + self.epoch.1.elapsed()
    }

    fn sleep_until(&self, deadline: Timestamp) -> LocalBoxFuture<'_, ()> {
        // `now` drops what is less than a microsecond, and must have reached the deadline afterwards.
        Box::pin(tokio::time::sleep(deadline.since(self.now()) + Duration::from_micros(1)))
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::task::coop::consume_budget())
    }

    fn paces_model_calls(&self) -> bool {
        true
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(process::settle())
    }
}

/// A path as a workflow writes it: under `~`, or relative to `folder`.
pub(super) fn locate(written: &Path, folder: &Path) -> PathBuf {
    normalize(&match (written.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(written),
    })
}

fn find_folder(written: &str, base: &Path) -> Result<Response, EffectError> {
    let path = locate(Path::new(written), base);
    match path.is_dir() {
        true => Ok(Response::Folder(path)),
        false => Err(EffectError::new(
            EffectErrorKind::NoFolder,
            format!("`{}`, is not a folder", path.display()),
        )),
    }
}
