"""Answers each function of the host: with what a test has scripted, else from memory, else not at all."""

import inspect
from collections.abc import Callable

from . import (
    fake_actions,
    fake_authority,
    fake_call,
    fake_events,
    fake_files,
    fake_http,
    fake_spaces,
    fake_storage,
    wit,
)
from .memory import state

IN_MEMORY = {
    "actions": fake_actions,
    "authority": fake_authority,
    "call": fake_call,
    "events": fake_events,
    "files": fake_files,
    "http": fake_http,
    "spaces": fake_spaces,
    "storage": fake_storage,
}


def script(name: str, *answers: object) -> None:
    """Queues one answer for each coming use of a function, such as `sessions.get_status`.

    An answer is a value to return, an exception to raise, or a function to call with the arguments.
    """
    if name not in wit.functions:
        raise ValueError(f"the host has no function {name}; wit/ has them all, with dashes for underscores")
    state.answers.setdefault(name, []).extend(answers)


def _answer(name: str, arguments: tuple[object, ...]) -> object:
    state.calls.append((name, *arguments))
    if state.answers.get(name):
        answer = state.answers[name].pop(0)
        if isinstance(answer, BaseException):
            raise answer
        return answer(*arguments) if callable(answer) else answer

    interface, own = name.split(".")
    function = getattr(IN_MEMORY.get(interface), own, None)
    if function is None:
        raise AssertionError(f'the fake host has no answer for {name}; give it one with host.script("{name}", ...)')
    return function(*arguments)


def _function(name: str) -> Callable[..., object]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(parameter, kind) for parameter in wit.functions[name]])

    def function(*arguments: object, **named: object) -> object:
        return _answer(name, signature.bind(*arguments, **named).args)

    vars(function)["__signature__"] = signature
    return function


for _name in wit.functions:
    wit.define(_name, _function(_name))
