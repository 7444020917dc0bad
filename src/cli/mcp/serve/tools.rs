//! The tools: one for each workflow, and four for following runs.

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::catalog::{Offer, WAIT, tool_name};
use super::report::{Report, RunStatus};
use super::schema;
use super::wait::{Paused, Wait};
use crate::cli::target;
use crate::diagnostic::wording::{and_list, count};
use crate::history::{self, RunSummary};
use crate::host::background::{self, Handover};
use crate::host::record::{Mode, Record};
use crate::host::run_folder::RunFolder;
use crate::ir::Type;
use crate::web::control::{self, StopOutcome};

const STATUS: &str = "conductor_run_status";
const AWAIT: &str = "conductor_await_run";
const CANCEL: &str = "conductor_cancel_run";
const LIST: &str = "conductor_list_runs";
pub const RUN_TOOLS: [&str; 4] = [STATUS, AWAIT, CANCEL, LIST];

const INSTRUCTIONS: &str = "A workflow's tool starts a run, which goes on by itself. Call it once, \
and follow the run by its `run_id`. A run that is `at-gate` waits for the user: never answer for them.";

pub struct Tools {
    offers: Vec<Offer>,
    max_wait: Duration,
    /// 0 is no limit.
    max_runs: usize,
    /// Kept only under a limit.
    started: Mutex<Vec<RunFolder>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatusArguments {
    run_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AwaitArguments {
    run_id: String,
    /// The longest to wait. Default: 60.
    wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelArguments {
    run_id: String,
    /// Also stop a run that someone has in the foreground of a terminal.
    force: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListArguments {
    status: Option<RunStatus>,
    /// The name of a workflow, or of its tool.
    workflow: Option<String>,
    /// Default: 20.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    /// Newest first.
    runs: Vec<ListedRun>,
}

#[derive(Serialize, JsonSchema)]
struct ListedRun {
    run_id: String,
    workflow: String,
    status: RunStatus,
    step: Option<String>,
    started_at: String,
    ended_at: Option<String>,
    cost_usd: Option<f64>,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("conductor", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offered = self.offers.iter().map(|offer| offer.tool.clone());
        Ok(ListToolsResult::with_all_items(offered.chain(run_tools()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let offer = self.offers.iter().find(|offer| offer.tool.name == request.name);
        if offer.is_none() && !RUN_TOOLS.contains(&&*request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}`", request.name),
                None,
            ));
        }
        let refusal = |message| CallToolResult::error(vec![ContentBlock::text(message)]).into();
        Ok(self.call(offer, request, &context).await.unwrap_or_else(refusal))
    }
}

impl Tools {
    pub fn new(offers: Vec<Offer>, max_wait: Duration, max_runs: usize) -> Self {
        Self { offers, max_wait, max_runs, started: Mutex::default() }
    }

    async fn call(
        &self,
        offer: Option<&Offer>,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, String> {
        let unknown = Type::Unknown;
        let result = offer.map_or(&unknown, |offer| &offer.result);
        let wait = |folder, time: Duration| Wait {
            folder,
            time: time.min(self.max_wait),
            answer_time: self.max_wait,
            result,
            context,
        };
        if let Some(state) = &request.request_state {
            let paused: Paused =
                serde_json::from_str(state).map_err(|_| "the `requestState` is not ours")?;
            let responses = request.input_responses.unwrap_or_default();
            return wait(folder(&paused.run_id)?, paused.time).resume(paused, responses).await;
        }
        let mut arguments = request.arguments.unwrap_or_default();
        let (folder, time) = match (offer, &*request.name) {
            (Some(offer), _) => {
                let time = match arguments.shift_remove(WAIT).unwrap_or_default() {
                    Value::Null if offer.waits_by_default => self.max_wait,
                    Value::Null => Duration::ZERO,
                    given => seconds(WAIT, given.as_f64().unwrap_or(-1.0))?,
                };
                (self.start(offer, arguments).await?, time)
            }
            (_, AWAIT) => {
                let AwaitArguments { run_id, wait_seconds } = parse(arguments)?;
                (folder(&run_id)?, seconds("wait_seconds", wait_seconds.unwrap_or(60.0))?)
            }
            (_, CANCEL) => (cancel(parse(arguments)?).await?, Duration::ZERO),
            (_, LIST) => {
                return Ok(CallToolResult::structured(json!(self.list(parse(arguments)?))).into());
            }
            _ => (folder(&parse::<StatusArguments>(arguments)?.run_id)?, Duration::ZERO),
        };
        wait(folder, time).run().await
    }

    async fn start(&self, offer: &Offer, arguments: JsonObject) -> Result<RunFolder, String> {
        let handover = Handover { inputs: offer.inputs(arguments)?, ..Handover::default() };
        let launch = async {
            let arguments =
                vec!["run".into(), "--web".into(), "--".into(), offer.source.clone().into()];
            let started = background::start(arguments, &handover).await;
            folder(&started.map_err(|refused| refused.reason().to_owned())?.run_id)
        };
        if self.max_runs == 0 {
            return launch.await;
        }
        let mut started = self.started.lock().await;
        started.retain(|folder| Record::read(folder).is_some_and(|record| record.is_live()));
        if started.len() >= self.max_runs {
            let (most, ids) =
                (count(self.max_runs, "run"), and_list(started.iter().map(|it| &it.id)));
            return Err(format!(
                "this server allows {most} at a time; wait for {ids}, or cancel one"
            ));
        }
        launch.await.inspect(|folder| started.push(folder.clone()))
    }

    fn list(&self, ListArguments { status, workflow, limit }: ListArguments) -> Listing {
        let limit = limit.unwrap_or(20);
        let wanted = workflow.map(|name| {
            let offer = self.offers.iter().find(|offer| offer.tool.name == name);
            tool_name(offer.map_or(&name, |offer| &offer.name))
        });
        let mut runs = history::list(
            status.map(Into::into),
            if wanted.is_some() { usize::MAX } else { limit },
        );
        runs.retain(|run| wanted.as_ref().is_none_or(|name| tool_name(&run.name) == *name));
        let listed =
            |RunSummary { run_id, name, status, step, started_at, ended_at, cost_usd, .. }| {
                ListedRun {
                    run_id,
                    workflow: name,
                    status: status.into(),
                    step,
                    started_at,
                    ended_at,
                    cost_usd,
                }
            };
        Listing { runs: runs.into_iter().take(limit).map(listed).collect() }
    }
}

async fn cancel(CancelArguments { run_id, force }: CancelArguments) -> Result<RunFolder, String> {
    let folder = folder(&run_id)?;
    let record = control::read(&folder).map_err(|refusal| refusal.message)?;
    if target::is_own(&run_id) {
        return Err(format!("this server was started by the run {run_id}, so it does not stop it"));
    }
    if record.is_live() && record.mode != Mode::Bg && force != Some(true) {
        return Err(format!("the run {run_id} is in the foreground elsewhere; `force` stops it"));
    }
    match control::stop(&folder).await.0 {
        StopOutcome::Stopped | StopOutcome::AlreadyExited => Ok(folder),
        _ => Err(format!("the process of the run {run_id} could not be stopped")),
    }
}

fn run_tools() -> [Tool; 4] {
    let tool = |name, description, input, output| {
        Tool::new(name, description, schema::object(input))
            .with_raw_output_schema(schema::object(output))
            .with_annotations(ToolAnnotations::new().read_only(name != CANCEL).open_world(false))
    };
    let report = schema::of_output::<Report>;
    [
        tool(
            STATUS,
            "Tells how a run stands, with its output once it has ended.",
            schema::of_arguments::<StatusArguments>(),
            report(),
        ),
        tool(
            AWAIT,
            "Waits until a run ends or needs a person, and tells how it stands.",
            schema::of_arguments::<AwaitArguments>(),
            report(),
        ),
        tool(
            CANCEL,
            "Stops a run. The user can resume it later.",
            schema::of_arguments::<CancelArguments>(),
            report(),
        ),
        tool(
            LIST,
            "Lists runs, newest first.",
            schema::of_arguments::<ListArguments>(),
            schema::of_output::<Listing>(),
        ),
    ]
}

fn folder(run_id: &str) -> Result<RunFolder, String> {
    RunFolder::of(run_id).ok_or_else(|| format!("there is no run `{run_id}`"))
}

fn seconds(name: &str, number: f64) -> Result<Duration, String> {
    Duration::try_from_secs_f64(number.min(u32::MAX.into()))
        .map_err(|_| format!("`{name}` must be a number, 0 or more"))
}

fn parse<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(arguments.into()).map_err(|error| format!("bad arguments: {error}"))
}
