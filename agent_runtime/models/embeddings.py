"""Ranks examples by meaning, with a Vertex AI embedding model."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from ..net.google import GoogleIdentity
from ..startup import quick_start
from .vertex import vertex_origin

if TYPE_CHECKING:
    from google.auth.credentials import Credentials
    from google.cloud.aiplatform_v1.services.prediction_service import PredictionServiceClient

DIMENSIONS = 256
# Past this, a turn goes on with the lexical ranking.
WAIT = 3.0
RETRY_AFTER = 30.0
_TEXT_CHARACTERS = 2_000
# A request takes 20,000 tokens, and a character is seldom more than one.
_BATCH_CHARACTERS, _BATCH_TEXTS = 16_000, 250
_REQUEST_TIMEOUT = 20.0

Vector = Sequence[float]
log = logging.getLogger(__name__)


class VertexRanker:
    def __init__(self, google: GoogleIdentity, location: str, origin: str | None, model: str) -> None:
        self._google, self._location, self._model = google, location, model
        self._origin = (origin or vertex_origin(location)).rstrip("/")
        self._client: PredictionServiceClient | None = None
        self._documents: dict[tuple[str, ...], asyncio.Task[list[Vector] | None]] = {}
        self._resting_until = 0.0

    async def rank(self, query: str, texts: tuple[str, ...], deadline: float) -> list[int] | None:
        """The texts' positions, nearest first. None if Vertex AI fails or is slow."""
        if time.monotonic() < self._resting_until:
            return None
        if texts not in self._documents:
            self._documents[texts] = asyncio.create_task(self._embed(texts, "RETRIEVAL_DOCUMENT"))
        try:
            async with asyncio.timeout(min(WAIT, (deadline - time.monotonic()) / 2)):
                # Shielded, so that a turn that gives up leaves the work for the next.
                if (documents := await asyncio.shield(self._documents[texts])) is None:
                    self._documents.pop(texts, None)
                    return None
                asked = await self._embed([query], "RETRIEVAL_QUERY")
        except TimeoutError:
            log.warning("Embeddings were not ready in time, so examples are ranked by their words.")
            return None
        return await asyncio.to_thread(_nearest, asked[0], documents) if asked else None

    async def _embed(self, texts: Sequence[str], task: str) -> list[Vector] | None:
        try:
            project = await self._google.project()
            model = f"projects/{project}/locations/{self._location}/publishers/google/models/{self._model}"
            if self._client is None:
                self._client = await asyncio.to_thread(_connect, self._origin, await self._google.credentials())
            cut = [text[:_TEXT_CHARACTERS] for text in texts]
            return await asyncio.to_thread(_vectors, self._client, model, cut, task)
        except Exception as error:
            log.warning("Embedding with %s failed, so examples are ranked by their words: %r", self._model, error)
            self._resting_until = time.monotonic() + RETRY_AFTER
            return None


@quick_start()
def _connect(origin: str, credentials: "Credentials") -> "PredictionServiceClient":
    from google.cloud.aiplatform_v1.services.prediction_service import PredictionServiceClient

    return PredictionServiceClient(credentials=credentials, transport="rest", client_options={"api_endpoint": origin})


def _vectors(client: "PredictionServiceClient", model: str, texts: Sequence[str], task: str) -> list[Vector]:
    with ThreadPoolExecutor(8) as pool:
        if "/models/gemini-" in model:
            found = list(pool.map(partial(_embed_content, client, model, task), texts))
        else:
            batches = pool.map(partial(_predict, client, model, task), _batches(texts))
            found = [vector for batch in batches for vector in batch]
    return [_unit(vector) for _, vector in zip(texts, found, strict=True)]


def _embed_content(client: "PredictionServiceClient", model: str, task: str, text: str) -> Vector:
    request = {
        "model": model,
        "content": {"parts": [{"text": text}]},
        "embed_content_config": {"task_type": task, "output_dimensionality": DIMENSIONS},
    }
    return list(client.embed_content(request, timeout=_REQUEST_TIMEOUT).embedding.values)


def _predict(client: "PredictionServiceClient", model: str, task: str, texts: list[str]) -> list[Vector]:
    from google.protobuf.struct_pb2 import Struct, Value  # type: ignore[import-untyped]

    def value(**fields: str | int) -> Value:
        struct = Struct()
        struct.update(fields)
        return Value(struct_value=struct)

    response = client.predict(
        endpoint=model,
        instances=[value(content=text, task_type=task) for text in texts],
        parameters=value(outputDimensionality=DIMENSIONS),
        timeout=_REQUEST_TIMEOUT,
    )
    return [list(prediction["embeddings"]["values"]) for prediction in response.predictions]


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for text in texts:
        if len(batch) == _BATCH_TEXTS or sum(map(len, batch)) + len(text) > _BATCH_CHARACTERS:
            yield batch
            batch = []
        batch.append(text)
    yield batch


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector) or 1
    return tuple(value / length for value in vector)


def _nearest(query: Vector, documents: Sequence[Vector]) -> list[int]:
    """Between unit vectors, distance gives the same order as the cosine."""
    return sorted(range(len(documents)), key=lambda at: math.dist(query, documents[at]))
