//! Reading a checkpoint of any version.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::values::{self, Stored};
use super::{Checkpoint, Entry, Origin, Stopped, VERSION, journal_of, map_texts};
use crate::data::Data;
use crate::host::run_folder::RunFolder;
use crate::run::State;
use crate::run::state::Work;
use crate::secrets::Secrets;
use crate::template::Variables;

/// A checkpoint that has been read, with its journal applied.
pub struct Saved {
    pub created_at: String,
    pub failure: Option<Stopped>,
    pub is_suspended: bool,
    pub origin: Origin,
    pub folder: RunFolder,
    pub state: State,
    /// The variables that it refers to and that are not set. Their references are still in the state.
    pub missing_variables: BTreeSet<String>,
    /// Those that are set.
    pub referenced: Variables,
}

/// The error says what is wrong with the file, without naming it.
pub fn read(path: &Path, secrets: &Secrets, variables: &Variables) -> Result<Saved, String> {
    let document = parse(&fs::read(path).map_err(|error| format!("cannot be read: {error}"))?)?;
    let journal = match fs::read(journal_of(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| format!("has a journal that cannot be read: {error}"))?,
    };
    let names = RefCell::new(BTreeSet::new());
    let restore = |text: &str| {
        secrets.restore(text, variables, &|name| _ = names.borrow_mut().insert(name.to_owned()))
    };
    let saved = match document["version"].as_u64() {
        Some(1) => {
            let mut saved =
                load(document, &journal, &|_| (), |_| |value: &Data| Ok(value.clone()))?;
            add_seeds(&mut saved.state.root);
            saved
        }
        Some(2) => load(document, &journal, &|text| *text = restore(text), |folder| {
            let mut values = values::Reader::new(folder.values(), &restore);
            move |stored: &Stored| values.load(stored)
        })?,
        Some(version) => {
            return Err(format!(
                "has version {version}, and this conductor reads versions up to {VERSION}"
            ));
        }
        None => return Err(damaged("it has no `version`")),
    };
    let (set, missing_variables): (BTreeSet<_>, _) =
        names.take().into_iter().partition(|name| variables.contains_key(name));
    let referenced = set.into_iter().map(|name| (name.clone(), variables[&name].clone())).collect();
    Ok(Saved { missing_variables, referenced, ..saved })
}

fn load<V: DeserializeOwned, F: FnMut(&V) -> Result<Data, String>>(
    mut document: Value,
    journal: &[u8],
    restore: &dyn Fn(&mut String),
    converter: impl FnOnce(&RunFolder) -> F,
) -> Result<Saved, String> {
    map_texts(&mut document, restore);
    let Checkpoint::<V> { created_at, failure, is_suspended, origin, state, .. } =
        serde_json::from_value(document).map_err(damaged)?;
    let folder = RunFolder::of(&origin.run_id).ok_or_else(|| damaged("no run can have its id"))?;
    let mut convert = converter(&folder);
    let mut state = state.try_map(&mut convert)?;
    // A last line without its end was being written when the run died, so its work never counted as finished.
    let lines = journal.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    for (number, line) in (1..).zip(lines) {
        let entry = parse(line).ok().and_then(|mut document| {
            map_texts(&mut document, restore);
            serde_json::from_value::<Entry<V>>(document).ok()
        });
        let Entry { changes, totals } =
            entry.ok_or_else(|| format!("is damaged in line {number} of its journal"))?;
        for (address, work) in changes {
            *state.root.at_mut(&address) = work.try_map(&mut convert)?;
        }
        state.totals = totals;
    }
    Ok(Saved {
        created_at,
        failure,
        is_suspended,
        origin,
        folder,
        state,
        missing_variables: BTreeSet::new(),
        referenced: Variables::new(),
    })
}

/// serde_json's own parser stops at 128 levels, and a run may hold more.
fn parse(bytes: &[u8]) -> Result<Value, String> {
    let document = Data::parse_stored(str::from_utf8(bytes).map_err(damaged)?);
    document.map(|document| document.to_value()).map_err(|error| damaged(format!("it {error}")))
}

fn damaged(problem: impl std::fmt::Display) -> String {
    format!("is damaged, or was not written by this program: {problem}")
}

/// Version 1 had no seeds.
fn add_seeds(work: &mut Work) {
    match work {
        Work::Workflow(frame) => {
            (frame.seed, frame.is_unseeded) =
                (uuid::Uuid::new_v4().as_u64_pair().0, frame.current.is_some());
            add_seeds(&mut frame.work);
        }
        Work::Group(parts) => parts.values_mut().for_each(add_seeds),
        Work::Failed { work, .. } => add_seeds(work),
        _ => {}
    }
}
