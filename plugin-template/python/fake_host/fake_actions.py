"""The interface `actions`."""

import importlib
import json

from .memory import state


def invoke(action: str, arguments: str) -> str:
    if action in state.actions:
        return json.dumps(state.actions[action](json.loads(arguments)))
    exports = importlib.import_module("app").WitWorld()
    if action.partition(".")[0] != json.loads(exports.describe())["name"]:
        raise AssertionError(f"the fake host has no action {action}; put a function in host.state.actions")
    return str(exports.invoke(action, arguments))
