"""LangGraph, with the community's Firestore checkpointer, saving only at the end of a turn."""

import httpx
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_google_genai import ChatGoogleGenerativeAI
from langgraph_checkpoint_firestore import FirestoreSaver

from .. import workload
from .serving import API_URL, MODEL_URL, PROJECT, serve

http = httpx.AsyncClient(timeout=30)


def tool(name):
    async def call(**arguments):
        return (await http.request(*workload.route(API_URL, name, arguments))).json()

    schema = workload.input_schema(name)
    return StructuredTool(name=name, description=workload.description(name), args_schema=schema, coroutine=call)


agent = create_agent(
    ChatGoogleGenerativeAI(model=workload.MODEL, vertexai=True, project=PROJECT, location="global", base_url=MODEL_URL),
    list(map(tool, workload.OPERATIONS)),
    system_prompt=workload.INSTRUCTIONS,
    checkpointer=FirestoreSaver(project_id=PROJECT),
)


async def turn(session, text):
    thread = {"configurable": {"thread_id": session}}
    state = await agent.ainvoke({"messages": [("user", text)]}, thread, durability="exit")
    return str(state["messages"][-1].text)


serve(turn)
