//! Failures that only a run can meet.

use crate::diagnostic::rule::rules;

rules! {}
