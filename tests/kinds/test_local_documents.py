import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tests.support.agents import ROOT, shop, write_agent
from tests.support.gemini import call, failure
from tools.datastore import library

from .agents import faq, problems

SHOP = """\
# The shop

## What are your opening hours?
We are open Monday to Saturday, from 9:00 to 18:00.

## Can I return a pet?
Bring the pet back within 14 days for a full refund.

```
# not a heading
```

## Which payment methods do you accept?
You can pay by card or in cash.
"""
PLANS = [
    {"title": "Basic", "text": "Roaming costs extra.", "tier": ["basic"], "price": 5, "from": "2023-05-01", "live": True},
    {"title": "Plus", "text": "Roaming in Europe is free.", "tier": ["plus", "paid"], "price": 12.5, "from": "2024-04-16", "live": True},
    {"title": "Max", "text": "Roaming everywhere is free.", "tier": ['m"x', "paid"], "price": -100, "from": "2025-01-01T10:00:00Z", "live": False},
]  # fmt: skip
PLANS_FILE = {"plans.jsonl": "\n".join(map(json.dumps, PLANS))}
TABLE = 'question,answer,Product Line,price\nIs delivery free?,"Yes, over 20 €; else, no.",Home,12.5\nDo you gift wrap?,"On request.\nAsk us.",Gifts,3\n'


def titles(result):
    return [snippet["title"] for snippet in result["output"]["snippets"]]


def pdf(*pages):
    writer, name = PdfWriter(), NameObject
    font = DictionaryObject({name("/Subtype"): name("/Type1"), name("/BaseFont"): name("/Helvetica")})
    for text in pages:
        page, content = writer.add_blank_page(300, 100), ContentStream(None, writer)
        page[name("/Resources")] = DictionaryObject({name("/Font"): DictionaryObject({name("/F1"): font})})
        content.set_data(f"BT /F1 9 Tf 10 50 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def run_index(agent):
    command = [Path(sys.executable).with_name("agent-runtime"), "index", agent]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("arguments", [{"query": "When do you open?"}, {"requestBody": {"query": "opening times"}}])
def test_answers_with_no_model_call_of_its_own(serve, use, arguments):
    hours = "We are open Monday to Saturday, from 9:00 to 18:00."
    snippet = {"title": "What are your opening hours?", "uri": "shop.md", "text": hours}
    result = use(serve(faq({"shop.md": SHOP})), "FAQ", arguments)
    assert result == {"output": {"answer": hours, "snippets": [snippet]}}


def test_a_misspelt_filter_searches_nothing(serve, use):
    assert "filters" in use(serve(faq(PLANS_FILE)), "FAQ", {"query": "roaming", "filters": "live = true"})["error"]


@pytest.mark.parametrize("query", ["capital of France", "Do you sell gift cards?", "what is it", " ", 'title:" AND (*'])
def test_with_no_answer_the_fallback_is_the_reply(serve, gemini, query):
    gemini.will(call("FAQ", query=query, fallback="Sorry, I *don't* know."))
    assert serve(faq({"shop.md": SHOP})).say("?").texts == ["Sorry, I *don't* know."]


def test_a_weak_match_is_a_snippet_but_no_answer(serve, use):
    result = use(serve(faq({"shop.md": SHOP})), "FAQ", {"query": "Do you sell gift cards?"})
    assert (result["output"]["answer"], titles(result)) == ("", ["Which payment methods do you accept?"])


def test_runs_on_the_client_when_asked(serve, gemini):
    client = serve(faq({"shop.md": SHOP}))
    gemini.will(call("FAQ", query="hours"), "Always.")
    asked = client.say("Hours?", playbookStateOverride={"playbookExecutionMode": "ALWAYS_CLIENT_EXECUTION"}).tool_call
    assert (asked["action"], asked["inputParameters"]) == ("FAQ", {"query": "hours"})
    assert client.answer(asked, {"answer": "24/7"}).texts == ["Always."]
    assert gemini.results == [{"output": {"answer": "24/7"}}]


def test_examples_teach_the_declared_shape(serve, use, gemini):
    used = {
        "tool": "FAQ",
        "action": "FAQ",
        "inputActionParameters": {"requestBody": {"query": "pay", "userMetadata": ""}},
    }
    example = {"actions": [{"userUtterance": {"text": "Go on."}}, {"toolUse": used}]}
    use(serve(faq({"shop.md": SHOP}) | {"playbooks/Help/examples/a.json": example}), "FAQ", {"query": "pay"})
    assert '"query":"pay"' in gemini.system
    assert "requestBody" not in gemini.system


def test_filters(serve, use):
    client = serve(faq(PLANS_FILE))
    for expression, expected in {
        'tier: ANY("basic", "plus")': "Basic Plus",
        'tier: ANY("m\\"x")': "Max",
        'tier: ANY("Basic")': "",
        'NOT tier: ANY("paid")': "Basic",
        '-tier: ANY("paid") OR live = "false"': "Basic Max",
        'tier: ANY("paid") AND (price > 10 OR price < -200)': "Plus",
        "price: IN(*, 12.5e)": "Basic Max",
        "price: IN(5, 12.5)": "Basic",
        "price: IN(5e, 12.5i)": "Plus",
        "price = 5.0": "Basic",
        "price >= -100 AND price <= 5": "Basic Max",
        'from >= "2024-04-16"': "Max Plus",
        'from < "2025-01-01T10:30:00+01:00"': "Basic Plus",
        "live = true": "Basic Plus",
    }.items():
        found = titles(use(client, "FAQ", {"query": "roaming", "filter": expression}))
        assert sorted(found) == expected.split(), expression


def test_an_invalid_filter_is_an_error_and_shows_nothing(serve, use):
    client = serve(faq(PLANS_FILE | {"more.csv": 'text,size\nRoaming,"1,234"'}))
    for expression, message in {
        "tier is basic": "not valid at character 6",
        'tier: ANY("basic"': "not valid",
        'NOT teir: ANY("paid")': "Did you mean 'tier'",
        'price > "cheap"': "takes a number",
        'price > "2024-01-01"': "no document has a date",
        "size > 5": "gives it as '1,234'",
        "NOT " * 900 + "price > 5": "nested",
    }.items():
        assert message in use(client, "FAQ", {"query": "roaming", "filter": expression, "fallback": "No."})["error"]


def test_a_filter_on_one_id_shows_no_other(serve, use):
    ids = ["007", "7", "1.1", "1.10", "9007199254740992", "9007199254740993"]
    table = "title,text,id\n" + "".join(f"{name},Invoice,{name}\n" for name in ids)
    rows = (
        '{"title": "sim", "text": "Invoice", "id": 89014103211118510721}\n{"title": "3", "text": "Invoice", "id": 3.0}'
    )
    client = serve(faq({"a.csv": table, "b.jsonl": rows}))
    for expression, expected in {
        'id = "007"': "007",
        'id = "1.10"': "1.10",
        'id = "9007199254740993"': "9007199254740993",
        "id = 9007199254740993": "9007199254740993",
        'id: ANY("89014103211118510721")': "sim",
        "id: ANY(3)": "3",
    }.items():
        assert titles(use(client, "FAQ", {"query": "invoice", "filter": expression})) == [expected], expression


def test_a_point_among_decimal_commas_is_not_guessed_at(serve, use):
    client = serve(faq({"a.csv": "text;price\nSofa;1.200\nLamp;12,5\n"}))
    assert "gives it as '1.200'" in use(client, "FAQ", {"query": "sofa", "filter": "price < 100"})["error"]


def test_a_request_s_filter_is_never_passed_over(serve, use):
    unnamed = {"displayName": "FAQ", "dataStoreSpec": {"dataStoreConnections": [{"dataStoreType": "UNSTRUCTURED"}]}}
    client = serve(faq(PLANS_FILE) | {"tools/FAQ/FAQ.json": unnamed})
    spec = {"dataStores": ["projects/p/locations/global/dataStores/plans"], "filter": 'tier: ANY("plus")'}
    assert titles(use(client, "FAQ", {"query": "roaming"}, searchConfig={"filterSpecs": [spec]})) == ["Plus"]
    for misspelt in ({"filterSpec": [spec]}, {"filterSpecs": [{"filters": spec["filter"]}]}):
        assert "Not a known key" in use(client, "FAQ", {"query": "roaming"}, searchConfig=misspelt)["error"]


def test_a_negative_boost_buries_however_many_it_matches(serve, use):
    table = "title,text,old\n" + "Old,Roaming.,true\n" * 30 + "New,Roaming is now free in Europe.,false\n"
    config = {"boostSpecs": [{"spec": [{"conditionBoostSpecs": [{"condition": "old = true", "boost": -1}]}]}]}
    assert titles(use(serve(faq({"a.csv": table})), "FAQ", {"query": "roaming"}, searchConfig=config))[0] == "New"


def test_the_requests_search_config_applies(serve, use):
    store = "projects/p/locations/global/collections/default_collection/dataStores/"
    other = {"displayName": "Other", "dataStoreSpec": {"dataStoreConnections": [{"dataStore": f"{store}other"}]}}
    client = serve(faq(PLANS_FILE) | {"tools/Other/Other.json": other})

    def found(config, **arguments):
        return titles(use(client, "FAQ", {"query": "roaming", **arguments}, searchConfig=config))

    def paid(name):
        return {"filterSpecs": [{"dataStores": [store + name], "filter": 'tier: ANY("paid")'}]}

    def boosted(tier, boost):
        return {
            "boostSpecs": [{"spec": [{"conditionBoostSpecs": [{"condition": f'tier: ANY("{tier}")', "boost": boost}]}]}]
        }

    assert found(paid("FAQ"), filter="price > 0 OR live = true") == ["Plus"]
    assert len(found(paid("some-store"))) == 2
    assert len(found(paid("other"))) == 3
    assert found(boosted("plus", 0.5))[0] == "Plus"
    assert found(boosted("basic", -1))[-1] == "Basic"
    assert "searchConfig" in use(client, "FAQ", {"query": "roaming"}, searchConfig={"filterSpecs": "x"})["error"]


def test_facts_about_the_user_rank_passages_and_reach_the_model(serve, use):
    arguments = {"query": "roaming", "userMetadata": {"plan": "Basic", "age": 30}}
    result = use(serve(faq(PLANS_FILE)), "FAQ", arguments, endUserMetadata={"plan": "Max"})
    assert result["output"]["answer"] == "Roaming everywhere is free."
    assert result["output"]["userMetadata"] == {"plan": "Max", "age": 30}


def test_summarize_asks_the_model_and_survives_its_failure(serve, use):
    client = serve(faq({"shop.md": SHOP}, summarize=True))
    assert use(client, "FAQ", {"query": "pay"}, '{"answer": "Card or cash."}')["output"]["answer"] == "Card or cash."
    assert use(client, "FAQ", {"query": "pay"}, failure(400))["output"]["answer"] == "You can pay by card or in cash."


def test_every_format(serve, use):
    page = """<meta charset=windows-1252><title>Help</title><meta name=lang content=en><link rel=canonical href=https://example.com/h>
        <nav>Parking</nav><script>parking()</script><h2>Par<b>king</b></h2><p>Behind the
        caf\xe9 &amp; bank.</p><p>Free.</p><h2>Other</h2>Text."""
    described = {
        "id": "1",
        "structData": {"title": "Manual", "lang": "de"},
        "content": {"uri": "gs://bucket/docs/m.pdf"},
    }
    documents = {
        "sub/Page.HTML": page.encode("cp1252"),
        "notes.txt": "Filler words here.\n\n" * 200 + "The wifi password is on the receipt.",
        "guide.md": "---\ntitle: Guide\nurl: https://example.com/g\nlang: fr\n---\nLockers need a coin.",
        "a.pdf": pdf("Cover", "The warranty lasts two years."),
        "m.pdf": pdf("Hold the reset button."),
        "metadata.jsonl": json.dumps(described),
        "stock.tsv": "name\tcolour\nKettle\tred\n",
        "list.json": [{"question": "Dogs allowed?", "answer": "On a lead."}],
    }
    client = serve(faq(documents))
    for query, condition, (title, uri, text) in [
        ("parking", 'lang: ANY("en")', ("Parking", "https://example.com/h", "Behind the café & bank.\n\nFree.")),
        ("wifi", "", ("notes", "notes.txt", "The wifi password is on the receipt.")),
        ("locker", 'lang: ANY("fr")', ("Guide", "https://example.com/g", "Lockers need a coin.")),
        ("warranty", "", ("a", "a.pdf#page=2", "The warranty lasts two years.")),
        ("reset", "", ("Manual", "gs://bucket/docs/m.pdf", "Hold the reset button.")),
        ("reset", 'lang: ANY("de")', ("Manual", "gs://bucket/docs/m.pdf", "Hold the reset button.")),
        ("red kettle", "", ("Kettle", "stock.tsv", "name: Kettle\ncolour: red")),
        ("dog", "", ("Dogs allowed?", "list.json", "On a lead.")),
    ]:
        [snippet] = use(client, "FAQ", {"query": query, "filter": condition})["output"]["snippets"]
        assert (snippet["title"], snippet["uri"]) == (title, uri)
        assert snippet["text"].endswith(text)
        assert len(snippet["text"]) < 1300


def test_headings_are_searched_even_with_no_text_of_their_own(serve, use):
    documents = {
        "pets.html": "<h1>Pets</h1><h2>Dogs</h2><h3>Price</h3><p>Ten.</p><h2>Cats</h2><h3>Price</h3><p>Five.</p>",
        "shop.md": "## Can I pay by card?\n## Do you take cash?\nBoth.\n## Call us on 555 0100",
    }
    client = serve(faq(documents))
    for query, answer in {
        "price of cats": "Five.",
        "price of dogs": "Ten.",
        "pay by card": "Can I pay by card?\n\nBoth.",
        "call": "Call us on 555 0100",
    }.items():
        assert use(client, "FAQ", {"query": query})["output"]["answer"] == answer


def test_a_page_is_read_as_a_browser_shows_it(serve, use):
    page = """<meta name=audience content=internal><meta name=audience content=staff><svg><title>icon</title></svg>
        <main>Lockers</main><aside>need</aside><figure>a</figure><address>coin &#xe001;</address><hr><button>Go</button>"""
    result = use(serve(faq({"p.html": page})), "FAQ", {"query": "locker", "filter": 'audience: ANY("internal")'})
    assert titles(result) == ["p"]
    assert result["output"]["answer"].split() == ["Lockers", "need", "a", "coin", "\ue001", "Go"]


def test_markdown_s_comments_and_embedded_images_are_not_quoted(serve, use):
    image = f"[logo]: <data:image/png;base64,{'ABCD' * 2000}>"
    text = f"---\nlang: en\n...\n# Parking\nIt is free.\n\n<!--\nIt was 5 €.\n\n# Old\n-->\n\n{image}\n"
    result = use(serve(faq({"a.md": text})), "FAQ", {"query": "parking", "filter": 'lang: ANY("en")'})
    assert [snippet["text"].split() for snippet in result["output"]["snippets"]] == [
        ["It", "is", "free.", "[logo]:", "<>"]
    ]


def test_a_list_inside_a_json_object_is_read_item_by_item(serve, use):
    memo = {"title": "Memo", "text": "Roaming codes.", "readers": [{"group": "staff"}]}
    client = serve(faq({"plans.json": {"title": "Tariffs", "region": "EU", "plans": PLANS}, "memo.json": memo}))
    assert titles(use(client, "FAQ", {"query": "roaming", "filter": 'readers.group: ANY("staff")'})) == ["Memo"]
    result = use(client, "FAQ", {"query": "roaming", "filter": 'region: ANY("EU") AND tier: ANY("plus")'})
    assert (titles(result), result["output"]["answer"]) == (["Plus"], "Roaming in Europe is free.")


def test_documents_are_not_served_without_the_fields_that_hide_them(serve, use, tmp_path):
    row = json.dumps({"structData": {"tier": "staff"}, "content": {"uri": "gs://b/staff.txt"}})
    agent = write_agent(tmp_path, faq(PLANS_FILE | {"staff.txt": "Roaming codes.", "fields.jsonl": f"{row}\n{{oops"}))
    result = use(serve(agent), "FAQ", {"query": "roaming", "filter": 'NOT tier: ANY("staff")'})
    assert "fields.jsonl gives other documents their fields" in result["error"]
    assert "Line 2 is not JSON" in problems(agent)


SEMICOLONS = 'Question;ANSWER;Product Line;price\nIs delivery free?;"Yes, over 20 €; else, no.";Home;12,5\nDo you gift wrap?;"On request.\nAsk us.";Gifts;3\n'


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace("\n", "\r"),
        TABLE.encode("utf-16"),
        f"Our FAQ,,,\nUpdated in May\n\n{TABLE},,,\n\n",
        TABLE.replace("12.5\n", "12.5,,\n,,,\n\n"),
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS};;;\n",
        TABLE.replace("Is delivery free?", 'Is delivery of a 55" TV free?'),
    ],
    ids=["plain", "bom-crlf", "cr", "utf-16", "title-rows", "empty-rows", "semicolons", "sep-line", "inches"],
)
def test_tables_as_people_save_them(serve, use, content):
    client = serve(faq({"faq.csv": content}))
    result = use(client, "FAQ", {"query": "delivery", "filter": 'product_line: ANY("Home") AND price = 12.5'})
    assert result["output"]["answer"] == "Yes, over 20 €; else, no."
    assert use(client, "FAQ", {"query": "gift wrapping"})["output"]["answer"] == "On request.\nAsk us."


def test_a_table_with_the_unnamed_index_that_pandas_writes(serve, use):
    client = serve(faq({"faq.csv": ",question,answer\n0,Dogs?,Yes.\n1,Cats?,No.\n2,Fish?,Some.\n"}))
    assert use(client, "FAQ", {"query": "dogs"})["output"]["answer"] == "Yes."


@pytest.mark.parametrize(
    ("language", "query", "text"),
    [
        ("ja", "営業時間を教えて", "営業時間は9時から18時までです。"),
        ("pt-br", "qual é o horario?", "Os horários são das 9 às 18."),
        ("pt", "devolução", "Aceitamos devoluções."),
        ("pt", "devolucoes", "Aceitamos devoluções."),
        ("fr", "fermé", "La boutique est fermée."),
        ("tr", "istanbul", "İstanbul mağazası."),
        ("en", "営業時間を教えて", "営業時間は9時から18時までです。"),
        ("en", "iPhone", "iPhoneの設定"),
        ("he", "משלוח", "המשלוחים יוצאים בכל יום."),
        ("hi", "दुकान समय", "दुकान का समय नौ बजे है।"),
    ],
)
def test_other_languages(serve, use, language, query, text):
    client = serve(faq({"a.txt": text, "b.txt": "Something else."}, language))
    assert use(client, "FAQ", {"query": query})["output"]["answer"] == text


def test_check_names_each_document_that_is_left_out(serve, use, tmp_path):
    broken = {
        "latin.csv": "q,a\ncafé,x".encode("cp1252"),
        "headless.csv": "Is it free?,It is free on Sundays and holidays.\nAnd Mondays?,No.",
        "ragged.csv": "q,a\nb,c\nd,e\nf,g,h",
        "quote.csv": 'q,a\nb,"c\nd,e\nf,g',
        "merged.csv": 'q,a,for\nb,"c,staff\nd,"e",all\nf,g,all',
        "map.json": {f"Question {number}?": "Yes." for number in range(1001)},
        "raw.jsonl": '{"content": {"mimeType": "text/plain", "rawBytes": "aGk="}}',
        "rows.jsonl": '{"text": "a"}\n{oops',
        "bad.pdf": "not a PDF",
        "scan.pdf": pdf(""),
        "mixed.pdf": pdf("Cover", "", ""),
        "lost.jsonl": '{"content": {"uri": "gs://b/gone.pdf"}}',
        "letter.docx": "x",
    }
    agent = write_agent(tmp_path, faq({"shop.md": SHOP, "logo.png": "x", **broken}))
    said = problems(agent)
    for expected in [
        "error faq/latin.csv: The file is not UTF-8",
        "error faq/headless.csv: 'It is free on Sundays and holidays.' is no name for a column",
        "error faq/ragged.csv: Line 4 has more cells",
        "error faq/quote.csv: A quote that opens on line 2",
        "error faq/merged.csv: A quote that opens on line 2",
        "error faq/map.json: One object holds over 1,000 values",
        "error faq/raw.jsonl: content.rawBytes is not read",
        "error faq/rows.jsonl: Line 2 is not JSON",
        "error faq/bad.pdf: The PDF cannot be read",
        "warning faq/scan.pdf: The file holds no text",
        "warning faq/mixed.pdf: 2 of its parts hold no text to search, first mixed.pdf#page=2",
        "error faq/lost.jsonl: gs://b/gone.pdf is not among",
        "warning faq/letter.docx: It is not searched",
    ]:
        assert expected in said
    assert "logo" not in said
    assert use(serve(agent), "FAQ", {"query": "pay"})["output"]["answer"]


def test_check_names_a_folder_or_a_file_name_that_cannot_be_read(serve, use, tmp_path):
    agent = write_agent(tmp_path, faq({"shop.md": SHOP}))
    (agent / "faq/loop").symlink_to(".")
    (agent / "faq/outside").symlink_to(tmp_path)
    (agent / os.fsdecode(b"faq/caf\xe9.txt")).write_text("Coffee.")
    said = problems(agent)
    for expected in ("faq/loop/: It is a link", "faq/outside leads outside", "faq/caf?.txt: Its name is not UTF-8"):
        assert expected in said
    assert len(titles(use(serve(agent), "FAQ", {"query": "pay"}))) == 1


def test_check_names_a_folder_that_it_may_not_list(tmp_path, monkeypatch):
    agent, listing = write_agent(tmp_path, faq({"shop.md": SHOP, "locked/a.md": "A."})), os.scandir

    # Permissions do not stop root, whom tests may run as.
    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return listing(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "error faq/locked/: faq/locked cannot be read: Permission denied" in problems(agent)


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"documents": "./nowhere"}, "does not exist"),
        ({"documents": "../faq"}, "under the overlay's folder"),
        ({"url": "http://127.0.0.1:1"}, "replaces Vertex AI Search"),
        ({"sumarize": True}, "sumarize"),
    ],
)
def test_check_explains_a_wrong_overlay(tmp_path, overlay, message):
    assert message in problems(write_agent(tmp_path, faq({"shop.md": SHOP}, **overlay)))


@pytest.mark.parametrize("packing", ["folder", "zipped after", "zipped before"])
def test_a_saved_index_travels_with_the_agent(serve, use, tmp_path, monkeypatch, packing):
    (built := tmp_path / "built").mkdir()
    agent = write_agent(built, faq({"shop.md": SHOP}))
    if packing == "zipped before":
        agent = Path(shutil.make_archive(built / "agent", "zip", agent))
    assert run_index(agent).returncode == 0
    deployed = built.rename(tmp_path / "deployed") / agent.name
    if packing == "zipped after":
        deployed = Path(shutil.make_archive(tmp_path / "agent", "zip", deployed))
    before = sorted((tmp_path / "deployed").rglob("*"))
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr(library, "write_index", lambda *_: pytest.fail("indexed again"))
    assert "card" in use(serve(deployed), "FAQ", {"query": "pay"})["output"]["answer"]
    assert sorted((tmp_path / "deployed").rglob("*")) == before


def test_an_index_is_kept_between_starts_and_never_stale(serve, use, tmp_path, monkeypatch):
    agent = write_agent(tmp_path, faq({"shop.md": SHOP}))
    run_index(agent)
    (agent / "faq/shop.md").write_text(SHOP.replace("card", "coin"))
    assert "coin" in use(serve(agent), "FAQ", {"query": "pay"})["output"]["answer"]
    assert "The saved index is out of date" in problems(agent)
    monkeypatch.setattr(library, "write_index", lambda *_: pytest.fail("indexed again"))
    assert "coin" in use(serve(agent), "FAQ", {"query": "pay"})["output"]["answer"]
    run_index(agent)
    assert len(list(agent.glob(".search-index/*/*"))) == 1
    assert "out of date" not in problems(agent)


def test_a_damaged_index_is_built_again(serve, use, tmp_path):
    run_index(agent := write_agent(tmp_path, faq({"shop.md": SHOP})))
    shutil.rmtree(tmp_path / "cache")
    next(agent.rglob("*.store")).unlink()
    assert "card" in use(serve(agent), "FAQ", {"query": "pay"})["output"]["answer"]


def test_searches_where_there_is_no_cache_to_write(serve, use, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file, so that no folder can be made")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert use(serve(faq({"shop.md": SHOP})), "FAQ", {"query": "pay"})["output"]["answer"]


@pytest.mark.parametrize("files", [shop("http://127.0.0.1:1"), faq({"shop.md": SHOP})], ids=["none", "unused so far"])
def test_starting_imports_none_of_their_libraries(tmp_path, files):
    program = "import sys, main; print(*sys.modules)"
    environment = {
        "AGENT_PATH": str(write_agent(tmp_path, files)),
        "AGENT_MODEL": "vertex",
        "AGENT_STORE": f"sqlite:{tmp_path}/db",
    }
    started = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    loaded = set(started.stdout.split())
    assert "main" in loaded
    assert not loaded & {"tantivy", "lark", "pypdf", "selectolax", "pydantic_monty", "pygal", "agentplatform"}
