//! What a worker looks for before it takes a run's steps.

use std::path::Path;

use super::Shared;
use super::session::Session;
use crate::data::Map;
use crate::diagnostic::Diagnostic;
use crate::host::{Local, environment, preflight, servers};
use crate::temporal::disk::LocalFolder;
use crate::temporal::message::{Admission, Problem};
use crate::temporal::variables;

/// The workers of a queue are mostly alike, so this many stand for the rest at the start of a run.
const MAX_PEERS: usize = 10;

impl Session {
    /// Looks for what this worker lacks.
    pub async fn check(&self) -> Result<(), Problem> {
        let (program, options) = (&self.plan.program, &self.options);
        let needed: [(&Path, _); 2] =
            [(&options.directory, "in which the run began"), (&options.folder, "of the workflow")];
        if let Some((path, role)) = needed.iter().find(|(path, _)| !path.is_dir()) {
            return Err(Problem::Message(format!(
                "the folder {role}, `{}`, is missing; every worker needs it at that path",
                path.display()
            )));
        }
        let local = self.engine();
        let mut found = preflight::unsupported(program);
        found.extend(preflight::variables(program, &options.variables));
        found.extend(environment::refusals(program, &options.variables));
        found.extend(preflight::providers_and_skills(program, options, &local).await);
        local.shutdown().await;
        found.sort_by_key(|found: &Diagnostic| found.span);
        if found.is_empty() { Ok(()) } else { Err(Problem::of(found)) }
    }

    /// Fails if this worker is known to see other files than the one that admitted the run.
    pub fn check_directory(&self, admitted: Option<&LocalFolder>) -> Result<(), Problem> {
        match self.directory.as_ref().zip(admitted) {
            Some((own, admitted)) if own.differs_from(admitted) => Err(Problem::Message(format!(
                "`{}` is not the folder that a worker on {} has at that path, so steps would miss \
                 each other's files; put it on a shared disk, or run with `--pin`, or start the \
                 workers with `--own-copy` if no step leaves a file for another",
                self.options.directory.display(),
                admitted.host
            ))),
            _ => Ok(()),
        }
    }

    /// The checks that one worker makes for all, and what it settles for them.
    pub async fn admit(&self, local: &Local<'_>, inputs: Option<Map>) -> Admission {
        let (program, shared) = (&self.plan.program, &self.shared);
        if let Some(inputs) = inputs {
            let found = servers::drift(program, &self.options, &inputs, &local.servers).await;
            if !found.is_empty() {
                return Admission::Refused(self.refusal(Problem::of(found)));
            }
        }
        let mut placement = variables::settle(program, &self.binder);
        if self.start.is_pinned {
            placement.queue = Some(shared.queue_of(&shared.identity));
            return Admission::Admitted { placement, peers: Vec::new() };
        }
        placement.directory = self.directory.clone();
        Admission::Admitted { placement, peers: self.peers().await }
    }

    pub fn refusal(&self, problem: Problem) -> Problem {
        problem.masked(&self.binder.mask).on_worker(&self.shared.name)
    }

    /// The own queues of other workers. Those on other hosts come first, since they may differ most.
    async fn peers(&self) -> Vec<String> {
        let Shared { connection, config, identity, .. } = &*self.shared;
        let is_here = |other: &str| host_of(other) == host_of(identity);
        let mut others = connection.workers(&config.queue).await.unwrap_or_default();
        // The server lists a worker for some time after its end, and each run would wait for it.
        others.retain(|it| it != identity && !(is_here(it) && has_ended(it)));
        others.sort_by_key(|it| is_here(it));
        others.iter().take(MAX_PEERS).map(|it| self.shared.queue_of(it)).collect()
    }
}

fn host_of(identity: &str) -> Option<&str> {
    identity.split(['@', '/']).nth(1)
}

/// For a worker on this host.
fn has_ended(identity: &str) -> bool {
    let pid = identity.split('@').next().unwrap_or_default();
    cfg!(target_os = "linux") && !Path::new("/proc").join(pid).exists()
}
