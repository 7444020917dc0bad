//! Rules on files, YAML, keys and values.

use crate::diagnostic::rule::rules;

rules! {}
