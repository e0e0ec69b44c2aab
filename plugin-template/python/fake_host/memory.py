"""What the fake host holds. A test arranges it, runs an action, and looks at it again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from componentize_py_types import Err
from wit_world.imports import call, events, http, spaces, storage, types

OPERATOR = "operator"


def _project_scope() -> call.Scope:
    return call.Scope("/project", "/project", types.Project("project", "/project", "project"), False)


@dataclass
class State:
    caller: call.Caller = field(default_factory=call.Caller_Operator)
    user: call.User | None = None
    scope: call.Scope | None = field(default_factory=_project_scope)
    # 2030-01-01T00:00:00Z. It moves only when a test moves it, or the action calls `call.sleep`.
    now: int = 1_893_456_000_000
    config: dict[str, str] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    failure_details: object = None

    # The user's space, each project's by its id, and the deployment's.
    storage: dict[str, bytes] = field(default_factory=dict)
    project_storage: dict[str, dict[str, bytes]] = field(default_factory=dict)
    deployment_storage: dict[str, bytes] = field(default_factory=dict)
    wakeups: dict[str, "Wakeup"] = field(default_factory=dict)
    # The events that commits have published.
    publications: list[spaces.Publication] = field(default_factory=list)

    # A name of the test's choice for the caller's authority, and the reason for each that has ended.
    authority: str = OPERATOR
    ended_authorities: dict[str, str] = field(default_factory=dict)

    is_streamed: bool = False
    last_event_id: str | None = None
    emitted: list[events.Event] = field(default_factory=list)

    # By method and URL.
    responses: dict[tuple[str, str], http.Response] = field(default_factory=dict)
    requests: list[http.Request] = field(default_factory=list)

    # Other families' actions, each as a function from its input to its result.
    actions: dict[str, Callable[[Any], object]] = field(default_factory=dict)

    # Each use of the host, such as `("files.read", "notes.txt")`, and the answers that `script` has queued.
    calls: list[tuple[object, ...]] = field(default_factory=list)
    answers: dict[str, list[object]] = field(default_factory=dict)


@dataclass
class Wakeup:
    moment: storage.Moment
    action: str
    input: str
    authority: str


state = State()


def failure(code: types.Code, message: str, details: str | None = None) -> Err[types.Failure]:
    return Err(types.Failure(code, message, details))
