//! The flags that name a Temporal server, and keeping the copies of its runs up to date.

use std::path::PathBuf;
use std::time::Duration;

use super::{Outcome, Stop, block_on, render};
use crate::host::record::Record;
use crate::host::run_folder::RunFolder;
use crate::temporal::{Server, control};

pub const HEADING: &str = "Temporal";

const STORE_VARIABLE: &str = "CONDUCTOR_TEMPORAL_STORE";

/// Between two looks at the servers, for the page.
const REFRESH_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Default, clap::Args)]
pub struct ServerFlags {
    /// Use the Temporal server at this HOST:PORT [default: TEMPORAL_ADDRESS, or else temporal.toml's]
    #[arg(long, value_name = "ADDRESS", help_heading = HEADING)]
    temporal: Option<Option<String>>,
    /// Its namespace [default: TEMPORAL_NAMESPACE, or else temporal.toml's, or else `default`]
    #[arg(long, value_name = "NAME", requires = "temporal", help_heading = HEADING)]
    namespace: Option<String>,
    /// The shared folder for large values [default: CONDUCTOR_TEMPORAL_STORE]
    #[arg(long, value_name = "FOLDER", requires = "temporal", help_heading = HEADING)]
    store: Option<PathBuf>,
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl ServerFlags {
    pub fn server(&self) -> Option<Server> {
        let (address, namespace) = (self.temporal.clone()?, self.namespace.clone());
        Some(Server { address, namespace, store: self.store() })
    }

    pub fn store(&self) -> Option<PathBuf> {
        let from_variable = || std::env::var_os(STORE_VARIABLE).filter(|it| !it.is_empty());
        self.store.clone().or_else(|| from_variable().map(Into::into))
    }

    /// Copies what has happened on Temporal to one run, or else to all that are going there.
    pub fn sync(&self, run_id: Option<&str>) -> Outcome<()> {
        self.sync_with(run_id, render::warning)
    }

    /// The same for all runs, and again for as long as this process lives.
    pub fn keep_in_sync(&self) -> Outcome<()> {
        self.sync(None)?;
        let flags = self.clone();
        if cfg!(feature = "temporal") {
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(REFRESH_TIME);
                    // Many runs make a look slow, so it is then made less often.
                    let since = std::time::Instant::now();
                    let _ = flags.sync_with(None, |_| ());
                    std::thread::sleep(since.elapsed() * 4);
                }
            });
        }
        Ok(())
    }

    fn sync_with(&self, run_id: Option<&str>, warn: fn(&str)) -> Outcome<()> {
        if let Some(server) = self.server() {
            let warnings = block_on(async { Ok(control::adopt(&server, run_id).await?) })?;
            warnings.iter().for_each(|warning| warn(warning));
            if run_id.is_some() {
                return Ok(());
            }
        }
        let mut records = match run_id {
            Some(id) => Vec::from_iter(RunFolder::of(id).as_ref().and_then(Record::read)),
            None => RunFolder::hosted().filter_map(|folder| Record::read(&folder)).collect(),
        };
        // Another machine may have resumed a run that is asked for by name.
        let may_move = |it: &Record| it.is_live() || (run_id.is_some() && it.is_interrupted());
        records.retain(|record| record.temporal.is_some() && may_move(record));
        if !records.is_empty() {
            block_on(async { Ok(control::refresh(&records).await) })?
                .iter()
                .for_each(|it| warn(it));
        }
        Ok(())
    }
}
