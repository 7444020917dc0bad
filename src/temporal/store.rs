//! A shared folder that holds large payloads under their digests, in place of the history.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::BoxFuture;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use temporalio_common::data_converters::{
    PayloadCodec, PayloadConversionError, SerializationContextData,
};

use super::payload::{LABEL, PROBLEM, Payload, STORED_FROM};
use crate::host::hex;
use crate::private;

/// The key of the metadata that holds the digest.
const STORED: &str = "conductor-stored";

#[derive(Clone, Default)]
pub struct Store {
    pub folder: Option<PathBuf>,
    /// Tells whether two machines mean the same folder, wherever each has mounted it.
    pub id: Option<String>,
}

impl Store {
    pub fn open(folder: Option<&Path>) -> Result<Self, String> {
        let Some(folder) = folder else { return Ok(Self::default()) };
        let open = || {
            let folder = std::path::absolute(folder)?;
            private::create_folder(&folder)?;
            io::Result::Ok(Self { id: Some(id_of(&folder)?), folder: Some(folder) })
        };
        open().map_err(|error| format!("cannot use the store `{}`: {error}", folder.display()))
    }

    /// A payload that cannot be had says why, so that whoever needs it can report that.
    pub fn load(&self, mut payload: Payload) -> Payload {
        let Some(digest) = payload.metadata.remove(STORED) else { return payload };
        match self.read(&String::from_utf8_lossy(&digest)) {
            Ok(data) => payload.data = data,
            Err(problem) => _ = payload.metadata.insert(PROBLEM.into(), problem.into()),
        }
        payload
    }

    fn read(&self, digest: &str) -> Result<Vec<u8>, String> {
        let folder = (self.folder.as_ref())
            .ok_or("the run keeps large values in a store; name its folder with `--store`")?;
        let path = folder.join(digest.replace(|c: char| !c.is_ascii_hexdigit(), ""));
        match fs::read(&path) {
            Ok(data) if hex(&Sha256::digest(&data)) == digest => Ok(data),
            Ok(_) => Err(format!("`{}` in the run's store is damaged", path.display())),
            Err(error) => {
                Err(format!("cannot read `{}` of the run's store: {error}", path.display()))
            }
        }
    }

    fn save(&self, mut payload: Payload) -> io::Result<Payload> {
        if let Some(folder) = self.folder.as_ref().filter(|_| is_large(&payload)) {
            let digest = hex(&Sha256::digest(&payload.data));
            keep(folder, &digest, &std::mem::take(&mut payload.data))?;
            payload.metadata.insert(STORED.into(), digest.into());
        }
        Ok(payload)
    }
}

fn is_large(payload: &Payload) -> bool {
    payload.data.len() >= STORED_FROM && payload.metadata.contains_key(LABEL)
}

fn id_of(folder: &Path) -> io::Result<String> {
    let path = folder.join("id");
    if !path.exists() {
        let id = uuid::Uuid::new_v4().simple().to_string();
        match draft(folder, id.as_bytes())?.persist_noclobber(&path) {
            Err(failed) if !path.exists() => return Err(failed.error),
            _ => {}
        }
    }
    fs::read_to_string(path)
}

/// A file that is there already gets a new time, so that old files can be removed by age.
/// Only its owner may set that, so any other user writes it again.
fn keep(folder: &Path, name: &str, data: &[u8]) -> io::Result<()> {
    let path = folder.join(name);
    if File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_ok() {
        return Ok(());
    }
    match draft(folder, data)?.persist(&path) {
        Err(failed) if !path.exists() => Err(failed.error),
        _ => Ok(()),
    }
}

fn draft(folder: &Path, data: &[u8]) -> io::Result<NamedTempFile> {
    // The folder's own mode says who may read it, since workers may run as several users.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(data)?;
    draft.as_file().sync_data()?;
    Ok(draft)
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for Store {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let (store, is_needed) = (self.clone(), payloads.iter().any(is_large));
        convert(payloads, is_needed, move |payload| store.save(payload))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let is_needed = payloads.iter().any(|payload| payload.metadata.contains_key(STORED));
        let store = self.clone();
        convert(payloads, is_needed, move |payload| Ok(store.load(payload)))
    }
}

fn convert(
    payloads: Vec<Payload>,
    is_needed: bool,
    each: impl Fn(Payload) -> io::Result<Payload> + Send + 'static,
) -> Converted {
    let converted = async move {
        if !is_needed {
            return Ok(payloads);
        }
        tokio::task::spawn_blocking(|| payloads.into_iter().map(each).collect()).await?
    };
    let failed = |error: io::Error| {
        PayloadConversionError::EncodingError(format!("cannot write to the store: {error}").into())
    };
    converted.map(move |result| result.map_err(failed)).boxed()
}
