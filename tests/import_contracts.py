"""The kind of import contract that import-linter lacks. `pyproject.toml` uses it."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """A module or folder whose name starts with `_` serves only the folder that holds it."""

    def check(self, graph, verbose):
        broken = [
            (importer, imported)
            for imported in sorted(graph.modules)
            if "._" in imported
            for importer in sorted(graph.find_modules_that_directly_import(imported))
            if not f"{importer}.".startswith(imported.rpartition("._")[0] + ".")
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for importer, imported in check.metadata["broken"]:
            output.print_error(f"{importer} -> {imported}", bold=False)
