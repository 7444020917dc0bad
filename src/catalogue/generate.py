"""Rewrites models.json from litellm, pydantic-ai and corrections.toml. See docs/models.md."""

import ast
import json
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

LITELLM = "1.115.1"
PYDANTIC_AI = "2.84.0"
# The day on which those were the newest versions. Retirements are judged against it.
DATE = date(2026, 12, 29)

HERE = Path(__file__).parent
VENDORS = {"anthropic": "anthropic", "openai": "openai", "github_copilot": "copilot"}
EFFORTS = ["low", "medium", "high", "xhigh", "max"]

Json = dict[str, Any]
Models = dict[tuple[str, str], Json]


def main() -> None:
    data = download(f"litellm=={LITELLM}", "litellm/model_prices_and_context_window_backup.json")
    deprecations = download(
        f"pydantic-ai-slim=={PYDANTIC_AI}", "pydantic_ai/providers/_model_deprecations.py"
    )
    # litellm drops old models, which workflows still name, so the last output is the start.
    output = HERE / "models.json"
    previous = json.loads(output.read_text())["models"] if output.exists() else []
    models: Models = {(model["vendor"], model["name"]): model for model in previous}
    for key, entry in json.loads(data).items():
        if is_chat_model(key, entry):
            model = convert(key, entry)
            models[model["vendor"], model["name"]] = model
    add_retirements(models, deprecations)
    correct(models, tomllib.loads((HERE / "corrections.toml").read_text())["correction"])
    output.write_text(render(models))
    print(f"wrote {len(models)} models to {output}")


def download(requirement: str, member: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--only-binary=:all:", "--dest", folder, requirement], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return wheel.read(member).decode()


def is_chat_model(key: str, entry: Json) -> bool:
    is_chat = entry.get("mode") in ("chat", "responses") and key != "openai/container"
    return is_chat and entry.get("litellm_provider") in VENDORS


def convert(key: str, entry: Json) -> Json:
    vendor = VENDORS[entry["litellm_provider"]]
    thinking = thinking_of(key, entry)
    if thinking == "effort":
        by_default = entry.get("default_reasoning_effort") != "none"
    else:
        by_default = bool(entry.get("thinking_always_on") or entry.get("thinking_on_by_default"))
    is_new_limit = vendor == "openai" and thinking == "effort"
    return {
        "vendor": vendor,
        "name": key.removeprefix("github_copilot/"),
        "price": price_of(entry),
        "window": entry.get("max_input_tokens"),
        "max_output": entry.get("max_output_tokens"),
        "retirement": retirement(entry.get("deprecation_date"), entry.get("successor_model")),
        "wire": wire_of(vendor, entry),
        "thinking": thinking,
        "thinks_by_default": by_default,
        "efforts": efforts_of(thinking, entry),
        "temperature": entry.get("supports_sampling_params", True),
        "forced_tool_choice": entry.get("supports_forced_tool_use", True),
        "images": entry.get("supports_vision", False),
        "token_limit": "max_completion_tokens" if is_new_limit else "max_tokens",
    }


def thinking_of(key: str, entry: Json) -> str:
    if not entry.get("supports_reasoning"):
        return "none"
    if "claude" not in key:
        return "effort"
    # A model that takes both kinds gets a budget, with which every effort works.
    is_adaptive = entry.get("supports_adaptive_thinking")
    return "adaptive" if is_adaptive and not entry.get("supports_legacy_thinking") else "budget"


def efforts_of(thinking: str, entry: Json) -> list[str]:
    """The efforts that are not known to be refused."""
    if thinking == "none":
        return []
    levels = entry.get("reasoning_effort_levels", EFFORTS)
    return [e for e in EFFORTS if e in levels and entry.get(f"supports_{e}_reasoning_effort", True)]


def wire_of(vendor: str, entry: Json) -> str:
    endpoints = entry.get("supported_endpoints")
    if vendor == "anthropic":
        return "messages"
    if entry["mode"] == "responses" or endpoints == ["/v1/responses"]:
        return "responses"
    return "completions" if endpoints and "/v1/responses" not in endpoints else "both"


def price_of(entry: Json) -> Json | None:
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    price: Json = {"base": rates(entry, "")}
    for key in entry:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            price["long_context"] = {"above": int(tier[2]) * 1000, "rates": rates(entry, tier[1])}
    return price


def rates(entry: Json, tier: str) -> Json:
    """Dollars for a million tokens. Cached tokens with no price of their own are plain input."""
    plain = entry[f"input_cost_per_token{tier}"]
    per_token = {
        "input": plain,
        "output": entry[f"output_cost_per_token{tier}"],
        "cache_read": entry.get(f"cache_read_input_token_cost{tier}") or plain,
        "cache_write": entry.get(f"cache_creation_input_token_cost{tier}") or plain,
    }
    return {kind: round(dollars * 1e6, 6) for kind, dollars in per_token.items()}


def retirement(day: str | None, successor: str | None) -> Json | None:
    if day is None:
        return None
    return {
        "date": day,
        "days_left": (date.fromisoformat(day) - DATE).days,
        "successor": successor and successor.removeprefix("github_copilot/"),
    }


def blank(vendor: str, name: str) -> Json:
    """A model of which only the name is known."""
    entry = {"litellm_provider": vendor, "mode": "chat", "supports_vision": True}
    return convert(name, entry)


def add_retirements(models: Models, source: str) -> None:
    """Reads pydantic-ai's tables from their syntax tree, so that none of its code runs."""
    tables = {
        ast.unparse(node.target): node
        for node in ast.parse(source).body
        if isinstance(node, ast.AnnAssign)
    }
    for vendor in ("anthropic", "openai"):
        for node in ast.walk(tables[f"{vendor.upper()}_MODEL_DEPRECATIONS"]):
            match node:
                case ast.Tuple(elts=[ast.Tuple() as names, ast.Call(keywords=keywords)]):
                    fields = {keyword.arg: keyword.value for keyword in keywords}
                    for name in ast.literal_eval(names):
                        add_retirement(models, vendor, name, fields)
    for model in models.values():
        if old := model["retirement"]:
            model["retirement"] = retirement(old["date"], old["successor"])


def add_retirement(models: Models, vendor: str, name: str, fields: dict[Any, ast.expr]) -> None:
    when, replacement = fields.get("retirement_date"), fields.get("replacement")
    if not isinstance(when, ast.Call):
        return
    day = date(*map(ast.literal_eval, when.args)).isoformat()
    successor = ast.literal_eval(replacement) if replacement else None
    # Anthropic's notices name only snapshots, and an alias ends with its snapshot.
    for alias in {name, re.sub(r"-\d{8}$", "", name), re.sub(r"-4-\d{8}$", "-4-0", name)}:
        model = models.setdefault((vendor, alias), blank(vendor, alias))
        model["retirement"] = model["retirement"] or retirement(day, successor)


def correct(models: Models, corrections: list[Json]) -> None:
    for correction in corrections:
        vendor = correction["vendor"]
        for name, like in correction.get("add", {}).items():
            models[vendor, name] = {**models[vendor, like], "name": name}
        for pattern in correction.get("models", []):
            found = [m for (v, n), m in models.items() if v == vendor and fnmatchcase(n, pattern)]
            if not found:
                sys.exit(f"corrections.toml: no {vendor} model matches {pattern}")
            for model in found:
                model.update(correction.get("set", {}))
                refused = correction.get("refused_efforts", [])
                model["efforts"] = [effort for effort in model["efforts"] if effort not in refused]


def render(models: Models) -> str:
    """One model a line, so that an update reads well as a diff."""
    sources = [
        f"litellm {LITELLM}, Copyright (c) 2023 Berri AI, MIT License",
        f"pydantic-ai-slim {PYDANTIC_AI}, Copyright (c) Pydantic Services Inc., MIT License",
    ]
    rows = ",\n".join(json.dumps(models[key], separators=(",", ":")) for key in sorted(models))
    return f'{{"date":"{DATE}",\n"sources":{json.dumps(sources)},\n"models":[\n{rows}\n]}}\n'


if __name__ == "__main__":
    main()
