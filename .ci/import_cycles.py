#!/usr/bin/env python3
"""Fails if source files of one crate import each other in a cycle.

A file imports another if it names an item that the other defines, whether in a `use` declaration
or by a path in its code. Names are followed through re-exports to the file that defines them, so
a module that only declares and re-exports its children imports nothing. Unit tests are left out.

Usage: import_cycles.py [CRATE_FOLDER...]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ItemPath = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(
    r'//[^\n]*|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL
)
UNIT_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def leaves(tree: str) -> Iterator[tuple[str, ItemPath]]:
    """Gives each name that a `use` declaration brings into scope, with its path."""
    prefixes: list[ItemPath] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in written.split("::") if part)
        if delimiter == "{":
            prefixes.append(path)
        elif written:
            path = path[:-1] if path[-1] in ("self", "*") else path
            yield alias or path[-1], path
        if delimiter == "}":
            prefixes.pop()


@dataclass
class Module:
    file: Path
    # The names that its `use` declarations bring into scope.
    names: dict[str, ItemPath] = field(default_factory=dict)
    # The paths that it uses itself, as opposed to those that it only re-exports.
    used: list[ItemPath] = field(default_factory=list)


def read_module(file: Path) -> Module:
    text = UNIT_TESTS.sub("", COMMENT_OR_LITERAL.sub("", file.read_text(encoding="utf-8")))
    code = USE.sub("", text)
    words = set(re.findall(r"\w+", code))
    module = Module(file, used=[tuple(path.split("::")) for path in PATH.findall(code)])
    for visibility, tree in USE.findall(text):
        for name, path in leaves(tree):
            module.names[name] = path
            if not visibility or name in words:
                module.used.append(path)
    return module


def read_crate(source: Path) -> dict[ItemPath, Module]:
    modules = {}
    for file in sorted(source.rglob("*.rs")):
        parts = file.relative_to(source).with_suffix("").parts
        if "tests" not in parts and parts != ("main",):
            modules[parts[:-1] if parts[-1] in ("lib", "mod") else parts] = read_module(file)
    return modules


def definer(modules: dict[ItemPath, Module], start: ItemPath, path: ItemPath) -> ItemPath | None:
    """Gives the module that defines the item at `path`, or None if it is a module or foreign."""
    here = start
    for position, part in enumerate(path):
        imported = modules[here].names.get(part)
        if part == "crate":
            here = ()
        elif part == "super":
            here = here[:-1]
        elif (*here, part) in modules:
            here = (*here, part)
        elif imported and imported[0] != part:
            return definer(modules, here, imported + path[position + 1 :])
        elif part != "self":
            return here if position > 0 and not imported else None
    return None


def cycles(modules: dict[ItemPath, Module]) -> Iterator[list[Path]]:
    imports: dict[Path, set[Path]] = {}
    for name, module in modules.items():
        definers = {definer(modules, name, path) for path in module.used}
        imports[module.file] = {modules[one].file for one in definers - {name} if one is not None}
    while True:
        try:
            TopologicalSorter({file: sorted(used) for file, used in imports.items()}).prepare()
            return
        except CycleError as error:
            cycle: list[Path] = error.args[1][::-1]
        yield cycle
        for importer, imported in pairwise(cycle):
            imports[importer].discard(imported)


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    crates = [Path(name).resolve() for name in sys.argv[1:]]
    crates = crates or [root, *sorted(file.parent for file in root.glob("*/Cargo.toml"))]
    count = 0
    for crate in crates:
        for cycle in cycles(read_crate(crate / "src")):
            names = " -> ".join(str(file.relative_to(crate / "src")) for file in cycle)
            print(f"{crate.name}: {names}")
            count += 1
    print(f"{count} cycle(s) of imports in {len(crates)} crate(s)")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
