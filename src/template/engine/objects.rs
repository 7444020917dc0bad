//! What minijinja needs to know of our values, to test, unpack, hash and free them.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::functions::Special;
use super::value::{Items, Mapping, Missing, Origin, Shape, lock};

impl Object for Items {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(lock(&self.items).clone())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.shape == Shape::Lazy || !lock(&self.items).is_empty()
    }
}

impl Object for Mapping {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        lock(&self.0).get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(lock(&self.0).keys().cloned().collect())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !lock(&self.0).is_empty()
    }
}

impl Object for Missing {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }
}

impl Object for Special {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

// A value may hold itself, so these do not look inside.
impl fmt::Debug for Items {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.shape.fmt(formatter)
    }
}

impl fmt::Debug for Mapping {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Mapping")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "site {}", self.0)
    }
}

impl std::error::Error for Origin {}

impl Drop for Items {
    fn drop(&mut self) {
        free(std::mem::take(&mut lock(&self.items)));
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let entries = std::mem::take(&mut *lock(&self.0));
        free(entries.into_values().filter(|value| value.as_object().is_some()).collect());
    }
}

/// A loop can nest values deeper than the stack would let us free them by recursion.
fn free(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        let items = value.downcast_object::<Items>();
        let mapping = value.downcast_object::<Mapping>();
        let special = value.downcast_object::<Special>();
        drop(value);
        if let Some(items) = items.and_then(Arc::into_inner) {
            pending.append(&mut lock(&items.items));
        } else if let Some(mapping) = mapping.and_then(Arc::into_inner) {
            pending.extend(lock(&mapping.0).drain(..).map(|(_, value)| value));
        } else if let Some(special) = special.and_then(Arc::into_inner) {
            pending.push(special.inner);
        }
    }
}
