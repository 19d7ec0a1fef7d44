"""Draws the charts that code in the embedded sandbox describes."""

import re
from typing import Annotated, Literal

import pygal  # type: ignore[import-untyped]
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from agent_runtime.definition.problems import explain
from agent_runtime.definition.shapes import Text

MAX_POINTS = 2000
_MAX_DESCRIPTION_BYTES = 200_000
_TOO_LARGE = f"a chart takes at most {MAX_POINTS:,} values."
_NOT_A_VALUE = "each value must be a finite number, an (x, y) pair of them, or None for a gap."
_KINDS = {
    "bar": pygal.Bar,
    "stacked_bar": pygal.StackedBar,
    "horizontal_bar": pygal.HorizontalBar,
    "line": pygal.Line,
    "pie": pygal.Pie,
    "scatter": pygal.XY,
    "curve": pygal.XY,
}
# XML has no way to write control characters.
_Label = Annotated[Text, AfterValidator(lambda text: re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text[:100]))]
_Number = Annotated[float, Field(gt=-1e100, lt=1e100)]


class _Chart(BaseModel):
    kind: Literal["bar", "stacked_bar", "horizontal_bar", "line", "pie", "scatter", "curve"]
    series: dict[_Label, list[_Number | tuple[_Number, _Number] | None]]
    labels: list[_Label]
    title: _Label
    x_title: _Label
    y_title: _Label


def draw(description: bytes) -> bytes:
    """An SVG that loads nothing from elsewhere. Raises ValueError."""
    chart = _read(description)
    drawing = _KINDS[chart.kind](
        title=chart.title or None,
        x_title=chart.x_title or None,
        y_title=chart.y_title or None,
        js=[],
        no_prefix=True,
        style=pygal.style.DefaultStyle(
            background="white",
            font_family="sans-serif",
            opacity=0.9,
            stroke_width=2.5,
            label_font_size=13,
            major_label_font_size=13,
            title_font_size=20,
        ),
        show_legend=chart.kind == "pie" or any(chart.series),
        legend_at_bottom=True,
        truncate_legend=40,
        truncate_label=30,
        x_label_rotation=30 if sum(map(len, chart.labels)) > 80 and chart.kind != "horizontal_bar" else 0,
        stroke=chart.kind != "scatter",
        show_dots=chart.kind != "curve",
        print_values=chart.kind == "pie",
    )
    if chart.kind == "pie":
        for label, value in zip(chart.labels, next(iter(chart.series.values())), strict=True):
            drawing.add(label, value)
    else:
        drawing.x_labels = chart.labels or None
        if len(chart.labels) > 40:
            drawing.x_labels_major_count, drawing.show_minor_x_labels = 20, False
        for name, values in chart.series.items():
            drawing.add(name, values)
    try:
        tree = drawing.render_tree()
    except (ArithmeticError, IndexError) as error:
        raise ValueError(f"these values cannot be drawn ({error}).") from None
    # Pygal copies its settings, labels included, into a script for its tooltips.
    for parent in tree.iter():
        parent[:] = [child for child in parent if child.tag != "script"]
    svg: bytes = pygal.etree.etree.tostring(tree, encoding="utf-8")
    return svg


def _read(description: bytes) -> _Chart:
    if len(description) > _MAX_DESCRIPTION_BYTES:
        raise ValueError(_TOO_LARGE)
    try:
        chart = _Chart.model_validate_json(description)
    except ValidationError as error:
        # Pydantic would list a fault for each type that a value could have had.
        in_values = error.errors()[0]["loc"][:1] == ("series",)
        raise ValueError(_NOT_A_VALUE if in_values else explain(error)) from None
    values = [value for series in chart.series.values() for value in series]
    if len(values) + len(chart.series) > MAX_POINTS + 1:
        raise ValueError(_TOO_LARGE)
    takes_pairs = _KINDS[chart.kind] is pygal.XY
    if not values or any(value is not None and isinstance(value, tuple) != takes_pairs for value in values):
        raise ValueError(f"a {chart.kind} chart takes {'(x, y) pairs' if takes_pairs else 'numbers'}.")
    if takes_pairs and chart.labels:
        raise ValueError(f"a {chart.kind} chart takes no labels.")
    if (chart.labels or chart.kind == "pie") and any(len(row) != len(chart.labels) for row in chart.series.values()):
        raise ValueError("each series needs one value for each of `labels`.")
    if chart.kind == "pie" and len(chart.series) > 1:
        raise ValueError("a pie chart takes one series.")
    if chart.kind == "pie" and any(isinstance(value, float) and value < 0 for value in values):
        raise ValueError("a pie chart takes no negative values.")
    return chart
