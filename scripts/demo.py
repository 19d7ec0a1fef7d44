"""`make demo`: talks to the real function over HTTP, with the embedded model. Only the user's side is scripted."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from rich.console import Console

from agent_runtime.sample import AGENT_PATH, api

ROOT = Path(__file__).parent.parent
SESSION = "/v3beta1/projects/demo/locations/global/agents/pet-shop/sessions/demo"
USER_LINES = ("Do you have any dogs?", "Can you deliver to me?")
DEVICE_LOCATION = {"city": "Lisbon"}

console = Console(markup=False, highlight=False, soft_wrap=True)


@contextmanager
def function(folder: Path, shop_port: int) -> Iterator[httpx.Client]:
    overlay = shutil.copytree(AGENT_PATH, folder / "agent") / "runtime.yaml"
    overlay.write_text(overlay.read_text().replace(f":{api.DEFAULT_PORT}/", f":{shop_port}/"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_")}
    settings = {"AGENT_PATH": str(folder / "agent"), "AGENT_MODEL": "local", "AGENT_STORE": f"sqlite:{folder}/demo.db"}
    command = [sys.executable, "-m", "functions_framework", "--asgi", "--target", "handle_request"]
    server = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        cwd=ROOT,
        env=inherited | settings,
        stdout=subprocess.DEVNULL,
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client:
            while server.poll() is None:
                try:
                    client.get("/")
                    break
                except httpx.ConnectError:
                    time.sleep(0.2)
            else:
                sys.exit("The function did not start.")
            yield client
    finally:
        server.terminate()
        server.wait()


def detect_intent(client: httpx.Client, query_input: dict[str, Any], seen: list[str]) -> None:
    """Take one turn and show it. If the session pauses, answer as a client's device would."""
    with console.status("The embedded model is thinking"):
        response = client.post(f"{SESSION}:detectIntent", json={"queryInput": {"languageCode": "en", **query_input}})
    if response.is_error:
        sys.exit(f"The function answered {response.status_code}: {response.text}")
    result = response.json()["queryResult"]
    for action in result["generativeInfo"]["actionTracingInfo"]["actions"]:
        if (use := action.get("toolUse")) and use["displayName"] == "Pets":
            given, answer = json.dumps(use["inputActionParameters"]), use["outputActionParameters"]
            console.print(f"  OpenAPI call: {use['action']}({given}) -> {json.dumps(answer)}", style="dim")
            seen.append("an OpenAPI call" if "error" not in answer else "a failed call")
    for message in result["responseMessages"]:
        if "text" in message:
            console.print(f"agent> {message['text']['text'][0]}", style="cyan")
            if "toolCallResult" in query_input:
                seen.append("a resume")
        elif (call := message.get("toolCall")) and seen.count("a pause") < 3:
            console.print(f"  Paused for the client's function {call['action']}", style="yellow")
            console.print(f"  Resuming with toolCallResult {json.dumps(DEVICE_LOCATION)}", style="yellow")
            seen.append("a pause")
            answer = {"tool": call["tool"], "action": call["action"], "outputParameters": DEVICE_LOCATION}
            detect_intent(client, {"toolCallResult": answer}, seen)


def main() -> None:
    seen: list[str] = []
    with tempfile.TemporaryDirectory() as folder, api.running(0) as port, function(Path(folder), port) as client:
        for line in USER_LINES:
            console.print(f"user> {line}", style="bold")
            detect_intent(client, {"text": {"text": line}}, seen)
    if missing := [event for event in ("an OpenAPI call", "a pause", "a resume") if event not in seen]:
        sys.exit(f"The conversation lacked {' and '.join(missing)}.")
    console.print("The agent made an OpenAPI call, paused for the client's tool, and resumed.", style="green")


if __name__ == "__main__":
    main()
