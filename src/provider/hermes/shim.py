"""Runs one Hermes conversation for conductor.

Standard input has the settings on its first line and a prompt on each further one, all as JSON.
Standard output has one JSON event a line; `Event` in events.rs lists them.
"""

import json
import os
import signal
import sys
import threading
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NoReturn

Json = dict[str, Any]

# Hermes prints even when told to be quiet, so the events move to a descriptor unknown to it.
EVENTS = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
os.dup2(2, 1)
# Likewise for the requests, which a command that the model runs must not read.
REQUESTS = os.fdopen(os.dup(0), encoding="utf-8")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
# Tools run on threads of their own.
WRITING = threading.Lock()


def main() -> None:
    settings = json.loads(REQUESTS.readline())
    if home := os.environ.get("HERMES_HOME"):
        os.environ["HERMES_HOME"] = os.path.expanduser(home)
    try:
        installed = version("hermes-agent")
    except PackageNotFoundError:
        stop("not_installed")
    # Importing it loads the user's keys and registers the toolsets of plugins.
    import run_agent  # noqa: F401

    check_toolsets(settings["toolsets"] or [])
    route = find_route(settings)
    emit("ready", version=installed)
    conversation = None
    try:
        for line in REQUESTS:
            conversation = conversation or Conversation(settings, route)
            conversation.ask(json.loads(line))
    finally:
        if conversation:
            conversation.agent.close()


def emit(kind: str, **fields: Any) -> None:
    with WRITING:
        print(json.dumps({"type": kind, **fields}, ensure_ascii=False, default=str), file=EVENTS)
        EVENTS.flush()


def stop(kind: str, **fields: Any) -> NoReturn:
    emit(kind, **fields)
    sys.exit(1)


def check_toolsets(names: list[str]) -> None:
    """Hermes takes an unknown toolset for an empty one."""
    import toolsets

    for name in names:
        if not toolsets.validate_toolset(name):
            stop("unknown_toolset", name=name, known=toolsets.get_toolset_names())


def find_route(settings: Json) -> Json:
    """The model and the endpoint: the workflow's, or else those that `hermes model` chose."""
    from hermes_cli.auth import AuthError
    from hermes_cli.config import load_config
    from hermes_cli.runtime_provider import resolve_runtime_provider

    chosen = load_config().get("model") or {}
    default = chosen if isinstance(chosen, str) else chosen.get("default") or chosen.get("model")
    model = settings["model"] or default or ""
    try:
        found = resolve_runtime_provider(
            # Only as `custom` does an endpoint get the reasoning effort, or work without a key.
            requested="custom" if settings["base_url"] else None,
            explicit_base_url=settings["base_url"],
            explicit_api_key=settings["api_key"],
            target_model=model or None,
        )
    except AuthError as error:
        stop("no_login", message=str(error))
    if not found.get("api_key"):
        stop("no_login", message=f"there is no key for {found.get('provider')}")
    keys = ("api_key", "base_url", "provider", "api_mode", "credential_pool")
    return {"model": model, **{key: found.get(key) for key in keys}}


class Conversation:
    def __init__(self, settings: Json, route: Json) -> None:
        from run_agent import AIAgent

        self.system_prompt: str | None = settings["system_prompt"]
        self.history: list[Json] | None = None
        self.thoughts: list[str] = []
        self.counted: dict[str, int] = {}
        self.agent = AIAgent(
            **route,
            **{key: value for key, value in settings["agent"].items() if value is not None},
            enabled_toolsets=settings["toolsets"],
            quiet_mode=True,
            # Hermes streams only if someone listens, and a long answer needs streaming.
            stream_delta_callback=lambda _text: None,
            reasoning_callback=self.thoughts.append,
            step_callback=lambda *_: self.report("turn"),
            interim_assistant_callback=lambda text, **_: self.report("message", text=text),
            tool_start_callback=lambda _id, tool, arguments: self.report(
                "tool_start", tool=tool, arguments=arguments
            ),
            tool_complete_callback=lambda _id, tool, _arguments, result: self.report(
                "tool_complete", tool=tool, result=str(result)
            ),
        )
        signal.signal(signal.SIGTERM, self.terminate)

    def ask(self, prompt: str) -> None:
        result = self.agent.run_conversation(
            prompt, system_message=self.system_prompt, conversation_history=self.history
        )
        self.history = result.get("messages")
        text = result.get("final_response") or ""
        reason = result.get("turn_exit_reason") or ""
        if reason.startswith(("max_iterations_reached", "budget_exhausted")):
            self.report("out_of_iterations", limit=self.agent.max_iterations)
        # Hermes also calls a run completed when its answer is an apology for an error.
        elif reason.startswith(("text_response", "fallback_prior_turn_content")):
            self.report("answer", text=text, model=self.agent.model)
        else:
            self.report("failed", message=str(result.get("error") or text or reason))

    def report(self, kind: str, **fields: Any) -> None:
        """Emits an event, after the reasoning and the tokens that led to it."""
        if self.thoughts:
            emit("reasoning", text="".join(self.thoughts))
            self.thoughts.clear()
        kinds = ("input", "output", "cache_read", "cache_write")
        totals = {name: getattr(self.agent, f"session_{name}_tokens") for name in kinds}
        usage = {name: totals[name] - self.counted.get(name, 0) for name in kinds}
        self.counted = totals
        if any(usage.values()):
            emit("spent", model=self.agent.model, usage=usage)
        emit(kind, **fields)

    def terminate(self, *_signal: object) -> NoReturn:
        """Hermes's commands are outside this process group, and it kills them as it unwinds."""
        self.agent.interrupt()
        sys.exit(1)


main()
# All is closed, and Python would take a second more to unload Hermes.
os._exit(0)
