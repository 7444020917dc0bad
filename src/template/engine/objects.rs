//! What minijinja needs to know of our values, to test, unpack, hash and free them.

use std::cell::RefCell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::functions::Special;
use super::value::{Items, Mapping, Missing, Origin, Shape};

impl Object for Items {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.all().clone())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.shape == Shape::Lazy || self.len() > 0
    }
}

impl Object for Mapping {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.find(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.all().keys().cloned().collect())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.len() > 0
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
        free(self.drain());
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        free(self.drain());
    }
}

impl Drop for Special {
    fn drop(&mut self) {
        free([std::mem::take(&mut self.inner)].into_iter());
    }
}

thread_local! {
    /// The values still to be freed, while some are being freed. It has no destructor, because
    /// minijinja may hold on to some of our values until the thread ends.
    static UNFREED: RefCell<ManuallyDrop<Option<Vec<Value>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// A loop can nest values deeper than the stack would let us free them by recursion.
fn free(values: impl Iterator<Item = Value>) {
    let is_outermost = UNFREED.with_borrow_mut(|unfreed| {
        let was_idle = unfreed.is_none();
        unfreed.get_or_insert_default().extend(values.filter(|value| value.as_object().is_some()));
        was_idle
    });
    if is_outermost {
        while let Some(value) = UNFREED.with_borrow_mut(|unfreed| unfreed.as_mut()?.pop()) {
            drop(value);
        }
        UNFREED.with_borrow_mut(|unfreed| **unfreed = None);
    }
}
