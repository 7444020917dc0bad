//! Rules on secrets and untrusted text.

use crate::diagnostic::rule::rules;

rules! {}
