"""Pydantic AI. It has no Firestore store, so it gets the cheapest one: one get and one set of one bytes field."""

from functools import cache

import httpx2
from google.cloud import firestore
from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from .. import workload
from .serving import API_URL, MODEL_URL, PROJECT, serve

http = httpx2.AsyncClient(timeout=30)
database = cache(lambda: firestore.AsyncClient(PROJECT))


def tool(name):
    async def call(**arguments):
        return (await http.request(*workload.route(API_URL, name, arguments))).json()

    return Tool.from_schema(call, name, workload.description(name), workload.input_schema(name))


provider = GoogleCloudProvider(project=PROJECT, location="global", base_url=MODEL_URL)
agent = Agent(
    GoogleModel(workload.MODEL, provider=provider),
    instructions=workload.INSTRUCTIONS,
    tools=list(map(tool, workload.OPERATIONS)),
)


async def turn(session, text):
    document = database().document("sessions", session)
    stored = await document.get()
    history = ModelMessagesTypeAdapter.validate_json(stored.get("state")) if stored.exists else None
    result = await agent.run(text, message_history=history)
    await document.set({"state": result.all_messages_json()})
    return result.output


serve(turn)
