"""Groups of options that many commands take."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import uavhsi
from uavhsi.cli import printing
from uavhsi.cli.calibration import calibrating
from uavhsi.cli.cubes import opening
from uavhsi.cli.options import option
from uavhsi.findings import each_notice_once
from uavhsi.io.inputs import recorded

Command = Callable[..., None]


def computing(
    threads: Annotated[
        int | None, option("Use at most so many threads.", "N", panel="Computing")
    ] = None,
    scheduler: Annotated[
        str | None, option("The address of a dask cluster.", "ADDRESS", panel="Computing")
    ] = None,
) -> dict[str, Any]:
    return locals()


def reading(
    encoding: Annotated[
        str | None,
        option("The encoding of text files, such as cp1252.", "NAME", panel="What the file omits"),
    ] = None,
    column_names: Annotated[
        str | None,
        option(
            'What tables call their columns, like "x=Ost,y=Nord".',
            "LIST",
            panel="What the file omits",
        ),
    ] = None,
) -> dict[str, Any]:
    return locals()


def sharing(command: Command) -> Command:
    """Give a command the options of `opening` or `calibrating`, if it has such a parameter.

    Every command gets those of `computing` and `reading`, and runs within them.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        group.__name__: group for group in (opening, calibrating) if group.__name__ in own
    } | {"computing": computing, "reading": reading}
    shared = {name: inspect.signature(group).parameters for name, group in groups.items()}
    parameters = [p for p in own.values() if p.name not in groups] + [
        p for group in shared.values() for p in group.values()
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        values = {
            name: groups[name](**{key: given.pop(key) for key in group})
            for name, group in shared.items()
        }
        with (
            uavhsi.computing(**values.pop("computing")),
            uavhsi.reading(**values.pop("reading")),
            recorded(),
            each_notice_once(),
            printing.findings_in_flags(),
        ):
            command(**given, **values)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
