"""Reads the token counts that coding agents print when they are asked for JSON."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


def _objects(output: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that start a line, alone or in a list. One may span several lines."""
    decoder, position = json.JSONDecoder(), 0
    while position < len(output):
        if output[position] in "{[":
            try:
                value, position = decoder.raw_decode(output, position)
            except (ValueError, RecursionError):
                value = []
            items = value if isinstance(value, list) else [value]
            yield from (item for item in items if isinstance(item, dict))
        position = output.find("\n", position) + 1 or len(output)


def _total(
    tables: Any, inputs: tuple[str, ...], outputs: tuple[str, ...]
) -> tuple[int, int] | None:
    """Sums over the tables that have the first name of each kind."""
    counted = [t for t in tables if isinstance(t, Mapping) and {inputs[0], outputs[0]} <= t.keys()]

    def add(names: tuple[str, ...]) -> int:
        values = (table.get(name) for table in counted for name in names)
        return sum(value for value in values if type(value) is int and value > 0)

    return (add(inputs), add(outputs)) if counted else None


def _values(table: Any) -> list[Any]:
    return list(table.values()) if isinstance(table, Mapping) else []


def _usage(report: Mapping[str, Any]) -> tuple[int, int] | None:
    stats = report.get("stats")
    models = _values(stats.get("models")) if isinstance(stats, Mapping) else []
    # Claude Code counts cached input apart. Codex and Gemini CLI count it within the input.
    return (
        _total(
            _values(report.get("modelUsage")),
            ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            ("outputTokens",),
        )
        or _total(
            [report.get("usage") or stats],
            ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
            ("output_tokens",),
        )
        or _total(
            [model.get("tokens") for model in models if isinstance(model, Mapping)],
            ("prompt", "tool"),
            ("candidates", "thoughts"),
        )
    )


def read_usage(output: str) -> tuple[int, int] | None:
    """The input and output tokens of the last report, which is a total; None without one."""
    reports = [usage for report in _objects(output) if (usage := _usage(report))]
    return reports[-1] if reports else None
