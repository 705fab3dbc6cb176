"""From YAML to a `Spec`, with every problem reported at its line."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ata.files.tables import read_text
from ata.spec.spec import Spec
from constraints.blueprint import RULES
from equating.errors import InputError, Problems, suggest

MAX_VALUES = 200_000
MAX_DEPTH = 20

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Lines:
    source: str = "spec"
    lines: dict[Keys, int] = field(default_factory=dict)

    def __call__(self, *keys: str | int) -> str:
        """The place of the nearest value on this path."""
        for end in range(len(keys), 0, -1):
            if keys[:end] in self.lines:
                return f"{self.source}, line {self.lines[keys[:end]]}"
        return ", ".join([self.source, ".".join(map(str, keys))] if keys else [self.source])


@dataclass(frozen=True)
class SpecFile:
    spec: Spec
    place: Lines
    path: Path | None = None

    @property
    def bank_path(self) -> Path:
        if self.spec.bank.items is None:
            raise InputError(f"{self.place('bank')}: name the item file, as in bank: {{items: items.csv}}")
        return (self.path.parent if self.path else Path()) / self.spec.bank.items


def read_spec(source: str | Path | Mapping[str, Any] | Spec, problems: Problems | None = None) -> SpecFile:
    """A spec from a file, or from the same keys in a mapping.

    Given `problems`, faulty parts are reported there and left out, so that the bank can be checked in the
    same run. The caller must then stop.
    """
    if isinstance(source, Spec):
        return SpecFile(source, Lines())
    path = None if isinstance(source, Mapping) else Path(source)
    place = Lines(str(path or "spec"))
    found = problems or Problems()
    data = _load(path, place, found) if path else copy.deepcopy(source)
    if not isinstance(data, Mapping):
        raise InputError(f"{place()}: a spec is a list of keys, such as bank, length and cut; see ata init")
    data = dict(data)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        faults = error.errors()
        for fault in faults:
            found.add(_message(fault, place))
        try:
            spec = Spec.model_validate(_without(data, faults))
        except ValidationError:
            raise InputError(*dict.fromkeys(found.found)) from None
    if problems is None:
        found.check()
    return SpecFile(spec, place, path)


def _load(path: Path, place: Lines, problems: Problems) -> Any:
    """Plain data in which every scalar stays text, so that the code 007 is not 7 and 1.10 is not 1.1."""

    def plain(node: Node, keys: Keys) -> Any:
        place.lines.setdefault(keys, node.start_mark.line + 1)
        if len(place.lines) > MAX_VALUES or len(keys) > MAX_DEPTH:
            raise InputError(f"{path} has more than {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, ScalarNode):
            return None if str(node.tag).endswith(":null") else node.value.strip()
        if not isinstance(node, MappingNode):
            return [plain(child, (*keys, k)) for k, child in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, child in node.value:
            name, line = str(key.value).strip(), key.start_mark.line + 1
            if not isinstance(key, ScalarNode) or name in mapping:
                cause = f"{name!r} is given twice; keep one" if name in mapping else "a key must be plain text"
                problems.add(f"{path}, line {line}: {cause}")
                continue
            place.lines[(*keys, name)] = line
            value = plain(child, (*keys, name))
            if name == "<<" and isinstance(value, dict):
                merged = value
            else:
                mapping[name] = value
        return merged | mapping

    try:
        root = YAML(typ="safe", pure=True).compose(read_text(path))
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(
            f"{path}, line {mark.line + 1}: {error.problem}{begun}; check brackets and indentation (spaces, not "
            "tabs), and put a filter that holds commas or brackets in double quotes"
        ) from None
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not YAML that can be read: {str(error).splitlines()[0]}") from None
    data = root and plain(root, ())
    # A section that is left empty, as `rules:` with all its rules commented out, is absent.
    return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


def _keys(fault: ErrorDetails) -> Keys:
    """The fault's path in the file: pydantic adds the kind of a rule to it."""
    keys = fault["loc"]
    return keys[:2] + keys[3:] if keys[:1] == ("rules",) else keys


def _message(fault: ErrorDetails, place: Lines) -> str:
    keys, given = _keys(fault), fault["input"]
    name = ".".join(dict.fromkeys(key for key in keys if isinstance(key, str)))
    if fault["type"] == "extra_forbidden":
        cause = f"unknown key {keys[-1]!r}; {suggest(str(keys[-1]), _model_at(fault['loc'][:-1]).model_fields)}"
    elif fault["type"] == "union_tag_not_found":
        common = RULES["count"].model_fields
        odd = [key for key in given if key not in common] if isinstance(given, dict) else []
        cause = f"a rule needs one of the keys {', '.join(RULES)}"
        cause = f"unknown kind of rule {odd[0]!r}; {suggest(odd[0], RULES)}" if odd else cause
    elif fault["type"] == "missing":
        cause = f"{name} is missing; add it" if isinstance(keys[-1], str) else f"{name} needs two values, as [1, 2]"
    elif fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        cause = f"{name} cannot be {given!r}; {suggest(str(given), choices)}"
    elif fault["type"] == "value_error":
        cause = f"{name}: {fault['msg'].removeprefix('Value error, ')}"
    else:
        should = {
            "model_type": "should be keys with values, as {key: value}",
            "tuple_type": "should be a list",
        }
        wanted = should.get(fault["type"], fault["msg"].split(", unable")[0].removeprefix("Input "))
        cause = f"{name} is {given!r:.80}, but {wanted}"
    whole_file = fault["type"] == "missing" and len(keys) == 1
    return f"{place() if whole_file else place(*keys)}: {cause}"


def _model_at(keys: Keys) -> type[BaseModel]:
    model: type[BaseModel] = Spec
    for depth, key in enumerate(keys):
        if keys[0] == "rules" and depth <= 2:
            model = RULES.get(str(key), model)
        elif key in model.model_fields:
            annotation = model.model_fields[str(key)].annotation
            kinds = (annotation, *get_args(annotation))
            model = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), model)
    return model


def _without(data: dict[str, Any], faults: list[ErrorDetails]) -> dict[str, Any]:
    """The spec with its faulty parts left out, if what remains still says how to read the bank."""
    paths = [fault["loc"] for fault in faults]
    if any(keys[0] in ("bank", "cut") for keys in paths):
        return data
    bad_rules = {keys[1] for keys in paths if keys[0] == "rules" and keys[1:]}
    bad_keys = {keys[0] for keys in paths if keys[0] != "rules" or not keys[1:]}
    kept = {key: value for key, value in data.items() if key not in bad_keys}
    if "sets" in bad_keys and isinstance(rules := kept.get("rules"), list):  # they would be blamed for it
        bad_rules |= {k for k, rule in enumerate(rules) if isinstance(rule, dict) and rule.get("count") == "sets"}
    if bad_rules:
        # A rule that always holds takes each place, so that the others keep their lines.
        harmless = {"count": "items", "min": 0}
        kept["rules"] = [harmless if k in bad_rules else rule for k, rule in enumerate(data["rules"])]
    return {"length": 1} | kept
