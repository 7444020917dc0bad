//! Bounds on whatever an input controls. Each is far above real use, and reaching one is a diagnostic.

use std::time::Duration;

/// Bytes in one workflow, prompt or include.
pub const FILE_BYTES: u64 = 16 << 20;

/// Bytes in the file in which a script raises an error.
pub const ERROR_FILE_BYTES: u64 = 1 << 20;

/// Bytes in a plan.
pub const PLAN_BYTES: u64 = 128 << 20;

/// Spans that wait for a slow collector.
pub const UNSENT_SPAN_BYTES: usize = 64 << 20;

/// How long the end of a run waits for its collector.
pub const LAST_SPANS_WAIT: Duration = Duration::from_millis(1900);

/// Findings reported for one workflow and the files that it uses.
pub const FINDINGS: usize = 1000;

/// Findings at which the reading of a workflow stops.
pub const FINDINGS_READ: usize = 100_000;

/// Blank and comment lines between an `allow` comment and the line that it covers.
pub const ALLOW_GAP_LINES: usize = 100;

/// Rounds of `--fix`. One fix can reveal the next problem.
pub const FIX_ROUNDS: usize = 100;

/// Rounds in which `--unsafe` fixes the findings that one of its fixes has brought to light.
pub const FIX_FOLLOW_UPS: usize = 32;

/// Sets of fixes that `--unsafe` tries and takes back before it stops.
pub const FIX_FAILED_TRIALS: usize = 500;

/// Levels of sub-workflow calls in one run.
pub const CALL_DEPTH: u32 = 10;

/// Levels of `${A:-${B}}`.
pub const VARIABLE_DEPTH: usize = 16;

/// Names, literals and operators in one Jinja tag or bare condition.
pub const TAG_TOKENS: usize = 4096;

/// Names, literals and operators in all the tags of one template.
pub const TEMPLATE_TOKENS: usize = 500_000;

/// Levels of blocks and brackets in a template, together.
pub const TEMPLATE_NESTING: usize = 32;

/// Levels in an expression's tree, where `a.b.c` has three; also `elif` branches around one place.
pub const EXPRESSION_DEPTH: usize = 128;

/// Levels of lists and mappings inside one another.
pub const YAML_DEPTH: usize = 100;

/// Keys and values written in one YAML file.
pub const YAML_NODES: usize = 1_000_000;

/// Values, and bytes of text, that the anchors and aliases of one file may copy.
pub const ALIAS_NODES: usize = 1_000_000;
pub const ALIAS_BYTES: usize = 64 << 20;

/// Bytes that `!file` tags and includes bring in, counting a file each time that it is used.
pub const INCLUDED_BYTES: usize = 128 << 20;

/// Tools, servers, skills and plugins that steps take from their workflow, counted for each step.
pub const INHERITED_ENTRIES: usize = 1_000_000;

/// How long git may take to list a remote's tags and branches, and to fetch a commit.
pub const GIT_LIST_SECONDS: u64 = 30;
pub const GIT_FETCH_SECONDS: u64 = 300;

/// The files of one fetched commit, and their bytes.
pub const FETCHED_FILES: usize = 200_000;
pub const FETCHED_BYTES: u64 = 1 << 30;

/// Entries of a prompt's folder that are looked at for an include with a computed name.
pub const COMPUTED_INCLUDES: usize = 2000;

/// Unknown names in one workflow for which a similar name is sought.
pub const SUGGESTIONS: usize = 100;

/// Bytes that are parsed again to find the errors after a value that lacks its quotes.
pub const YAML_REREAD_BYTES: usize = 4 << 20;

/// Redirects that one HTTP request follows.
pub const REDIRECTS: usize = 5;

/// Different patterns that a check compiles. Further ones are only parsed.
pub const COMPILED_PATTERNS: usize = 100;

/// Steps back that an output field's `pattern` may take on one value.
pub const PATTERN_BACKTRACKS: usize = 1_000_000;

/// Opening braces in a model's reply that are tried as the start of its JSON.
pub const JSON_STARTS: usize = 64;

/// Levels in JSON from a model. This is serde_json's own limit.
pub const MODEL_JSON_DEPTH: usize = 127;

/// Bytes in one reply from a model's API, with the framing of its stream.
pub const REPLY_BYTES: usize = 256 << 20;

/// Values, levels, and characters in one text, of what a test makes from a schema.
pub const SAMPLE_VALUES: usize = 10_000;
pub const SAMPLE_DEPTH: usize = 32;
pub const SAMPLE_CHARACTERS: usize = 100_000;

/// Bytes in one message from an MCP server.
pub const MCP_MESSAGE_BYTES: usize = 128 << 20;

/// Levels of lists and objects in one message, which is serde_json's own limit.
pub const MCP_MESSAGE_DEPTH: usize = 127;

/// Pages in a server's list of tools.
pub const MCP_TOOL_PAGES: usize = 10_000;

/// HTTP requests that may be waiting for one server. Further calls queue.
pub const MCP_OPEN_REQUESTS: usize = 256;

/// How long a server without a `timeout` has to start, to answer a call, and to answer after stray output.
pub const MCP_START: Duration = Duration::from_secs(60);
pub const MCP_CALL: Duration = Duration::from_secs(600);
pub const MCP_AFTER_STRAY_OUTPUT: Duration = Duration::from_secs(10);

/// How long a server has to start, however short its `timeout`.
pub const MCP_SHORTEST_START: Duration = Duration::from_secs(5);

/// How long rmcp waits for an answer to `server/discover` before it tries `initialize`.
pub const MCP_PROBE: Duration = Duration::from_secs(10);

/// How long a session's first request waits for its event stream. Some servers and proxies send no
/// headers before the first event.
pub const MCP_STREAM_OPENING: Duration = Duration::from_secs(3);

/// Deaths of a server, with no answered call between them, that stop a run.
pub const MCP_DEATHS: u32 = 3;

/// Retries after a 429, and the longest `Retry-After` that is waited for.
pub const MCP_RATE_LIMIT_RETRIES: u32 = 8;
pub const MCP_RETRY_AFTER: Duration = Duration::from_secs(300);

/// Rounds of questions in one call.
pub const MCP_INPUT_ROUNDS: usize = 32;

/// New tokens that are tried for one request.
pub const OAUTH_RENEWALS: u32 = 2;

/// How long a look for metadata, any other OAuth request, and a login in the browser may take.
pub const OAUTH_DISCOVERY: Duration = Duration::from_secs(10);
pub const OAUTH_REQUEST: Duration = Duration::from_secs(30);
pub const OAUTH_LOGIN: Duration = Duration::from_secs(600);

/// Bytes in a server's OAuth metadata, and in what the Azure CLI prints.
pub const OAUTH_BYTES: usize = 1 << 20;

/// Steps in rendering one template; every 64 bytes of text handled count as one more.
pub const RENDER_STEPS: u64 = 5_000_000;

/// Bytes that the filters and operators of one rendering may make or look at, in all.
pub const RENDER_WORK_BYTES: usize = 384 << 20;

/// Bytes in one text or list that a template makes, and in its result.
pub const RENDER_VALUE_BYTES: usize = 32 << 20;

/// minijinja's measure of recursion: a macro call costs 6, and an include 10.
pub const RENDER_DEPTH: usize = 300;

/// Levels in a value that a template prints or compares.
pub const RENDER_VALUE_DEPTH: usize = DATA_DEPTH + 20;

/// Levels of lists and mappings in the JSON of a script, an input or a result.
pub const DATA_DEPTH: usize = 500;

/// Bytes in one message from a vendor's program.
pub const VENDOR_MESSAGE_BYTES: usize = 256 << 20;

/// Seconds that a vendor's program may take to say whether it is ready.
pub const VENDOR_START_SECONDS: u64 = 120;

/// Seconds that a child gets to clean up, between the signal that it can catch and the kill.
pub const CHILD_GRACE_SECONDS: u64 = 5;

/// Bytes that a script may write to each of its two streams.
pub const SCRIPT_OUTPUT_BYTES: u64 = 256 << 20;

/// Passes through for_each groups without items, which use no iterations and so could loop for ever.
pub const EMPTY_PASSES: usize = 10_000;

/// Macro calls and includes that the checker follows from one template, and how deep.
pub const CHECKED_EXPANSIONS: u32 = 500;
pub const CHECKED_EXPANSION_DEPTH: u32 = 6;

/// Tags and expressions that the checker evaluates for one workflow and those that it calls.
pub const CHECKED_EXPRESSIONS: usize = 1_000_000;

/// Parts, and levels, of an inferred type. Past either it is unknown.
pub const TYPE_PARTS: usize = 4096;
pub const TYPE_DEPTH: usize = 32;

/// Steps in one operation on conditions. Past them, its result is taken to go either way.
pub const LOGIC_STEPS: usize = 4096;
/// Such steps in one workflow, and in each operation after those.
pub const LOGIC_WORK: usize = 2_000_000;
pub const LOGIC_LAST_STEPS: usize = 32;
/// Tests in one condition.
pub const LOGIC_DEPTH: u32 = 1500;

/// Routes that the flow search may follow in one workflow, and in one search beyond a few times their number.
pub const FLOW_EDGES: usize = 2_000_000;
pub const FLOW_EDGES_PER_SEARCH: usize = 20_000;

/// Routes that the searches for limits and dead routes may follow in one workflow, and in one search.
pub const FLOW_SPARE_EDGES: usize = 20_000;
pub const FLOW_SPARE_EDGES_PER_SEARCH: usize = 4000;

/// Steps by which a route that the flow search follows may be longer than twice the workflow.
pub const FLOW_LOOP_STEPS: u32 = 60;

/// Routes that the searches for one policy may follow, beyond a few dozen for each step.
pub const POLICY_EDGES: usize = 300_000;
/// Those that may still be followed once a bound is past its limit, to name a tighter one.
pub const POLICY_SPARE_EDGES: usize = 20_000;
/// Levels of calls through which `after` is followed, which is more than any run has.
pub const POLICY_CALL_DEPTH: u32 = 32;
/// Findings on one clause of a policy. A further one says that the rest was not judged.
pub const POLICY_FINDINGS: usize = 50;
/// Findings on the templates of one workflow.
pub const FLOW_FINDINGS: usize = 1000;

/// Files and folders that the language server looks at in one workspace folder.
pub const WORKSPACE_ENTRIES: usize = 100_000;

/// Lines with YAML syntax errors that the language server reads past.
pub const REPAIRED_LINES: usize = 8;

/// One message from an editor to the language server.
pub const EDITOR_MESSAGE_BYTES: u64 = 256 << 20;

/// A file that a run's server hands out.
pub const SERVED_FILE_BYTES: u64 = 1 << 20;
