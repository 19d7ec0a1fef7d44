"""`check` prints the Terraform variables that an agent needs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agents import shop, write_agent
from tests.support.terraform import Terraform

SECRET = "projects/1/secrets/key"
STORE = "projects/1/locations/eu/collections/default_collection/dataStores/faq"
CONNECTION = "projects/p/locations/us-central1/connections/crm"
DIRECTORY = "projects/p/locations/us-east1/namespaces/n/services/s"
ACCOUNT = "orders@p.iam.gserviceaccount.com"
RUN_URL, RUN_SERVICE = (
    "https://beta---my-pets-123.us-east1.run.app/v1",
    "projects/123/locations/us-east1/services/my-pets",
)
API_KEY = {"apiKeyConfig": {"keyName": "key", "secretVersionForApiKey": f"{SECRET}/versions/latest"}}


def agent(url=RUN_URL, spec=None, more=None, **overlay):
    files = shop(url, **overlay)
    files["tools/Pets/Pets.json"]["openApiSpec"] = spec or {}
    files["tools/Unused/Unused.json"] = {"dataStoreSpec": {"dataStoreConnections": [{"dataStore": f"{STORE}-old"}]}}
    for name, document in (more or {}).items():
        files["playbooks/Shop/Shop.json"]["referencedTools"].append(name)
        files |= {f"tools/{name}/{name}.json": document} if document else {}
    return files | {"faq/a.md": "Pets ship in a day."}


def check(folder, files, *options):
    command = [Path(sys.executable).with_name("agent-runtime"), "check", write_agent(folder, files), *options]
    return subprocess.run(command, capture_output=True, text=True).stdout


FAQ = {"FAQ": {"dataStoreSpec": {"dataStoreConnections": [{"dataStore": STORE}]}}}
END_USER = {"oauth2AuthCodeConfig": {"oauthToken": "$session.params.token"}}
CRM = {"Crm": {"connectorSpec": {"name": CONNECTION, "endUserAuthConfig": END_USER}}}
SANDBOX = {"code-interpreter": {"sandbox": "projects/p/locations/us-central1/reasoningEngines/1"}}
CASES = {
    "an ordinary server": (agent("https://pets.example.com"), {}),
    "Cloud Run": (agent(), {"cloud_run_services": [RUN_SERVICE]}),
    "a server variable": (
        agent("https://{host}", tools={"Pets": {"serverVariables": {"host": "my-pets-123.us-east1.run.app"}}}),
        {"cloud_run_services": [RUN_SERVICE]},
    ),
    "an older Cloud Run URL": (
        agent("https://my-pets-abc123-uc.a.run.app"),
        {"cloud_run_services": ["projects/PROJECT/locations/REGION/services/my-pets"]},
    ),
    "functions named by the paths": (
        agent("https://europe-west1-my-shop-1.cloudfunctions.net"),
        {"cloud_run_services": [f"projects/my-shop-1/locations/europe-west1/services/{s}" for s in ("orders", "pets")]},
    ),
    "a key, which replaces the ID token": (agent(spec={"authentication": API_KEY}), {"secrets": [SECRET]}),
    "an overlay over the export": (
        agent(
            spec={"authentication": API_KEY},
            tools={"Pets": {"authentication": {"bearerTokenConfig": {"token": "$env.TOKEN"}}}},
        ),
        {"secret_environment": {"TOKEN": "projects/PROJECT/secrets/SECRET/versions/1"}},
    ),
    "no authentication": (agent(tools={"Pets": {"authentication": "none"}}), {}),
    "impersonation on a private network": (
        agent(
            spec={
                "authentication": {"serviceAccountAuthConfig": {"serviceAccount": ACCOUNT}},
                "serviceDirectoryConfig": {"service": DIRECTORY},
            }
        ),
        {
            "impersonated_accounts": [ACCOUNT],
            "service_directory_services": [DIRECTORY],
            "vpc": {"network": "NETWORK", "subnetwork": "SUBNETWORK"},
        },
    ),
    "local documents in place of a data store": (
        agent("https://pets.example.com", more=FAQ, tools={"FAQ": {"documents": "faq"}}),
        {},
    ),
}


@pytest.mark.parametrize(("files", "needed"), CASES.values(), ids=CASES)
def test_check_names_what_is_needed_and_no_more(tmp_path, files, needed):
    assert json.loads(check(tmp_path, files, "--json"))["terraform"] == needed


@pytest.mark.parametrize(
    ("service", "needed"),
    [
        ({}, {"cloud_run_services": [RUN_SERVICE]}),
        ({"serviceAgentAuth": "NONE"}, {}),
        (
            {"secretVersionsForRequestHeaders": {"Authorization": {"secretVersion": f"{SECRET}/versions/1"}}},
            {"secrets": [SECRET]},
        ),
    ],
)
def test_a_flows_webhook_is_granted_too(tmp_path, service, needed):
    route = {"condition": "true", "triggerFulfillment": {"webhook": "Orders", "tag": "order"}}
    files = {
        "agent.json": {"startFlow": "Main"},
        "flows/Main/Main.json": {"transitionRoutes": [route]},
        "webhooks/Orders.json": {"genericWebService": {"uri": RUN_URL, **service}},
    }
    assert json.loads(check(tmp_path, files, "--json"))["terraform"] == needed


def test_what_check_prints_is_a_variables_file_that_grants_it(tmp_path):
    terraform = Terraform(tmp_path / "checkout")
    overlay = {"tools": SANDBOX | {"Pets": {"secretHeaders": {"x-key": f"{SECRET}/versions/1"}}}}
    files = agent(more=FAQ | CRM | {"code-interpreter": None}, **overlay)
    printed = check(tmp_path, files).partition("capitals.\n")[2].splitlines()[:-1]
    (tmp_path / "agent.tfvars").write_text("\n".join(printed))
    resources = terraform.apply(f"-var-file={tmp_path}/agent.tfvars", agent_path=write_agent(tmp_path, files))
    assert {address.partition('["')[2][:-2] for address in resources if ".tool[" in address} == {
        SECRET,
        RUN_SERVICE,
        "1 roles/discoveryengine.viewer",
        "p roles/connectors.invoker",
        "p roles/connectors.viewer",
        "p roles/integrations.integrationInvoker",
        "shop roles/aiplatform.user",
    }
