//! Rules on suppression comments, settings, plans and skills.

use crate::diagnostic::rule::rules;

rules! {}
