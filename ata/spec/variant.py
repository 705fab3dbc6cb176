"""A spec that is another with some settings changed: `from` names it, and `with` holds the changes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ata.files.snapshot import located
from constraints.blueprint.limits import Keys
from equating.errors import InputError, suggest

_MOST_STEPS = 10

Places = dict[Keys, str]


def varied(path: Path, load: Callable[[Path], tuple[Any, Places]], steps: int = 0) -> tuple[Any, Places, list[Path]]:
    """The data, the place of each value, and the specs that it came from. The last is the one that names the files."""
    data, own = load(path)
    if not isinstance(data, dict) or "from" not in data:
        return data, own, [path]
    changes = data.get("with", {})
    if data.keys() - {"from", "with"} or not isinstance(data["from"], str) or not isinstance(changes, dict):
        raise InputError(f"{own['from',]}: from names a spec, and every change goes under with, as {{length: 40}}")
    if steps == _MOST_STEPS:
        raise InputError(f"{own['from',]}: over {_MOST_STEPS} specs come from each other; is there a circle?")
    base = path.parent / data["from"]
    data, places, paths = varied(located(base.parent) / base.name, load, steps + 1)
    for dotted, value in changes.items() if isinstance(data, dict) else ():
        place = own["with", dotted]
        keys = _change(data, dotted, value, place)
        places = {keys[:end]: place for end in range(1, len(keys) + 1)} | {
            other: at for other, at in places.items() if other[: len(keys)] != keys
        }
    return data, places, [path, *paths]


def _change(data: dict[str, Any], dotted: str, value: Any, place: str) -> Keys:
    """Set the value at a dotted path, or with None remove its key. Returns the path's keys."""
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
            break
        section = section.setdefault(key, {}) if isinstance(section, dict) else section[key]
    if value is not None or isinstance(section, list):
        section[key] = value
    else:
        section.pop(key, None)
    return keys


def _names(section: Any) -> dict[str, list[Any]]:
    """The keys that each name stands for. A list's entries go by their number from 1, and rules by name too."""
    if isinstance(section, dict):
        return {key: [key] for key in section}
    names: dict[str, list[Any]] = {}
    for k, entry in enumerate(section if isinstance(section, list) else ()):
        for name in {str(k + 1), str(entry.get("name", k + 1) if isinstance(entry, dict) else k + 1)}:
            names.setdefault(name, []).append(k)
    return names
