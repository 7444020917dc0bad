//! Lists and mappings inside a rendering.
//!
//! One that comes from the run's data is converted only as far as the template reads it, so that
//! reading one row of a long list costs one row. What has been read is kept, since it may be changed.

use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexMap;
use minijinja::{Error, Value};
use rustc_hash::FxHashMap;

use super::functions::Special;
use super::value::{Shape, int, lock};
use crate::data::{self, Data};

pub struct Items {
    pub shape: Shape,
    items: Mutex<Vec<Value>>,
    source: Mutex<Option<Source<Vec<Data>>>>,
    /// What a generator would raise after its items. We compute them at once, Python when asked.
    pub failure: Mutex<Option<Error>>,
}

#[derive(Default)]
pub struct Mapping {
    entries: Mutex<IndexMap<Value, Value>>,
    source: Mutex<Option<Source<data::Map>>>,
}

/// Data that has not been converted as a whole, and those of its values that have, by index.
struct Source<T> {
    data: Arc<T>,
    read: FxHashMap<usize, Value>,
}

pub fn from_data(data: &Data) -> Value {
    fn source<T>(data: &Arc<T>) -> Mutex<Option<Source<T>>> {
        Mutex::new(Some(Source { data: data.clone(), read: FxHashMap::default() }))
    }
    match data {
        Data::Null => ().into(),
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => int(*number),
        Data::BigInt(digits) => Special::big_int(digits),
        Data::Float(number) => (*number).into(),
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => {
            let (shape, failure) = (Shape::List, Mutex::default());
            Value::from_object(Items {
                shape,
                items: Mutex::default(),
                source: source(items),
                failure,
            })
        }
        Data::Map(map) => {
            Value::from_object(Mapping { entries: Mutex::default(), source: source(map) })
        }
    }
}

impl Items {
    pub fn new(shape: Shape, items: Vec<Value>, failure: Option<Error>) -> Self {
        Self { shape, items: items.into(), source: Mutex::default(), failure: failure.into() }
    }

    pub fn len(&self) -> usize {
        lock(&self.source).as_ref().map_or_else(|| lock(&self.items).len(), |it| it.data.len())
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        let mut source = lock(&self.source);
        let Some(Source { data, read }) = &mut *source else {
            return lock(&self.items).get(index).cloned();
        };
        let item = data.get(index)?;
        Some(read.entry(index).or_insert_with(|| from_data(item)).clone())
    }

    pub fn all(&self) -> MutexGuard<'_, Vec<Value>> {
        let (source, mut items) = (lock(&self.source).take(), lock(&self.items));
        if let Some(Source { data, mut read }) = source {
            let convert = |(index, item)| read.remove(&index).unwrap_or_else(|| from_data(item));
            *items = data.iter().enumerate().map(convert).collect();
        }
        items
    }

    /// Gives up every value that it holds.
    pub fn drain(&mut self) -> impl Iterator<Item = Value> + use<> {
        let read = lock(&self.source).take().into_iter().flat_map(|it| it.read.into_values());
        read.chain(std::mem::take(&mut *lock(&self.items)))
    }
}

impl Mapping {
    pub fn len(&self) -> usize {
        lock(&self.source).as_ref().map_or_else(|| lock(&self.entries).len(), |it| it.data.len())
    }

    /// `key` must be fit to be a key.
    pub fn find(&self, key: &Value) -> Option<Value> {
        let mut source = lock(&self.source);
        let Some(Source { data, read }) = &mut *source else {
            return lock(&self.entries).get(key).cloned();
        };
        let (index, _, value) = data.get_full(key.as_str()?)?;
        Some(read.entry(index).or_insert_with(|| from_data(value)).clone())
    }

    pub fn all(&self) -> MutexGuard<'_, IndexMap<Value, Value>> {
        let (source, mut entries) = (lock(&self.source).take(), lock(&self.entries));
        if let Some(Source { data, mut read }) = source {
            let convert = |(index, (key, value)): (usize, (&String, &Data))| {
                (key.into(), read.remove(&index).unwrap_or_else(|| from_data(value)))
            };
            *entries = data.iter().enumerate().map(convert).collect();
        }
        entries
    }

    /// Gives up every key and value that it holds.
    pub fn drain(&mut self) -> impl Iterator<Item = Value> + use<> {
        let read = lock(&self.source).take().into_iter().flat_map(|it| it.read.into_values());
        let entries = std::mem::take(&mut *lock(&self.entries));
        read.chain(entries.into_iter().flat_map(|(key, value)| [key, value]))
    }
}
