"""What a fitted separator computes: masks from the levels of one block."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from .._nmf.sampling import Sample
from .._utils.arrays import Array
from ..frontends import FrontEnd
from .views import View


class MaskModel(ABC):
    """The part of a fitted separator that block, file and stream separation use."""

    front_end: FrontEnd
    #: What the masks are computed from.
    view: View
    #: Whether the masks sum to one, so that the last source is what the others leave.
    conserves = True
    #: The frames that must be sampled from a mixture and passed to `adapted` before it is masked.
    adaptation: tuple[View, ...] = ()

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """How many atoms each trained source has."""

    @property
    def n_outputs(self) -> int:
        """How many sources come out."""
        return len(self.sizes) + bool(self.adaptation)

    @property
    @abstractmethod
    def reach(self) -> int:
        """How many first-level frames on either side a mask can depend on."""

    @abstractmethod
    def components(self) -> tuple[Array, Array]:
        """Return the atoms as users see them, and the norms that they had."""

    @abstractmethod
    def activations(self, levels: list[Array]) -> Array:
        """Return (n_frames, n_atoms)."""

    @abstractmethod
    def masks(self, levels: list[Array]) -> Array:
        """Return (n_sources, n_frames, n_features) for the first level."""

    @abstractmethod
    def stream(self) -> Callable[[Array], Array]:
        """Return a function from the view's next frames to their masks, or say why not."""

    def adapted(self, samples: list[Sample | None]) -> "MaskModel":
        """Return the model for one mixture."""
        return self
