"""Who talks when."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from .._estimators.composition import require_separator
from .._estimators.conversation import ConversationSeparator
from ._base import Display, grid, plain

Turns = Sequence[tuple[float, float, Any]]


def spans_by_talker(turns: Turns, names: Iterable[Any]) -> dict[Any, list[tuple[float, float]]]:
    """Return each talker's (start, end) in order, joined where they overlap; `names` come first."""
    spans: dict[Any, list[tuple[float, float]]] = {name: [] for name in names}
    for start, end, label in sorted(turns, key=lambda turn: turn[0]):
        if not 0 <= start <= end < float("inf"):
            raise ValueError(f"A turn needs 0 <= start <= end in seconds; got {start} and {end}.")
        own = spans.setdefault(label, [])
        if own and start <= own[-1][1]:
            own[-1] = own[-1][0], max(end, own[-1][1])
        else:
            own.append((start, end))
    return spans


@dataclass(eq=False, repr=False)
class TimelineDisplay(Display):
    """Who talks when, with one row per talker.

    Parameters
    ----------
    turns : list of (start, end, label)
        In seconds, as from :meth:`~sknmfsep.ConversationSeparator.predict_turns`.
    names : sequence, default=()
        Talkers whose rows come first, even if they never talk. Others follow as they first talk.
    seconds : float, default=None
        The length of the recording. None means the end of the last turn.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The timeline.
    """

    turns: Turns
    _: KW_ONLY
    names: Sequence[Any] = ()
    seconds: float | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, recording: Any, *, figure: Any = None) -> Self:
        """Find the turns in one recording, and plot them.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sknmfsep.ConversationSeparator`, or a pipeline or search that holds
            one.
        recording : array of shape (n_samples,) or (n_channels, n_samples)
            The conversation.
        figure : matplotlib Figure, default=None
            An empty figure to draw on.

        Returns
        -------
        display : TimelineDisplay
            Already plotted.
        """
        separator = require_separator(estimator)
        if not isinstance(separator, ConversationSeparator):
            raise ValueError(
                f"{type(separator).__name__} finds no turns; wrap it in a ConversationSeparator."
            )
        turns = separator.predict_turns([recording])[0]
        length = recording.shape[-1] if hasattr(recording, "shape") else len(recording)
        seconds = length / separator.sample_rate_
        return cls(turns, names=separator.output_names_, seconds=seconds).plot(figure)

    def _draw(self, figure: Any) -> None:
        spans = spans_by_talker(self.turns, self.names)
        rows = max(len(spans), 1)
        self.figure_, ((self.ax_,),) = grid(figure, 1, 1, (8, 0.4 * rows + 0.5))
        for row, own in enumerate(spans.values()):
            bars = [(start, end - start) for start, end in own]
            self.ax_.broken_barh(bars, (row - 0.35, 0.7), facecolor=f"C{row}")
        seconds = self.seconds or max((end for _, end, _ in self.turns), default=0) or 1
        self.ax_.set_yticks(range(len(spans)), list(map(plain, spans)))
        self.ax_.set(xlim=(0, seconds), ylim=(rows - 0.5, -0.5), xlabel="Time (s)", axisbelow=True)
        self.ax_.grid(axis="x", alpha=0.3)
