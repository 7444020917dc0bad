//! A way to reach every text in an event, so that secrets are masked in one place for all views.

use std::hash::Hash;
use std::mem::take;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::{AnswerOrigin, Event, QuestionKind, Recovery};
use crate::data::Data;
use crate::ir::shape::{AnswerSource, QuestionsOutcome};
use crate::ir::{BudgetMode, Exit, FailureMode, Provider, Status};
use crate::template::convert::OutputType;

/// Gives what should stand in a text's place, or `None` to leave it.
pub type Replace<'a> = dyn Fn(&str) -> Option<String> + 'a;

pub trait Texts {
    fn replace_texts(&mut self, replace: &Replace);
}

impl Texts for Event {
    fn replace_texts(&mut self, replace: &Replace) {
        self.kind.replace_texts(replace);
        self.step.item_key.replace_texts(replace);
        if self.step.path.iter().any(|call| replace(call).is_some()) {
            Arc::make_mut(&mut self.step.path).replace_texts(replace);
        }
    }
}

impl Texts for String {
    fn replace_texts(&mut self, replace: &Replace) {
        if let Some(text) = replace(self) {
            *self = text;
        }
    }
}

impl Texts for Data {
    fn replace_texts(&mut self, replace: &Replace) {
        if let Some(data) = self.with_texts_replaced(replace) {
            *self = data;
        }
    }
}

impl Texts for Value {
    fn replace_texts(&mut self, replace: &Replace) {
        match self {
            Self::String(text) => text.replace_texts(replace),
            Self::Array(items) => items.replace_texts(replace),
            Self::Object(entries) => *entries = replaced(take(entries), replace),
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
        }
    }
}

impl<T: Texts> Texts for Option<T> {
    fn replace_texts(&mut self, replace: &Replace) {
        self.iter_mut().for_each(|value| value.replace_texts(replace));
    }
}

impl<T: Texts> Texts for Vec<T> {
    fn replace_texts(&mut self, replace: &Replace) {
        self.iter_mut().for_each(|item| item.replace_texts(replace));
    }
}

impl<K: Texts + Hash + Eq, V: Texts> Texts for IndexMap<K, V> {
    fn replace_texts(&mut self, replace: &Replace) {
        *self = replaced(take(self), replace);
    }
}

fn replaced<K: Texts, V: Texts, Map>(entries: Map, replace: &Replace) -> Map
where
    Map: IntoIterator<Item = (K, V)> + FromIterator<(K, V)>,
{
    let entries = entries.into_iter().map(|(mut key, mut value)| {
        key.replace_texts(replace);
        value.replace_texts(replace);
        (key, value)
    });
    entries.collect()
}

macro_rules! without_text {
    ($($ty:ty),*) => {$(
        impl Texts for $ty {
            fn replace_texts(&mut self, _: &Replace) {}
        }
    )*};
}

without_text!(bool, i32, u32, u64, usize, f64);
without_text!(AnswerOrigin, AnswerSource, BudgetMode, Exit, FailureMode, OutputType, Provider);
without_text!(QuestionKind, QuestionsOutcome, Recovery, Status);
