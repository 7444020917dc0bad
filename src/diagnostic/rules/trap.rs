//! Rules on what is legal but does not do what it seems to.

use crate::diagnostic::rule::rules;

rules! {}
