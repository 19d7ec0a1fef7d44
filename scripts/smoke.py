"""`smoke.py URL TEXT`: takes one turn with a deployed function, as this machine's service account."""

import sys
import uuid

import httpx
import tenacity
from google.auth.transport.requests import Request
from google.oauth2.id_token import fetch_id_token


# A new invoker is refused until the grant has spread, which can take minutes.
@tenacity.retry(
    retry=tenacity.retry_if_result(lambda response: response.status_code == 403),
    wait=tenacity.wait_exponential(0.25, max=20),
    stop=tenacity.stop_after_delay(420),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)
def take_turn(url: str, text: str) -> httpx.Response:
    headers = {"Authorization": f"Bearer {fetch_id_token(Request(), url)}"}
    return httpx.post(url, json={"session": f"smoke-{uuid.uuid4()}", "text": text}, headers=headers, timeout=300)


def main(url: str, text: str) -> None:
    response = take_turn(url, text)
    if not response.is_success:
        sys.exit(f"The function answered {response.status_code}: {response.text}")
    if not (messages := response.json()["queryResult"].get("responseMessages")):
        sys.exit("The agent said nothing. Choose a text that it answers.")
    print(f"The agent answered: {messages}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
