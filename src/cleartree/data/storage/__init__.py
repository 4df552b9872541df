"""Where a table is kept during a job: in memory, on disk or on a Dask cluster."""
