"""Benchmarks of speed, memory and quality.

`python -m benchmarks DATA WORK [JOB...]` runs the jobs that compare topiclink with a peer or a baseline. A job is a
module with a function `run(data_directory, work_directory)` that returns table rows. The other benchmarks are scripts,
whose docstrings give their commands. DATA is the directory of the data sets, and WORK keeps KBs and models between
runs.
"""
