import sqlite3
from urllib.parse import unquote

import pytest

from tests.support.agents import write_agent
from tests.support.discovery import FakeGoogle, google_error
from tests.support.gemini import call
from tools.connector import tool

from .agents import agent_with, problems

CONNECTION = "projects/p/locations/us-central1/connections/crm"
FIELDS = [
    {"name": "Id", "dataType": "INTEGER", "key": True},
    {"name": "Name", "dataType": "VARCHAR", "description": "As on the invoice."},
    {"name": "Total Due", "dataType": "DOUBLE", "nullable": True},
    {"name": "Notes", "dataType": "VARCHAR", "nullable": True},
]
EMAIL = {
    "description": "Sends an email.",
    "inputJsonSchema": {
        "type": ["object"],
        "required": ["to"],
        "properties": {"to": {"type": ["string"], "jdbcType": "VARCHAR"}, "bcc": {"type": ["string", "null"]}},
    },
}
ROWS = [(1, "Ana", 10.0, "private"), (2, "O'Brien", 250.0, "private"), (3, "Chen", None, "private")]
TOKEN = "the-end-users-own-token"
AS_USER = {"endUserAuthConfig": {"oauth2AuthCodeConfig": {"oauthToken": "$session.params.token"}}}


class Crm(FakeGoogle):
    """A connection to a real SQL table, so that conditions mean what they would."""

    def __init__(self):
        super().__init__(["connectors.v1", "connectors.v2", "integrations.v2"], self._answer)
        self.db, self.allows_override = sqlite3.connect(":memory:", check_same_thread=False), True
        self.db.row_factory = lambda cursor, row: dict(
            zip([column[0] for column in cursor.description], row, strict=True)
        )
        self.db.execute("CREATE TABLE Account (Id INTEGER PRIMARY KEY, Name TEXT, [Total Due] REAL, Notes TEXT)")
        self.db.executemany("INSERT INTO Account VALUES (?, ?, ?, ?)", ROWS)

    def rows(self, sql, *values):
        return self.db.execute(sql, values).fetchall()

    @property
    def names(self):
        return [row["Name"] for row in self.rows("SELECT Name FROM Account")]

    @property
    def calls(self):
        return [request for request in self.requests if not request.name.endswith(("entityTypes.get", "actions.get"))]

    def _page(self, where, values, size, token, order="Id"):
        start = int(token or 0)
        rows = self.rows(f"SELECT * FROM Account WHERE {where} ORDER BY [{order}]", *values)
        return rows[start : start + size], {"nextPageToken": str(start + size)} if rows[start + size :] else {}

    def _answer(self, request):
        query = {name: values[0] for name, values in request.query.items()}
        where, values = query.get("conditions", "1"), request.query.get("conditionParameterValues", [])
        assert len(request.query.get("conditionParameterTypes", [])) == len(values)
        if "/entities/" in request.path:
            where, values = "Id = ?", [unquote(request.path.rpartition("/")[2])]
        fields = request.json.get("fields", {}) if request.body else {}
        columns = ", ".join(f"[{name}]" for name in fields)
        marks = ", ".join("?" * len(fields))
        match request.name.split(".")[-2:]:
            case ["connections", "get"]:
                return {"name": CONNECTION, "serviceDirectory": "sd", "authOverrideEnabled": self.allows_override}
            case ["entityTypes", "get"]:
                return {"fields": FIELDS} if request.path.endswith("/Account") else google_error(404, "No such entity")
            case ["actions", "get"]:
                return EMAIL
            case ["actions", "execute"]:
                return {"results": [{"messageId": "m1", "raw": "…"}]}
            case ["integrations", "execute"]:
                return self._integration(request.json)
            case [_, "executeSqlQuery"]:
                sql = request.json["query"]
                rows = self.rows(sql["query"], *(parameter["value"] for parameter in sql["queryParameters"]))
                return {"results": rows[: int(sql["maxRows"])]} if rows else {}
            case [_, "list"]:
                size, order = int(query["pageSize"]), query.get("sortBy", "Id")
                rows, more = self._page(where, values, size, query.get("pageToken"), order)
                return ({"entities": [{"fields": row} for row in rows]} if rows else {}) | more
            case [_, "get"]:
                rows = self.rows(f"SELECT * FROM Account WHERE {where}", *values)
                return {"fields": rows[0]} if rows else google_error(404, "No such row")
            case [_, "create"]:
                sql = f"INSERT INTO Account ({columns}) VALUES ({marks}) RETURNING *"
                return {"fields": self.rows(sql, *fields.values())[0]}
            case [_, "patch" | "updateEntitiesWithConditions" as method]:
                sql = f"UPDATE Account SET ({columns}) = ({marks}) WHERE {where} RETURNING *"
                rows = self.rows(sql, *fields.values(), *values)
                return {"fields": rows[0]} if method == "patch" else {"response": {"count": len(rows)}}
        self.rows(f"DELETE FROM Account WHERE {where}", *values)
        return {}

    def _integration(self, body):
        assert body["dynamicAuthConfig"] == {"oauth2_auth_code_flow.access_token": TOKEN}
        assert (body["connectionName"], body["serviceName"], body.get("filterClause")) == (CONNECTION, "sd", None)
        if body["operation"] != "LIST_ENTITIES":
            return {"connectorOutputPayload": {"Id": 1, "Name": f"seen with {TOKEN}"}}
        rows, more = self._page("1", [], body["pageSize"], body.get("pageToken"))
        return {"connectorOutputPayload": rows} | more


@pytest.fixture
def crm():
    with Crm() as fake:
        yield fake


def agent(url, spec=None, **overlay):
    shown = {"inputFields": ["Name", "Total Due"], "outputFields": ["Id", "Name"]}
    actions = [
        {"entityOperation": {"entityId": "Account", "operation": verb}, **(shown if verb != 5 else {})}
        for verb in ("LIST", "GET", "CREATE", "UPDATE", 5)
    ]
    actions += [
        {"connectionActionId": "SendEmail", "inputFields": ["to"], "outputFields": ["messageId"]},
        {"connectionActionId": "ExecuteCustomQuery"},
    ]
    spec = {"name": CONNECTION, "actions": actions, **(spec or {})}
    return agent_with("CRM", {"connectorSpec": spec}, {"url": url, **overlay})


def where(field, operator, value=None):
    given = {"values": value} if isinstance(value, list) else {} if value is None else {"value": value}
    return {"conditions": [{"field": field, "operator": operator, **given}]}


def names(result):
    return [entity["Name"] for entity in result["output"]["entities"]]


def test_schemas_are_read_once_from_the_connection(serve, use, crm, gemini):
    client = serve(agent(crm.url))
    assert use(client, "get_Account", {"id": 1}) == {"output": {"entity": {"Id": 1, "Name": "Ana"}}}
    fields = gemini.functions["create_Account"]["parametersJsonSchema"]["properties"]["fields"]["properties"]
    assert (list(fields), fields["Name"]) == (
        ["Name", "Total_Due"],
        {"type": "string", "description": "As on the invoice."},
    )
    assert gemini.functions["SendEmail"]["description"] == "Sends an email."
    assert gemini.functions["SendEmail"]["parametersJsonSchema"]["required"] == ["to"]
    assert "HTTP 404: No such row" in use(client, "get_Account", {"id": "a/b?c"})["error"]
    assert crm.calls[-1].target.endswith("/entities/a%2Fb%3Fc")
    assert len(crm.requests) - len(crm.calls) == 2


def test_create_update_and_delete(serve, use, crm):
    client = serve(agent(crm.url))
    assert use(client, "create_Account", {"fields": {"Name": "Dee"}})["output"] == {"entity": {"Id": 4, "Name": "Dee"}}
    use(client, "update_Account", {"id": 4, "fields": {"Name": "Dea"}})
    use(client, "update_Account", {**where("Total Due", ">", 100), "fields": {"Name": "Big"}})
    assert crm.names == ["Ana", "Big", "Chen", "Dea"]
    use(client, "update_Account", {"id": 1, "fields": {"Total_Due": None}})
    assert crm.calls[-1].json == {"fields": {"Total Due": None}}
    use(client, "delete_Account", {"id": "1"})
    use(client, "delete_Account", where("Name", "IN", ["Big", "Dea"]))
    assert crm.names == ["Chen"]


@pytest.mark.parametrize("spec", [{}, AS_USER], ids=["as administrator", "as user"])
def test_lists_by_condition_and_page(serve, use, crm, spec):
    client = serve(agent(crm.url, spec))

    def listed(arguments):
        return use(client, "list_Account", arguments, parameters={"token": TOKEN})

    for condition, expected in [
        (where("Name", "=", "O'Brien"), ["O'Brien"]),
        (where("Name", "=", "x' OR '1'='1"), []),
        (where("Name", "LIKE", "%n_"), ["Ana"]),
        (where("Total Due", ">=", "99"), ["O'Brien"]),
        (where("Total Due", "!=", 10), ["O'Brien"]),
        (where("Total Due", "IS NULL"), ["Chen"]),
        (where("Id", "IN", [1, 3]), ["Ana", "Chen"]),
    ]:
        assert names(listed(condition)) == expected, condition
    assert not any("'" in sent for request in crm.calls for sent in request.query.get("conditions", ()))
    for arguments in ({"pageSize": 2}, {"pageSize": 2, **where("Id", ">", 0)}):
        first = listed(arguments)
        last = listed({**arguments, "pageToken": first["output"]["nextPageToken"]})
        assert (names(first), last["output"]) == (["Ana", "O'Brien"], {"entities": [{"Id": 3, "Name": "Chen"}]})


def test_what_is_refused_is_not_sent(serve, use, crm):
    client = serve(agent(crm.url))
    for function, arguments in [
        ("delete_Account", {}),
        ("delete_Account", {"conditions": [], "id": " "}),
        ("delete_Account", {"id": 1, **where("Name", "=", "Ana")}),
        ("delete_Account", {"id": ".."}),
        ("delete_Account", {"id": "/"}),
        ("delete_Account", where("Name", "=")),
        ("delete_Account", where("Name", "IN", [])),
        ("delete_Account", where("1=1 OR Name", "=", "a")),
        ("update_Account", {"fields": {"Name": "All"}}),
        ("update_Account", {"id": 1, "fields": {}}),
        ("update_Account", {"id": 1, "fields": {"Notes": "not an input field"}}),
        ("list_Account", where("Notes", "=", "private")),
        ("list_Account", {"filterClause": "Id = 1"}),
        ("SendEmail", {"to": "a@example.com", "bcc": "b@example.com"}),
        *(
            ("ExecuteCustomQuery", {"query": query})
            for query in [
                "DELETE FROM Account",
                "delete from Account where 1 = 1",
                "DELETE FROM [where]",
                "DELETE FROM Account -- WHERE Id = 1",
                "UPDATE Account SET Id = (SELECT Id FROM Account WHERE Id = 1)",
                "WITH gone AS (DELETE FROM Account RETURNING Id) SELECT Id FROM gone WHERE Id > 1",
                "SELECT 1; DELETE FROM Account WHERE Id > 0",
                "DROP TABLE Account",
                "SELECT * FROM Account WHERE Name = 'Ana'",
                "SELECT * FROM Account WHERE Name = ?",
            ]
        ),
    ]:
        assert "error" in use(client, function, arguments), arguments
    assert not crm.calls


def test_actions_and_custom_queries(serve, use, crm):
    client = serve(agent(crm.url))
    assert use(client, "SendEmail", {"to": "a@example.com"})["output"] == {"results": [{"messageId": "m1"}]}
    assert crm.calls[0].json == {"parameters": {"to": "a@example.com"}}
    query = {"query": "SELECT Id FROM Account WHERE Name != ? AND Id < ?;", "parameters": ["O'Brien", 9], "maxRows": 1}
    assert use(client, "ExecuteCustomQuery", query)["output"] == {"results": [{"Id": 1}], "moreRows": True}
    delete = {"query": "DELETE FROM Account WHERE [Total Due] IN (SELECT ?)", "parameters": [10]}
    reading = serve(agent(crm.url, actions={"ExecuteCustomQuery": {"effect": "read"}}))
    assert "only reads" in use(reading, "ExecuteCustomQuery", delete)["error"]
    assert use(client, "ExecuteCustomQuery", delete)["output"] == {"results": []}
    assert crm.names == ["O'Brien", "Chen"]


def test_a_busy_connection_is_read_again_but_not_written_again(serve, use, crm):
    client = serve(agent(crm.url))
    use(client, "get_Account", {"id": 1})
    crm.script = [google_error(429)]
    assert names(use(client, "list_Account", {"sortBy": "Name"})) == ["Ana", "Chen", "O'Brien"]
    crm.script = [google_error(429, "Nodes are saturated")]
    assert "Nodes are saturated" in use(client, "create_Account", {"fields": {"Name": "Dee"}})["error"]
    assert len(crm.called("create")) == 1


def test_discovery_backs_off_and_a_call_does_not_wait_for_it(serve, use, crm, gemini, monkeypatch):
    monkeypatch.setattr(tool, "FIRST_PAUSE", 3600)
    client, crm.script = serve(agent(crm.url)), [google_error(500)] * 2
    gemini.will("Hello.", "Hello.")
    assert client.say("Hi.").texts == client.say("Hi.").texts == ["Hello."]
    assert len(crm.requests) == 2
    assert "Notes" in use(client, "create_Account", {"fields": {"Notes": "not an input field"}})["error"]
    assert use(client, "create_Account", {"fields": {"Name": "Dee"}})["output"]


def test_a_broken_action_leaves_the_others(serve, use, crm, gemini):
    actions = [
        {"entityOperation": {"entityId": "Gone", "operation": "LIST"}},
        {"entityOperation": {"entityId": "Account", "operation": "LIST"}, "outputFields": ["name"]},
        {"entityOperation": {"entityId": "Account", "operation": "CREATE"}},
    ]
    client = serve(agent(crm.url, {"actions": actions}))
    assert "No such entity" in use(client, "list_Gone", {})["error"]
    assert "Did you mean 'Name'" in use(client, "list_Account", {})["error"]
    assert "Notes" in str(gemini.functions["create_Account"])


def test_approval_holds_a_write(serve, crm, gemini):
    gemini.will(call("delete_Account", id=1))
    asked = serve(agent(crm.url, actions={"delete_Account": {"approval": True}})).say("Delete.").tool_call
    assert (asked["action"], crm.calls) == ("approve", [])


def test_acts_as_the_end_user(serve, use, crm, gemini):
    client = serve(agent(crm.url, AS_USER))
    for function, arguments, sent in [
        ("get_Account", {"id": 1}, {"operation": "GET_ENTITY", "entity": "Account", "entityId": "1"}),
        ("create_Account", {"fields": {"Name": "D"}}, {"operation": "CREATE_ENTITY", "connectorInputPayload": {"Name": "D"}}),
        ("update_Account", {"id": 2, "fields": {"Name": "D"}}, {"operation": "UPDATE_ENTITY", "entityId": "2"}),
        ("delete_Account", {"id": 3}, {"operation": "DELETE_ENTITY", "entityId": "3"}),
        ("SendEmail", {"to": "a"}, {"operation": "EXECUTE_ACTION", "action": "SendEmail"}),
        ("ExecuteCustomQuery", {"query": "SELECT 1"}, {"operation": "EXECUTE_QUERY", "query": "SELECT 1"}),
    ]:  # fmt: skip
        assert "output" in use(client, function, arguments, parameters={"token": TOKEN})
        assert sent.items() <= crm.requests[-1].json.items()
        assert crm.requests[-1].query["triggerId"] == ["api_trigger/ExecuteConnection"]
        assert TOKEN not in client.last.text + gemini.requests[-1].body.decode()
    assert "error" in use(client, "delete_Account", where("Id", ">", 0))
    assert {request.name.split(".")[-2] for request in crm.calls} == {"connections", "integrations"}


def test_never_falls_back_to_the_administrator(serve, use, crm):
    client = serve(agent(crm.url, AS_USER))
    assert "sign in" in use(client, "list_Account", {})["error"]
    assert not crm.calls
    assert names(use(client, "list_Account", {}, parameters={"token": TOKEN}))
    crm.allows_override = False
    assert "authentication override" in use(client, "list_Account", {})["error"]
    assert len(crm.called("integrations.execute")) == 1
    assert not crm.called("entities.list")


def test_the_token_may_come_from_the_payload(serve, use, crm):
    client = serve(
        agent(crm.url, endUserAuthConfig={"oauth2AuthCodeConfig": {"oauthToken": "$request.payload.user.token"}})
    )
    assert "sign in" in use(client, "get_Account", {"id": 1})["error"]
    result = use(client, "get_Account", {"id": 1}, payload={"user": {"token": TOKEN}})
    assert result["output"]["entity"]["Id"] == 1
    assert TOKEN not in str(result)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "crm"}, "projects/P/locations/L/connections/C"),
        ({"actions": []}, "is empty"),
        ({"actions": [{"connectionActionId": "A"}] * 2}, "twice"),
        ({"actions": [{"connectionActionId": "A", "outputField": ["a"]}]}, "outputField"),
        ({"endUserAuth": {"a": 1}}, "would run as the administrator"),
        ({"endUserAuthConfig": {"oauth2AuthCodeConfig": {}}}, "oauthToken is empty"),
        ({"endUserAuthConfig": {"oauth2JwtBearerConfig": {"issuer": "a"}}}, "JWT bearer"),
    ],
)
def test_check_explains_and_calls_nothing(tmp_path, crm, spec, message):
    assert message in problems(write_agent(tmp_path, agent(crm.url, spec)))
    assert not crm.requests


def test_end_user_auth_beside_the_spec_stops_the_tool(tmp_path, crm):
    files = agent(crm.url)
    files["tools/CRM/CRM.json"] |= AS_USER
    assert "error tools/CRM/CRM.json: endUserAuthConfig belongs inside" in problems(write_agent(tmp_path, files))
