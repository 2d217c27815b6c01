"""`python -m fidex_core` is the `fidex` command."""

from fidex_core.cli import main

if __name__ == "__main__":
    main(prog_name="fidex")
