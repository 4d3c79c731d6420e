"""Runs a script that has `await` at its top level, as a notebook does."""

import ast
import asyncio
import sys
import types
from pathlib import Path


def main() -> None:
    del sys.argv[0]
    path = Path(sys.argv[0]).absolute()
    sys.path[0] = str(path.parent)
    module = types.ModuleType("__main__")
    module.__file__ = str(path)
    code = compile(path.read_bytes(), str(path), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    runner, sys.modules["__main__"] = sys.modules["__main__"], module
    asyncio.run(eval(code, vars(module)))
    del runner


if __name__ == "__main__":
    main()
