//! Rules on MCP servers and their tools.

use crate::diagnostic::rule::rules;

rules! {}
