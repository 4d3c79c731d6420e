"""What a user can say about a repro, on the command line or in its inline metadata."""

import json
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from ray_bisect.model.errors import UsageError

DEFAULT_CPUS = 4
DEFAULT_TIMEOUT = 300.0

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 24 * 3600)]
_Names = tuple[str, ...]
_LISTS = ("with", "requirements", "extras", "start-arg")


class Settings(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    """Keys are the options' names."""

    workers: _Count = 0
    no_cluster: bool = False
    cpus: _Count = DEFAULT_CPUS
    head_cpus: _Count | None = None
    resources: dict[str, Annotated[float, msgspec.Meta(ge=0)]] = {}
    redis: bool = False
    env: dict[str, str] = {}
    start_arg: _Names = ()
    allow_network: bool = False

    packages: _Names = msgspec.field(default=(), name="with")
    requirements: _Names = ()
    extras: _Names = ()

    bad_if_output: str | None = None
    good_if_output: str | None = None
    bad_if_log: str | None = None
    bad_if_slower_than: _Seconds | None = None
    timeout: _Seconds = DEFAULT_TIMEOUT
    hang_is: Literal["bad", "untestable"] = "bad"
    any_failure: bool = False
    metric: str | None = None

    @property
    def names_the_bug(self) -> bool:
        """Whether the user has said what the bug looks like, so that other failures are not it."""
        return any(
            sign is not None for sign in (self.bad_if_output, self.bad_if_log, self.bad_if_slower_than)
        )


def settle(from_file: Mapping[str, Any], given: Mapping[str, Any], name: str) -> Settings:
    """The command line wins over the file. Lists and tables are joined."""
    if from_file.get("allow-network"):
        raise UsageError(
            f"{name} asks for allow-network. Only you can grant that: move it to the command line."
        )
    merged = _checked(from_file, f"[tool.ray-bisect] in {name}")
    for key, value in _checked(given, "The options").items():
        if isinstance(value, dict):
            value = merged.get(key, {}) | value
        elif key in _LISTS:
            value = [*merged.get(key, ()), *value]
        merged[key] = value
    if given.get("no-cluster"):
        merged = {key: value for key, value in merged.items() if key in given or key not in _NEED_A_CLUSTER}
    elif any(given.get(key) for key in _NEED_A_CLUSTER):
        merged.pop("no-cluster", None)
    settings = msgspec.convert(merged, Settings)
    _check_together(settings, merged)
    return settings


_JUDGING = ("bad-if-output", "good-if-output", "bad-if-log", "bad-if-slower-than", "any-failure")
_NEED_A_CLUSTER = ("workers", "redis", "start-arg")


def _checked(values: Mapping[str, Any], origin: str) -> dict[str, Any]:
    plain = {key.replace("_", "-"): value for key, value in values.items()}
    for key in _LISTS:
        if isinstance(plain.get(key), str):
            plain[key] = [plain[key]]
    for key, read in (("env", _variables), ("resources", _resources)):
        if key in plain:
            plain[key] = read(plain[key])
    try:
        msgspec.convert(plain, Settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`")
        if "unknown field" in problem:
            keys = [field.encode_name for field in msgspec.structs.fields(Settings)]
            problem += f". The keys are: good, bad, python, affects, needs, flaky, {', '.join(keys)}"
        raise UsageError(f"{origin}: {problem}.") from error
    return plain


def _pairs(texts: Any, option: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts if isinstance(texts, list | tuple) else [texts]:
        name, equals, value = str(text).partition("=")
        if not name.strip() or not equals:
            raise UsageError(f"--{option} {text!r} needs a name and a value, as in {example}.")
        pairs[name.strip()] = value
    return pairs


def _variables(given: Any) -> dict[str, str]:
    table = given if isinstance(given, dict) else _pairs(given, "env", "RAY_DEDUP_LOGS=0")
    return {
        name: value if isinstance(value, str) else json.dumps(value, default=str)
        for name, value in table.items()
    }


def _resources(given: Any) -> dict[str, Any]:
    """JSON as `ray start` takes it, or NAME=NUMBER."""
    if isinstance(given, dict):
        return given
    example = """'{"disk": 2}' or disk=2"""
    table: dict[str, Any] = {}
    for text in map(str, given if isinstance(given, list | tuple) else [given]):
        try:
            if text.lstrip().startswith("{"):
                table |= json.loads(text)
            else:
                table |= {name: float(n) for name, n in _pairs(text.split(","), "resources", example).items()}
        except ValueError as error:
            raise UsageError(f"--resources {text!r} cannot be read. Write {example}.") from error
    return table


def _check_together(settings: Settings, values: Mapping[str, Any]) -> None:
    for key in ("bad-if-output", "good-if-output", "bad-if-log", "metric"):
        if (pattern := values.get(key)) is None:
            continue
        try:
            matches_nothing = re.search(pattern, "")
        except (re.error, OverflowError) as error:
            raise UsageError(
                f"--{key} {pattern!r} is not a regular expression: {error}. Put a backslash before ( [ * + ?."
            ) from error
        if matches_nothing and re.search(pattern, "\0"):
            raise UsageError(
                f"--{key} {pattern!r} matches any text at all. Give words that tell the bug apart."
            )
    if settings.metric is not None and (judging := [key for key in _JUDGING if values.get(key)]):
        raise UsageError(f"--metric compares numbers, so --{judging[0]} would do nothing. Leave one out.")
    if settings.no_cluster and (needing := [key for key in _NEED_A_CLUSTER if values.get(key)]):
        raise UsageError(f"--no-cluster starts no Ray, so --{needing[0]} would do nothing. Leave one out.")
    if (settings.bad_if_slower_than or 0) >= settings.timeout:
        raise UsageError(f"--bad-if-slower-than must be under --timeout, which is {settings.timeout:g} s.")
    if "CPU" in settings.resources or not all(map(math.isfinite, settings.resources.values())):
        raise UsageError("--resources takes finite amounts of custom resources or GPU. For CPUs, use --cpus.")
