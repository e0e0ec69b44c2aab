"""Makes the modules that componentize-py would, from wit/, so that tests need no install and miss no import."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from enum import Enum, Flag
from keyword import iskeyword
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

Payload = TypeVar("Payload")

# The parameters of each function, by a name such as `files.read`.
functions: dict[str, list[str]] = {}


@dataclass(eq=False)
class Err(Exception, Generic[Payload]):
    value: Payload


def install() -> None:
    files = sorted(Path(__file__).parent.with_name("wit").glob("*.wit"))
    source = re.sub(r"//.*|@since\(.*?\)|%", "", "\n".join(file.read_text("utf-8") for file in files))

    _module("componentize_py_types", Err=Err)
    _module("wit_world", WitWorld=object)
    _module("wit_world.imports")
    for name, body in re.findall(r"^interface (\S+) \{(.*?)^\}", source, re.MULTILINE | re.DOTALL):
        _module(f"wit_world.imports.{_snake(name)}", **_types(body))
        for function, parameters in re.findall(r"(\S+): func\((.*?)\)", body, re.DOTALL):
            functions[f"{_snake(name)}.{_snake(function)}"] = _names(parameters)


def define(name: str, function: Callable[..., object]) -> None:
    interface, own = name.split(".")
    setattr(sys.modules[f"wit_world.imports.{interface}"], own, function)


def _module(name: str, **members: object) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    parent, _, own = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], own, module)


def _types(body: str) -> dict[str, object]:
    types: dict[str, object] = {}
    for kind, wit_name, inner in re.findall(r"(record|variant|enum|flags) (\S+) \{(.*?)\}", body, re.DOTALL):
        name = _pascal(wit_name)
        if kind == "record":
            types[name] = make_dataclass(name, _names(inner))
        elif kind == "variant":
            union: object = None
            for case, data in re.findall(r"([\w-]+)(\(.*?\))?", inner):
                case_name = f"{name}_{_pascal(case)}"
                case_type = types[case_name] = make_dataclass(case_name, ["value"] if data else [])
                union = case_type if union is None else union | case_type
            types[name] = union
        else:
            cases = [case.replace("-", "_").upper() for case in re.findall(r"[\w-]+", inner)]
            types[name] = Enum(name, cases, start=0) if kind == "enum" else Flag(name, cases)
    return types


def _names(members: str) -> list[str]:
    return [_snake(name) for name in re.findall(r"([\w-]+):", members)]


def _snake(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name.replace("-", "_")


def _pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("-"))
