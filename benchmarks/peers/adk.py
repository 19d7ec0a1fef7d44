"""Google's ADK, with its Firestore session service. One shared SSL context saves it building one for each call."""

import ssl

from google import genai
from google.adk.agents import LlmAgent
from google.adk.integrations.firestore.firestore_session_service import FirestoreSessionService
from google.adk.models import Gemini
from google.adk.runners import Runner
from google.adk.tools.openapi_tool import OpenAPIToolset
from google.cloud import firestore
from google.genai import types

from .. import workload
from .serving import API_URL, MODEL_URL, PROJECT, serve

client = genai.Client(vertexai=True, project=PROJECT, location="global", http_options={"base_url": MODEL_URL})
tools = OpenAPIToolset(
    spec_dict=workload.openapi(API_URL), allow_private_network_access=True, ssl_verify=ssl.create_default_context()
)
agent = LlmAgent(
    name="shop", model=Gemini(model=workload.MODEL, client=client), instruction=workload.INSTRUCTIONS, tools=[tools]
)
sessions = FirestoreSessionService(client=firestore.AsyncClient(PROJECT))
runner = Runner(app_name="shop", agent=agent, session_service=sessions, auto_create_session=True)


async def turn(session, text):
    message = types.Content(role="user", parts=[types.Part(text=text)])
    events = [event async for event in runner.run_async(user_id=session, session_id=session, new_message=message)]
    return events[-1].content.parts[0].text


serve(turn)
