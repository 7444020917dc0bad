//! Every type of event. Names and fields are a stored format: add to them, and change none.
//!
//! The comments here are the descriptions in `conductor schema events` and in the manual.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Recovery;
use super::declare::{events, records};
use crate::data::{Data, Map};
use crate::ir::shape::{AnswerSource, QuestionsOutcome};
use crate::ir::{BudgetMode, Exit, FailureMode, Provider, Status};
use crate::template::convert::OutputType;

events! {
    /// A workflow or a sub-workflow begins, or is resumed.
    "workflow_started" WorkflowStarted {
        name: String,
        /// Of conductor.
        version: String,
        entry_point: String,
        yaml_source: Option<String>,
        metadata: Data,
        inputs: Map,
        system: SystemInfo,
        run_id: String,
        log_file: Option<String>,
        providers: IndexMap<String, ProviderInfo>,
        agents: Vec<AgentInfo>,
        parallel_groups: Vec<ParallelInfo>,
        for_each_groups: Vec<ForEachInfo>,
        routes: Vec<RouteInfo>,
    } optional {
        /// The digest of each large input. One whose digest is in an earlier event is left out of `inputs`.
        shared_inputs: IndexMap<String, String>,
    };
    /// A workflow has ended with a result.
    "workflow_completed" WorkflowCompleted { elapsed: f64, output: Map }
    optional { termination_reason: String, terminated_by: String, is_explicit: bool, status: Status };
    /// A workflow has failed, was stopped, or ended in a terminate step with `status: failed`.
    "workflow_failed" WorkflowFailed { #[serde(flatten)] error: ErrorInfo } optional {
        elapsed: f64, output: Map,
        termination_reason: String, terminated_by: String, is_explicit: bool, status: Status,
    };
    /// The run is put aside until its questions are answered.
    "workflow_suspended" WorkflowSuspended { questions: Vec<OpenQuestion> };

    /// Any step, group, member or item begins.
    "step_started" StepStarted {
        /// The step after the calls and items that lead to it, such as `each[2]/approve`.
        address: String,
        step_type: String,
        /// Which execution of the step it is, from 1.
        round: usize,
    } optional {
        /// The start of an item's value, as JSON.
        item: String,
        /// Which retry of this round it is, from 1.
        retry: u32,
    };
    /// It has finished. What it spent includes all that ran inside it.
    "step_completed" StepCompleted { elapsed: f64, input_tokens: u64, output_tokens: u64, cost_usd: Option<f64> }
    optional {
        /// Left out for a script, whose streams are in `script_completed`.
        output: Data,
        /// A bad result that is data and fails nothing, such as a script's exit code.
        problem: String,
    };
    /// It has failed. A step that is cancelled neither completes nor fails.
    "step_failed" StepFailed { elapsed: f64, error_type: String, message: String, cost_usd: Option<f64> }
    optional {
        /// For a member, an item or a step with error routes, whose failure may not end the workflow.
        diagnostic: DiagnosticInfo,
        /// Left out if no error route could take the failure.
        error: RaisedError,
    };
    /// A retry route has taken the failure, and the step will start again.
    "step_retrying" StepRetrying {
        /// Which of the step's error routes, from 0.
        route: usize,
        /// Which of that route's retries it is, from 1.
        number: u32,
        max: u32,
        /// In seconds.
        delay: f64,
        error_kind: String,
    };
    /// It cannot go on until a question is answered.
    "step_suspended" StepSuspended {};
    /// The workflow leaves a step, of any kind.
    "step_routed" StepRouted {
        to: String,
        exit: Option<Exit>,
        /// The `when` that held, or the option that was chosen.
        condition: Option<String>,
    } optional { error_kind: String };
    /// The same, but not after a choice at a gate, or a terminate step.
    "route_taken" RouteTaken { from_agent: String, to_agent: String } optional { error_kind: String };
    /// A step outside a group begins.
    "agent_started" AgentStarted { iteration: usize, agent_type: String, context_window_max: Option<u64> }
    optional { working_dir: String };
    /// A model step outside a group has finished, or a terminate step with `status: success`.
    "agent_completed" AgentCompleted {
        elapsed: f64, model: String, tokens: u64, input_tokens: u64, output_tokens: u64, cost_usd: Option<f64>,
        /// The sum of the step's input tokens.
        context_window_used: u64,
        context_window_max: Option<u64>,
    } optional {
        output: Data, output_keys: Vec<String>,
        agent_type: String, termination_reason: String, terminated_by: String, is_explicit: bool, status: Status,
    };
    /// A terminate step with `status: failed`.
    "agent_failed" AgentFailed {
        elapsed: f64, agent_type: String, termination_reason: String, terminated_by: String,
        is_explicit: bool, status: Option<Status>, error_type: String, message: String,
    };

    /// A script is about to start. In its command line each `${VARIABLE}` stands for its value.
    "script_started" ScriptStarted {
        iteration: usize, command: String, args: Vec<String>, working_dir: Option<String>, stdin: Option<String>,
        /// The names in the step's `env`.
        env: Vec<String>,
    };
    /// It has exited, with any code.
    "script_completed" ScriptCompleted {
        elapsed: f64, stdin_bytes: Option<usize>,
        #[schemars(with = "String")] stdout: Data,
        #[schemars(with = "String")] stderr: Data,
        exit_code: i32,
    };
    /// It could not start, timed out, raised an error, or printed what its `output` does not allow.
    "script_failed" ScriptFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// A set step begins.
    "set_started" SetStarted { iteration: usize };
    /// It has its value.
    "set_completed" SetCompleted { elapsed: f64, output_type: OutputType, output_keys: Vec<String>, value_repr: String };
    /// It has failed.
    "set_failed" SetFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// A wait begins.
    "wait_started" WaitStarted { iteration: usize, duration_seconds: f64, reason: Option<String> };
    /// It is over.
    "wait_completed" WaitCompleted {
        elapsed: f64, waited_seconds: f64, requested_seconds: f64, reason: Option<String>, interrupted: bool,
    };
    /// It has failed.
    "wait_failed" WaitFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// An mcp step calls its tool.
    "mcp_started" McpStarted { iteration: usize, server: String, tool: String, argument_keys: Vec<String>, arguments: Data };
    /// The tool has answered.
    "mcp_completed" McpCompleted { elapsed: f64, is_error: bool, server: String, tool: String };
    /// The call has failed.
    "mcp_failed" McpFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// A step calls a sub-workflow.
    "subworkflow_started" SubworkflowStarted { #[serde(flatten)] call: CallInfo, workflow: String };
    /// The sub-workflow has given its result.
    "subworkflow_completed" SubworkflowCompleted { #[serde(flatten)] call: CallInfo, elapsed: f64, output: Data };
    /// The call has failed.
    "subworkflow_failed" SubworkflowFailed { #[serde(flatten)] call: CallInfo, elapsed: f64, #[serde(flatten)] error: ErrorInfo };

    /// A gate, or one question of a questions step, is shown.
    "gate_presented" GatePresented { address: String, options: Vec<String>, option_details: Vec<OptionInfo>, prompt: String }
    optional { prompt_id: String, step_type: String };
    /// It has been answered.
    "gate_resolved" GateResolved { selected_option: String, route: String, additional_input: IndexMap<String, String> }
    optional { answered_from: AnswerOrigin, prompt_id: String, step_type: String };
    /// A questions step begins.
    "questions_presented" QuestionsPresented { total: usize, prompt: Option<String>, questions: Vec<QuestionInfo> };
    /// One question has its answer.
    "questions_answered" QuestionsAnswered { question_id: String, cursor: usize, total: usize, source: Option<AnswerSource>, skipped: bool };
    /// An answer was not taken.
    "questions_answer_rejected" QuestionsAnswerRejected { question_id: Option<String>, reason: String };
    /// The questions are over.
    "questions_completed" QuestionsCompleted { outcome: Option<QuestionsOutcome>, answered_count: usize, skipped_count: usize };

    /// A parallel group begins.
    "parallel_started" ParallelStarted {
        agents: Vec<String>,
        /// Members that were over before a resume.
        finished_count: usize,
    };
    /// A model step in it begins.
    "parallel_agent_started" ParallelAgentStarted { working_dir: String };
    /// A member has finished.
    "parallel_agent_completed" ParallelAgentCompleted {
        elapsed: f64, tokens: u64, cost_usd: Option<f64>, model: String,
        context_window_used: u64, context_window_max: Option<u64>,
    };
    /// A member has failed.
    "parallel_agent_failed" ParallelAgentFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// All its members are over.
    "parallel_completed" ParallelCompleted { elapsed: f64, success_count: usize, failure_count: usize };
    /// A for_each group that has items begins.
    "for_each_started" ForEachStarted {
        item_count: usize, max_concurrent: u32, failure_mode: FailureMode,
        /// Items that were over before a resume.
        finished_count: usize,
    };
    /// An item begins.
    "for_each_item_started" ForEachItemStarted { index: usize };
    /// An item's model step begins. Here `agent_name` is `STEP[KEY]`.
    "for_each_agent_started" ForEachAgentStarted { #[serde(skip)] step_name: String, working_dir: String };
    /// An item has finished.
    "for_each_item_completed" ForEachItemCompleted { output: Data, elapsed: f64, tokens: u64, cost_usd: Option<f64> };
    /// An item has failed.
    "for_each_item_failed" ForEachItemFailed { elapsed: f64, #[serde(flatten)] error: ErrorInfo };
    /// All its items are over.
    "for_each_completed" ForEachCompleted { elapsed: f64, success_count: usize, failure_count: usize };

    /// The iterations are used up, and more are asked for.
    "iteration_limit_reached" IterationLimitReached {
        gate_id: String, current_iteration: usize, max_iterations: usize,
        agent_history: Vec<String>, skip_gates: bool, possible_loop: bool,
    } optional { agent_count: usize };
    /// That has been answered.
    "iteration_limit_resolved" IterationLimitResolved { gate_id: String, continue_execution: bool, additional_iterations: u32, aborted: bool }
    optional { answered_from: AnswerOrigin };
    /// A budget is spent.
    "budget_exceeded" BudgetExceeded { budget_usd: f64, spent_usd: f64, budget_mode: BudgetMode, current_agent: String };
    /// The run's state is on disk.
    "checkpoint_saved" CheckpointSaved { trigger: String, error_type: Option<String>, path: String };
    /// It could not be written.
    "checkpoint_save_failed" CheckpointSaveFailed { trigger: String, error_type: Option<String>, message: String, consecutive_failures: u32 };
    /// Text is added to every later prompt. A resume repeats this for all guidance so far.
    "guidance_applied" GuidanceApplied { text: String, source: String };
    /// Progress in words.
    "notice" Notice { message: String };
    /// The same, shown even in a silent run.
    "warning" Warning { message: String };

    /// A model is about to be asked for the step's answer.
    "agent_prompt_rendered" AgentPromptRendered {
        /// As it is sent: with instructions, skills and guidance.
        rendered_prompt: String,
        context_keys: Vec<String>, provider: Option<Provider>, model: Option<String>, system_prompt: Option<String>,
    } optional {
        /// The step's own `prompt`, if more than that is sent.
        step_prompt: String,
    };
    /// A turn of its conversation begins.
    "agent_turn_start" AgentTurnStart { turn: u32 };
    /// We send an HTTP request to a model.
    "agent_request_start" AgentRequestStart { model: String };
    /// That request is over.
    "agent_request_complete" AgentRequestComplete { model: String, finish_reason: Option<String>, error: Option<String> };
    /// What one request used and cost, whether or not its answer was taken.
    "agent_usage" AgentUsage {
        model: String,
        /// Cached tokens included.
        input_tokens: u64,
        output_tokens: u64, cache_read_tokens: u64, cache_write_tokens: u64, cost_usd: Option<f64>,
    };
    /// A whole message from the model.
    "agent_message" AgentMessage { content: String };
    /// Its reasoning.
    "agent_reasoning" AgentReasoning { content: String };
    /// An answer, as text or as an object: the one that is taken, and each that is refused, with the reason.
    "agent_answer" AgentAnswer { answer: Data, refused: Option<String> };
    /// The model calls a tool.
    "agent_tool_start" AgentToolStart { tool_name: String, arguments: Data } optional { call_id: String };
    /// The tool has answered.
    "agent_tool_complete" AgentToolComplete { tool_name: String, result: String, is_error: bool } optional { call_id: String };
    /// A tool's result was cut to `tool_output.max_chars`.
    "agent_tool_output_truncated" AgentToolOutputTruncated { tool_name: String, original_chars: usize, kept_chars: usize, spill_path: Option<String> };
    /// A request has failed, and will be sent again.
    "agent_retry" AgentRetry { attempt: u32, max_attempts: u32, error: String, error_type: String, delay: f64 };
    /// An answer was refused, and a better one is asked for.
    "agent_parse_recovery" AgentParseRecovery { attempt: u32, max_attempts: u32, reason: Option<Recovery>, error: String };
    /// The step has passed its `timeout_seconds`.
    "agent_timeout" AgentTimeout { elapsed: f64, timeout_seconds: f64 };
    /// How a long conversation will be shortened, in tokens.
    "agent_compaction_config" AgentCompactionConfig {
        model: String, enabled: bool, context_window: u64, output_limit: u64, trigger_tokens: u64, target_tokens: u64,
    };
    /// It is being shortened.
    "agent_compaction_start" AgentCompactionStart { model: String, context_window: u64, messages_before: usize, tokens_before: u64 };
    /// It has been.
    "agent_compaction_complete" AgentCompactionComplete {
        model: String, strategies: Vec<String>, messages_before: usize, messages_after: usize, tokens_before: u64, tokens_after: u64,
    };
    /// It could not be.
    "agent_compaction_skipped" AgentCompactionSkipped { model: String, reason: String };
    /// The validator is asked.
    "agent_validator_start" AgentValidatorStart { model: Option<String>, criteria_preview: String };
    /// Its verdict.
    "agent_validator_complete" AgentValidatorComplete {
        passed: bool, issues: Vec<String>, errored: bool, model: Option<String>,
        tokens: u64, input_tokens: u64, output_tokens: u64, cost_usd: Option<f64>, elapsed: f64,
    };
    /// It has turned the answer down.
    "agent_validation_failed" AgentValidationFailed { issues: Vec<String>, will_retry: bool } optional { rerun_errored: bool };
    /// A dialog is offered.
    "dialog_started" DialogStarted { dialog_id: String, opening_question: String };
    /// One turn of it.
    "dialog_message" DialogMessage { dialog_id: String, role: String, content: String };
    /// It is over.
    "dialog_completed" DialogCompleted { dialog_id: String, turn_count: usize, user_declined: bool, user_dismissed: bool };
    /// The skills put into a prompt are larger than `skill_injection.warn_bytes`.
    "skill_injection_warning" SkillInjectionWarning { bytes: usize, approx_tokens: usize, warn_bytes: u64, provider: Option<Provider> };
}

records! {
    /// A failure. The optional fields depend on its cause.
    ErrorInfo { error_type: String, message: String } optional {
        diagnostic: DiagnosticInfo,
        /// Left out if no error route could take the failure.
        error: RaisedError,
        #[schemars(with = "Option<String>")] stdout: Data,
        #[schemars(with = "Option<String>")] stderr: Data,
        exit_code: i32, elapsed_seconds: f64, timeout_seconds: u64, current_agent: String,
        budget_usd: f64, spent_usd: f64, stopped_by_user: bool,
    };
    /// A failure as an error route sees it.
    RaisedError {
        kind: String, message: String, details: Map,
        /// The names of the steps from this one down to the one that failed.
        path: Vec<String>,
    };
    /// A failure as the terminal shows it.
    DiagnosticInfo {
        rule: String,
        /// The place of the fault, then those that explain it.
        places: Vec<SourcePlace>,
        notes: Vec<String>,
        help: Option<String>,
    };
    /// Lines and columns count from 1.
    SourcePlace { file: String, line: u32, column: u32, end_line: u32, end_column: u32, label: Option<String> }
    optional { excerpt: SourceExcerpt };
    /// The lines at the start of a place, as they were when the run began.
    SourceExcerpt { first_line: u32, lines: Vec<String> };
    /// A question that waits for its answer.
    OpenQuestion {
        /// Its address, such as `approve`, `each[2]/ask:q1` or `draft:iterations`.
        step: String,
        kind: QuestionKind,
        prompt: String,
        /// The values that answer it. With none it takes a line of text.
        options: Vec<String>,
        option_details: Vec<OptionInfo>,
    };
    OptionInfo { label: String, value: String, route: String, prompt_for: Option<String>, multiline: bool };
    QuestionInfo { id: Option<String>, text: String, hint: Option<String>, choices: Vec<String> };
    CallInfo { parent_path: Vec<String>, slot_key: String, iteration: usize };
    SystemInfo { pid: u32, platform: String, conductor_version: String, cwd: String, started_at: String };
    ProviderInfo { name: String };
    AgentInfo {
        name: String, r#type: String, provider_name: String, model: Option<String>,
        reasoning_effort: Option<String>, context_tier: Option<String>,
    } optional { subworkflow: SubworkflowInfo };
    SubworkflowInfo { name: String, entry_point: String };
    ParallelInfo { name: String, agents: Vec<String> };
    ForEachInfo { name: String, source: String };
    RouteInfo { from: String, to: String, when: Option<String> } optional {
        /// On an error route, the kinds that it takes. With none it takes any.
        on_error: Vec<String>,
        /// On a retry route, whose `to` is its own step, the most retries.
        retry: u32,
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    #[default]
    Gate,
    /// One question of a questions step.
    Question,
    /// The look over the answers that ends a questions step.
    Review,
    IterationLimit,
    /// The offer of a dialog, or a turn of one.
    Dialog,
    /// What an MCP server asks during a call.
    Elicitation,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnswerOrigin {
    /// Standard input, be it a terminal or a pipe.
    Terminal,
    Page,
    /// `--answer`, or `gate respond`.
    Command,
    SkipGates,
}
