//! A connection to a Temporal server, and the questions that we put to it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowUpdateError};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, NamespacedClient, WorkflowListOptions,
};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::common::v1::{Payloads, WorkflowExecution};
use temporalio_common::protos::temporal::api::enums::v1::{TaskQueueType, WorkflowExecutionStatus};
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
pub use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest,
};

use super::Server;
use super::message::WORKFLOW_TYPE;
use super::payload::Payload;
use super::store::Store;
use crate::host::record::Hosting;

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// A worker that has not asked for work in this time has gone. Its polls last a minute.
const POLL_TIME: Duration = Duration::from_secs(75);

/// A task that waits this long has no worker.
const PICKUP_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Connection {
    pub(super) client: Client,
    pub(super) store: Store,
    pub address: String,
}

/// A server's settings, with those from Temporal's variables and `temporal.toml`.
pub struct Settings {
    options: ConnectionOptions,
    address: String,
    namespace: String,
    store: Store,
}

/// How the latest execution of a run stands.
pub struct Description {
    pub first_execution: String,
    pub execution: String,
    pub queue: String,
    pub history_length: i64,
    pub is_running: bool,
    pub lacks_a_worker: bool,
}

/// A place in the history of one execution.
pub struct Pages {
    request: GetWorkflowExecutionHistoryRequest,
    pub is_done: bool,
}

impl Settings {
    pub fn load(server: &Server) -> Result<Self, String> {
        let unusable = |error| format!("cannot use Temporal's settings: {}", causes(&error));
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
                .map_err(unusable)?;
        let address = server.address.clone().or(profile.address.take());
        let address = address.unwrap_or_else(|| "localhost:7233".into());
        let namespace = server.namespace.clone().or(profile.namespace.take());
        profile.address = Some(address.clone());
        let mut options = ConnectionOptions::try_from(profile).map_err(|error| {
            format!("cannot use the settings for Temporal at `{address}`: {}", causes(&error))
        })?;
        // Large payloads are compressed already.
        options.grpc_compression = temporalio_client::GrpcCompression::None;
        let store = Store::open(server.store.as_deref())?;
        Ok(Self { options, address, namespace: namespace.unwrap_or("default".into()), store })
    }

    pub async fn connect(self) -> Result<Connection, String> {
        let Self { options, address, namespace, store } = self;
        let failed = |cause: String| format!("cannot reach Temporal at `{address}`: {cause}");
        let connecting = temporalio_client::Connection::connect(options);
        let connection = tokio::time::timeout(CONNECT_TIME, connecting)
            .await
            .map_err(|_| failed(format!("no answer in {} s", CONNECT_TIME.as_secs())))?
            .map_err(|error| failed(causes(&error)))?;
        let converter = DataConverter::new(
            Default::default(),
            DefaultFailureConverter::default(),
            store.clone(),
        );
        let options = ClientOptions::new(namespace).data_converter(converter).build();
        let client = Client::new(connection, options).map_err(|error| failed(causes(&error)))?;
        Ok(Connection { client, store, address })
    }
}

impl From<&Hosting> for Server {
    fn from(Hosting { address, namespace, store, .. }: &Hosting) -> Self {
        let (address, namespace) = (Some(address.clone()), Some(namespace.clone()));
        Self { address, namespace, store: store.clone() }
    }
}

impl Connection {
    pub async fn open(server: &Server) -> Result<Self, String> {
        Settings::load(server)?.connect().await
    }

    pub fn namespace(&self) -> String {
        self.client.namespace()
    }

    /// The same connection, which reads payloads from this store.
    pub fn with_store(&self, folder: Option<&Path>) -> Result<Self, String> {
        Ok(Self { store: Store::open(folder)?, ..self.clone() })
    }

    /// For the record of a run that has begun with this execution.
    pub fn hosting(&self, execution: &str) -> Hosting {
        Hosting {
            address: self.address.clone(),
            namespace: self.namespace(),
            store: self.store.folder.clone(),
            first_execution: execution.to_owned(),
            execution: execution.to_owned(),
            ..Hosting::default()
        }
    }

    pub fn hosts(&self, hosting: &Hosting) -> bool {
        hosting.address == self.address && hosting.namespace == self.namespace()
    }

    pub fn no_worker(&self, queue: &str) -> String {
        format!(
            "no worker serves the queue `{queue}`; start one with \
             `conductor worker --temporal {} --namespace {} --task-queue {queue}`",
            self.address,
            self.namespace()
        )
    }

    /// `None` if the server has no such run of ours.
    pub async fn describe(&self, run_id: &str) -> Result<Option<Description>, String> {
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.namespace(),
            execution: Some(WorkflowExecution { workflow_id: run_id.into(), run_id: "".into() }),
        };
        let mut client = self.client.clone();
        let found = match client.describe_workflow_execution(request.into_request()).await {
            Ok(response) => response.into_inner(),
            Err(status) if is_unknown_run(&status) => return Ok(None),
            Err(status) => return Err(self.failed(&status)),
        };
        let waiting = found.pending_workflow_task.filter(|task| task.started_time.is_none());
        let since = waiting.and_then(|task| SystemTime::try_from(task.scheduled_time?).ok());
        let is_ours = |name: &str| name == WORKFLOW_TYPE;
        let info = (found.workflow_execution_info)
            .filter(|info| info.r#type.as_ref().is_some_and(|it| is_ours(&it.name)));
        Ok(info.map(|info| Description {
            is_running: info.status() == WorkflowExecutionStatus::Running,
            lacks_a_worker: since.is_some_and(|it| it.elapsed().is_ok_and(|it| it > PICKUP_TIME)),
            first_execution: info.first_run_id,
            execution: info.execution.unwrap_or_default().run_id,
            queue: info.task_queue,
            history_length: info.history_length,
        }))
    }

    /// Our runs that have not ended, each with its queue.
    pub async fn running(&self) -> Result<Vec<(String, String)>, String> {
        let query = format!("WorkflowType = '{WORKFLOW_TYPE}' AND ExecutionStatus = 'Running'");
        let runs = self.client.list_workflows(query, WorkflowListOptions::default());
        runs.map_ok(|run| (run.id().to_owned(), run.task_queue().to_owned()))
            .try_collect()
            .await
            .map_err(|it| self.failed(&it))
    }

    /// The identities of the workers that have lately asked the queue for work. Some may have gone.
    pub async fn workers(&self, queue: &str) -> Result<Vec<String>, String> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace(),
            task_queue: Some(TaskQueue { name: queue.into(), ..Default::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let response = self.client.clone().describe_task_queue(request.into_request()).await;
        let pollers = response.map_err(|status| self.failed(&status))?.into_inner().pollers;
        let recent = pollers.into_iter().filter_map(|poller| {
            let time = SystemTime::try_from(poller.last_access_time?).ok()?;
            (time.elapsed().unwrap_or_default() < POLL_TIME).then_some(poller.identity)
        });
        Ok(recent.collect())
    }

    /// With `wait`, the pages go on until the execution has closed, and some are empty.
    pub fn history(&self, run_id: &str, execution: &str, wait: bool) -> Pages {
        let (workflow_id, run_id) = (run_id.to_owned(), execution.to_owned());
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace(),
            execution: Some(WorkflowExecution { workflow_id, run_id }),
            wait_new_event: wait,
            ..Default::default()
        };
        Pages { request, is_done: false }
    }

    /// After an error the same page can be asked for again.
    pub async fn next_page(&self, pages: &mut Pages) -> Result<Vec<HistoryEvent>, Status> {
        let request = pages.request.clone().into_request();
        let page = self.client.clone().get_workflow_execution_history(request).await?.into_inner();
        pages.is_done = page.next_page_token.is_empty();
        pages.request.next_page_token = page.next_page_token;
        Ok(page.history.unwrap_or_default().events)
    }

    /// What an execution was started with.
    pub async fn input(&self, run_id: &str, execution: &str) -> Result<Vec<Payload>, String> {
        let mut pages = self.history(run_id, execution, false);
        pages.request.maximum_page_size = 1;
        let events = self.next_page(&mut pages).await.map_err(|status| self.failed(&status))?;
        Ok(match events.into_iter().next().and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(it)) => self.load(it.input),
            _ => Vec::new(),
        })
    }

    pub fn load(&self, payloads: Option<Payloads>) -> Vec<Payload> {
        payloads.unwrap_or_default().payloads.into_iter().map(|it| self.store.load(it)).collect()
    }

    pub fn failed(&self, error: &(dyn std::error::Error + 'static)) -> String {
        format!("a request to Temporal at `{}` failed: {}", self.address, causes(error))
    }
}

/// Whether this variable of Temporal's tools grants access to a server.
pub fn is_credential(name: &str) -> bool {
    let prefixes = ["API_KEY", "TLS_CLIENT_KEY_", "GRPC_META_", "CODEC_AUTH"];
    name.strip_prefix("TEMPORAL_")
        .is_some_and(|it| prefixes.iter().any(|start| it.starts_with(start)))
}

/// A namespace that does not exist has the same code.
pub fn is_unknown_run(status: &Status) -> bool {
    status.code() == Code::NotFound && !status.message().starts_with("Namespace")
}

/// The server's own words, or else the innermost cause. Those around it only name layers of the SDK.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |it| it.source()).last().unwrap_or(error);
    // These two do not give their status as a source.
    let status = match (innermost.downcast_ref(), innermost.downcast_ref()) {
        (Some(WorkflowUpdateError::Rpc(status)), _) => Some(status),
        (_, Some(WorkflowInteractionError::Rpc(status))) => Some(status),
        _ => innermost.downcast_ref::<Status>(),
    };
    match status {
        Some(status) if status.message().is_empty() => status.code().to_string(),
        Some(status) => status.message().trim_end_matches('.').to_owned(),
        None => innermost.to_string(),
    }
}
