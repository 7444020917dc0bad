//! The providers that work through a vendor's program, and `conductor doctor`.
//!
//! The ignored tests run the real programs against a scripted model. `.ci/install-vendors` installs
//! them under `CONDUCTOR_CI_TOOLS`.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
pub mod support;

mod budget;
mod builtin_tools;
mod claude_code;
mod claude_code_background;
mod claude_code_settings;
mod copilot;
mod copilot_server;
mod copilot_stopping;
mod doctor;
mod every_vendor;
mod hermes;
mod idle;
mod plugins;
mod processes;
mod rig;
mod servers;
mod table;
mod tasks;
