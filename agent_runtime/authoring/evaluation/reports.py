"""An evaluation's outcomes, for programs."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree import ElementTree

from ...ports import JsonObject
from .scores import ASPECTS, Outcome

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
NOTHING_TO_SCORE = "It records no tool call, transition or state to compare."


def totals(outcomes: Sequence[Outcome]) -> JsonObject:
    verdicts = [outcome.verdict for outcome in outcomes]
    checks = [check for outcome in outcomes for check in outcome.checks]
    scores = {aspect: [check.passed for check in checks if check.aspect == aspect] for aspect in ASPECTS}
    return {
        **{verdict: verdicts.count(verdict) for verdict in ("passed", "failed", "skipped")},
        "scores": {aspect: {"passed": sum(made), "total": len(made)} for aspect, made in scores.items()},
    }


def as_json(outcome: Outcome) -> JsonObject:
    return {"verdict": outcome.verdict, **asdict(outcome)}


def explanation(outcome: Outcome) -> list[str]:
    """What went wrong, as lines of text."""
    lines = []
    for check in outcome.differences:
        lines += [f"{check.aspect}, {check.where}", f"- {check.expected}", f"+ {check.actual}"]
    return [*lines, outcome.error] if outcome.error else lines


def as_junit(agent: str, outcomes: Sequence[Outcome]) -> bytes:
    counts = totals(outcomes)
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", name=agent, tests=len(outcomes), failures=counts["failed"], errors=0)
    suite.set("skipped", str(counts["skipped"]))
    for outcome in outcomes:
        case = _add(suite, "testcase", classname=outcome.group, name=outcome.name, file=outcome.file)
        case.set("time", f"{outcome.seconds:.3f}")
        if lines := explanation(outcome):
            _add(case, "failure", message=lines[0]).text = _legal("\n".join(lines))
        elif outcome.verdict == "skipped":
            _add(case, "skipped", message=NOTHING_TO_SCORE)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {name: _legal(str(value)) for name, value in attributes.items()})


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
