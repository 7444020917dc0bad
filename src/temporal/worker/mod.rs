//! A worker: it runs workflows on the calling thread, and their steps on a thread of the local engine.

mod admission;
mod effect;
mod orphans;
mod session;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::activities::{Activities, HEARTBEAT};
use super::connection::{Connection, causes};
use super::workflow::{self, RunWorkflow};
use crate::source::Files;
use crate::template::Variables;
use crate::threads::STACK_BYTES;

/// Workflow tasks, and steps of pinned runs that wait here for a slot, at one time.
const WORKFLOW_SLOTS: usize = 100;
const PINNED_SLOTS: usize = 10_000;

/// How long a new worker looks for itself among those of the queue, and how often.
const LISTING_TIME: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

pub struct Config {
    pub queue: String,
    /// Steps at one time.
    pub slots: usize,
    /// Runs whose state stays in memory. Others are replayed when they next move.
    pub cached_runs: usize,
    /// Whether it is meant to have its own copy of a run's folders.
    pub has_own_copy: bool,
    pub variables: Arc<Variables>,
    pub files: fn() -> Box<dyn Files>,
    pub say: Box<dyn Fn(&str) + Send + Sync>,
    pub warn: fn(&str),
    /// Takes no more work, and ends once its steps have.
    pub drain: CancellationToken,
    /// Ends its steps, which other workers then run again.
    pub abort: CancellationToken,
}

/// What the steps of all runs share.
struct Shared {
    config: Config,
    connection: Connection,
    /// `PID@HOST`.
    name: String,
    /// `NAME/RANDOM`, by which the server knows it. A container that starts again may have the same name.
    identity: String,
    /// Both queues draw on these.
    slots: Semaphore,
    /// Whether the last try to deliver a result failed. One warning serves for a whole outage.
    is_cut_off: AtomicBool,
}

impl Shared {
    /// The task queue that only the worker with this identity serves.
    fn queue_of(&self, identity: &str) -> String {
        format!("{}/{identity}", self.config.queue)
    }

    /// Waits until the server lists this worker, since a run is refused before that.
    async fn until_listed(&self) {
        let is_listed = |workers: Vec<String>| workers.contains(&self.identity);
        while !self.connection.workers(&self.config.queue).await.is_ok_and(is_listed) {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Serves the queue until [`Config::drain`].
pub async fn serve(connection: Connection, config: Config) -> Result<(), String> {
    // This also shows that the namespace exists, and that we may use it.
    connection.workers(&config.queue).await?;
    let name = format!("{}@{}", std::process::id(), gethostname::gethostname().display());
    let identity = format!("{name}/{:08x}", uuid::Uuid::new_v4().as_fields().0);
    let slots = Semaphore::new(config.slots);
    let shared =
        Arc::new(Shared { config, connection, name, identity, slots, is_cut_off: false.into() });

    let (jobs, incoming) = mpsc::unbounded_channel();
    let steps = std::thread::Builder::new().stack_size(STACK_BYTES).spawn({
        let shared = shared.clone();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
        move || tokio::task::LocalSet::new().block_on(&runtime, session::serve(shared, incoming))
    });
    let steps = steps.map_err(|error| format!("cannot start: {error}"))?;
    let served = poll(&shared, Activities(jobs)).await;
    shared.config.abort.cancel();
    let _ = tokio::task::spawn_blocking(|| steps.join()).await;
    served.map_err(|error| format!("the worker failed: {}", causes(&*error)))
}

async fn poll(shared: &Shared, activities: Activities) -> Result<(), Box<dyn std::error::Error>> {
    let Shared { config, connection, name, identity, .. } = shared;
    let options = |queue: &str, slots| {
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let build = format!("conductor-{}", env!("CARGO_PKG_VERSION"));
        WorkerOptions::new(queue)
            .register_activities(activities.clone())
            .tuner(tuner.build())
            .client_identity_override(identity.clone())
            .deployment_options(WorkerDeploymentOptions::from_build_id(build))
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .max_cached_workflows(config.cached_runs)
    };
    let worker = workflow::Worker {
        name: name.clone(),
        variables: config.variables.clone(),
        store: connection.store.id.clone(),
        warn: config.warn,
    };
    let common = options(&config.queue, config.slots)
        .register_workflow_with_factory(move || RunWorkflow::on(worker.clone()))?;
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut common = Worker::new(&runtime, connection.client.clone(), common.build())?;
    let own = options(&shared.queue_of(identity), PINNED_SLOTS).build();
    let mut own = Worker::new(&runtime, connection.client.clone(), own)?;

    let (stop_common, stop_own) = (common.shutdown_handle(), own.shutdown_handle());
    let stop = async {
        config.drain.run_until_cancelled(announce(shared)).await;
        config.drain.cancelled().await;
        stop_common();
        stop_own();
        Ok(())
    };
    tokio::try_join!(common.run(), own.run(), stop)?;
    Ok(())
}

async fn announce(shared: &Shared) {
    let Shared { config, connection, name, .. } = shared;
    let _ = tokio::time::timeout(LISTING_TIME, shared.until_listed()).await;
    (config.say)(&format!(
        "Worker {name} serves the queue `{}` of the namespace `{}` at {}, with {}.",
        config.queue,
        connection.namespace(),
        connection.address,
        crate::diagnostic::wording::count(config.slots, "slot"),
    ));
}
