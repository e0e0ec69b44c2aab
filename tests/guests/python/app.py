"""The `ordinary` family: Python as it is written for any other place. It uses none of the host's own imports."""

import asyncio
import importlib
import importlib.metadata
import importlib.resources
import mimetypes
import os
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import markdown
import requests

from sdk import Family, attachment, parameter

family = Family(
    "ordinary",
    version="0.1.0",
    description="Run ordinary Python",
    requires=["attachments"],
    needs=["files.read=**", "files.write=**", "http=*"],
)

PATH = parameter("path", "string", "A file", required=True)
TEXT = parameter("text", "string", "Any text", required=True, verbatim=True)


@family.action("Read a file with open", scope="directory", parameters=[PATH])
def read(path: str) -> dict[str, object]:
    with open(path) as file:
        return {"text": file.read()}


@family.action("Write a file with open", scope="directory", parameters=[PATH, TEXT])
def write(path: str, text: str) -> dict[str, object]:
    with open(path, "w") as file:
        return {"written": file.write(text)}


@family.action("List the working directory", scope="directory")
def listing() -> dict[str, object]:
    return {"directory": os.getcwd(), "names": sorted(os.listdir())}


@family.action(
    "Send a request: a POST if it has a body",
    parameters=[
        parameter("url", "string", "Where to", required=True),
        parameter("client", "enum", "The library", values=["urllib", "requests", "httpx"]),
        parameter("body", "string", "What to post"),
        parameter("secret", "string", "The variable that holds a bearer token"),
    ],
)
def fetch(url: str, client: str = "urllib", body: str | None = None, secret: str | None = None) -> dict[str, object]:
    method = "GET" if body is None else "POST"
    data = None if body is None else body.encode()
    headers = {} if secret is None else {"Authorization": f"Bearer {os.environ[secret]}"}
    if client == "urllib":
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as opened:
            return {"status": opened.status, "text": opened.read().decode()}
    if client == "requests":
        response = requests.request(method, url, data=data, headers=headers, timeout=30)
    else:
        response = httpx.request(method, url, content=data, headers=headers)
    return {"status": response.status_code, "text": response.text}


@family.action("Render Markdown with tables", parameters=[TEXT])
def render(text: str) -> dict[str, object]:
    return {"html": markdown.markdown(text, extensions=["tables"])}


@family.action("Use what is loaded only when it is needed", scope="optional")
def late() -> dict[str, object]:
    noon = datetime.strptime("2030-07-01 12:00 +0000", "%Y-%m-%d %H:%M %z").astimezone(UTC)
    return {
        "berlin": noon.astimezone(ZoneInfo("Europe/Berlin")).isoformat(),
        "cp1252": b"\x80".decode("cp1252"),
        "shiftJis": b"\x82\xa0".decode("shift_jis"),
        "fraction": str(importlib.import_module("fractions").Fraction(2, 4)),
        "mediaType": mimetypes.guess_type("a.png")[0],
        "version": importlib.metadata.version("markdown"),
        "packageData": "BEGIN CERTIFICATE" in importlib.resources.files("certifi").joinpath("cacert.pem").read_text(),
        "ownData": "markdown" in Path(__file__).with_name("requirements.txt").read_text(),
    }


@family.action("Await two tasks")
async def wait() -> dict[str, object]:
    return {"values": await asyncio.gather(asyncio.sleep(0.02, 1), asyncio.sleep(0.01, 2))}


@family.action("Read a variable", parameters=[parameter("name", "string", "Its name", required=True)])
def variable(name: str) -> dict[str, object]:
    return {"value": os.environ.get(name)}


@family.action("Attach a file", attaches=True)
def attach() -> dict[str, object]:
    return {"attachments": [attachment("hello.txt", "text/plain", b"hello")]}


@family.action("Raise an exception", scope="optional")
def crash() -> dict[str, object]:
    raise ValueError("boom")


WitWorld = family.exports()
