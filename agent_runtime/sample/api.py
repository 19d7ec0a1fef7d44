"""The pet shop's API. Run it alone with `python -m agent_runtime.sample.api [PORT]`."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from ..definition.agent import Agent

BASE_PATH = "/sample-pet-shop"
DEFAULT_PORT = 8081
_PETS = (
    {"id": 1, "name": "Rex", "species": "dog", "price": 250},
    {"id": 2, "name": "Bella", "species": "dog", "price": 300},
    {"id": 3, "name": "Miso", "species": "cat", "price": 120},
    {"id": 4, "name": "Kiwi", "species": "bird", "price": 45},
    {"id": 5, "name": "Clover", "species": "rabbit", "price": 60},
)


class _Order(BaseModel):
    petId: int  # noqa: N815
    customer: str


def pet_shop() -> Starlette:
    for_sale = {pet["id"]: pet for pet in _PETS}

    async def search_pets(request: Request) -> JSONResponse:
        species = request.query_params.get("species")
        return JSONResponse([pet for pet in for_sale.values() if species in (None, pet["species"])])

    async def get_pet(request: Request) -> JSONResponse:
        pet = for_sale.get(request.path_params["id"])
        return JSONResponse(pet) if pet else JSONResponse({"message": "No such pet is for sale."}, 404)

    async def place_order(request: Request) -> JSONResponse:
        try:
            order = _Order.model_validate_json(await request.body())
        except ValidationError:
            return JSONResponse({"message": "An order needs petId and customer."}, 400)
        if (pet := for_sale.pop(order.petId, None)) is None:
            return JSONResponse({"message": "That pet is no longer for sale."}, 409)
        return JSONResponse(
            {"orderId": 1000 + len(_PETS) - len(for_sale), "pet": pet["name"], "total": pet["price"]}, 201
        )

    routes = [
        Route("/pets", search_pets),
        Route("/pets/{id:int}", get_pet),
        Route("/orders", place_order, methods=["POST"]),
    ]
    return Starlette(routes=[Mount(BASE_PATH, routes=routes)])


@contextmanager
def running(port: int) -> Iterator[int]:
    """Serve on a loopback port (0 picks a free one) from a thread."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(pet_shop(), log_level="warning", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def running_for(agent: Agent) -> Iterator[None]:
    """Serve the API while an agent whose overlay points at it runs, unless something serves it already."""
    urls = (urlsplit(str(tool.overlay.extra.get("url", ""))) for tool in agent.tools.values())
    port = next((url.port for url in urls if (url.hostname, url.path) == ("127.0.0.1", BASE_PATH)), None)
    with ExitStack() as stack:
        if port:
            with suppress(OSError):
                stack.enter_context(running(port))
        yield


if __name__ == "__main__":
    uvicorn.run(pet_shop(), host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else DEFAULT_PORT)
