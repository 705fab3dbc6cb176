"""A spec that is another with some settings changed: `from` names it, and `with` holds the changes."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ata.files.snapshot import located
from ata.spec.faults import message
from ata.spec.spec import Spec
from constraints.blueprint.limits import Keys
from equating.errors import InputError, suggest

_MOST_STEPS = 10

Places = dict[Keys, str]


def varied(path: Path, load: Callable[[Path], tuple[Any, Places]], steps: int = 0) -> tuple[Any, Places, list[Path]]:
    """The data, the place of each value, and the specs that it came from. The last is the one that names the files."""
    data, own = load(path)
    if not isinstance(data, dict) or "from" not in data:
        return data, own, [path]
    changes, start = data.get("with", {}), own.get(("from",), path)
    if data.keys() - {"from", "with"} or not isinstance(data["from"], str) or not isinstance(changes, dict):
        raise InputError(f"{start}: from names a spec, and every change goes under with, as {{length: 40}}")
    if steps == _MOST_STEPS:
        raise InputError(f"{start}: over {_MOST_STEPS} specs come from each other; is there a circle?")
    data, places, paths = varied(located(path.parent / data["from"]), load, steps + 1)
    if isinstance(data, dict):
        places = _changed(data, places, changes, {key: own.get(("with", key), str(path)) for key in changes})
    return data, places, [path, *paths]


def _changed(data: dict[str, Any], places: Places, changes: dict[str, Any], at: dict[str, str]) -> Places:
    leaving = set[Keys]()  # rules go last, so that the others keep their numbers meanwhile
    for dotted, value in changes.items():
        keys = _known(data, dotted, at[dotted]) if value is None else _put(data, dotted, value, at[dotted])
        leaving = {own for own in leaving if own[: len(keys)] != keys}
        if value is not None:
            places = {keys[:end]: at[dotted] for end in range(1, len(keys) + 1)} | {
                other: place for other, place in places.items() if other[: len(keys)] != keys
            }
        elif isinstance(section := _section(data, keys), dict):
            section.pop(keys[-1], None)
            if data.get(str(keys[0])) == {}:  # as in a file, an empty section is absent
                del data[str(keys[0])]
        elif isinstance(section[keys[-1]], dict):
            leaving.add(keys)
        else:
            section[keys[-1]] = None  # an open end of a range
    for keys in sorted(leaving, key=lambda own: (len(own), own[-1]), reverse=True):
        del _section(data, keys)[keys[-1]]
        places = _closed_up(places, keys)
    plans = data["forms"].values() if isinstance(data.get("forms"), dict) else [None]
    for key in ("length", "cut"):
        if key in changes and all(isinstance(plan, dict) and key in plan for plan in plans):
            raise InputError(f"{at[key]}: every form has a {key} of its own; change those, as forms.NAME.{key}")
    return places


def _known(data: dict[str, Any], dotted: str, place: str) -> Keys:
    """The keys of a path that is to be removed. A misspelt one would otherwise leave the setting in force unseen."""
    keys = _put(trial := deepcopy(data), dotted, None, place)
    try:
        Spec.model_validate(trial)
    except ValidationError as error:
        for fault in error.errors():
            if fault["type"] == "extra_forbidden" and fault["loc"][-1] in keys:
                raise InputError(message(fault, lambda *_: place)) from None
    return keys


def _section(data: Any, keys: Keys) -> Any:
    """That which holds the last key."""
    for key in keys[:-1]:
        data = data.get(key) or {} if isinstance(data, dict) else data[key]
    return data


def _closed_up(places: Places, gone: Keys) -> Places:
    """With the entries after the one that has gone moved up."""
    depth, moved = len(gone) - 1, {}
    for keys, place in places.items():
        if keys[:depth] != gone[:depth] or len(keys) == depth or int(keys[depth]) < int(gone[depth]):
            moved[keys] = place
        elif keys[depth] != gone[depth]:
            moved[*keys[:depth], int(keys[depth]) - 1, *keys[depth + 1 :]] = place
    return moved


def _put(data: dict[str, Any], dotted: str, value: Any, place: str) -> Keys:
    """Set the value at a dotted path. Returns the path's keys."""
    section: Any = data
    keys: Keys = ()
    while True:
        names = _names(section)
        # The longest name that fits, since a name such as 1.10 has dots of its own.
        name = max((name for name in names if f"{dotted}.".startswith(f"{name}.")), key=len, default=None)
        if name is None and not isinstance(section, dict):
            above = ".".join(map(str, keys))
            mend = suggest(dotted.partition(".")[0], names) if names else f"change {above} as a whole"
            raise InputError(f"{place}: {above} has no {dotted!r}; {mend}")
        name = name or dotted.partition(".")[0]
        if len(found := names.get(name, [name])) > 1:
            raise InputError(f"{place}: several rules are called {name!r}; give the number of one, counted from 1")
        key, dotted = found[0], dotted[len(name) + 1 :]
        keys = (*keys, key)
        if not dotted:
            section[key] = value
            return keys
        if isinstance(section, dict) and section.get(key) is None:
            section[key] = {}
        section = section[key]


def _names(section: Any) -> dict[str, list[Any]]:
    """The keys that each name stands for. A list's entries go by their number from 1, and rules by name too."""
    if isinstance(section, dict):
        return {key: [key] for key in section}
    names: dict[str, list[Any]] = {}
    for k, entry in enumerate(section if isinstance(section, list) else ()):
        for name in {str(k + 1), str(entry.get("name", k + 1) if isinstance(entry, dict) else k + 1)}:
            names.setdefault(name, []).append(k)
    return names
