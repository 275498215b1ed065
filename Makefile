PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-real test-power-cuts test-install docs lint bench

demo: $(BIN)/matrix
	@sh .ci/system-packages bwrap rg node npm
	$(BIN)/matrix run experiment=demo
	$(BIN)/matrix report
	@echo; echo 'To use the command `matrix` in this shell, run: . .venv/bin/activate'

# Fetches the real servers and clients once, and runs the tests with loopback as their only network.
# The servers run tests/puppet, a 6 MB model that speaks a script. Without micromamba their tests
# skip, and under CI a skip fails. Missing Debian packages are installed; the services of
# docker-registry and nftables are not used, so you can leave those disabled.
test: .venv/dev
	@sh .ci/system-packages bwrap rg node npm git chromium
	@APT_OPTIONS=--no-install-recommends sh .ci/system-packages buildah newuidmap docker-registry busybox ip nft pgrep \
		openssl tinyproxy bash-static git-lfs \
		go cargo g++ javac junit-jupiter-api.jar assertj-core.jar
	$(BIN)/python -m tests.prepare
	$(BIN)/python -m compileall -q matrix plugins tests
	@# Many tests wait for a process, so one worker more than cores is faster. Those of images run beside them.
	tests/images/run >.venv/images.log 2>&1 & images=$$!; \
		tests/isolated.sh $(BIN)/pytest -n $$(($$(nproc) + 1)) --dist worksteal; status=$$?; \
		wait $$images || status=1; cat .venv/images.log; exit $$status

# Downloads SmolLM3-3B (6 GB), and runs it on both servers under real clients.
test-real: .venv/dev
	@sh .ci/system-packages bwrap rg node npm
	$(BIN)/python -m tests.prepare
	$(BIN)/python -m tests.real_model.prepare
	tests/isolated.sh $(BIN)/pytest -s --timeout=7200 tests/real_model/test_smollm3.py

# Kills commands at 1,000 seeded points, and damages what they had not synced. `make test` runs 50.
test-power-cuts: .venv/dev
	@sh .ci/system-packages bwrap
	tests/isolated.sh $(BIN)/python -m tests.power_cut.points 0 200

# Installs from a wheel and from git, each as an ordinary user.
test-install: $(BIN)/matrix
	@sh .ci/system-packages bwrap rg node npm git
	tests/install/run

# Fills in the generated parts of the manual. A test fails if they are out of date.
docs: .venv/dev
	$(BIN)/python -m docs.generate

# Runs ruff on everything, strict mypy on the source, and the rules on imports.
lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "matrix needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh .ci/system-packages python3-venv
	$(PYTHON) -m venv .venv

$(BIN)/matrix: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

PEERS ?= $(HOME)/.cache/matrix-test/peers

# Runs the benchmarks of docs/methods/speed.md.
bench: .venv/dev
	@sh .ci/system-packages bwrap rg node npm
	$(BIN)/python -m tests.prepare
	sh tests/bench/peers/install.sh $(PEERS)
	sh tests/bench/peers/isolated.sh env MATRIX_CACHE=$(or $(MATRIX_CACHE),$(HOME)/.cache/matrix) \
		$(CURDIR)/$(BIN)/python -m tests.bench $(PEERS) $(ONLY)
