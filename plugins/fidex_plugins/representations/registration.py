"""What rules about images and text speak of."""

from fidex_core import RepresentationSpec, hookimpl


@hookimpl
def fidex_representations() -> list[RepresentationSpec]:
    return [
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
            "words",
            "fidex_plugins.representations.words:Words",
            summary="the words that a text contains",
            for_text=True,
        ),
    ]
