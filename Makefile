# Each target sets up what it needs. All it takes is Python 3.11 or later, git and make.
PYTHON ?= python3
SOURCES := $(shell find core parsers lint registry servers testing trainers cli -name '*.py')
PIP := -m pip install --quiet --disable-pip-version-check
# A strict editable install is a tree of links that mypy can follow. A new file needs a new one.
EDITABLE := --config-settings editable_mode=strict --editable

.PHONY: demo demo-proxy test check test-agents test-hosts test-adapters test-trainers test-llama test-ollama test-litellm test-tokenizers bench bench-server bench-schemas bench-repair bench-proxy bench-logprobs bench-threads bench-degenerate bench-meant bench-grammars bench-hosts bench-adapters bench-lint bench-training compare-hosts fuzz

demo: .venv-demo/installed
	@.venv-demo/bin/python examples/demo.py

# With no llama.cpp on the PATH, micromamba installs conda-forge's.
LLAMA_SERVER ?= $(or $(shell command -v llama-server),.venv-llama/bin/llama-server)

demo-proxy: .venv/installed $(LLAMA_SERVER)
	@.venv/bin/python -m examples.llama_cpp $(LLAMA_SERVER)

test-llama: .venv/installed $(LLAMA_SERVER)
	LLAMA_SERVER=$(LLAMA_SERVER) .venv/bin/python -m pytest tests/servers/test_llama_cpp*.py

OLLAMA ?= .venv-ollama/bin/ollama

test-ollama: .venv/installed $(OLLAMA)
	OLLAMA=$(OLLAMA) .venv/bin/python -m pytest tests/ollama --numprocesses 2

# A pattern for pytest's -k, such as `codex or pi`.
AGENTS ?=

# The agents run in a network namespace that has only loopback, which takes Linux.
test-agents: .venv/installed .venv-agents/installed
	unshare --net --map-root-user .venv/bin/python -m pytest tests/agents -k '$(AGENTS)' --numprocesses 2

test-litellm: .venv/installed .venv-litellm .venv-gateway/installed
	PYTHONPATH=.venv-litellm .venv/bin/python -m pytest tests/servers/test_clients.py -k litellm
	LITELLM=.venv-gateway/bin/litellm .venv/bin/python -m pytest tests/adapters/test_litellm.py

# The seed for a sample of each sweep's cases, or `all`.
SAMPLE ?= 0

test: .venv/installed
	CALLSIFT_SAMPLE=$(SAMPLE) .venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/parser-lint parsers servers trainers examples/acme-plugin

HOST_TESTS := .venv-hosts/bin/python -m pytest -W ignore::DeprecationWarning
HOST_FILES := $(wildcard tests/hosts/test_*.py)
OLDER_VLLM := 0.35
# This one is served through the self-test.
OLDEST_VLLM := 0.34
# Only the newest has Ergo, and start-up is tested in the newest and the oldest.
OLDER_FILES := $(filter-out %_ergo.py %_start_up.py,$(wildcard tests/hosts/test_vllm*.py)) \
	tests/hosts/test_interfaces.py
# The hosts never free a model that they have served, so each file gets a process of its own.
APART := $(MAKE) --no-print-directory --jobs 2 --output-sync --keep-going

test-hosts: .venv-hosts/installed .venv-vllm/$(OLDER_VLLM) .venv-vllm/$(OLDEST_VLLM)
	$(APART) $(addprefix newest/,$(HOST_FILES)) $(addprefix older/,$(OLDER_FILES)) \
		oldest/tests/hosts/test_vllm_start_up.py

# datasets can hash a module only if it lies in a folder of this name.
TRAINERS := .venv-trainers/site-packages

test-trainers: .venv-hosts/installed .venv-trainers/installed
	PYTHONPATH=$(TRAINERS) $(HOST_TESTS) tests/trainers

ADAPTERS := PYTHONPATH=.venv-adapters

test-adapters: .venv-hosts/installed .venv-adapters/installed
	$(ADAPTERS) $(HOST_TESTS) tests/adapters --ignore tests/adapters/test_litellm.py

compare-hosts: .venv-hosts/installed
	$(APART) compare/vLLM compare/SGLang

newest/%.py:
	$(HOST_TESTS) $*.py

older/%.py:
	PYTHONPATH=.venv-vllm/$(OLDER_VLLM) $(HOST_TESTS) $*.py -k 'not (every_delta_size or was_cut)'

oldest/%.py:
	PYTHONPATH=.venv-vllm/$(OLDEST_VLLM) $(HOST_TESTS) $*.py

compare/%:
	CALLSIFT_COMPARE=thorough $(HOST_TESTS) tests/hosts/test_comparison.py -k $*

test-tokenizers: .venv/installed .venv-tokenizers/0.22 .venv-tokenizers/1.0
	PYTHONPATH=.venv-tokenizers/0.22 .venv/bin/python -m pytest tests/core/test_bare_tokenizers.py
	PYTHONPATH=.venv-tokenizers/1.0 .venv/bin/python -m pytest tests/core/test_bare_tokenizers.py

bench: .venv-hosts/installed .venv-recipe
	PYTHONPATH=.venv-recipe .venv-hosts/bin/python -m benchmarks.compare --plot docs/cost-per-token.png

bench-server: .venv-hosts/installed
	.venv-hosts/bin/python -m benchmarks.server

bench-threads: .venv/installed .venv-tokenizers/0.23
	.venv/bin/python $(PIP) --target .venv-tokenizers/old 'tokenizers==0.22.*' 'transformers==5.0.*'
	PYTHONPATH=.venv-tokenizers/old .venv/bin/python -m benchmarks.threads
	PYTHONPATH=.venv-tokenizers/0.23 .venv/bin/python -m benchmarks.threads

bench-degenerate: .venv/installed
	.venv/bin/python -m benchmarks.degenerate

bench-meant: .venv-hosts/installed
	.venv-hosts/bin/python -m benchmarks.meant

bench-grammars: .venv-hosts/installed
	.venv-hosts/bin/python -m benchmarks.grammars

bench-hosts: .venv-hosts/installed
	.venv-hosts/bin/python -m benchmarks.hosts

bench-adapters: .venv-hosts/installed .venv-adapters/installed
	$(ADAPTERS) .venv-hosts/bin/python -m benchmarks.adapters

bench-schemas: .venv/installed .venv-bfcl
	.venv/bin/python -m benchmarks.bfcl .venv-bfcl

bench-repair: .venv/installed
	.venv/bin/python -m benchmarks.repair

# One of `events`, `requests`, `crowd`, `neighbours` and `handler`, or else all.
PART ?=

bench-proxy: .venv/installed .venv-nginx/bin/nginx .venv-gateway/installed
	.venv/bin/python -m benchmarks.proxy $(PART) --nginx .venv-nginx/bin/nginx --litellm .venv-gateway/bin/litellm

bench-logprobs: .venv/installed $(OLLAMA)
	OLLAMA=$(OLLAMA) .venv/bin/python -m benchmarks.logprobs

bench-lint: .venv-hosts/installed
	.venv-hosts/bin/python -m benchmarks.lint

bench-training: .venv-hosts/installed .venv-trainers/installed
	PYTHONPATH=$(TRAINERS) .venv-hosts/bin/python -m benchmarks.training

FUZZ_SECONDS ?= 600
fuzz: .venv/installed
	.venv/bin/python $(PIP) atheris
	for target in engine short linter; do \
		.venv/bin/python -m tests.fuzz $$target -max_total_time=$(FUZZ_SECONDS) -len_control=0 \
			-max_len=600 -timeout=20 || exit 1; \
	done

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --editable .
	touch $@

.venv/installed: pyproject.toml $(SOURCES)
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) $(EDITABLE) '.[dev]'
	touch $@

.venv-llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-llama --channel conda-forge 'llama.cpp=*=cpu*'

.venv-ollama/bin/ollama:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-ollama --channel conda-forge 'ollama=*=cpu*'

.venv-nginx/bin/nginx:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-nginx --channel conda-forge nginx

.venv-gateway/installed: pyproject.toml
	$(PYTHON) -m venv .venv-gateway
	.venv-gateway/bin/python $(PIP) 'litellm[proxy]==1.108.*' --editable .
	touch $@

.venv-agents/node/bin/node:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-agents/node --channel conda-forge 'nodejs=22'

.venv-agents/installed: tests/agents/package.json | .venv-agents/node/bin/node
	cp $< .venv-agents
	cd .venv-agents && PATH="$$PWD/node/bin:$$PATH" npm install --no-audit --no-fund --no-package-lock
	touch $@

.venv-litellm: | .venv/installed
	.venv/bin/python $(PIP) --target $@ litellm

.venv-bfcl: | .venv/installed
	.venv/bin/python $(PIP) --no-deps --target $@ bfcl-eval==2026.3.23

.venv-tokenizers/%: | .venv/installed
	.venv/bin/python $(PIP) --no-deps --target $@ 'tokenizers==$*.*'

# Kept apart, as SGLang would take it for its own build of that package.
.venv-recipe: | .venv-hosts/installed
	.venv-hosts/bin/python $(PIP) --no-deps --target $@ deepseek-recipe==0.2.0

.venv-trainers/installed: tests/trainers/requirements.txt | .venv-hosts/installed
	.venv-hosts/bin/python $(PIP) --no-deps --upgrade --target $(TRAINERS) --requirement $<
	touch $@

.venv-adapters/installed: tests/adapters/requirements.txt | .venv-hosts/installed
	.venv-hosts/bin/python $(PIP) --no-deps --upgrade --target .venv-adapters --requirement $<
	touch $@

.venv-vllm/%: | .venv-hosts/installed
	.venv-hosts/bin/python $(PIP) --no-deps --target $@ 'vllm==$*.*'

.venv-hosts/installed: pyproject.toml tests/hosts/requirements.txt tests/hosts/without-dependencies.txt
	$(PYTHON) -m venv .venv-hosts
	.venv-hosts/bin/python $(PIP) --no-warn-conflicts --requirement tests/hosts/requirements.txt --editable .
	.venv-hosts/bin/python $(PIP) --no-deps --requirement tests/hosts/without-dependencies.txt
	touch $@
