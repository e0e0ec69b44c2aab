"""The `myfamily` family."""

from wit_world.imports import files

from sdk import Family, fields, parameter, update

family = Family(
    "myfamily",
    version="0.1.0",
    description="Count lines",
    # With it, a misspelt member is an error. Name each feature that is used; README.md lists them.
    requires=[],
    needs=["files.read=**", "storage"],
)


@family.action(
    "Count a file's lines",
    scope="directory",
    # Each is a CLI flag, a parameter of the agent's tool, and an argument of the function.
    parameters=[parameter("path", "string", "A file, relative to the project's root", required=True)],
    show=[fields(Lines="lines", Calls="calls")],
    quiet=["lines"],
)
def lines(path: str) -> dict[str, int]:
    contents = files.read(path)
    count = contents.count(b"\n")
    if contents and not contents.endswith(b"\n"):
        count += 1
    # Each call has a fresh instance, so whatever must last goes into storage.
    calls = update("calls", lambda calls: calls + 1, default=0)
    return {"lines": count, "calls": calls}


# componentize-py looks for this name.
WitWorld = family.exports()
