"""One module for each stage of a KB, with its declaration `STAGE` and its build, update and compact functions.

A stage that needs several modules is a package, whose `stage.py` has that role. `indexer.pipeline` lists the stages in
order, and `indexer.stage.Stage` describes a declaration.
"""
