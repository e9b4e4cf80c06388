"""Runs in place of `go test`, as a script with the standard library alone. journal.py describes its two files."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_TAKES_VALUE = re.compile(
    r"C|asmflags|bench(time)?|\w*profile\w*|buildmode|compiler|count|cover(mode|pkg)|cpu|exec|fuzz\w*|gc(cgo)?flags"
    r"|installsuffix|ldflags|list|mod(file)?|o|outputdir|overlay|p|parallel|pgo|pkgdir|run|shuffle|skip|tags|timeout"
    r"|toolexec|trace|vet"
)
_PICKS_FILES = re.compile(r"-(tags|mod|modfile|overlay|race)(=|$)")
_STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(r"\s*(=== \w+ |--- (PASS|SKIP))|PASS$")

Json = dict[str, Any]


def split(args: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The flags, each as one word, the packages, and what is meant for the test binary alone."""
    flags: list[str] = []
    packages: list[str] = []
    words = iter(args)
    closed = False  # after a flag that follows the packages, a plain word is the value of a test's own flag
    for word in words:
        if word in ("-args", "--args"):
            return flags, packages, [word, *words]
        if word.startswith("-"):
            name = word.lstrip("-")
            flags.append(f"-{name}={next(words, '')}" if _TAKES_VALUE.fullmatch(name) else f"-{name}")
            closed = bool(packages)
        else:
            (flags if closed else packages).append(word)
    return flags, packages, []


def note(orders: Json, event: str, **fields: object) -> None:
    with open(orders["journal"], "a") as journal:
        print(json.dumps({"event": event, **fields}), file=journal)


def listed(go: str, flags: Sequence[str], patterns: Sequence[str]) -> Iterator[Json]:
    fields = "ImportPath,Dir,Match,ForTest,Deps,DepsErrors,Error,TestGoFiles,XTestGoFiles"
    argv = [go, "list", "-e", "-test", "-deps", f"-json={fields}", *filter(_PICKS_FILES.match, flags), *patterns]
    text = subprocess.run(argv, stdout=subprocess.PIPE, text=True).stdout
    return map(json.loads, re.findall(r"^\{$.*?^\}$", text, re.MULTILINE | re.DOTALL))


def run_tests(orders: Json, argv: Sequence[str], folders: dict[str, str]) -> tuple[int, bool]:
    """Its exit status, and whether something failed that is not tolerated. It prints what `go test` would have."""
    asked = {word.partition("=")[0] for word in argv}
    process = subprocess.Popen(
        [*argv[:2], "-json", *argv[2:]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    assert process.stdout
    said: dict[tuple[str, str], list[str]] = defaultdict(list)  # by package and top-level test, until that has ended
    failed: set[tuple[str, str]] = set()

    def result(package: str, test: str, status: str, lines: Sequence[str], seconds: float = 0) -> None:
        message = "".join(lines) if status == "failed" else ""
        note(orders, "result", file=folders[package], name=test, status=status, seconds=seconds, message=message)
        if status == "failed":
            failed.add((package, test))
            print(message if test and not asked & {"-v", "-json"} else "", end="", flush=True)

    for line in process.stdout:
        event: Json = json.loads(line) if line.startswith('{"') else {"Action": "output", "Output": line}
        package, test, output = event.get("Package", ""), event.get("Test", ""), event.get("Output", "")
        shown = "-v" in asked or not (test or _FRAMING.match(output))
        print(line if "-json" in asked else output if shown else "", end="", flush=True)
        said[package, test.partition("/")[0]] += [output] if output and not _FRAMING.match(output) else []
        status = _STATUSES.get(event["Action"])
        if not status or "/" in test or package not in folders:
            continue
        lines = said.pop((package, test))
        if test:
            result(package, test, status, lines, event.get("Elapsed", 0))
            continue
        for unended in [name for home, name in said if home == package and status == "failed"]:
            result(package, unended, "failed", said.pop((package, unended)))
        if status == "failed" and not any(key[0] == package for key in failed):
            result(package, "", "failed", said["", ""] + lines)  # the compiler's words belong to no package
        elif status == "failed" and "FAIL\n" not in lines:
            continue  # a panic or an exit kept its other tests from running
        note(orders, "finished", file=folders[package])
    return process.wait(), any(f"{folders[package]}::{test}" not in orders["tolerated"] for package, test in failed)


def reached(orders: Json, packages: dict[str, Json], tested: dict[str, str]) -> list[str]:
    """The packages to test, best first."""
    ranks = {folder: rank for rank, folder in enumerate(orders["files"])}
    changed = set(map(os.path.dirname, orders["changed"]))
    chosen = []
    for name in sorted(tested, key=lambda name: ranks.get(tested[name], len(ranks))):
        folder = tested[name]
        if folder not in ranks and (not changed or folder in orders["passed_over"]):
            continue
        binary = packages.get(f"{name}.test", {"Error": True})
        built = {folder, *(packages[used].get("Dir") for used in binary.get("Deps", ()) if used in packages)}
        if folder in orders["certain"] or built & changed or binary.keys() & {"Error", "DepsErrors"}:
            chosen.append(name)
            note(orders, "due", file=folder)
            for file in orders["served"]:
                if file.endswith(".go") and os.path.dirname(file) in built:
                    note(orders, "undone", file=file)
        else:
            note(orders, "unreached", file=folder)
    return chosen


def main(go: str, args: Sequence[str]) -> int:
    orders = json.loads(Path(os.environ.pop("ONTOREF_HOOK_ORDERS")).read_text())
    flags, patterns, for_binary = split(args)
    if any(re.match(r"-(c|list=.*)$", flag) for flag in flags) or any(p.endswith(".go") for p in patterns):
        os.execv(go, [go, "test", *args])
    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
    if flags and flags[0].startswith("-C="):
        os.chdir(flags.pop(0).removeprefix("-C="))
    os.environ["PWD"] = os.getcwd()  # go names folders by it, and the orders have no symbolic link
    note(orders, "attached")
    if orders["served"]:
        overlay = Path(orders["journal"]).with_name("overlay.json")
        overlay.write_text(json.dumps({"Replace": {file: copy or "" for file, copy in orders["served"].items()}}))
        flags.append(f"-overlay={overlay}")
    packages = {package["ImportPath"]: package for package in listed(go, flags, patterns)}
    tested = {
        name: package["Dir"]
        for name, package in packages.items()
        if "Match" in package and "ForTest" not in package and package.keys() & {"TestGoFiles", "XTestGoFiles"}
    }
    if orders["purpose"] == "whole":
        for folder in tested.values():
            note(orders, "due", file=folder)
        status, _ = run_tests(orders, [go, "test", *patterns, *flags, *for_binary], tested)
        note(orders, "ended")
        return status
    if not tested and not orders["served"]:
        note(orders, "problem", message="go found no package with tests")
    flags = [flag for flag in flags if not re.match(r"-(cover|failfast|bench|fuzz)", flag)]
    if orders["purpose"] == "repeat":
        flags += ["-count=1", *([f"-run=^({'|'.join(orders['names'])})$"] if orders["names"] else [])]
    # In waves, since stopping go at a failure would keep the tests that are running from cleaning up.
    waiting, size = iter(reached(orders, packages, tested)), os.cpu_count() or 1
    while wave := list(itertools.islice(waiting, size)):
        status, failed = run_tests(orders, [go, "test", *wave, *flags, *for_binary], tested)
        if status > 1:  # go did not get as far as testing
            return status
        if failed and orders["stop_at_failure"]:
            break
        size *= 4
    note(orders, "ended")
    return 0  # so that whatever follows in the user's command still runs


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
