//! Bounds on whatever an input controls. Each is far above real use, and reaching one is a diagnostic.

/// Bytes in one workflow, prompt or include.
pub const FILE_BYTES: u64 = 16 << 20;

/// Levels of sub-workflow calls in one run.
pub const CALL_DEPTH: u32 = 10;
