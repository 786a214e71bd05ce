"""`grammar_client.py URL OUTPUT`: asks for structured output and tool calls, and keeps the answers."""

import json
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}, "unit": {"enum": ["C", "F"]}},
    "required": ["city", "days", "unit"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA, "strict": True}}]
ASKED: dict[str, dict[str, Any]] = {
    "schema": {"response_format": {"type": "json_schema", "json_schema": {"name": "plan", "schema": SCHEMA}}},
    "tool": {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "weather"}}},
    "free": {"max_tokens": 20},
}
EACH = 10


def fetch(url: str, body: dict[str, Any] | None = None) -> Any:
    data = json.dumps(body).encode() if body else None
    with urllib.request.urlopen(
        urllib.request.Request(url, data, {"Content-Type": "application/json"})
    ) as reply:
        return json.load(reply)


def main(url: str, output: str) -> None:
    """The kinds go together, so that a batch has rows with and without a mask."""
    model = fetch(f"{url}/v1/models")["data"][0]["id"]
    request = {"model": model, "messages": [{"role": "user", "content": "weather"}], "max_tokens": 500}
    kinds = list(ASKED) * EACH
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda kind: fetch(f"{url}/v1/chat/completions", request | ASKED[kind]), kinds)
        Path(output).write_text(json.dumps(list(zip(kinds, replies, strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
