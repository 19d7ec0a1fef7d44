"""The agent's generative settings, which an export holds once for each language."""

from posixpath import basename, splitext

from ..ports import ModelSettings
from .files import AgentFiles
from .problems import Report
from .shapes import LlmModelSettings


def read_model_settings(files: AgentFiles, report: Report) -> dict[str, ModelSettings]:
    by_language = {}
    for file in files.documents(files.subfolder("", "generativeSettings")):
        with report.about(file).catching():
            given = LlmModelSettings.model_validate(files.document(file).get("llmModelSettings") or {})
            by_language[splitext(basename(file))[0].lower()] = given.settings()
    return by_language
