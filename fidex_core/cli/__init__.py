"""The `fidex` command, and the parts that its sub-commands are made of, a plugin's too."""

from fidex_core.cli._app import main
from fidex_core.cli._command import Command, model_and_data, model_flags
from fidex_core.cli._data_flags import data_flags
from fidex_core.cli._flags import DATA, INPUT, NAMES, OUTPUT, json_flag, pairs
from fidex_core.cli._job import Job
from fidex_core.cli._reading import read_rows
from fidex_core.cli._results import echo_json, put_out, rules_as_json

__all__ = [
    "DATA",
    "INPUT",
    "NAMES",
    "OUTPUT",
    "Command",
    "Job",
    "data_flags",
    "echo_json",
    "json_flag",
    "main",
    "model_and_data",
    "model_flags",
    "pairs",
    "put_out",
    "read_rows",
    "rules_as_json",
]
