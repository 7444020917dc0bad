"""Runs one Hermes conversation for conductor.

Standard input has the settings on its first line and, on each further one, a prompt or the `true`
that allows a request to the model, all as JSON.
Standard output has one JSON event a line; `Event` in events.rs lists them.
"""

import json
import os
import queue
import re
import signal
import sys
import threading
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NoReturn
from urllib.parse import urlsplit

Json = dict[str, Any]

# Hermes prints even when told to be quiet, so the events move to a descriptor unknown to it.
EVENTS = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
os.dup2(2, 1)
# Likewise for the requests, which a command that the model runs must not read.
REQUESTS = os.fdopen(os.dup(0), encoding="utf-8")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
# Tools run on threads of their own.
WRITING = threading.Lock()
# `None` and `False` mark the end of the input.
PROMPTS: queue.Queue[str | None] = queue.Queue()
PERMITS: queue.Queue[bool] = queue.Queue()
# Hermes's own stand-in for a key.
NO_KEY = "no-key-required"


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
    threading.Thread(target=read_requests, daemon=True).start()
    try:
        for prompt in iter(PROMPTS.get, None):
            conversation = conversation or Conversation(settings, route)
            conversation.ask(prompt)
    finally:
        if conversation:
            conversation.agent.close()


def read_requests() -> None:
    """Subagents wait for permits on threads of their own, so one thread does the reading."""
    for message in map(json.loads, REQUESTS):
        if message is True:
            PERMITS.put(True)
        else:
            PROMPTS.put(message)
    PROMPTS.put(None)
    PERMITS.put(False)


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
            explicit_api_key=key_for(settings["base_url"], settings["api_key"]),
            target_model=model or None,
        )
    except AuthError as error:
        stop("no_login", message=str(error))
    if not found.get("api_key"):
        stop("no_login", message=f"there is no key for {found.get('provider')}")
    if settings["api_key"] and found["api_key"] == NO_KEY:
        found["api_key"] = settings["api_key"]
    keys = ("api_key", "base_url", "provider", "api_mode", "credential_pool")
    return {"model": model, **{key: found.get(key) for key in keys}}


def key_for(base_url: str | None, written: str | None) -> str | None:
    """Keeps the environment's keys from an address that only the workflow names.

    Without a key that looks real, Hermes picks one by the host's name: GROQ_API_KEY for any
    `groq.*`, and OPENAI_API_KEY for anyone's Azure resource.
    """
    from hermes_cli.auth import PROVIDER_REGISTRY, has_usable_secret

    if not base_url or has_usable_secret(written):
        return written
    trusted = ["https://api.openai.com", "https://openrouter.ai"]
    trusted += [vendor.inference_base_url for vendor in PROVIDER_REGISTRY.values()]
    trusted += [url for name, url in os.environ.items() if name.endswith("_BASE_URL")]
    is_trusted = any(urlsplit(url)[:2] == urlsplit(base_url)[:2] for url in trusted)
    return None if is_trusted and not written else NO_KEY


class Conversation:
    def __init__(self, settings: Json, route: Json) -> None:
        from gateway.session_context import declare_stateless_channel
        from run_agent import AIAgent

        # Otherwise a subagent runs in the background, and the step ends without its result.
        declare_stateless_channel()
        self.system_prompt: str | None = settings["system_prompt"]
        self.history: list[Json] | None = settings["history"]
        self.keeps_history: bool = settings["keep_history"]
        self.thoughts: list[str] = []
        self.agent = AIAgent(
            **route,
            **{key: value for key, value in settings["agent"].items() if value is not None},
            enabled_toolsets=settings["toolsets"],
            quiet_mode=True,
            # Hermes streams only if someone listens, and a long answer needs streaming.
            stream_delta_callback=lambda _text: None,
            reasoning_callback=self.thoughts.append,
            step_callback=self.start_turn,
            interim_assistant_callback=lambda text, **_: self.report("message", text=text),
            tool_start_callback=lambda call, tool, arguments: self.report(
                "tool_start", id=call, tool=tool, arguments=arguments
            ),
            tool_complete_callback=self.tool_complete,
        )
        # At the iteration limit Hermes would pay for a summary that nobody reads.
        self.agent._handle_max_iterations = lambda *_: ""
        self.install_meter()
        signal.signal(signal.SIGTERM, self.terminate)

    def install_meter(self) -> None:
        from hermes_cli.plugins import PluginContext, PluginManifest, get_plugin_manager

        context = PluginContext(PluginManifest(name="conductor"), get_plugin_manager())
        context.register_middleware("llm_execution", self.meter)

    def start_turn(self, *_progress: object) -> None:
        from hermes_cli.plugins import get_plugin_manager

        # A few tools reload the plugins, which removes it.
        if not get_plugin_manager().has_middleware("llm_execution"):
            self.install_meter()
        self.report("turn")

    def meter(self, request: Json, next_call: Callable[[Json], Any], **context: Any) -> Any:
        """Wraps each request to the model, a subagent's too.

        Hermes's own totals leave out subagents and replies that hit the token limit.
        """
        from agent.usage_pricing import normalize_usage

        emit("request")
        if not PERMITS.get():
            PERMITS.put(False)
            sys.exit(1)
        response = next_call(request)
        usage = None
        if raw := getattr(response, "usage", None):
            counts = normalize_usage(
                raw, provider=context["provider"], api_mode=context["api_mode"]
            )
            kinds = ("input", "output", "cache_read", "cache_write")
            usage = {kind: getattr(counts, f"{kind}_tokens") for kind in kinds}
        emit("spent", model=context["model"], usage=usage)
        return response

    def tool_complete(self, call: str, tool: str, _arguments: Json, result: object) -> None:
        # A tool that fails returns a JSON object that starts with its error.
        is_error = re.match(r'\{\s*"error":\s*"', str(result)) is not None
        self.report("tool_complete", id=call, tool=tool, result=str(result), is_error=is_error)

    def ask(self, prompt: str) -> None:
        result = self.agent.run_conversation(
            prompt, system_message=self.system_prompt, conversation_history=self.history
        )
        self.history = result.get("messages")
        if self.keeps_history:
            emit("history", messages=self.history)
        text = result.get("final_response") or ""
        reason = result.get("turn_exit_reason") or ""
        if reason.startswith(("max_iterations_reached", "budget_exhausted")):
            self.report("out_of_iterations", limit=self.agent.max_iterations)
        # Hermes also calls a run completed when its answer is an apology for an error.
        elif reason.startswith(("text_response", "fallback_prior_turn_content")):
            finish = re.search(r"finish_reason=(.*)\)", reason)
            finish_reason = finish[1] if finish and finish[1] != "None" else ""
            self.report("answer", text=text, model=self.agent.model, finish_reason=finish_reason)
        else:
            self.report("failed", message=str(result.get("error") or text or reason))

    def report(self, kind: str, **fields: Any) -> None:
        """Emits an event, after the reasoning that led to it."""
        if self.thoughts:
            emit("reasoning", text="".join(self.thoughts))
            self.thoughts.clear()
        emit(kind, **fields)

    def terminate(self, *_signal: object) -> NoReturn:
        """Hermes's commands are outside this process group, and it kills them as it unwinds."""
        self.agent.interrupt()
        sys.exit(1)


main()
# All is closed, and Python would take a second more to unload Hermes.
os._exit(0)
