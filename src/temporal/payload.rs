//! A value as the history holds it: JSON that is labelled, compressed if large, and without secrets.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::host::Mask;
use crate::secrets::Secrets;
use crate::template::Variables;

/// Of all that the history holds. A field with a default needs no new version.
const VERSION: u32 = 1;

/// Temporal takes 2 MiB in one call. The rest is left for labels and small payloads beside it.
pub const MAX_BYTES: usize = 2_000_000;

/// From this size a payload goes to the store, if there is one.
pub const STORED_FROM: usize = 64 << 10;

/// Smaller ones stay readable in Temporal's own tools.
const COMPRESSED_FROM: usize = 4 << 10;

/// Keys of the metadata.
pub const LABEL: &str = "conductor";
pub const ENCODING: &str = "encoding";
/// Why the store could not give the data.
pub const PROBLEM: &str = "conductor-problem";

const JSON: &[u8] = b"json/plain";
const GZIP: &[u8] = b"binary/gzip";

/// Wraps a number that is a secret. Every `$` of other keys is doubled.
const NUMBER: &str = "$number";

pub trait Message {
    const KIND: &str;
}

pub fn is<T: Message>(payload: &Payload) -> bool {
    label(payload).is_some_and(|(kind, _)| kind == T::KIND)
}

pub fn find<T: Message>(payloads: &[Payload]) -> Option<&Payload> {
    payloads.iter().find(|payload| is::<T>(payload))
}

/// For what has no secrets, or has had them masked.
pub fn pack<T: Message + Serialize>(message: &T) -> Payload {
    of_json(T::KIND, serde_json::to_vec(message).unwrap_or_default())
}

pub fn unpack<T: Message + DeserializeOwned>(payloads: &[Payload]) -> Result<T, String> {
    serde_json::from_str(&json_of::<T>(payloads)?).map_err(damaged::<T>)
}

pub fn of_json(kind: &str, mut data: Vec<u8>) -> Payload {
    let mut encoding = JSON;
    if data.len() >= COMPRESSED_FROM {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        if let Ok(compressed) = encoder.write_all(&data).and_then(|()| encoder.finish()) {
            (data, encoding) = (compressed, GZIP);
        }
    }
    let metadata = [(ENCODING, encoding.to_vec()), (LABEL, format!("{kind}/{VERSION}").into())];
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value)).into();
    Payload { metadata, data, ..Payload::default() }
}

pub fn json_of<T: Message>(payloads: &[Payload]) -> Result<String, String> {
    let payload = find::<T>(payloads).ok_or(format!("the run's {} is missing", T::KIND))?;
    if label(payload).is_some_and(|(_, version)| version != VERSION.to_string()) {
        return Err("the run was started by another release of conductor".into());
    }
    if let Some(problem) = payload.metadata.get(PROBLEM) {
        return Err(String::from_utf8_lossy(problem).into_owned());
    }
    let mut json = String::new();
    match payload.metadata.get(ENCODING).map(Vec::as_slice) {
        Some(GZIP) => GzDecoder::new(&payload.data[..]).read_to_string(&mut json),
        _ => (&payload.data[..]).read_to_string(&mut json),
    }
    .map_err(damaged::<T>)?;
    Ok(json)
}

/// The bytes that they add to the history.
pub fn weight<'a>(payloads: impl IntoIterator<Item = &'a Payload>, has_store: bool) -> usize {
    let kept = |bytes| if has_store && bytes >= STORED_FROM { 0 } else { bytes };
    payloads.into_iter().map(|payload| kept(payload.data.len())).sum()
}

/// Fails with a message about `what` if Temporal would refuse them in one call.
pub fn check_size<'a>(
    what: &str,
    payloads: impl IntoIterator<Item = &'a Payload>,
    has_store: bool,
) -> Result<(), String> {
    match weight(payloads, has_store) {
        ..=MAX_BYTES => Ok(()),
        bytes => Err(format!(
            "{what} takes {:.1} MB when compressed, and Temporal's limit for a payload is 2 MB; \
             give `run` and every worker the same `--store` folder",
            bytes as f64 / 1e6
        )),
    }
}

fn label(payload: &Payload) -> Option<(&str, &str)> {
    str::from_utf8(payload.metadata.get(LABEL)?).ok()?.split_once('/')
}

fn damaged<T: Message>(error: impl std::fmt::Display) -> String {
    format!("the run's {} cannot be read: {error}", T::KIND)
}

/// For what goes between workers. As in a checkpoint, a secret is written as a reference to its
/// variable, and the reader puts its own value back. So steps and templates see what they would locally.
#[derive(Clone, Default)]
pub struct Binder {
    pub mask: Mask,
    pub variables: Arc<Variables>,
}

impl Binder {
    pub fn pack<T: Message + Serialize>(&self, message: &T) -> Payload {
        let value = serde_json::to_value(message).unwrap_or_default();
        of_json(T::KIND, hide(value, &self.mask.secrets()).to_string().into())
    }

    pub fn unpack<T: Message + DeserializeOwned>(&self, payloads: &[Payload]) -> Result<T, String> {
        let value = serde_json::from_str(&json_of::<T>(payloads)?).map_err(damaged::<T>)?;
        let secrets = self.mask.secrets();
        let restore = |text: String| match text.contains('$') {
            true => secrets.restore(&text, &self.variables, &|_| ()),
            false => text,
        };
        serde_json::from_value(bind(value, &restore)).map_err(damaged::<T>)
    }
}

fn hide(value: Value, secrets: &Secrets) -> Value {
    let refer = |text: String| match secrets.to_references(&text) {
        Cow::Owned(changed) => changed,
        Cow::Borrowed(_) => text,
    };
    match value {
        Value::String(text) => refer(text).into(),
        // Digits inside a longer number, such as a time, are there by chance.
        Value::Number(number) => match refer(number.to_string()) {
            text if text.starts_with('$') && text.ends_with('}') => json!({NUMBER: text}),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(|item| hide(item, secrets)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (refer(key), hide(value, secrets))).collect()
        }
        Value::Null | Value::Bool(_) => value,
    }
}

fn bind(value: Value, restore: &dyn Fn(String) -> String) -> Value {
    match value {
        Value::String(text) => restore(text).into(),
        Value::Array(items) => items.into_iter().map(|item| bind(item, restore)).collect(),
        Value::Object(fields) => match fields.get(NUMBER).and_then(Value::as_str) {
            Some(reference) => {
                let text = restore(reference.to_owned());
                text.parse().map_or_else(|_| text.into(), Value::Number)
            }
            None => fields.into_iter().map(|(key, it)| (restore(key), bind(it, restore))).collect(),
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => value,
    }
}
