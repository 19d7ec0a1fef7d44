"""Short ways to write an agent with flows."""

import json

from .agents import write_agent

FINAL = '$page.params.status = "FINAL"'


def says(*messages, presets=None, **more):
    actions = [{"parameter": name, "value": value} for name, value in (presets or {}).items()]
    return {"messages": list(messages), "setParameterActions": actions, **more}


def route(*messages, to=None, flow=None, playbook=None, intent=None, when=None, event=None, **fulfilment):
    trigger = {"intent": intent, "event": event, "condition": when or (None if intent or event else "true")}
    targets = {"targetPage": to, "targetFlow": flow, "targetPlaybook": playbook}
    return {**trigger, **targets, "triggerFulfillment": says(*messages, **fulfilment)}


def page(*handlers, entry=None, form=(), **more):
    return {
        "entryFulfillment": says(entry) if isinstance(entry, str) else entry,
        "form": {"parameters": list(form)},
        "transitionRoutes": [handler for handler in handlers if not handler["event"]],
        "eventHandlers": [handler for handler in handlers if handler["event"]],
        **more,
    }


def asks(name, entity_type, prompt, *reprompts, **more):
    behaviour = {"initialPromptFulfillment": says(prompt), "repromptEventHandlers": list(reprompts)}
    return {"displayName": name, "entityType": entity_type, "required": True, "fillBehavior": behaviour, **more}


def flow(name, start, **pages):
    return {f"flows/{name}/{name}.json": start} | {f"flows/{name}/pages/{key}.json": it for key, it in pages.items()}


def agent(start, *, intents=(), files=None, **pages):
    """It starts in the flow Main. Each intent's one training phrase is its name."""
    phrases = {f"intents/{name}.json": {"trainingPhrases": [name]} for name in intents}
    return {"agent.json": {"startFlow": "Main"}} | flow("Main", start, **pages) | phrases | (files or {})


def understood(intent="(none)", **parameters):
    """A model's answer about the user's words. It finds each value in the whole message."""

    def answer(request):
        words = request["contents"][-1]["parts"][0]["text"]
        stated = {name: {"words": words, "value": value} for name, value in parameters.items()}
        return json.dumps({"intent": intent, "parameters": stated})

    return answer


def page_of(response):
    return response.result["currentPage"]["displayName"]


def loopback_overlay(parent, real_agent, url):
    """Points every webhook and OpenAPI tool of a real agent at `url`."""
    overlay = {"webhooks": {}, "tools": {}}
    for kind, pattern in (("webhooks", "webhooks/*.json"), ("tools", "tools/*/*.json")):
        for document in (json.loads(file.read_text()) for file in real_agent.glob(pattern)):
            if kind == "webhooks" or "openApiSpec" in document:
                private = {"serviceDirectoryConfig": {"service": ""}}
                overlay[kind][document["displayName"]] = {"url": url, "authentication": "none", **private}
    return write_agent(parent, {"overlay.json": overlay}) / "overlay.json"
