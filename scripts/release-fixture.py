"""Makes a small made-up site with a released binary, and stores it for the tests in tests/site/release.

    scripts/python scripts/release-fixture.py PLAZA_BINARY tests/site/release/COMMIT

The site is made only through the binary's API and command line. It needs the three servers and pg_dump.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

# These numbers are reserved for fiction.
PHONES = {
    "admin": "+12025550100",
    "owner": "+12025550101",
    "clerk": "+12025550102",
    "friend": "+12025550103",
    "leaver": "+12025550104",
}
BUYER = {"username": "buyer", "password": "a made-up password"}
FIRST_CSV = """id,name,category,lat,lon,address,phone,opening_hours
1,Mill Bakery,bakery,30.251,120.151,1 Mill Lane,202-555-0111,07:00-15:00
2,Brook Gym,sport,30.252,120.152,2 Brook Road,202-555-0112,06:00-22:00
3,老街书店,books,30.253,120.153,老街 3 号,202-555-0113,10:00-20:00
"""
LAST_CSV = FIRST_CSV.replace("202-555-0111", "202-555-0121")
# These tables describe the running node and its machine, and not the site.
NODE_TABLES = ["leases", "node_models", "node_tasks", "job_faults"]
# Only psql understands the first two, and only Postgres 17 or later has the setting.
UNPORTABLE = re.compile(r"^(\\restrict |\\unrestrict |SET transaction_timeout ).*\n", re.MULTILINE)


class Site:
    """A running `plaza up`. Every request sees what the earlier requests wrote."""

    def __init__(self, command: list[str], folder: Path, url: str) -> None:
        self.command = command
        self.folder = folder
        self.url = url
        self.position = 0
        self.tokens: dict[str, str] = {}
        self.ids: dict[str, str] = {}
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def cli(self, *arguments: str) -> Any:
        output = subprocess.check_output([*self.command, *arguments], cwd=self.folder, env=environment())
        return json.loads(output)

    def request(self, who: str, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        headers = {"Plaza-Position": str(self.position)}
        if who != "anyone":
            headers["Authorization"] = f"Bearer {self.tokens[who]}"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            response = self.http.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()
        self.position = max(self.position, int(response.headers.get("Plaza-Position", 0)))
        return response.status, response.read()

    def call(self, who: str, method: str, path: str, body: Any = None) -> Any:
        status, answer = self.request(who, method, path, body)
        if status >= 300:
            raise SystemExit(f"{method} {path} as {who}: {status} {answer.decode()}")
        return json.loads(answer) if answer else None

    def create(self, who: str, path: str, body: Any = None) -> str:
        return str(self.call(who, "POST", path, body)["id"])

    def wait_for(self, who: str, path: str, holds: Callable[[Any], bool]) -> None:
        wait_until(path, lambda: holds(self.call(who, "GET", path)))

    def settle(self) -> None:
        def is_idle() -> bool:
            status = self.cli("status")
            consumers = status["projections"] + status["reactors"]
            self.position = max(self.position, *(it["position"] or 0 for it in consumers))
            return all(it["lag"] == 0 and not it.get("waiting") for it in consumers)

        wait_until("the workers", is_idle)


def environment() -> dict[str, str]:
    """The caller's settings must not change the site, or point the commands at another one."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PLAZA_")}
    servers = {name: value for name, value in os.environ.items() if name == "PLAZA_SERVERS_PATH"}
    return {**kept, **servers, "PLAZA_LOG": "warn"}


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.1)


def open_accounts(site: Site) -> None:
    for who, phone in PHONES.items():
        session = site.cli("users", "create", "--phone", phone, "--role", "admin" if who == "admin" else "user")
        site.ids[who] = session["id"]
        site.tokens[who] = session["token"]
    session = site.call("anyone", "POST", "/v1/users", BUYER)
    site.ids["buyer"] = session["user"]["id"]
    site.tokens["buyer"] = session["token"]
    for who in site.tokens:
        site.call(who, "PATCH", "/v1/me", {"name": f"The {who}", "language": "zh" if who == "friend" else "en"})


def add_places(site: Site) -> None:
    ids = site.ids
    tea_house = {
        "name": "Willow Tea House",
        "other_names": {"zh": "柳树茶馆"},
        "category": "cafe",
        "lat": 30.25,
        "lon": 120.15,
        "dishes": ["Green tea", "桂花糕"],
        "average_price": 2300,
        "currency": "CNY",
    }
    ids["tea_house"] = site.create("admin", "/v1/places", tea_house)
    ids["noodle_bar"] = site.create("admin", "/v1/places", {"name": "Lantern Noodle Bar", "category": "restaurant"})
    for text in [FIRST_CSV, LAST_CSV]:
        (site.folder / "places.csv").write_text(text, encoding="utf-8")
        site.cli("import", "places", "places.csv")
    by_name = {place["name"]: place["id"] for place in site.call("anyone", "GET", "/v1/places")["items"]}
    ids["bakery"] = by_name["Mill Bakery"]
    ids["gym"] = by_name["Brook Gym"]
    for place, who, role in [
        ("tea_house", "owner", "owner"),
        ("gym", "owner", "owner"),
        ("noodle_bar", "clerk", "staff"),
    ]:
        site.call("admin", "PUT", f"/v1/places/{ids[place]}/staff/{ids[who]}", {"role": role})
    site.call("owner", "PATCH", f"/v1/places/{ids['gym']}", {"phone": "202-555-0132", "opening_hours": "05:00-23:00"})
    site.call("buyer", "PUT", f"/v1/places/{ids['gym']}/favorite")


def add_keys(site: Site) -> None:
    keys = f"/v1/places/{site.ids['tea_house']}/keys"
    for name in ["key", "revoked_key"]:
        key = site.call("owner", "POST", keys, {"name": name, "scopes": ["redemptions", "orders"]})
        site.ids[name] = key["id"]
        site.tokens[name] = key["token"]
    site.call("owner", "DELETE", f"{keys}/{site.ids['revoked_key']}")


def add_orders(site: Site) -> None:
    ids = site.ids
    terms = {
        "place_id": ids["tea_house"],
        "currency": "CNY",
        "starts_at": "2020-01-01T00:00:00Z",
        "valid_from": "2020-01-01T00:00:00Z",
        "valid_until": "2099-01-01T00:00:00Z",
    }
    vouchers = {
        "voucher": {"title": "Two teas", "price": 1000, "stock": 50, "per_user_limit": 20, "refundable": True},
        "renamed_voucher": {"title": "Winter cake", "price": 600},
        "free_voucher": {"title": "A first cup", "price": 0},
    }
    for name, fields in vouchers.items():
        ids[name] = site.create("owner", "/v1/vouchers", {**terms, **fields})

    def place_order(name: str, voucher: str = "voucher", who: str = "buyer") -> str:
        ids[f"order_{name}"] = site.create(who, f"/v1/vouchers/{ids[voucher]}/orders")
        return ids[f"order_{name}"]

    def confirm(payment: str) -> None:
        site.call("anyone", "POST", f"/v1/payments/sandbox/{payment}/confirm")

    def buy(name: str, voucher: str = "voucher", who: str = "buyer") -> str:
        order = place_order(name, voucher, who)
        confirm(site.create(who, f"/v1/orders/{order}/payments"))
        return order

    def redeem(order: str, who: str = "owner") -> str:
        code = site.call("buyer", "GET", f"/v1/orders/{order}")["redemption_code"]
        site.call(who, "POST", "/v1/redemptions", {"code": code})
        return order

    def refund(order: str, body: dict[str, Any], who: str = "owner") -> str:
        site.call(who, "POST", f"/v1/orders/{order}/refunds", body)
        site.wait_for("buyer", f"/v1/orders/{order}", lambda it: it["refunded_amount"] > 0)
        return order

    buy("paid")
    redeem(buy("redeemed"), "key")
    undone = redeem(buy("redeemed_again"))
    site.call("owner", "DELETE", f"/v1/redemptions/{undone}")
    redeem(undone)
    refund(buy("partly_refunded"), {"amount": 250})
    refund(buy("wholly_refunded"), {}, "buyer")
    redeem(refund(buy("partly_refunded_then_redeemed"), {"amount": 200}))
    refund(redeem(buy("redeemed_then_partly_refunded")), {"amount": 300})
    refund(redeem(buy("redeemed_then_wholly_refunded")), {"even_if_redeemed": True})
    late = place_order("paid_late")
    payment = site.create("buyer", f"/v1/orders/{late}/payments")
    site.call("buyer", "POST", f"/v1/orders/{late}/cancel")
    confirm(payment)
    site.wait_for("buyer", f"/v1/orders/{late}", lambda it: it["refunded_amount"] > 0)
    place_order("free", "free_voucher")
    buy("before_renaming", "renamed_voucher")
    site.call("owner", "PATCH", f"/v1/vouchers/{ids['renamed_voucher']}", {"title": "Spring cake"})
    buy("after_renaming", "renamed_voucher", "friend")
    buy("of_leaver", who="leaver")


def add_challenge(site: Site) -> None:
    """The challenge lasts only seconds, so that the stored site has no deadline ahead of it."""
    now = datetime.now(timezone.utc)
    challenge = {
        "place_id": site.ids["gym"],
        "title": "River run",
        "slots": 5,
        "points": 10,
        "starts_at": (now - timedelta(seconds=1)).isoformat(),
        "ends_at": (now + timedelta(seconds=10)).isoformat(),
    }
    site.ids["challenge"] = site.create("owner", "/v1/challenges", challenge)
    path = f"/v1/challenges/{site.ids['challenge']}"
    for who, completed in [("buyer", True), ("friend", False), ("leaver", True)]:
        site.call(who, "PUT", f"{path}/participation", {})
        site.call("owner", "PUT", f"{path}/results/{site.ids[who]}", {"completed": completed})
    site.wait_for("anyone", "/v1/challenges?status=ended", lambda it: bool(it["items"]))


def green_png() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 16, 8, 8, 2, 0, 0, 0)
    rows = (b"\0" + bytes([40, 160, 90]) * 16) * 8
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def add_social_life(site: Site) -> None:
    ids = site.ids
    ids["picture"] = site.create("buyer", "/v1/images", green_png())
    posts: list[tuple[str, str, dict[str, Any]]] = [
        (
            "post",
            "buyer",
            {"title": "By the brook", "body": "Green everywhere. 春天来了。", "image_ids": [ids["picture"]]},
        ),
        ("customer_review", "buyer", {"body": "Good tea.", "place_id": ids["tea_house"], "rating": 4}),
        ("staff_review", "clerk", {"body": "The best noodles.", "place_id": ids["noodle_bar"], "rating": 5}),
        ("review_of_leaver", "leaver", {"body": "Too hot.", "place_id": ids["tea_house"], "rating": 1}),
    ]
    for name, who, post in posts:
        ids[name] = site.create(who, "/v1/posts", post)
    for who, followed in [("friend", "buyer"), ("buyer", "clerk"), ("leaver", "buyer")]:
        site.call(who, "PUT", f"/v1/users/{ids[followed]}/follow")
    for who in ["friend", "owner", "leaver"]:
        site.call(who, "PUT", f"/v1/posts/{ids['post']}/like")
    ids["link"] = site.create(
        "buyer", "/v1/links", {"url": "https://example.org/menu", "title": "Menu", "tags": ["tea"]}
    )
    ids["chat"] = site.create("buyer", "/v1/chats", {"title": "Tea"})
    messages = f"/v1/chats/{ids['chat']}/messages"
    site.call("buyer", "POST", messages, {"text": "Where is Willow Tea House?"})
    site.wait_for("buyer", messages, lambda it: len(it["items"]) == 2)
    site.call("leaver", "DELETE", "/v1/me")


def books_days() -> str:
    """The site's day may be the day before or after that of UTC."""
    today = datetime.now(timezone.utc).date()
    return f"from={today - timedelta(days=1)}&to={today + timedelta(days=1)}"


def queries(ids: dict[str, str]) -> list[tuple[str, str]]:
    """Who asks for which path. No answer may depend on the day on which it is asked for."""
    paths = {
        "anyone": """
            places places/{tea_house} places/{noodle_bar} places/{bakery} places/{gym} categories
            places?lat=30.25&lon=120.15&radius=2000 search?q=willow&type=place search?q=shudian search?q=green&type=post
            places/{tea_house}/vouchers vouchers/{voucher} vouchers/{renamed_voucher} vouchers/{free_voucher}
            challenges/{challenge} challenges?status=ended
            leaderboards/users?period=all leaderboards/places?period=all leaderboards/vouchers?period=all
            posts posts?place_id={tea_house} posts/{post} posts/{post}/likers posts/{review_of_leaver}""",
        "buyer": """
            me me/orders me/notifications?limit=100 me/points me/challenges me/favorites me/posts me/images me/feed
            orders/{order_paid} orders/{order_before_renaming} users/{leaver} users/{buyer}/followers
            users/{buyer}/following links links/{link} chats chats/{chat}/messages""",
        "friend": "me me/orders me/notifications me/likes me/feed users/{buyer} posts/{post}",
        "clerk": "me/roles",
        "owner": """
            me/roles places/{tea_house}/staff places/{tea_house}/keys vouchers/{voucher}/orders
            places/{tea_house}/books?{days} places/{tea_house}/books?{days}&by=voucher
            challenges/{challenge}/participants""",
        "admin": "me admin/books?{days} orders/{order_of_leaver}",
        "key": "orders/{order_redeemed}",
        "revoked_key": "orders/{order_redeemed}",
    }
    return [(who, "/v1/" + it.format(days=books_days(), **ids)) for who, text in paths.items() for it in text.split()]


def without_changes(value: Any, ids: dict[str, str]) -> Any:
    """Leaves out the values that later releases changed on purpose. The tests assert the new values instead."""
    if isinstance(value, list):
        return [without_changes(item, ids) for item in value]
    if not isinstance(value, dict):
        return value
    changed = []
    if ids["order_before_renaming"] in (value.get("id"), value.get("order_id")):
        changed = ["title", "text"]
    elif value.get("id") == ids["noodle_bar"]:
        changed = ["rating", "review_count", "updated_at"]
    return {name: without_changes(field, ids) for name, field in value.items() if name not in changed}


def write_answers(site: Site, out: Path) -> None:
    lines = []
    for who, path in queries(site.ids):
        status, body = site.request(who, "GET", path)
        if status not in (200, 401, 404):
            raise SystemExit(f"GET {path} as {who}: {status} {body.decode()}")
        answer = without_changes(json.loads(body), site.ids) if status == 200 else {"code": json.loads(body)["code"]}
        line = json.dumps({"who": who, "path": path, "status": status, "answer": answer}, ensure_ascii=False)
        lines.append(line.replace(site.url, "{site}"))
    (out / "answers.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def write_facts(site: Site, out: Path) -> None:
    ids = site.ids
    facts = {
        "phones": {who: phone for who, phone in PHONES.items() if who != "leaver"},
        "password_sign_in": BUYER,
        "keys": {name: site.tokens[name] for name in ["key", "revoked_key"]},
        "ids": ids,
        "books_days": books_days(),
        "unused_code": site.call("buyer", "GET", f"/v1/orders/{ids['order_paid']}")["redemption_code"],
        "link_code": site.call("buyer", "GET", f"/v1/links/{ids['link']}")["code"],
    }
    (out / "site.json").write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")


def write_dump(site: Site, out: Path, pg_dump: str) -> None:
    postgres = json.loads((site.folder / "stack.json").read_text())["postgres"]
    command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8"]
    command += [f"--exclude-table-data={table}" for table in NODE_TABLES]
    command += ["--host=127.0.0.1", f"--port={postgres['port']}", "--username=plaza", "plaza"]
    dump = subprocess.check_output(command, env={**os.environ, "PGPASSWORD": postgres["password"]}).decode()
    (out / "database.sql.gz").write_bytes(gzip.compress(UNPORTABLE.sub("", dump).encode(), mtime=0))


class Part:
    """The fields of one request or one response. tests/site/release/listing.rs reads a document in the same way."""

    def __init__(self, document: Any) -> None:
        self.schemas = document["components"]["schemas"]
        self.types: dict[str, set[str]] = {}
        self.required: set[str] = set()

    def add(self, name: str, schema: Any, inside: tuple[str, ...] = ()) -> None:
        types = self.types.setdefault(name, set())
        if not isinstance(schema, dict):
            return
        if "$ref" in schema and schema["$ref"] not in inside:
            self.add(name, self.schemas[schema["$ref"].split("/")[-1]], (*inside, schema["$ref"]))
        named = schema.get("type", [])
        types.update([named] if isinstance(named, str) else named)
        for keyword in ["allOf", "anyOf", "oneOf"]:
            for member in schema.get(keyword, []):
                self.add(name, member, inside)
        for field, member in schema.get("properties", {}).items():
            self.add(f"{name}.{field}", member, inside)
        self.required.update(f"{name}.{field}" for field in schema.get("required", []))
        for keyword, suffix in [("items", "[]"), ("additionalProperties", ".*")]:
            if isinstance(schema.get(keyword), dict):
                self.add(name + suffix, schema[keyword], inside)

    def add_body(self, body: Any) -> None:
        for media_type, content in body.get("content", {}).items():
            name = "body" if media_type.endswith("json") else f"body({media_type})"
            self.add(name, content.get("schema"))
            if body.get("required"):
                self.required.add(name)

    def words(self, is_request: bool) -> list[str]:
        required = self.required if is_request else set()
        return [
            f"{name}{'!' if name in required else ''}:{'|'.join(sorted(types))}"
            for name, types in sorted(self.types.items())
        ]


def listing(document: Any) -> str:
    lines = []
    for path, item in document["paths"].items():
        for method, operation in item.items():
            request = Part(document)
            for parameter in operation.get("parameters", []):
                name = f"{parameter['in']}.{parameter['name']}"
                request.add(name, parameter.get("schema"))
                if parameter.get("required"):
                    request.required.add(name)
            request.add_body(operation.get("requestBody", {}))
            lines.append([method.upper(), path, "request", *request.words(is_request=True)])
            for status, described in operation["responses"].items():
                response = Part(document)
                response.add_body(described)
                for name, header in described.get("headers", {}).items():
                    response.add(f"header.{name}", header.get("schema"))
                lines.append([method.upper(), path, status, *response.words(is_request=False)])
    return "".join(sorted(" ".join(words) + "\n" for words in lines))


def store(site: Site, out: Path, pg_dump: str) -> None:
    out.mkdir(parents=True)
    write_answers(site, out)
    write_facts(site, out)
    write_dump(site, out, pg_dump)
    site.cli("backup", str(out / "site.backup"))
    shutil.copytree(site.folder / "pictures", out / "pictures")
    (out / "places.csv").write_text(LAST_CSV, encoding="utf-8")
    (out / "api.txt").write_text(listing(site.call("anyone", "GET", "/openapi.json")), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the released plaza")
    parser.add_argument("out", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--pg-dump", default="pg_dump", help="a pg_dump of the server's version or a later one")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists, and a release's stored site is never rewritten")

    with tempfile.TemporaryDirectory(prefix="plaza-release-") as folder:
        # Under root the servers run as another user, who must be able to enter the folder.
        os.chmod(folder, 0o755)
        command = [str(arguments.binary.resolve()), "--json", "--dir", folder]
        up = [*command, "up", "--listen=127.0.0.1:0", "--rate-limit-scale=1000"]
        with subprocess.Popen(up, cwd=folder, env=environment(), stdout=subprocess.PIPE) as plaza:
            try:
                announcement = plaza.stdout.readline() if plaza.stdout else b""
                if not announcement:
                    raise SystemExit("plaza up did not start")
                site = Site(command, Path(folder), json.loads(announcement)["url"])
                for step in [open_accounts, add_places, add_keys, add_orders, add_challenge, add_social_life]:
                    step(site)
                site.settle()
                site.cli("verify")
                store(site, arguments.out.resolve(), arguments.pg_dump)
            finally:
                plaza.terminate()


if __name__ == "__main__":
    main()
