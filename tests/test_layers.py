"""Modules depend one way: each includes only what its CMakeLists.txt declares."""

import graphlib
import re

from support import ROOT

SOURCES = ROOT / "src" / "boresight"
# Released headers that keep their paths, though their code lives in a higher module.
ELSEWHERE = {SOURCES / "loader" / "clip_evaluator.h"}


def test_includes_follow_the_declared_dependencies():
    uses = {}
    for listing in SOURCES.glob("*/CMakeLists.txt"):
        declared = re.search(r"\bUSES((?:\s+[a-z]+\b)*)", listing.read_text())
        uses[listing.parent.name] = set(declared[1].split()) if declared else set()
    del uses["cli"]  # It uses all the others.
    for module in graphlib.TopologicalSorter(uses).static_order():  # Raises on a cycle.
        uses[module] = uses[module].union({module}, *(uses[other] for other in uses[module]))
        for path in (SOURCES / module).rglob("*"):
            if (
                path.suffix in (".h", ".cpp")
                and not path.stem.endswith("_test")
                and path not in ELSEWHERE
            ):
                included = set(re.findall(r'#include "boresight/(\w+)/', path.read_text()))
                assert included <= uses[module], path
