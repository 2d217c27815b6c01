"""Hidden unit clarification: explain a copy of the network whose hidden units are off or on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from fidex_core import ModelError, OptionError, Reference, RuleSet, Wrapper, options
from fidex_core.capabilities import Layer, Retrainable
from fidex_plugins.oas.diagnosis import diagnosed
from fidex_plugins.oas.network import DenseNetwork, rescaled
from fidex_plugins.oas.training import train
from fidex_plugins.oas.wrapping import Postprocessor, with_fidelities


@dataclass(eq=False, kw_only=True)
class Clarification(Postprocessor):
    """Trains a copy of the network further, and runs `extractor` on that copy.

    The loss is cross entropy + `c` × the sum of min(h, 1 − h) over hidden outputs. It is taken
    against the model's own answers, or with `labels="true"` against the explainer's `y`.

    The copy is `rules.artifacts["model"]`. `rules.details["clarification"]` has the fidelity of the
    rules to both models.
    """

    c: Annotated[float, "How hard hidden outputs are pushed to off or on."] = 1.6
    steps: Annotated[int, "Steps of gradient descent on the copy."] = 2000
    learning_rate: Annotated[float, "The size of each step."] = 0.03
    labels: Annotated[
        Literal["model", "true"], "Train towards the model's answers, or the true labels."
    ] = "model"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.c = options.number("c", self.c)
        self.steps = options.whole("steps", self.steps, 1)
        self.learning_rate = options.number("learning_rate", self.learning_rate, but=0)
        self.labels = options.one_of("labels", self.labels, ("model", "true"))

    @property
    def needs(self) -> Sequence[type]:
        return (*super().needs, Retrainable)

    def extract(self, reference: Reference) -> RuleSet:
        model, predictor = reference.capability(Retrainable).with_layers(self._retrained(reference))
        clarified = reference.with_predictor(_Clarified(predictor))
        rules = self.extractor.extract(clarified)
        artifacts = {**rules.artifacts, "model": model}
        if rules.stand_in is not None:  # the inner extractor retrained it again
            clarified, artifacts = reference.with_predictor(rules.stand_in), dict(rules.artifacts)
        (annotated, after), before = diagnosed(clarified, rules), diagnosed(reference)[1]
        result = replace(
            rules,
            rules=annotated,
            settings={**rules.settings, "clarification": options.settings(self)},
            details={**rules.details, "hidden_outputs": after, "hidden_outputs_before": before},
            artifacts=artifacts,
            stand_in=clarified.predictor,
        )
        lead = (
            f"The rules describe a retrained copy of {reference.predictor.name}, which agrees with "
            f"it on {np.mean(clarified.labels == reference.labels):.1%} of the reference rows. "
            "There, their fidelity as extracted"
        )
        return with_fidelities(result, reference, clarified, lead)

    def _retrained(self, reference: Reference) -> list[Layer]:
        network, labels = DenseNetwork.of(reference), reference.labels
        if not network.hidden:
            raise ModelError(f"{reference.predictor.name} has no hidden units to clarify.")
        if self.labels == "true":
            if reference.truth is None:
                raise OptionError("labels='true' needs true labels. Pass y to the Explainer.")
            # A label that the model does not know cannot be trained towards.
            labels = np.where(reference.truth < 0, labels, reference.truth)
        # One learning rate suits any network only if its inputs are of one size.
        centre, unit = network.standardisation()
        with reference.progress(self.steps, "Clarifying") as advance:
            layers = train(
                rescaled(network.layers, centre, unit),
                (network.inputs - centre) / unit,
                labels,
                c=self.c,
                steps=self.steps,
                learning_rate=self.learning_rate,
                seed=reference.random_state,
                advance=advance,
            )
        return rescaled(layers, -centre / unit, 1 / unit)


class _Clarified(Wrapper):
    """The retrained model under a name of its own, so that no rule passes for the original's."""

    @property
    def name(self) -> str:
        return f"clarified {self._model.name}"
