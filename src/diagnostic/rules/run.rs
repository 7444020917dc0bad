//! Failures that only a run can meet.

use crate::diagnostic::rule::rules;

rules! {
    /// A `${VAR}` without a default is not set. A run looks for all of them before its first step,
    /// and for those of an MCP server only if a step uses that server.
    VARIABLE_NOT_SET = "variable-not-set", Error, fixed, "a run needs a variable that is not set" {}

    /// A required input was not given, or its value is not of the declared type. The run does not start.
    INPUT_REFUSED = "input-refused", Error, fixed, "an input is missing or of the wrong type" {}

    /// The `aca` provider, containers and durable workspaces can be checked but not run, and nor can a
    /// workflow or a plugin that is not on this machine. A run refuses them before its first step.
    CANNOT_RUN = "cannot-run", Error, fixed, "the workflow uses something that cannot be run yet" {}

    /// A provider that some step uses lacks its key, its program or a login. The run does not start.
    PROVIDER_NOT_READY = "provider-not-ready", Error, fixed, "a provider is not set up" {}

    /// A template or a condition failed on the values that it met.
    RENDER_FAILED = "render-failed", Error, fixed, "a template failed at run time" {}

    /// A value does not fit its use: an output breaks its schema, a `source` is not a list,
    /// or rendered text is not the number, duration or folder that is needed there.
    VALUE_REFUSED = "value-refused", Error, fixed, "a value does not fit its use" {}

    /// A `source`, or an entry of `input` without `?`, names data that the run does not hold.
    DATA_MISSING = "data-missing", Error, fixed, "a path leads to no data" {}

    /// Routes are tried in order, and none of their conditions held. The step's result is kept:
    /// fix the routes and resume.
    NO_ROUTE_MATCHED = "no-route-matched", Error, fixed, "no route's condition held" {}

    /// A script could not be started, a provider or an MCP server failed, or sub-workflows went too deep.
    /// A script's exit code and a tool's own error are data, unless a route names `script.exit` or
    /// `mcp.tool_error`.
    STEP_FAILED = "step-failed", Error, fixed, "a step could not do its work" {}

    /// A server's tools differ from the lock before a run, or one of the `conductor mcp` commands could
    /// not start a server or got no answer from it. Within a run, such a failure is that of the step.
    SERVER_FAILED = "server-failed", Error, fixed, "an MCP server could not be used" {}

    /// A `terminate` step with `status: failed` was reached. In a sub-workflow, this fails the calling step.
    TERMINATED = "terminated", Error, fixed, "the workflow ended itself as failed" {}

    /// Nobody could answer a gate or a question, and the run could not be put aside to wait, because
    /// its checkpoint was not saved.
    UNANSWERED = "unanswered", Error, fixed, "nobody answered" {}

    /// A step, or a whole workflow, took longer than its limit. What was running has been ended.
    TIMED_OUT = "timed-out", Error, fixed, "a time limit was reached" {}

    /// Each step uses one of `limits.max_iterations`, and a group one for each member or item.
    /// Raise the limit and resume to go on.
    OUT_OF_ITERATIONS = "out-of-iterations", Error, fixed, "the iteration limit was reached" {}

    /// More than `limits.budget_usd` has been spent, with `budget_mode: enforce`.
    /// Raise the budget and resume to go on.
    OVER_BUDGET = "over-budget", Error, fixed, "the budget is spent" {}

    /// The run received Ctrl-C or a signal to end.
    INTERRUPTED = "interrupted", Error, fixed, "the run was stopped from outside" {}

    /// A step with `restart: {mode: fail}` began, and no result of it was saved. Find out what it did.
    /// To run it again, change the mode to `rerun` and resume.
    RESTART_REFUSED = "restart-refused", Error, fixed, "a step that was interrupted may not run again" {}

    /// The step at which a checkpoint stands has been renamed or removed, or no longer has the option that was chosen.
    CANNOT_RESUME = "cannot-resume", Error, fixed, "the checkpoint no longer fits the workflow" {}
}
