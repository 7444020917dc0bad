//! What is kept for each remote server under `CONDUCTOR_HOME`, in a file that only its owner can read.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Url;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use crate::private;

const VERSION: u32 = 1;

/// Longer than another process needs to refresh a token.
const LOCK_WAIT: Duration = Duration::from_secs(120);
const LOCK_POLL: Duration = Duration::from_millis(25);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    pub login: Option<Login>,
    /// The scopes that the server has demanded with a 403, for the next login.
    pub wanted_scopes: Vec<String>,
    /// The Azure scope that the user has accepted.
    pub azure_scope: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// The client's id, its tokens and their issuer.
    pub credentials: StoredCredentials,
    /// One that registration gave. A workflow's own is never stored.
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` header, which may be the only pointer to the issuer.
    pub challenge: Option<String>,
    pub revocation_endpoint: Option<String>,
}

/// The file is named by the server's whole address, so no other server gets its tokens.
pub struct Store {
    path: PathBuf,
}

/// The record, which no other process can change until this is dropped.
pub struct Locked {
    pub record: Record,
    path: PathBuf,
    _lock: File,
}

impl Store {
    pub fn of(server: &Url) -> Self {
        let host = private::file_name(server.host_str().unwrap_or_default());
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(server.as_str()));
        Self { path: private::home().join("logins").join(format!("{host}-{digest}.json")) }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn load(&self) -> Result<Record, String> {
        let record: io::Result<Record> = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Record::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        match record.map_err(|error| failure("read", &self.path, &error))? {
            Record { version: version @ (0 | 2..), .. } => {
                Err(format!("`{}` has the unknown version {version}", self.path.display()))
            }
            record => Ok(record),
        }
    }

    /// A record that cannot be read counts as empty here, so that a login can replace it.
    pub async fn lock(&self) -> Result<Locked, String> {
        let path = self.path.with_extension("lock");
        let file = private::append(&path).map_err(|error| failure("write", &path, &error))?;
        let deadline = Instant::now() + LOCK_WAIT;
        while let Err(error) = file.try_lock() {
            match error {
                TryLockError::WouldBlock if Instant::now() < deadline => sleep(LOCK_POLL).await,
                error => return Err(failure("lock", &path, &error.into())),
            }
        }
        Ok(Locked { record: self.load().unwrap_or_default(), path: self.path.clone(), _lock: file })
    }

    pub async fn update(&self, change: impl FnOnce(&mut Record)) -> Result<(), String> {
        let mut locked = self.lock().await?;
        change(&mut locked.record);
        locked.save()
    }
}

impl Locked {
    /// Replaces the file in one step, so that readers need no lock.
    pub fn save(mut self) -> Result<(), String> {
        self.record.version = VERSION;
        let write = || {
            // A temporary file has mode 0600.
            let mut draft = tempfile::NamedTempFile::new_in(self.path.with_file_name(""))?;
            draft.write_all(&serde_json::to_vec_pretty(&self.record)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path)?;
            Ok(())
        };
        write().map_err(|error| failure("write", &self.path, &error))
    }

    pub fn delete(self) -> Result<Record, String> {
        fs::remove_file(&self.path).map_err(|error| failure("delete", &self.path, &error))?;
        Ok(self.record)
    }
}

fn failure(action: &str, path: &Path, error: &io::Error) -> String {
    format!("conductor cannot {action} `{}`: {error}", path.display())
}
