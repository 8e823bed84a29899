"""Results as HTML."""

from typing import Any

from tgdp.pages.charts import bars
from tgdp.pages.render import notebook
from tgdp.protocol.outcomes import SHORT_ESTIMATE, describe_absent
from tgdp.results import Facts, Prediction, Result

NOTEBOOK_ROWS = 50


def result_view(result: Result, most: int = SHORT_ESTIMATE) -> dict[str, Any]:
    """What the `answer` macro shows."""
    rows = result.rows(most)
    return {
        **_facts_view(result),
        "rows": list(zip(rows, bars([row[1:4] for row in rows]), strict=True)),
        "more": result.answer.estimate.size - len(rows),
    }


def result_html(result: Result) -> str:
    return notebook("notebook/result.html", view=result_view(result, NOTEBOOK_ROWS))


def prediction_html(prediction: Prediction) -> str:
    return notebook("notebook/prediction.html", view=_facts_view(prediction))


def _facts_view(facts: Facts) -> dict[str, Any]:
    return {"facts": facts, "absent": describe_absent(facts.absent)}
