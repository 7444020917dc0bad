//! What a run reports, and its log.

mod activity;

pub use activity::{Activity, Recovery, Usage};
