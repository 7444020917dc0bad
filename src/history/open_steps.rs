//! The steps that are under way at a point in the events, and how they nest.

use std::collections::HashMap;

use crate::event::StepRef;

/// Keeps a `T` for each, by address.
pub struct OpenSteps<T>(HashMap<String, Entry<T>>);

struct Entry<T> {
    parent: Option<String>,
    /// Oldest first. There are several only if a parallel group lists a member twice.
    values: Vec<T>,
}

impl<T> Default for OpenSteps<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> OpenSteps<T> {
    pub fn start(&mut self, step: &StepRef, value: T) {
        let new = || Entry { parent: step.parent_address(), values: Vec::new() };
        self.0.entry(step.address()).or_insert_with(new).values.push(value);
    }

    pub fn get(&self, address: &str) -> Option<&T> {
        self.0.get(address)?.values.first()
    }

    pub fn get_mut(&mut self, address: &str) -> Option<&mut T> {
        self.0.get_mut(address)?.values.first_mut()
    }

    /// Visits the step, and then the groups and calls in which it runs.
    pub fn for_lineage(&mut self, address: &str, mut visit: impl FnMut(&mut T)) {
        let mut next = Some(address.to_owned());
        // A damaged log could make the parents a cycle.
        for _ in 0..self.0.len() {
            let Some(entry) = next.and_then(|address| self.0.get_mut(&address)) else { return };
            entry.values.iter_mut().take(1).for_each(&mut visit);
            next = entry.parent.clone();
        }
    }

    pub fn end(&mut self, address: &str) -> Option<T> {
        let values = &mut self.0.get_mut(address)?.values;
        if values.len() > 1 {
            return Some(values.remove(0));
        }
        self.0.remove(address)?.values.pop()
    }

    /// Ends all that still runs inside a step. It was cancelled, and so reports no end of its own.
    pub fn end_inside(&mut self, address: &str) -> Vec<T> {
        let children = self.0.extract_if(|_, entry| entry.parent.as_deref() == Some(address));
        let mut ended = Vec::new();
        for (address, entry) in Vec::from_iter(children) {
            ended.extend(self.end_inside(&address).into_iter().chain(entry.values));
        }
        ended
    }

    pub fn end_all(&mut self) -> Vec<T> {
        self.0.drain().flat_map(|(_, entry)| entry.values).collect()
    }
}
