#!/usr/bin/env python3
"""Repeats a Plaza draw from its public data, and says whether the site drew the same tickets in the same order.

This cannot show that every ticket belongs to a different person, or that a skipped ticket was really withdrawn.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import sys
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import urlopen


class Failure(Exception):
    """The draw is wrong, or has not been held yet."""


def fetch(site: str, voucher: str) -> dict[str, Any]:
    """Returns the draw, with the drawn tickets of all its pages."""
    url = f"{site.rstrip('/')}/v1/vouchers/{quote(voucher, safe='')}/draw"
    with urlopen(url, timeout=30) as answer:
        draw: dict[str, Any] = json.load(answer)
    cursor = draw.get("next")
    while cursor:
        with urlopen(f"{url}?{urlencode({'cursor': cursor})}", timeout=30) as answer:
            page = json.load(answer)
        draw["drawn"] += page["drawn"]
        cursor = page.get("next")
        if cursor and (not page["drawn"] or len(draw["drawn"]) > draw["tickets"]):
            raise Failure("the site's pages of drawn tickets do not end")
    return draw


def drawn_order(seed: str, tickets: int) -> Iterator[int]:
    """Yields each ticket from 1 to `tickets` once, in the order that the seed gives."""
    seen: set[int] = set()
    for attempt in itertools.count():
        if len(seen) >= tickets:
            return
        digest = hashlib.sha256(f"{seed}:{attempt}".encode()).digest()
        ticket = 1 + int.from_bytes(digest[:16], "big") % tickets
        if ticket not in seen:
            seen.add(ticket)
            yield ticket


def check(draw: dict[str, Any], noted_commitment: str | None) -> None:
    commitment = draw["commitment"]
    if noted_commitment is not None and noted_commitment.strip().lower() != commitment:
        raise Failure(f"the site's commitment is {commitment}, which is not the one that you noted")
    if draw.get("seed") is None:
        raise Failure(f"it has not been held yet. Entries close at {draw['closes_at']}. Its commitment is {commitment}")
    if hashlib.sha256(draw["seed"].encode()).hexdigest() != commitment:
        raise Failure("the seed does not match the commitment")
    order = drawn_order(draw["seed"], draw["tickets"])
    for rank, drawn in enumerate(draw["drawn"], 1):
        expected = next(order, "no more tickets")
        if drawn["ticket"] != expected:
            raise Failure(f"as number {rank} the site drew ticket {drawn['ticket']}, but the seed gives {expected}")


def standing(draw: dict[str, Any], ticket: int) -> str:
    if not 1 <= ticket <= draw["tickets"]:
        raise Failure(f"it has {draw['tickets']} tickets, and ticket {ticket} is not among them")
    order = enumerate(drawn_order(draw["seed"], draw["tickets"]), 1)
    rank = next(rank for rank, drawn in order if drawn == ticket)
    reached = len(draw["drawn"])
    outcome = (
        draw["drawn"][rank - 1]["outcome"] if rank <= reached else f"not reached, {rank - reached - 1} ahead of it"
    )
    return f"Ticket {ticket} is number {rank} in the drawn order: {outcome}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site_url", help="such as https://plaza.example")
    parser.add_argument("voucher_id")
    parser.add_argument("--ticket", type=int, metavar="N", help="say where this ticket stands in the drawn order")
    parser.add_argument("--commitment", metavar="HEX", help="the commitment that you noted before the draw")
    arguments = parser.parse_args()
    try:
        draw = fetch(arguments.site_url, arguments.voucher_id)
        check(draw, arguments.commitment)
        won = sum(drawn["outcome"] == "won" for drawn in draw["drawn"])
        skipped = len(draw["drawn"]) - won
        lines = [f"The draw checks out. Of {draw['tickets']} tickets, {won} won. Skipped: {skipped}."]
        if arguments.commitment is None:
            lines.append("Without --commitment, this does not show that the seed was fixed before the draw.")
        if arguments.ticket is not None:
            lines.append(standing(draw, arguments.ticket))
    except Failure as failure:
        sys.exit(f"The draw cannot be confirmed: {failure}")
    except (OSError, HTTPException) as error:
        sys.exit(f"The draw could not be read: {error}")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        sys.exit(f"The draw could not be read: {error!r}")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
