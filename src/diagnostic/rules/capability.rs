//! Rules on what a provider can do.

use crate::diagnostic::rule::rules;

rules! {}
