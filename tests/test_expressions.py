"""Conditions, references and system functions."""

import json
import operator
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_runtime.engine.expressions import BadExpression, Scope, condition, holds, render, target
from agent_runtime.engine.expressions.functions import FUNCTIONS
from agent_runtime.engine.inputs import SessionName, TextInput, TurnRequest
from agent_runtime.engine.turn import Turn
from agent_runtime.sessions.results import TurnResult
from agent_runtime.sessions.state import Session
from tests.support.clients import AGENT

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
PARAMETERS = {
    "Name": "Ada Lovelace",
    "zip": "007",
    "n": 10,
    "empty": "",
    "flag": True,
    "a.b-c": 1,
    "cart": {"items": [{"id": 1, "tag": "x"}, {"id": 2}]},
    "list": ["a", "b"],
    "day": {"year": 2027, "month": 1, "day": 31},
    "price": {"amount": 5, "currency": "USD"},
}


def scope(parameters=PARAMETERS):
    request = TurnRequest(
        SessionName(AGENT, "s1"), TextInput("hi"), "en-GB", {"x": 1}, parameter_scope="own", payload={"k": "v"}
    )
    now = datetime(2027, 1, 31, 14, 5, tzinfo=ZoneInfo("Europe/Paris"))
    return Scope(Turn(request, Session(parameters=dict(parameters)), TurnResult("id"), now, "en"))


def spelt(text):
    return text.replace("@", "$session.params.").replace("#", "$sys.func.")


@pytest.mark.parametrize(
    "text",
    [
        "True",
        '@name = "Ada Lovelace"',
        "@name:Love",
        "@zip = 007 AND @zip != 7",
        '@n > "9" AND @n = 10.0 AND @n != ten',
        '@zip < "1"',
        '@unset = null AND @empty != null AND @empty = "" AND @unset != ""',
        "NOT @unset > 0 AND NOT @unset < 0",
        '@flag AND @flag = "true" AND @flag != 1',
        "@a.b-c = 1 AND @cart.items[1].id = 2 AND @cart.items[2].id = null",
        "@list : a AND @list = [a, b]",
        "(@n = 1 OR @n = 10) AND NOT (@n = 1)",
        '@day < #NOW() AND @day > "2026-12-01"',
        "$own.params.x = 1 AND $other.params.x = null AND $request.payload.k = v AND $request.project-id = p",
    ],
)
def test_conditions_that_hold(text):
    assert holds(condition(spelt(text)), scope())
    assert not holds(condition(spelt(f"NOT ({text})")), scope())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("@name owes $5.50, or @price, by @day.@unset", "Ada Lovelace owes $5.50, or 5 USD, by 2027-01-31."),
        ("@nameさん (@list) @n-", "Ada Lovelaceさん (a, b) 10-"),
        ("#ADD(0.1, 0.2, #MINUS(@n, 1))", 9.3),
        ('#MULTIPLY(2, "2.5")', 5),
        ("#DIVIDE(10, 3) #DIVIDE(10, 3, 1) #ROUND(2.5) #ROUND(1.005, 2)", "3.333 3.3 3 1.01"),
        ("#DIVIDE(1, 0)", None),
        ('#CONCATENATE("a)", @n, "\\"@zip")', 'a)10"007'),
        ('#SUBSTITUTE(@name, "(\\w+) (\\w+)", "$2, $1")', "Lovelace, Ada"),
        ('#SPLIT("a.b", ".")', ["a", "b"]),
        ('#JOIN(", ", [a, b, c], " and ")', "a, b and c"),
        ("#UPPER(a)#LOWER(B) #LEN(@name) #MID(@name, 5, 4) #URL_ENCODE('a&b c')", "Ab 12 Love a%26b+c"),
        ("#UNIQUE(#REMOVE(#APPEND(@unset, @list, a, 1), [b]))", ["a", 1]),
        ("#COUNT(@list) #GET(@list, 1) #CONTAIN(@list, z) #MATCH(@list, b) #MATCH(@list, z)", "2 b false 1 -1"),
        ("#GET_FIELD(#IDENTITY(@price), amount)", 5),
        ('#FILTER("@cart", "$.items[?(@.tag)].id")', [1]),
        ('#IF("@n > 9 AND @name != N/A", big, #DIVIDE(1, 0))', "big"),
        ('#FORMAT_DATE(#NOW(), "EEEE d MMMM yyyy, HH:mm", fr)', "dimanche 31 janvier 2027, 14:05"),
        ('#FORMAT_DATE("2027-01-01T23:30:00Z", "MM/dd HH:mm")', "01/02 00:30"),
        ("#ADD_DATE(@day, 1, MONTHS).", "2027-02-28 00:00:00."),
        ('#IS_DATE("2027-02-30", uuuu-MM-dd) #IS_DATE("3 mars 2027", "d MMMM yyyy", fr)', "false true"),
        ('#IS_PAST_DATE(@day) #IS_FUTURE_DATE(@day) #IS_PAST_DATE("2027-01-31T14:00")', "false false true"),
        ("#TO_TEXT(#TO_NUMBER(@zip))", "7"),
        ("""#TO_OBJECT('{"a": [1.0]}')""", {"a": [1]}),
        ('#TO_PHONE_NUMBER("650-206-5555", US)', {"country-code": "1", "area-code": "650", "number": "2065555"}),
        ('#IS_PHONE_NUMBER("123") #IS_CREDIT_CARD_NUMBER("4111 1111 1111 1111")', "false true"),
        ("#IS_CREDIT_CARD_NUMBER(4111111111111112)", False),
    ],
)
def test_values(text, value):
    assert render(spelt(text).replace("$session.params..tag", "@.tag"), scope()) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@a = 1 AND @b = 2 OR @c = 3", "needs parentheses"),
        ("@a = two words", "quote text that has spaces"),
        ("(@a = 1", "ends too early"),
        ("$sesion.a = 1", "does not parse"),
        ("#UPER(a) = A", "Did you mean 'UPPER'"),
        ("#MID(a) = A", "does not take 1 arguments"),
        ('#IF("@a ==", 1, 2) = 1', "does not parse"),
        ("(" * 5000, "Split it up"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(BadExpression, match=message):
        condition(spelt(text))


def test_setting_a_member_leaves_other_holders_alone():
    held = scope()
    held.write(target(spelt('#NESTED_FIELD("@price", amount)')), 6)
    assert (render(spelt("@price"), held)["amount"], PARAMETERS["price"]["amount"]) == (6, 5)


OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
comparisons = st.builds(
    lambda symbol, right: (f"$session.params.n {symbol} {right}", OPERATORS[symbol](10, right)),
    st.sampled_from(sorted(OPERATORS)),
    st.integers(5, 15),
)
formulas = st.recursive(
    comparisons,
    lambda inner: st.one_of(
        inner.map(lambda term: (f"NOT {term[0]}", not term[1])),
        st.builds(
            lambda word, terms: (
                f"({f' {word} '.join(text for text, _ in terms)})",
                (all if word == "AND" else any)(truth for _, truth in terms),
            ),
            st.sampled_from(["AND", "OR"]),
            st.lists(inner, min_size=1, max_size=4),
        ),
    ),
    max_leaves=20,
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["year", "hours", "a"]), inner),
    max_leaves=5,
)
TOKENS = [
    "@n",
    "@list[0]",
    "#ADD(",
    "#IF(",
    "(",
    ")",
    "[",
    "]",
    ",",
    '"',
    "'",
    "\\",
    "$",
    " AND ",
    " OR ",
    "NOT ",
    "=",
    "<",
    ":",
    "1",
    "x",
    " ",
]


@seeded
@given(formulas)
def test_a_formula_means_what_python_says(formula):
    assert holds(condition(formula[0]), scope()) == formula[1]


@seeded
@given(st.text() | st.lists(st.sampled_from(TOKENS)).map("".join).map(spelt))
def test_any_text_evaluates_or_is_refused_by_name(text):
    with suppress(BadExpression):
        assert holds(condition(text), scope()) in (True, False)
    with suppress(BadExpression):
        json.dumps(render(text, scope()), allow_nan=False)


@seeded
@given(st.text().filter(lambda text: "$" not in text))
def test_a_quoted_string_is_itself(text):
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    assert holds(condition(f'$session.params.x = "{quoted}"'), scope({"x": text}))


@seeded
@given(st.lists(st.sampled_from(TOKENS)).map("".join).map(spelt))
def test_a_value_is_never_read_as_an_expression(typed):
    held = scope({"x": typed, "n": 1})
    assert render(spelt('<@x|#IF("@x = @x", "@x", no)>'), held) == f"<{typed}|{typed}>"


@settings(seeded, max_examples=25)
@pytest.mark.parametrize("name", FUNCTIONS)
@given(arguments=st.lists(values, min_size=3, max_size=3), symbol=st.sampled_from([*OPERATORS, ":"]))
def test_no_value_makes_a_function_or_a_comparison_raise(name, arguments, symbol):
    held = scope(dict(zip("abc", arguments, strict=True)))
    for count in filter(FUNCTIONS[name].takes, range(4)):
        call = spelt(f"#{name}({', '.join(f'@{letter}' for letter in 'abc'[:count])})")
        json.dumps(render(call, held), allow_nan=False)
        assert holds(condition(f"{call} {symbol} $session.params.c"), held) in (True, False)
