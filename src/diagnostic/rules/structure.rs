//! Rules on how steps, groups and sub-workflows fit together.

use crate::diagnostic::rule::rules;

rules! {}
