PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
WORK ?= $(HOME)/.cache/topiclink/bench
LOWEST ?= build/lowest
BIN := $(VENV)/bin
INSTALL := pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Otherwise hnswlib is compiled for this processor alone. pip's cache may hold such a build.
export HNSWLIB_NO_NATIVE := 1
INSTALL_HNSWLIB := $(INSTALL) --no-cache-dir --no-deps hnswlib
# pip leaves an editable install uncompiled, and where Python may not write bytecode, every start would compile it.
COMPILE := python -m compileall -q src
FAST_TESTS := tests/test_*.py tests/linker/test_*.py $(addprefix tests/,text formats ml downloads stored review eval)

.PHONY: demo test test-fast test-lowest lint bench reference
.PHONY: ranker type-model topic-weights subject-scorer custom-scorer language-stats

demo: $(VENV)/base
	$(BIN)/topiclink demo --format table

test: $(VENV)/test
	$(BIN)/$(COMPILE)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Under two minutes on two cores: the tests that need no search server or browser, and build few KBs.
test-fast: $(VENV)/test
	$(BIN)/$(COMPILE)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(FAST_TESTS)

# At the lower bounds of pyproject.toml. TESTS takes pytest's arguments.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/$(INSTALL) uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[test]'
	$(LOWEST)/bin/pytest $(TESTS)

lint: $(VENV)/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In an environment of its own, as each peer is: the tests bring pandas, which pyarrow then loads in every process.
bench:
	$(PYTHON) -m venv $(WORK)/topiclink
	$(WORK)/topiclink/bin/$(INSTALL_HNSWLIB)
	$(WORK)/topiclink/bin/$(INSTALL) --editable '.[bench,server]'
	$(WORK)/topiclink/bin/$(COMPILE)
	$(WORK)/topiclink/bin/python -m benchmarks $(DATA) $(WORK) $(JOBS)

reference: $(VENV)/test
	$(BIN)/python -m tools.generate_reference

# These regenerate the pretrained files. KB names one or, for the ranker, several KBs of a Wikipedia.
ranker: $(VENV)/base
	$(BIN)/python -m tools.train_ranker $(KB)

type-model: $(VENV)/base
	$(BIN)/python -m tools.train_type_model $(KB)

topic-weights: $(VENV)/base
	$(BIN)/python -m tools.train_topic_weights $(KB)

# EN and FR are KBs of those Wikipedias, and DE is a file of German documents.
language-stats: $(VENV)/base
	$(BIN)/python -m tools.build_language_stats en $(EN)
	$(BIN)/python -m tools.build_language_stats fr $(FR)
	$(BIN)/python -m tools.build_language_stats de $(DE)

# KB holds the whole GND, as `make bench JOBS=subjects` builds it.
subject-scorer: $(VENV)/base
	$(BIN)/python -m tools.train_subject_scorer $(KB) $(DATA)/ddc/gnd-ddc-crisscross.csv.xz $(DATA)/ddc/tibkat-*-train.jsonl.xz

custom-scorer: $(VENV)/base
	$(BIN)/python -m tools.train_custom_scorer $(EN) $(FR)

$(VENV)/base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/$(INSTALL_HNSWLIB)
	$(BIN)/$(INSTALL) --editable .
	touch $@

$(VENV)/test $(VENV)/lint: $(VENV)/base
	$(BIN)/$(INSTALL) --editable '.[$(@F)]'
	touch $@
