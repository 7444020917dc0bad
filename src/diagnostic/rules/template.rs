//! Rules on names and types in templates and conditions.

use crate::diagnostic::rule::rules;

rules! {}
