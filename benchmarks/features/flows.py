"""The CPU time that flows take, on a generated agent of each size. The model answers at once, and no store is used.

python -m benchmarks.features.flows
"""

import json
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from agent_runtime.definition.loader import load_agent
from agent_runtime.engine.inputs import SessionName, TextInput, TurnRequest
from agent_runtime.engine.machine import Engine
from agent_runtime.engine.steps import AskModel
from agent_runtime.engine.turn import Turn
from agent_runtime.ports import Completion, JsonObject, Message
from agent_runtime.sessions.results import TurnResult
from agent_runtime.sessions.state import Session

SESSION = SessionName("projects/p/locations/l/agents/a", "s")
ANSWER = Completion(Message("model", '{"intent": "(none)", "parameters": {"item": "item 1"}}'))


def write_agent(root: Path, size: int) -> None:
    """`size` pages in a ring, as many intents of 50 phrases each, all in scope, and 10 times as many entities."""
    routes = [{"intent": f"i{n}", "targetPage": f"p{n}"} for n in range(size)]
    entities = [{"value": f"item {n}", "synonyms": [f"thing {n}"]} for n in range(10 * size)]
    files: dict[str, JsonObject] = {
        "agent.json": {"startFlow": "Main"},
        "flows/Main/Main.json": {"transitionRoutes": routes},
        "entityTypes/item.json": {"entities": entities},
    }
    for n in range(size):
        phrases = [{"parts": [{"text": f"phrase {k} of {n}"}]} for k in range(50)]
        files[f"intents/i{n}/i{n}.json"] = {}
        files[f"intents/i{n}/trainingPhrases/en.json"] = {"trainingPhrases": phrases}
        done = {"messages": ["$sys.func.UPPER($session.params.item)"], "setParameterActions": [{"parameter": "item"}]}
        onward = {"condition": '$page.params.status = "FINAL"', "triggerFulfillment": done}
        files[f"flows/Main/pages/p{n}.json"] = {
            "form": {"parameters": [{"displayName": "item", "entityType": "@item", "required": True}]},
            "transitionRoutes": [{**onward, "targetPage": f"p{(n + 1) % size}"}],
        }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(content))


def turn_ms(engine: Engine, session: Session, text: str) -> float:
    turn = Turn(TurnRequest(SESSION, TextInput(text)), session, TurnResult("id"), datetime.now(UTC), "en")
    started = time.process_time()
    engine.accept(turn)
    while isinstance(engine.next_step(turn), AskModel):
        engine.take_completion(turn, ANSWER)
    return 1000 * (time.process_time() - started)


def main() -> None:
    print("pages and intents | load | first turn | exact phrase | synonym | model (ms of CPU)")
    # Only the first row pays for imports and the grammar.
    for size in (20, 20, 200):
        with tempfile.TemporaryDirectory() as folder:
            write_agent(Path(folder), size)
            started = time.process_time()
            engine, session = Engine(load_agent(Path(folder)), {}), Session()
            figures = [1000 * (time.process_time() - started), turn_ms(engine, session, "phrase 1 of 9")]
        for text in ("phrase 1 of 9", "thing 7", "something else"):
            figures.append(statistics.median(turn_ms(engine, session, text) for _ in range(300)))
        print(size, *(f"{figure:.2f}" for figure in figures), sep=" | ")


if __name__ == "__main__":
    main()
