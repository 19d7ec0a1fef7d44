"""Serves a peer's `turn(session, text)` on bare Starlette, with uvloop and httptools."""

import os

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

MODEL_URL, API_URL, PROJECT = (os.environ[name] for name in ("AGENT_MODEL_URL", "API_URL", "GOOGLE_CLOUD_PROJECT"))


def serve(turn):
    async def detect_intent(request):
        body = await request.json()
        reply = await turn(request.path_params["session"], body["queryInput"]["text"]["text"])
        return JSONResponse({"queryResult": {"responseMessages": [{"text": {"text": [reply]}}]}})

    route = Route("/{agent:path}/sessions/{session}:detectIntent", detect_intent, methods=["POST"])
    uvicorn.run(Starlette(routes=[route]), host="127.0.0.1", port=int(os.environ["PORT"]), log_level="error")
