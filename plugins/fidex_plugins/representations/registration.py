"""What rules about images, text and pipelines speak of."""

from fidex_core import RepresentationSpec, hookimpl


@hookimpl
def fidex_representations() -> list[RepresentationSpec]:
    return [
        RepresentationSpec(
            "derived",
            "fidex_plugins.representations.derived:Derived",
            summary="a table's columns, and the numbers that its pipeline computes from them",
        ),
        RepresentationSpec(
            "regions",
            "fidex_plugins.representations.regions:Regions",
            summary="brightness, colour, edges and contrast of windows on an image",
        ),
        RepresentationSpec(
            "pinned-regions",
            "fidex_plugins.representations.pinned:PinnedRegions",
            summary="the very pixels of a photograph's regions, as its robust rule cites them",
        ),
        RepresentationSpec(
            "sensors",
            "fidex_plugins.representations.sensors:Sensors",
            summary="the mean, extremes, spread and change of a sensor over stretches of steps",
        ),
        RepresentationSpec(
            "words",
            "fidex_plugins.representations.words:Words",
            summary="the words that a text contains",
            for_text=True,
        ),
    ]
