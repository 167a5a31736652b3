# `make demo` and `make test` set up their own environment: on a sourced ROS 2 they use its rclpy,
# and otherwise the wheels of the `ros` extra.
PYTHON ?= python3
VENV ?= .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# ROS's own pytest plugins do not load in a newer pytest.
test test-all: export PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1
test test-all: PYTEST += -p xdist.plugin
demo: export ROS_AUTOMATIC_DISCOVERY_RANGE ?= LOCALHOST

.PHONY: demo test test-all lint clean

demo: $(VENV)/installed
	@$(BIN)/sysid calibrate $(ARGS)

test: $(VENV)/installed-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: $(VENV)/installed-test
	$(PYTEST) $(ARGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf .venv .venv-* build *.egg-info

$(VENV)/installed: setup.py
	@$(PYTHON) tools/check_python.py
	@echo 'Setting up $(VENV) ...'
	@$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	@$(INSTALL) --editable '.$(if $(ROS_DISTRO),,[ros])'
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	@$(INSTALL) --editable '.[$*]'
	@touch $@
