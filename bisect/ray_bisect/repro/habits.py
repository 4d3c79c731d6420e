"""What a repro's text tells of it: how it gets a cluster, which libraries it uses, whether it is a test."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ray_bisect.repro.python_text import parse

# ray.init() refuses or ignores each of these when it joins a running cluster.
_SIZING = ("num_cpus", "num_gpus", "resources")
_STARTING_ONLY = (
    *_SIZING,
    "labels",
    "object_store_memory",
    "local_mode",
    "include_dashboard",
    "dashboard_host",
    "dashboard_port",
    "storage",
    "object_spilling_directory",
    "enable_resource_isolation",
    "_system_config",
    "_enable_object_reconstruction",
    "_memory",
    "_temp_dir",
    "_plasma_directory",
    "_node_name",
    "_metrics_export_port",
    "_tracing_startup_hook",
)
_EXTRAS = ("data", "train", "tune", "rllib", "air")
_STARTS_HEAD = re.compile(r"""\bray["', ]+start\b(?:.|\\\n)*--head""")
_INIT_IN_TEXT = re.compile(rf"\bray\.init\((?![^)]*address)[^)]*?\b({'|'.join(_STARTING_ONLY)}) ?=")
_RAY_FIXTURE = re.compile(r"ray_start_\w+|shutdown_only")


@dataclass(frozen=True)
class Habits:
    own_ray: str | None = None
    """Why it needs a node with no Ray running, completing "it ..."."""
    joins: bool = False
    """It names the address of a running cluster."""
    sizes_itself: bool = False
    sets_variable: str | None = None
    """A RAY_ variable that it sets, which a cluster that is already up would never see."""
    extras: tuple[str, ...] = ()
    installs_packages: bool = False
    """It has a `runtime_env` that may ask pip for packages."""


def study(texts: Mapping[str, str]) -> Habits:
    """`texts` are the repro's programs by name. Those that are not Python are read as shell."""
    trees = [tree for name, text in texts.items() if name.endswith(".py") and (tree := parse(text))]
    shell = "\n".join(
        re.sub(r"(?m)^\s*#.*", "", text) for name, text in texts.items() if not name.endswith(".py")
    )
    inits = [keywords for tree in trees for keywords in _init_calls(tree)]
    starting = [keywords for keywords in inits if _address(keywords) in (None, "local")]
    used = {name for tree in trees for name in _ray_names(tree)} | set(re.findall(r"\bray(?:\.\w+)+", shell))
    commands = [shell, *(ast.unparse(node) for tree in trees for node in _launches(tree))]

    reasons = [f"passes {key} to ray.init()" for call in starting for key in _STARTING_ONLY if key in call]
    reasons += [f"passes {key} to ray.init()" for key in _INIT_IN_TEXT.findall(shell)]
    reasons += ['passes address="local" to ray.init()' for call in starting if _address(call) == "local"]
    elsewhere = ["runs `ray start --head`" for command in commands if _STARTS_HEAD.search(command)]
    elsewhere += ["uses ray.cluster_utils" for name in used if name.startswith("ray.cluster_utils")]
    elsewhere += ["uses Ray's own test fixtures" for tree in trees if _takes_ray_fixture(tree)]
    return Habits(
        own_ray=next(iter(elsewhere + reasons), None),
        joins=len(starting) < len(inits) and not elsewhere,
        sizes_itself=bool(elsewhere or _INIT_IN_TEXT.search(shell))
        or any(key in call for call in starting for key in (*_SIZING, "**")),
        sets_variable=next((name for tree in trees for name in _ray_variables(tree)), None),
        extras=tuple(
            extra for extra in _EXTRAS if any(f"{name}.".startswith(f"ray.{extra}.") for name in used)
        ),
        installs_packages=any(
            re.search(r"\bpip\b|runtime.?env", text, re.IGNORECASE) for text in texts.values()
        ),
    )


def imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each imported dotted name, with the name that it is known by. Relative ones keep their dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, alias.asname or alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((prefix + alias.name, alias.asname or alias.name) for alias in node.names)


def _dotted(node: ast.AST, aliases: Mapping[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value, aliases)}.{node.attr}"
    return aliases.get(node.id, node.id) if isinstance(node, ast.Name) else ""


def _aliases(tree: ast.AST) -> dict[str, str]:
    return {"init" if name == "ray.*" else alias: name.replace("*", "init") for name, alias in imports(tree)}


def _calls(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    aliases = _aliases(tree)
    return ((_dotted(node.func, aliases), node) for node in ast.walk(tree) if isinstance(node, ast.Call))


def _ray_names(tree: ast.AST) -> set[str]:
    aliases = _aliases(tree)
    names = {
        *aliases.values(),
        *(_dotted(n, aliases) for n in ast.walk(tree) if isinstance(n, ast.Attribute)),
    }
    return {name for name in names if name.startswith("ray.")}


def _launches(tree: ast.AST) -> Iterator[ast.AST]:
    """Commands that it may run: arguments and assigned values, but no docstrings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not re.search(r"print|log|Error", ast.unparse(node.func)):
            yield from (argument for argument in node.args if not isinstance(argument, ast.Call))
        elif isinstance(node, ast.Assign):
            yield node.value


def _init_calls(tree: ast.AST) -> Iterator[dict[str, ast.expr]]:
    assigned = {
        target.id: node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }

    def value_of(node: ast.expr) -> ast.expr:
        return assigned.get(node.id, node) if isinstance(node, ast.Name) else node

    for name, call in _calls(tree):
        if name == "ray.init":
            given = [("address", argument) for argument in call.args[:1]]
            for keyword in call.keywords:
                given += [(keyword.arg, keyword.value)] if keyword.arg else _entries(value_of(keyword.value))
            values = {key: value_of(value) for key, value in given}
            yield {key: value for key, value in values.items() if not _says_nothing(key, value)}


def _entries(node: ast.expr) -> list[tuple[str, ast.expr]]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return [(str(key.value) if isinstance(key, ast.Constant) else "**", value) for key, value in pairs]
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "dict":
        return [(keyword.arg or "**", keyword.value) for keyword in node.keywords]
    return [("**", node)]


def _says_nothing(key: str, value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and (
        value.value is None or (key == "local_mode" and not value.value)
    )


def _address(keywords: Mapping[str, ast.expr]) -> str | None:
    address = keywords.get("address")
    if isinstance(address, ast.Constant):
        return str(address.value)
    # An address that is worked out at run time must be None if the call also sizes the cluster.
    return None if address is None or any(key in keywords for key in _SIZING) else "unknown"


def _ray_variables(tree: ast.AST) -> Iterator[str]:
    aliases = _aliases(tree)
    keys: list[ast.expr] = [
        node.slice
        for node in ast.walk(tree)
        if isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and _dotted(node.value, aliases) == "os.environ"
    ]
    for name, call in _calls(tree):
        if name in ("os.environ.setdefault", "os.putenv", "monkeypatch.setenv"):
            keys += call.args[:1]
        elif name == "os.environ.update":
            entries = [key for argument in call.args for key, _ in _entries(argument)]
            keys += [ast.Constant(key) for key in (*entries, *(keyword.arg for keyword in call.keywords))]
    names: Iterable[str] = (str(key.value) for key in keys if isinstance(key, ast.Constant))
    return (name for name in names if name.startswith("RAY_") and name != "RAY_ADDRESS")


def _takes_ray_fixture(tree: ast.AST) -> bool:
    from_ray = any(name.startswith("ray.tests") for name, _ in imports(tree))
    return from_ray and any(isinstance(n, ast.arg) and _RAY_FIXTURE.fullmatch(n.arg) for n in ast.walk(tree))


def tests_in(text: str) -> list[str]:
    """Test functions and classes that the file never uses itself: run as a script, it would skip them."""
    tree = parse(text)
    if tree is None:
        return []
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and _is_test(node)
        and node.name not in used
    ]


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if any(re.search(r"remote|deployment|fixture|^app\.", ast.unparse(mark)) for mark in node.decorator_list):
        return False
    if not isinstance(node, ast.ClassDef):
        return node.name.startswith("test")
    named = node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
    return named and any(getattr(member, "name", "").startswith("test") for member in node.body)
