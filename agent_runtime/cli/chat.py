"""`agent-runtime chat`."""

from .common import AgentArgument, ModelOption, OverlayOption, ParameterOption, open_workbench, read_parameters


def chat(
    agent: AgentArgument = None,
    parameters: ParameterOption = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
) -> None:
    """Talk to an agent. When it calls a function tool, you type the result. /save keeps the talk as an example."""
    from ..sample.api import running_for
    from .terminal import Terminal

    bench = open_workbench(agent, overlay, model)
    with running_for(bench.agent):
        Terminal(bench, read_parameters(parameters, bench)).run()
