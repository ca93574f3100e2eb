"""Puts the ids of things that exist in place of most that Schemathesis makes up, which would only find a 404."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import schemathesis

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
KINDS = {"user": "account", "author": "account", "result": "account", "staff": "account", "redemption": "order"}

known: defaultdict[str, list[str]] = defaultdict(list)
for line in Path("events.jsonl").read_text().splitlines():
    event = json.loads(line)
    if event["sequence"] == 1:
        known[event["aggregate_type"]].append(event["aggregate_id"])


def kind_of(name: str) -> str:
    kind = name.removesuffix("_id").removesuffix("s")
    return KINDS.get(kind, kind)


def real(name: str, value: Any) -> Any:
    ids = known[kind_of(name)]
    if not (ids and isinstance(value, str) and UUID.fullmatch(value)) or value.endswith("0"):
        return value
    return ids[int(value[:8], 16) % len(ids)]


@schemathesis.hook
def before_call(_context: Any, case: Any, _options: Any) -> None:
    for folder, name in re.findall(r"([\w-]+)/\{(\w+)\}", case.path):
        if name in case.path_parameters:
            case.path_parameters[name] = real(folder if name == "id" else name, case.path_parameters[name])
    for values in (case.query, case.body):
        if isinstance(values, dict):
            values.update({name: real(name, value) for name, value in values.items() if name.endswith("_id")})


@schemathesis.hook
def after_call(_context: Any, case: Any, response: Any) -> None:
    if response.status_code == 201 and "id" in response.json():
        known[kind_of(case.path.rsplit("/", 1)[1])].append(response.json()["id"])
