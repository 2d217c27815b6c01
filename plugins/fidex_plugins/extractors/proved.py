"""The documented path to `fidex_plugins.proofs.proved`."""

from fidex_plugins.proofs.proved import Proved as Proved
