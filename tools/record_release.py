"""Record what a release promises, for tests/test_release.py to hold later versions to.

Usage: PYTHON record_release.py CHECKOUT FOLDER

PYTHON is the release's own, from CHECKOUT/.venv, with the test packages. clang++ must be installed.
FOLDER gets:
  api.cpp.txt      a program that compiles only while every public C++ declaration is still usable
  surface.json     the Python names with their parameters, and the commands with their flags
  examples.tar.gz  the release's examples
"""

import ast
import importlib
import inspect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]


def output_of(*command: object, text: str | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, capture_output=True, text=True, check=True).stdout


def public_headers(checkout: Path) -> list[str]:
    return sorted(
        f"boresight/{listing.parent.name}/{header}"
        for listing in checkout.glob("src/boresight/*/CMakeLists.txt")
        for headers in re.findall(r"\bPUBLIC((?:\s+\w+\.h)+)", listing.read_text())
        for header in headers.split()
    )


def values_of(nodes: list[Node]) -> str:
    return ", ".join(f"std::declval<{node['type']['qualType']}>()" for node in nodes)


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def calls_to(node: Node, callee: str) -> Iterator[str]:
    """A call with every argument, and one with only those that have no default."""
    parameters = children(node, "ParmVarDecl")
    needed = [parameter for parameter in parameters if "init" not in parameter]
    result = node["type"]["qualType"].split("(")[0].strip()
    for given in {len(parameters): parameters, len(needed): needed}.values():
        call = f"decltype({callee}({values_of(given)}))"
        if node["kind"] == "CXXConstructorDecl":
            yield f"static_assert(sizeof({call}) > 0);"
        else:
            yield f"static_assert(std::is_convertible_v<{call}, {result}>);"


def public_members(record: Node) -> Iterator[Node]:
    access = "private" if record["tagUsed"] == "class" else "public"
    for member in record.get("inner", []):
        access = member["access"] if member["kind"] == "AccessSpecDecl" else access
        if access == "public" and not member.get("isImplicit"):
            yield member


def checks_of_record(record: Node, name: str) -> Iterator[str]:
    """They stand in a derived class, where nested names resolve and overriding is tested too."""
    members = [member for member in public_members(record) if not member.get("explicitlyDeleted")]
    facts = record["definitionData"]
    yield f"struct Use{name.replace('::', '')} : {name} {{"
    for member in members:
        kind, own = member["kind"], member.get("name", "")
        if kind == "FieldDecl":
            yield f"static_assert(std::is_same_v<decltype({own}), {member['type']['qualType']}>);"
        elif kind == "CXXConstructorDecl" and not facts.get("isAbstract"):
            yield from calls_to(member, f"new {name}")
        elif kind == "CXXMethodDecl":
            const = "const " if re.search(r"\) const", member["type"]["qualType"]) else ""
            yield from calls_to(member, f"std::declval<{const}{name}&>().{own}")
            if member.get("virtual"):
                yield member["type"]["qualType"].replace("(", f" {own}(", 1) + " override;"
    fields = [member for member in members if member["kind"] == "FieldDecl"]
    if fields and facts.get("isAggregate"):
        named = ", ".join(f".{field['name']} = {values_of([field])}" for field in fields)
        for initializers in (values_of(fields), named):
            yield f"static_assert(sizeof({name}{{{initializers}}}) > 0);"
    yield "};"
    if facts.get("copyCtor", {}).get("simple") and not facts.get("isAbstract"):
        yield f"static_assert(std::is_copy_constructible_v<{name}>);"
    for member in members:
        if member["kind"] in ("CXXRecordDecl", "EnumDecl", "TypeAliasDecl", "VarDecl"):
            yield from checks_of(member, name + "::")


def checks_of(node: Node, scope: str = "") -> Iterator[str]:
    kind, name = node["kind"], scope + node.get("name", "")
    if kind == "NamespaceDecl" and name != "detail":
        yield f"namespace {name} {{"
        for child in node.get("inner", []):
            yield from checks_of(child)
        yield "}"
    elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
        yield from checks_of_record(node, name)
    elif kind == "EnumDecl":
        for value in children(node, "EnumConstantDecl"):
            yield f"static_assert(sizeof({name}::{value['name']}) > 0);"
    elif kind in ("TypeAliasDecl", "VarDecl"):
        yield f"static_assert(sizeof({name}) > 0);"
    elif kind == "FunctionDecl":
        yield from calls_to(node, name)


def cpp_program(checkout: Path) -> str:
    includes = "".join(f"#include <{header}>\n" for header in public_headers(checkout))
    flags = ["-std=c++20", "-fsyntax-only", f"-I{checkout}/src", "-Xclang", "-ast-dump=json"]
    only_ours = ["-Xclang", "-ast-dump-filter=boresight"]
    dump = output_of("clang++", *flags, *only_ours, "-xc++", "-", text=includes)
    namespaces = json.loads("[" + re.sub(r"(?m)^\}\n(?=\{)", "},", dump) + "]")
    lines = [line for node in namespaces for line in checks_of(node) if "detail::" not in line]
    return includes + "\n".join(lines) + "\n"


def parameters_of(function: Any) -> list[list[str]]:
    """For each overload, its parameters as in `a`, `b=`, `*`, `*args` and `**settings`."""
    if hasattr(function, "__nb_signature__"):
        not_python = r"\\=?\d+|numpy\.ndarray\[[^]]*]"  # A default's number, and an array's traits.
        texts = [re.sub(not_python, "0", overload[0]) for overload in function.__nb_signature__]
    else:
        signature = inspect.signature(function)
        plain = [
            p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else 0)
            for p in signature.parameters.values()
        ]
        texts = [f"def f{inspect.Signature(plain)}"]
    overloads = []
    for text in texts:
        definition = ast.parse(text + ": pass").body[0]
        assert isinstance(definition, ast.FunctionDef)
        for node in ast.walk(definition.args):
            if isinstance(node, ast.arg):
                node.annotation = None
        arguments = definition.args
        arguments.defaults = [ast.Name("") for _ in arguments.defaults]
        arguments.kw_defaults = [value and ast.Name("") for value in arguments.kw_defaults]
        overloads.append([word for word in ast.unparse(arguments).split(", ") if word != "/"])
    return overloads


def describe(value: Any) -> list[list[str]] | None:
    """A function's parameters, or None for anything else."""
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    is_function |= hasattr(value, "__nb_signature__") and not inspect.isclass(value)
    return parameters_of(value) if is_function else None


def python_names(package: Path) -> dict[str, list[list[str]] | None]:
    names = {}
    for file in sorted(package.rglob("*.py")):
        parts = file.relative_to(package.parent).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if any(part.startswith("_") for part in parts):
            continue
        module = importlib.import_module(".".join(parts))
        own = [
            name
            for name, value in vars(module).items()
            if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            value, dotted = getattr(module, name), f"{module.__name__}:{name}"
            names[dotted] = describe(value)
            for base in value.__mro__ if inspect.isclass(value) else ():
                for member, raw in vars(base).items() if "boresight" in base.__module__ else ():
                    special = member.endswith("__") and callable(raw) and member != "__new__"
                    if member[0] != "_" or special:
                        names[f"{dotted}.{member}"] = describe(getattr(value, member))
    return names


def commands() -> dict[str, list[str]]:
    """Each command's flags. One that takes a value ends in a space."""

    def help_of(*words: str) -> str:
        return output_of(sys.executable, "-m", "boresight", *words, "--help")

    flag = r"(?m)^ +(?:(-\w), +)?(--[\w-]+)( \S)?"
    return {
        name: [
            spelling + value[:1]
            for *spellings, value in re.findall(flag, help_of(name))
            for spelling in spellings
            if spelling not in ("", "-h", "--help")
        ]
        for name in re.findall(r"(?m)^  (\w+) {2,}", help_of())
    }


def main() -> None:
    checkout, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "api.cpp.txt").write_text(cpp_program(checkout))
    entries = python_names(checkout / "python/boresight") | commands()
    lines = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items()
    )
    (folder / "surface.json").write_text("{\n" + lines + "\n}\n")
    output_of(
        "git", "-C", checkout, "archive", "-o", folder / "examples.tar.gz", "HEAD", "examples"
    )


if __name__ == "__main__":
    main()
