"""Calls the component's exports natively, against the fake host."""

import io
import json
import unittest
from unittest.mock import patch

import fake_host as host

# isort: split
import app

FAMILY = "myfamily"


def lines(path: str) -> dict[str, int]:
    return host.run(f"{FAMILY}.lines", path=path)


def failure_of(path: str) -> host.Failure:
    try:
        result = lines(path)
    except host.Err as error:
        return error.value
    raise AssertionError(f"expected a failure, got {result}")


class Lines(unittest.TestCase):
    def setUp(self) -> None:
        host.reset()
        host.contents["notes.txt"] = b"one\ntwo\nthree\n"

    def test_the_manifest_declares_the_action_and_its_needs(self) -> None:
        manifest = json.loads(app.WitWorld().describe())
        self.assertEqual((manifest["name"], manifest["needs"]), (FAMILY, ["files.read=**", "storage"]))
        [action] = manifest["actions"]
        self.assertEqual((action["name"], action["scope"]), ("lines", "directory"))
        [path] = action["parameters"]
        self.assertEqual((path["name"], path["type"], path["required"]), ("path", "string", True))

    def test_it_counts_lines(self) -> None:
        for contents, count in [(b"one\ntwo\nthree\n", 3), (b"one\ntwo", 2), (b"", 0), (b"\n", 1), (b"\xff\r\n", 1)]:
            with self.subTest(contents):
                host.contents["notes.txt"] = contents
                self.assertEqual(lines("notes.txt")["lines"], count)

    def test_it_counts_the_calls_that_succeed(self) -> None:
        self.assertEqual(lines("notes.txt"), {"lines": 3, "calls": 1})
        failure_of("absent.txt")
        self.assertEqual(lines("notes.txt"), {"lines": 3, "calls": 2})

    def test_a_parallel_call_loses_no_count(self) -> None:
        def commit_after_another_call(changes: list[host.spaces.Change]) -> None:
            lines("notes.txt")
            host.spaces.commit(changes)

        host.script("spaces.commit", commit_after_another_call)
        self.assertEqual(lines("notes.txt")["calls"], 2)
        self.assertEqual(host.state.storage["calls"], b"2")

    def test_endless_conflicts_end_as_busy(self) -> None:
        with patch.object(host.spaces, "get", return_value=b"7"):
            self.assertEqual(failure_of("notes.txt").code, host.Code.BUSY)

    def test_a_host_failure_keeps_its_code_and_message(self) -> None:
        absent = host.Failure(host.Code.NOT_FOUND, "absent.txt does not exist", None)
        self.assertEqual(failure_of("absent.txt"), absent)
        denied = host.Failure(host.Code.DENIED, "storage is not granted", None)
        host.script("spaces.commit", host.Err(denied))
        self.assertEqual(failure_of("notes.txt"), denied)

    def test_an_unexpected_exception_is_logged_and_fails_with_its_message(self) -> None:
        host.script("files.read", ValueError("boom"))
        with patch("sys.stderr", io.StringIO()) as log:
            self.assertEqual(failure_of("notes.txt"), host.Failure(host.Code.FAILED, "ValueError: boom", None))
        self.assertIn("app.py", log.getvalue())
