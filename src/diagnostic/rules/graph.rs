//! Rules on routes.

use crate::diagnostic::rule::rules;

rules! {}
