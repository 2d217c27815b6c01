import gc
import os

# The tests run side by side on small data, where a library's own threads only get in the way.
for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ.setdefault(variable, "1")
# What a run prints must not depend on how long it takes.
os.environ["FIDEX_QUIET"] = "1"


def pytest_collection_finish():
    """The imported libraries are millions of objects, which each collection would walk again."""
    gc.freeze()
    gc.set_threshold(20_000)
