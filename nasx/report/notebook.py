"""A study's results as the API returns them, which a notebook can show."""

import base64
import html
import tempfile
from pathlib import Path

from nasx.report.answer import verdict
from nasx.report.tables import overview_table
from nasx.search.recommendation import Adviser
from nasx.study import results
from nasx.study.trial import Trial


class Results(results.Results):
    """A study as one device sees it."""

    @property
    def recommended(self) -> Trial | None:
        """The model to ship, which may be the user's own."""
        advice = Adviser(self).recommendation
        return advice.trial if advice else None

    @property
    def goal_met(self) -> bool | None:
        """None without a goal."""
        return Adviser(self).goal_met

    def __repr__(self) -> str:
        return f"<Results of {self.study}: {self.tally}. {verdict(Adviser(self)).headline}>"

    def _repr_html_(self) -> str:
        import pandas

        from nasx.report.fronts import plot_fronts

        adviser = Adviser(self)
        found, rows = verdict(adviser), overview_table(adviser)
        text = " ".join(filter(None, [*found.lines, found.warning]))
        parts = [f"<h3>{html.escape(found.headline)}</h3><p>{html.escape(text)}</p>"]
        if rows:
            parts.append(pandas.DataFrame(rows[1:], columns=rows[0]).to_html(index=False))
        with tempfile.TemporaryDirectory() as folder:
            for file in plot_fronts(Path(folder, "front"), [self], self.x, False, [".png"]):
                picture = base64.b64encode(file.read_bytes()).decode()
                parts.append(
                    f'<img alt="The front" width="700" src="data:image/png;base64,{picture}">'
                )
        # Without these classes, a notebook would typeset a name between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
