"""A flow as its callers see it."""

from dataclasses import dataclass

from pydantic import ValidationError

from ..names import Source
from ..parameters import Parameter, read_parameters
from ..problems import Report, explain


@dataclass(frozen=True, slots=True)
class Flow:
    id: str
    name: str
    file: str
    description: str = ""
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()


def read_outline(source: Source, report: Report) -> Flow:
    description = str(source.document.get("description") or "")
    inputs = _parameters(source, "inputParameterDefinitions", report)
    outputs = _parameters(source, "outputParameterDefinitions", report)
    return Flow(source.id, source.name, source.file, description, inputs, outputs)


def _parameters(source: Source, key: str, report: Report) -> tuple[Parameter, ...]:
    try:
        return read_parameters(source.document.get(key))
    except (ValidationError, TypeError) as error:
        report.error(f"{key}: {explain(error)}")
        return ()
