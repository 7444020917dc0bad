//! A run's file of values. Each line is `DIGEST JSON`, and is written once.
//!
//! In that JSON secrets are references and `$` is doubled, which leaves two keys free:
//! `{"$ref": DIGEST}` is the value of an earlier line, and `{"$number": TEXT}` a number that is a secret.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::{Data, Identity, Map};
use crate::host::digest_of;
use crate::private;
use crate::secrets::Secrets;

/// Bytes from which a value has a line of its own.
const LARGE: usize = 512;
const REFERENCE: &str = "$ref";
const NUMBER: &str = "$number";

/// A value as a checkpoint holds it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Value(Value),
    /// The digest of a line.
    Ref(String),
}

pub struct Writer {
    path: PathBuf,
    /// `None` until it is needed, and after a failure.
    file: Option<BufWriter<File>>,
    written: HashSet<String>,
    /// Spares a shared value from being read again.
    digests: HashMap<Identity, String>,
    is_synced: bool,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, written: HashSet::new(), digests: HashMap::new(), is_synced: true }
    }

    pub fn store(&mut self, value: &Data, secrets: &Secrets) -> io::Result<Stored> {
        let has_secret = || {
            !secrets.is_empty() && value.with_texts_replaced(&|text| secrets.mask(text)).is_some()
        };
        if !value.is_larger_than(LARGE) && value.is_strict_json() && !has_secret() {
            return Ok(Stored::Value(value.to_value()));
        }
        self.line_of(value, secrets).map(Stored::Ref)
    }

    /// Makes what was stored durable. This must come before a checkpoint refers to it.
    pub fn sync(&mut self) -> io::Result<()> {
        match &mut self.file {
            Some(file) if !std::mem::replace(&mut self.is_synced, true) => {
                file.flush().and_then(|()| file.get_ref().sync_data())
            }
            _ => Ok(()),
        }
    }

    /// After a failure nothing is known of the file, so it is read again.
    pub fn reset(&mut self) {
        *self = Self::new(self.path.clone());
    }

    fn line_of(&mut self, value: &Data, secrets: &Secrets) -> io::Result<String> {
        if let Some(digest) = value.identity().and_then(|identity| self.digests.get(&identity)) {
            return Ok(digest.clone());
        }
        let encoded = self.encode(value, secrets)?;
        let digest = digest_of(encoded.json(None));
        let file = match &mut self.file {
            Some(file) => file,
            none => none
                .insert(BufWriter::with_capacity(64 << 10, open(&self.path, &mut self.written)?)),
        };
        if self.written.insert(digest.clone()) {
            self.is_synced = false;
            writeln!(file, "{digest} {}", encoded.json(None))?;
        }
        self.digests.extend(value.identity().map(|identity| (identity, digest.clone())));
        Ok(digest)
    }

    fn encode(&mut self, value: &Data, secrets: &Secrets) -> io::Result<Data> {
        let mut inner = |value: &Data| match value.is_larger_than(LARGE) {
            true => Ok(Data::Null.with(REFERENCE, self.line_of(value, secrets)?)),
            false => self.encode(value, secrets),
        };
        Ok(match value {
            Data::Text(text) => match secrets.to_references(text) {
                std::borrow::Cow::Borrowed(_) => value.clone(),
                std::borrow::Cow::Owned(text) => text.into(),
            },
            Data::Int(_) | Data::BigInt(_) if !secrets.is_empty() => {
                match secrets.to_references(&value.to_text()) {
                    std::borrow::Cow::Borrowed(_) => value.clone(),
                    std::borrow::Cow::Owned(text) => Data::Null.with(NUMBER, text),
                }
            }
            Data::List(items) => items.iter().map(inner).collect::<io::Result<Vec<_>>>()?.into(),
            Data::Map(map) => (map.iter())
                .map(|(key, value)| Ok((secrets.to_references(key).into_owned(), inner(value)?)))
                .collect::<io::Result<Map>>()?
                .into(),
            _ => value.clone(),
        })
    }
}

/// Notes the digests of the whole lines, and drops half a line that a failed write has left.
fn open(path: &Path, written: &mut HashSet<String>) -> io::Result<File> {
    let file = private::append(path)?;
    let (mut reader, length, mut whole) = (BufReader::new(&file), file.metadata()?.len(), 0);
    let ends_whole = length == 0 || last_byte(path)? == b'\n';
    while whole < length {
        let mut digest = Vec::new();
        let read =
            reader.by_ref().take(64).read_until(b' ', &mut digest)? + reader.skip_until(b'\n')?;
        if read == 0 || (whole + read as u64 == length && !ends_whole) {
            break;
        }
        whole += read as u64;
        written.insert(String::from_utf8_lossy(&digest).trim_end().to_owned());
    }
    file.set_len(whole)?;
    Ok(file)
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    io::Seek::seek(&mut file, io::SeekFrom::End(-1))?;
    file.read_exact(&mut last).map(|()| last[0])
}

pub struct Reader<'a> {
    path: PathBuf,
    restore: &'a dyn Fn(&str) -> String,
    /// The JSON of each line that has not been asked for yet. `None` until one is.
    lines: Option<HashMap<String, String>>,
    /// Values that share a line stay shared.
    read: HashMap<String, Data>,
}

impl<'a> Reader<'a> {
    pub fn new(path: PathBuf, restore: &'a dyn Fn(&str) -> String) -> Self {
        Self { path, restore, lines: None, read: HashMap::new() }
    }

    /// The error says what is wrong with the checkpoint, without naming it.
    pub fn load(&mut self, stored: &Stored) -> Result<Data, String> {
        match stored {
            Stored::Value(value) => Ok(value.clone().into()),
            Stored::Ref(digest) => self.line(digest),
        }
    }

    fn line(&mut self, digest: &str) -> Result<Data, String> {
        if let Some(value) = self.read.get(digest) {
            return Ok(value.clone());
        }
        let path = self.path.display().to_string();
        let lines = match &mut self.lines {
            Some(lines) => lines,
            none => none.insert(
                read_lines(&self.path)
                    .map_err(|error| format!("needs `{path}`, which cannot be read: {error}"))?,
            ),
        };
        let json = lines.remove(digest).filter(|json| digest_of(json) == digest);
        let encoded = json.and_then(|json| Data::parse_stored(&json).ok());
        let value = self
            .decode(&encoded.ok_or_else(|| {
                format!("needs a value that is missing or damaged in `{path}`")
            })?)?;
        self.read.insert(digest.to_owned(), value.clone());
        Ok(value)
    }

    fn decode(&mut self, value: &Data) -> Result<Data, String> {
        let restore = self.restore;
        Ok(match value {
            Data::Text(text) if text.contains('$') => restore(text).into(),
            Data::List(items) => {
                items.iter().map(|item| self.decode(item)).collect::<Result<Vec<_>, _>>()?.into()
            }
            Data::Map(_) if let Some(digest) = value.get(REFERENCE) => {
                self.line(&digest.to_text())?
            }
            Data::Map(_) if let Some(number) = value.get(NUMBER) => {
                let text = restore(&number.to_text());
                Data::parse(&text).ok().filter(Data::is_number).unwrap_or_else(|| text.into())
            }
            Data::Map(map) => (map.iter())
                .map(|(key, value)| Ok((restore(key), self.decode(value)?)))
                .collect::<Result<Map, String>>()?
                .into(),
            _ => value.clone(),
        })
    }
}

fn read_lines(path: &Path) -> io::Result<HashMap<String, String>> {
    let split = |mut line: String| {
        let digest: String = line.drain(..line.find(' ').map_or(0, |at| at + 1)).collect();
        (digest.trim_end().to_owned(), line)
    };
    BufReader::new(fs::File::open(path)?).lines().map(|line| line.map(split)).collect()
}
