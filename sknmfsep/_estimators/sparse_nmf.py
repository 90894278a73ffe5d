"""The solver as a stand-in for scikit-learn's NMF."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from tqdm.auto import tqdm

from .._audio.validation import as_float, check_finite
from .._nmf.coding import encode_to_convergence
from .._nmf.divergence import Divergence
from .._nmf.matrix import factorise
from .._nmf.updates import Dictionary, Objective
from .._utils.arrays import Array, cast, is_array, namespace, to_numpy
from .._utils.parameters import check_choice, check_integer, check_number, check_seed
from .._utils.threads import threads


@dataclass(eq=False, repr=False)
class SparseNMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Non-negative matrix factorisation with unit-norm atoms and sparse activations.

    Finds ``X ~ transform(X) @ components_``. The result does not depend on the scale of `X`.

    Parameters
    ----------
    n_components : int, default=None
        The number of atoms, fixed ones included. None means as many as `fixed_components` has, or
        n_features if there are none.
    divergence : str or float, default="kullback-leibler"
        "euclidean", "kullback-leibler", "itakura-saito", or the beta of a beta divergence.
    sparsity : float, default=0.0
        The L1 weight on the activations, relative to each row's norm; about 0 to 1.
    fixed_components : array of shape (n_fixed, n_features), default=None
        Atoms that stay fixed. They come first in `components_`, scaled to unit norm.
    solver : {"accelerated", "mu"}, default="accelerated"
        Extrapolated updates on mini-batches, or plain multiplicative updates from a random start.
    max_iter : int, default=200
        The maximum number of passes over the rows.
    transform_max_iter : int, default=400
        The maximum number of updates per row in `transform`. A row stops once it has converged.
    tol : float, default=1e-4
        Learning stops once a pass lowers the loss by less than this share.
    random_state : int or RandomState, default=None
        Seeds the order of the rows and the first atoms.
    n_jobs : int, default=None
        The number of threads. None means as many as BLAS may use.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        The atoms, each of unit norm.
    loss_curve_ : ndarray of shape (n_iter,)
        The objective after each pass, up to a constant factor. On more than 8,000 rows the
        accelerated solver measures it on a fixed part of them.
    n_iter_ : int
        The number of passes that were run.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import SparseNMF
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((200, 3)) @ rng.random((3, 20))
    >>> nmf = SparseNMF(3, random_state=0)
    >>> bool(np.abs(nmf.inverse_transform(nmf.fit_transform(X)) - X).mean() < 0.02)
    True
    """

    n_components: int | None = None
    _: KW_ONLY
    divergence: str | float = "kullback-leibler"
    sparsity: float = 0.0
    fixed_components: Any = None
    solver: str = "accelerated"
    max_iter: int = 200
    transform_max_iter: int = 400
    tol: float = 0.0001
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def _matrix(self, X: Any, *, reset: bool) -> Array:
        if is_array(X) and namespace(X) is not np:
            X = as_float(X, "X", keep_double=True)
            if X.ndim != 2 or 0 in X.shape:
                raise ValueError(f"X must be a non-empty 2-D array; got shape {tuple(X.shape)}.")
            check_finite(X, "X")
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], order="C")
        if namespace(X).min(X) < 0:
            raise ValueError("Negative values in data passed to SparseNMF; pass magnitudes.")
        return X

    def _fixed(self, n_features: int) -> np.ndarray | None:
        if self.fixed_components is None:
            return None
        fixed = check_array(to_numpy(self.fixed_components), input_name="fixed_components")
        if fixed.shape[1] != n_features or fixed.min() < 0 or not fixed.any(axis=1).all():
            raise ValueError(
                f"fixed_components must hold non-negative, non-zero rows of {n_features} features."
            )
        return fixed / fixed.max(axis=1, keepdims=True)

    def _objective(self) -> Objective:
        check_choice(self.solver, "solver", ("accelerated", "mu"))
        sparsity = check_number(self.sparsity, "sparsity")
        return Objective(Divergence.named(self.divergence), sparsity, 0.0, self.solver != "mu")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Non-negative data. float32 is twice as fast as float64.
        y : None
            Ignored.

        Returns
        -------
        self : SparseNMF
            The fitted model.
        """
        objective, max_iter = self._objective(), check_integer(self.max_iter, "max_iter")
        X = self._matrix(X, reset=True)
        fixed = self._fixed(X.shape[1])
        n_atoms = X.shape[1] if fixed is None else len(fixed)
        if self.n_components is not None:
            n_atoms = check_integer(
                self.n_components, "n_components", 1 if fixed is None else n_atoms
            )
        with threads(self.n_jobs, X), tqdm(total=max_iter, disable=not self.verbose) as progress:
            learned = factorise(
                X,
                n_atoms,
                fixed,
                objective,
                max_iter=max_iter,
                tol=check_number(self.tol, "tol"),
                seed=check_seed(self.random_state),
                on_pass=progress.update,
            )
        self.components_ = learned.atoms
        self.loss_curve_, self.n_iter_ = np.array(learned.losses), len(learned.losses)
        return self

    def transform(self, X: Any) -> Array:
        """Find the activations of each row, with the atoms fixed.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Non-negative data.

        Returns
        -------
        activations : array of shape (n_samples, n_components)
            Non-negative.
        """
        check_is_fitted(self, "components_")
        X, objective = self._matrix(X, reset=False), self._objective()
        penalty = objective.sparsity * objective.divergence.unit_penalty(X.shape[1])
        dictionary = Dictionary(cast(self.components_, X), penalty)
        max_steps = check_integer(self.transform_max_iter, "transform_max_iter")
        with threads(self.n_jobs, X):
            return encode_to_convergence(X, dictionary, objective, max_steps)

    def inverse_transform(self, X: Any) -> Array:
        """Return the data that activations stand for.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)
            Activations.

        Returns
        -------
        model : array of shape (n_samples, n_features)
            Their product with the atoms.
        """
        check_is_fitted(self, "components_")
        X = X if is_array(X) and namespace(X) is not np else check_array(X, dtype=[float, "f4"])
        return X @ cast(self.components_, X)

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
