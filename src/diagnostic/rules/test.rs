//! What `conductor test` finds.

use crate::diagnostic::rule::rules;

rules! {
    /// A test file names a step, an input or an option that its workflow lacks, or scripts a result
    /// that the step could never give. The case is not run, since it would prove nothing.
    INVALID_TEST = "invalid-test", Error, fixed, "a test does not fit its workflow" {}

    /// The workflow took another path, gave another result or ended otherwise than the case expects,
    /// or it never asked for a result that the case scripts.
    TEST_FAILED = "test-failed", Error, fixed, "a run differs from what its test expects" {}
}
