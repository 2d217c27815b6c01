"""The commands that belong to no one extractor."""

from fidex_core import CommandSpec, hookimpl

_COMMANDS = {
    "summarize": ("_rules", "Say what the whole model does, in a short list of rules."),
    "rules": ("_rules", "Find rules that explain every row, as many as that takes."),
    "explain": ("_explain", "Say why the model gives one row its label."),
    "reasons": ("_batches", "List the features that pushed the model to each answer."),
    "contrast": ("_batches", "List the fewest changes that get each row another answer."),
    "audit": ("_rules", "Compare how saved rules and the model use each feature."),
    "evaluate": ("_rules", "Measure how well saved rules stand in for the model."),
    "show": ("_rules", "Print a rule file, or write it in other formats."),
    "demo": ("_demo", "Train a small forest and explain it."),
    "compile": ("_compile", "Compile the inner loops now, so that no job waits for that."),
}


@hookimpl
def fidex_commands() -> list[CommandSpec]:
    return [
        CommandSpec(name, f"fidex_plugins.commands.{module}:{name}", summary=summary)
        for name, (module, summary) in _COMMANDS.items()
    ]
