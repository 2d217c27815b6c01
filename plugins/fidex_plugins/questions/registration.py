"""The questions that the command line can put to a model."""

from fidex_core import CommandSpec, QuestionSpec, hookimpl

_QUESTIONS = "fidex_plugins.questions"


@hookimpl
def fidex_questions() -> list[QuestionSpec]:
    return [
        QuestionSpec(
            "recorded",
            f"{_QUESTIONS}:Recorded",
            summary="Explain this column of logged predictions. Leave MODEL out.",
            takes_column=True,
        ),
        QuestionSpec(
            "prepared",
            f"{_QUESTIONS}:Prepared",
            summary="The rows of DATA as MODEL reads them. Rules speak of the columns of DATA.",
            takes_rows=True,
        ),
        QuestionSpec(
            "model-output",
            f"{_QUESTIONS}:Output",
            summary="Of several labels or targets, the one at this position, or of this name.",
        ),
        QuestionSpec(
            "threshold",
            f"{_QUESTIONS}:Threshold",
            summary="Give the second class where its probability is at least this.",
        ),
        QuestionSpec(
            "bands",
            f"{_QUESTIONS}:Bands",
            summary="Classes from a number: edges such as 100,250, or how many equal bands.",
        ),
    ]


@hookimpl
def fidex_commands() -> list[CommandSpec]:
    return [
        CommandSpec(
            "diff",
            f"{_QUESTIONS}._diff_command:diff",
            summary="Say where two models give different answers.",
        )
    ]
