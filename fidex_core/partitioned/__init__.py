"""Tables larger than memory: searched on a sample, and counted on all rows with Dask."""
