"""The tool turn: one request, a model call, one HTTP tool call, a second model call, and the session saved.

The peers import this too, so it needs only the standard library.
"""

MODEL = "gemini-3.8-flash"
QUESTION = "Tell me about pet 7."
REPLY = "Rex is a friendly three-year-old dog and is available today. Would you like to book a visit?"
GOAL = "You are the assistant of a pet shop. Help customers find, buy and look after pets."
STEPS = [
    f"Step {number}: work out what the customer needs, call the matching tool, never invent a pet or an order, "
    "and confirm briefly."
    for number in range(1, 13)
]
INSTRUCTIONS = "\n- ".join([GOAL, *STEPS])

_FIELDS = {
    "pet_id": ("integer", "The pet's id."),
    "order_id": ("integer", "The order's id."),
    "name": ("string", "The pet's name."),
    "species": ("string", "Dog, cat or bird."),
    "age": ("integer", "Age in years."),
    "limit": ("integer", "Page size."),
    "status": ("string", "Order status."),
    "quantity": ("integer", "How many."),
    "address": ("string", "Where to ship."),
    "date": ("string", "ISO date."),
    "reason": ("string", "Why the visit."),
}
# Name: method, path and fields, of which the first is required.
OPERATIONS = {
    "get_pet": ("get", "/pets/{pet_id}", "pet_id"),
    "list_pets": ("get", "/pets", "species limit"),
    "create_pet": ("post", "/pets", "name species age"),
    "update_pet": ("put", "/pets/{pet_id}", "pet_id name species age"),
    "delete_pet": ("delete", "/pets/{pet_id}", "pet_id"),
    "get_order": ("get", "/orders/{order_id}", "order_id"),
    "list_orders": ("get", "/orders", "status limit"),
    "create_order": ("post", "/orders", "pet_id quantity address"),
    "cancel_order": ("delete", "/orders/{order_id}", "order_id"),
    "book_visit": ("post", "/visits", "pet_id date reason"),
}


def description(name):
    return f"{name.replace('_', ' ').capitalize()} in the pet shop's system and return the result."


def input_schema(name):
    fields = OPERATIONS[name][2].split()
    properties = {field: dict(zip(("type", "description"), _FIELDS[field], strict=True)) for field in fields}
    return {"type": "object", "properties": properties, "required": fields[:1]}


def route(api, name, arguments):
    method, path, _ = OPERATIONS[name]
    return method.upper(), api + path.format(**arguments)


def openapi(api):
    paths = {}
    for name, (method, path, _) in OPERATIONS.items():
        parameters, body = [], {}
        for field, schema in input_schema(name)["properties"].items():
            if f"{{{field}}}" in path:
                parameters.append({"name": field, "in": "path", "required": True, "schema": schema})
            elif method == "get":
                parameters.append({"name": field, "in": "query", "schema": schema})
            else:
                body[field] = schema
        operation = {"operationId": name, "description": description(name), "parameters": parameters}
        if body:
            schema = {"type": "object", "properties": body}
            operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
        paths.setdefault(path, {})[method] = operation | {"responses": {"200": {"description": "OK"}}}
    return {"openapi": "3.0.0", "info": {"title": "Pets", "version": "1"}, "servers": [{"url": api}], "paths": paths}


def agent_files(api):
    """The same agent as a Dialogflow export."""
    playbook = {"goal": GOAL, "instruction": {"steps": [{"text": step} for step in STEPS]}, "referencedTools": ["Pets"]}
    return {
        "agent.json": {"startPlaybook": "Shop"},
        "playbooks/Shop/Shop.json": playbook,
        "tools/Pets/Pets.json": {"openApiSpec": {}},
        "tools/Pets/schema.yaml": openapi(api),
    }
