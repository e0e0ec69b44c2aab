"""Tests the fake host and the SDK. It needs nothing of `app.py`."""

import json
import unittest
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import fake_host as host
from fake_host import dispatch, wit

# isort: split
from wit_world.imports import inference

from sdk import Family, attachment, update, wake

family = Family("sample", version="1", description="", triggers=[{"on": "authority-ended", "action": "ended"}])


@family.action("Note who calls")
async def note() -> None:
    host.state.log.append(host.state.authority)


@family.action("Note an ended authority")
def ended(wakeup: str, reason: str) -> None:
    host.state.log.append(f"{wakeup}: {reason}")


@family.action("Post a body in chunks")
def post(url: str) -> dict[str, object]:
    with urllib.request.urlopen(url, iter([b"0\r\n\r\n", b"b"])) as response:
        return {"text": response.read().decode(), "kind": response.headers["kind"]}


class FakeHost(unittest.TestCase):
    def setUp(self) -> None:
        host.reset()
        self.enterContext(patch.dict("sys.modules", app=SimpleNamespace(WitWorld=family.exports())))

    def assert_fails(self, code: host.Code, function, *arguments, **named) -> None:
        with self.assertRaises(host.Err) as caught:
            function(*arguments, **named)
        self.assertEqual(caught.exception.value.code, code)

    def test_an_interface_in_memory_has_all_of_its_functions(self) -> None:
        for interface, name in (function.split(".") for function in wit.functions):
            if interface in dispatch.IN_MEMORY:
                self.assertIn(name, dir(dispatch.IN_MEMORY[interface]))

    def test_any_other_function_gives_its_scripted_answers_and_then_says_what_it_lacks(self) -> None:
        host.script("inference.generate", "yes", lambda prompt, model: prompt.upper())
        self.assertEqual([inference.generate("a", None), inference.generate("b", model=None)], ["yes", "B"])
        self.assertEqual(host.state.calls[0], ("inference.generate", "a", None))
        self.assertRaisesRegex(AssertionError, "host.script", inference.generate, "c", None)
        self.assertRaises(ValueError, host.script, "inference.invent")

    def test_open_and_files_see_the_same_files(self) -> None:
        Path("a.txt").write_text("one")
        host.files.rename("a.txt", "notes/b.txt", host.files.Existing.KEEP)
        self.assertEqual(dict(host.contents), {"notes/b.txt": b"one"})
        self.assert_fails(host.Code.CONFLICT, host.files.write, "notes/b.txt", b"", host.files.Existing.KEEP)
        self.assert_fails(host.Code.CONFLICT, host.files.delete, "notes")
        self.assert_fails(host.Code.DENIED, host.files.read, "../a.txt")

    def test_a_commit_applies_all_steps_or_none(self) -> None:
        steps = [host.storage.Step_Put(host.storage.Item("a", b"1")), host.storage.Step_Check(("b", b"2"))]
        self.assert_fails(host.Code.CONFLICT, host.storage.commit, steps)
        self.assertEqual(host.storage.scan("", None, 10), [])

    def test_a_name_is_another_key_in_each_space(self) -> None:
        space = host.spaces.Space
        spaces = [space.USER, space.PROJECT, space.PROJECT, space.DEPLOYMENT]
        counts = [update("calls", lambda calls: calls + 1, default=0, space=space) for space in spaces]
        self.assertEqual(counts, [1, 1, 2, 1])

    def test_a_wakeup_runs_with_its_handle_unless_that_has_ended(self) -> None:
        for name in ("ci", "intern"):
            with host.acting_as(name):
                handle = host.authority.get_handle()
            wake(name, host.state.now, "sample.note", {}, authority=handle)
        host.state.ended_authorities["intern"] = "revoked"
        host.fire_wakeups()
        self.assertEqual(host.state.log, ["ci", "intern: revoked"])
        self.assert_fails(host.Code.DENIED, wake, "forged", 5, "sample.note", {}, authority="made up")

    def test_a_nested_call_reaches_the_family_or_the_tests_function(self) -> None:
        host.state.actions["other.echo"] = lambda arguments: arguments
        self.assertEqual(json.loads(host.actions.invoke("other.echo", '{"a": 1}')), {"a": 1})
        self.assertEqual(host.actions.invoke("sample.note", "{}"), "{}")

    def test_urllib_reaches_the_host_and_keeps_its_failures(self) -> None:
        url = "https://example.test/items?page=2"
        host.respond(url, "made", method="POST", headers={"kind": "item"})
        self.assertEqual(host.run("sample.post", url=url), {"text": "made", "kind": "item"})
        self.assertEqual(host.state.requests[0].body, b"0\r\n\r\nb")

        host.respond(url, status=404)
        with self.assertRaises(urllib.error.HTTPError) as caught:
            urllib.request.urlopen(url)
        caught.exception.close()
        host.script("http.fetch", host.Err(host.Failure(host.Code.DENIED, "no grant", None)))
        self.assert_fails(host.Code.DENIED, host.run, "sample.post", url=url)

    def test_an_attachment_is_in_base64(self) -> None:
        self.assertEqual(attachment("a", "text/plain", b"hi"), {"name": "a", "mediaType": "text/plain", "data": "aGk="})
