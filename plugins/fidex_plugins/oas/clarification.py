"""Hidden unit clarification: explain a copy of the network whose hidden units are off or on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import (
    Inputs,
    ModelError,
    OptionError,
    Predictor,
    Reference,
    RuleExtractor,
    RuleSet,
    Table,
    options,
    require,
)
from fidex_core.capabilities import DenseLayers, Layer, Retrainable
from fidex_plugins.oas.dense import uncertainty
from fidex_plugins.oas.dense.network import Network, rescaled
from fidex_plugins.oas.dense.stand_in import Fidelities
from fidex_plugins.oas.wrapping import wrapped

__all__ = ["Clarification"]

Capability = TypeVar("Capability")


class Clarification(RuleExtractor):
    """Trains a copy of the network further, and runs `extractor` on that copy.

    The loss is cross entropy + `c` × the sum of min(h, 1 − h) over hidden outputs. It is taken
    against the model's own answers, or with `labels="true"` against the explainer's `y`.

    The copy is `rules.artifacts["model"]`. `rules.details["clarification"]` has the fidelity of the
    rules to both models.
    """

    __repr__ = options.call_text

    def __init__(
        self,
        extractor: RuleExtractor,
        *,
        c: Annotated[float, "How hard hidden outputs are pushed to off or on."] = 1.6,
        steps: Annotated[int, "Steps of gradient descent on the copy."] = 2000,
        learning_rate: Annotated[float, "The size of each step."] = 0.03,
        labels: Annotated[
            Literal["model", "true"], "Train towards the model's answers, or the true labels."
        ] = "model",
    ) -> None:
        self.extractor = wrapped("Clarification", extractor)
        self.c = options.number("c", c)
        self.steps = options.whole("steps", steps, 1)
        self.learning_rate = options.number("learning_rate", learning_rate, but=0)
        self.labels = options.one_of("labels", labels, ("model", "true"))

    @property
    def needs(self) -> Sequence[type]:
        return (DenseLayers, Retrainable, *self.extractor.needs)

    def extract(self, reference: Reference) -> RuleSet:
        require("torch", install="fidex[torch]", purpose="Clarification")
        retrainable = reference.capability(Retrainable)
        model, predictor = retrainable.with_layers(self._retrained(reference))
        clarified = reference.with_predictor(_Clarified(predictor))
        rules = self.extractor.extract(clarified)
        artifacts = {**rules.artifacts, "model": model}
        if rules.stand_in is not None:  # the inner extractor retrained it again
            clarified, artifacts = reference.with_predictor(rules.stand_in), dict(rules.artifacts)
        result = replace(
            rules,
            rules=uncertainty.annotated(clarified, rules),
            settings={**rules.settings, "clarification": options.settings(self)},
            details={**rules.details, **uncertainty.Record.of(clarified, reference).as_details()},
            artifacts=artifacts,
            stand_in=clarified.predictor,
        )
        fidelities = Fidelities.of(result, reference, clarified)
        return fidelities.added_to(
            result,
            f"The rules describe a retrained copy of {reference.predictor.name}, which agrees with "
            f"it on {fidelities.agreement:.1%} of the reference rows. There, their fidelity as "
            f"extracted is {fidelities}.",
        )

    def _retrained(self, reference: Reference) -> list[Layer]:
        from fidex_plugins.oas.dense.gradients import train

        network = Network.of(reference)
        if len(network.layers) < 2:
            raise ModelError(f"{reference.predictor.name} has no hidden units to clarify.")
        # One learning rate suits any network only if its inputs are of one size.
        centre, unit = network.standardisation()
        with reference.progress(self.steps, "Clarifying") as advance:
            [layers] = train(
                [rescaled(network.layers, centre, unit)],
                (network.inputs - centre) / unit,
                self._targets(reference),
                c=self.c,
                steps=self.steps,
                learning_rate=self.learning_rate,
                seed=reference.random_state,
                advance=advance,
            )
        return rescaled(layers, -centre / unit, 1 / unit)

    def _targets(self, reference: Reference) -> NDArray[np.intp]:
        if self.labels == "model":
            return reference.labels
        if reference.truth is None:
            raise OptionError("labels='true' needs true labels. Pass y to the Explainer.")
        # A label that the model does not know cannot be trained towards.
        return np.where(reference.truth < 0, reference.labels, reference.truth)


class _Clarified(Predictor):
    """The retrained model under a name of its own, so that no rule passes for the original's."""

    def __init__(self, inner: Predictor) -> None:
        self._inner = inner

    @property
    def name(self) -> str:
        return f"clarified {self._inner.name}"

    @property
    def classes(self) -> Sequence[Any]:
        return self._inner.classes

    @property
    def inputs(self) -> Inputs:
        return self._inner.inputs

    def bind(self, rows: Table) -> Predictor:
        return _Clarified(self._inner.bind(rows))

    def predict(self, rows: Table) -> ArrayLike:
        return self._inner.predict(rows)

    def scores(self, rows: Table) -> ArrayLike | None:
        return self._inner.scores(rows)

    def capability(self, kind: type[Capability]) -> Capability | None:
        return self._inner.capability(kind)
