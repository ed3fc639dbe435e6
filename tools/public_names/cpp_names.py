"""Prints the C++ API, a declaration per line, from Clang's JSON of namespace backtape on stdin."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

_FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
_TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl", "VarTemplateDecl"}
_TYPED = {"FieldDecl", "VarDecl", "TypeAliasDecl"}


def _roots(text: str) -> Iterator[Node]:
    decoder = json.JSONDecoder()
    start = text.find("{")
    while start >= 0:
        node, end = decoder.raw_decode(text, start)
        yield node
        start = text.find("{", end)


def _signature(function: Node) -> str:
    """Its type, and how many of the parameters have defaults."""
    parameters = [child for child in function.get("inner", []) if child["kind"] == "ParmVarDecl"]
    optional = sum("init" in parameter for parameter in parameters)
    return str(function["type"]["qualType"]) + (f", {optional} optional" if optional else "")


def _members(record: Node, scope: str) -> Iterator[str]:
    """Fields are numbered, since initialisers name them in order."""
    access = "private" if record["tagUsed"] == "class" else "public"
    fields = 0
    for member in record.get("inner", []):
        if member["kind"] == "AccessSpecDecl":
            access = member["access"]
        elif access != "private":
            number = f", field {fields}" if member["kind"] == "FieldDecl" else ""
            fields += bool(number)
            yield from (line + number for line in _lines(member, scope))


def _lines(node: Node, scope: str) -> Iterator[str]:
    kind, children = node["kind"], node.get("inner", [])
    name = f"{scope}{node.get('name', '')}"
    if node.get("isImplicit") or node.get("explicitlyDeleted") or "::internal" in name:
        return
    # The definition of a member outside its class.
    if "parentDeclContextId" in node and "previousDecl" in node:
        return
    if kind in {"NamespaceDecl", "EnumDecl"}:
        for child in children:
            yield from _lines(child, name + "::")
    elif kind == "FriendDecl":
        for child in children:
            yield from _lines(child, scope)
    elif kind in _TEMPLATES:
        # Its instantiations follow the pattern.
        yield from _lines(next(c for c in children if c.get("name") == node["name"]), scope)
    elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
        bases = [b["type"]["qualType"] for b in node.get("bases", []) if b["access"] == "public"]
        yield ", a ".join([name, *(base for base in bases if "internal::" not in base)])
        yield from _members(node, name + "::")
    elif kind in _FUNCTIONS:
        yield f"{name}: {_signature(node)}"
    elif kind in _TYPED:
        yield f"{name}: " + re.sub(r"\(lambda at .*\)", "lambda", node["type"]["qualType"])
    elif kind in {"EnumConstantDecl", "ConceptDecl"}:
        yield name


def main() -> None:
    """A member whose signature names an internal type is internal too."""
    roots = [root for root in _roots(sys.stdin.read()) if root.get("name") == "backtape"]
    lines = {line.replace("backtape::", "") for root in roots for line in _lines(root, "")}
    for line in sorted(lines):
        name = line.partition(": ")[0]
        if "internal::" not in line:
            print(line)
        elif "::" not in name:
            print(name)


if __name__ == "__main__":
    main()
