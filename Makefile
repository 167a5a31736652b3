# `make demo` and `make test` set up their own environment: on a sourced ROS 2 they use its rclpy,
# and otherwise the wheels of the `ros` extra.
PYTHON ?= python3
VENV ?= .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
SYSTEM_PACKAGES := $(ROS_DISTRO)
GAZEBO_PREFIX ?= .venv-gazebo
GAZEBO_PACKAGES ?= gz-sim9 gz-transport14-python gz-msgs11-python
WITH_GAZEBO = PYTHON='$(PYTHON)' MAKE='$(MAKE)' GAZEBO_PREFIX='$(GAZEBO_PREFIX)' \
	GAZEBO_PACKAGES='$(GAZEBO_PACKAGES)' tools/with_gazebo.sh --no-print-directory
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# ROS's own pytest plugins do not load in a newer pytest.
test test-all run-gazebo-tests: export PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1
test test-all run-gazebo-tests: PYTEST += -p xdist.plugin
demo picture run-gazebo: export ROS_AUTOMATIC_DISCOVERY_RANGE ?= LOCALHOST

.PHONY: demo gazebo test test-all test-gazebo lint picture clean run-gazebo run-gazebo-tests

demo: $(VENV)/installed
	@$(BIN)/sysid calibrate $(ARGS)

test: $(VENV)/installed-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: $(VENV)/installed-test
	$(PYTEST) $(ARGS)

gazebo:
	@$(WITH_GAZEBO) run-gazebo

test-gazebo:
	@$(WITH_GAZEBO) run-gazebo-tests

run-gazebo: $(VENV)/installed
	@$(BIN)/sysid calibrate robot:=gazebo $(ARGS)

run-gazebo-tests: $(VENV)/installed-test
	$(PYTEST) test/gazebo --require-gazebo -m 'not slow' $(ARGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

picture: $(VENV)/installed
	@$(BIN)/python tools/picture.py docs/report.png

clean:
	rm -rf .venv .venv-* build *.egg-info

$(VENV)/installed: setup.py
	@$(PYTHON) tools/check_python.py
	@echo 'Setting up $(VENV) ...'
	@$(PYTHON) -m venv $(if $(SYSTEM_PACKAGES),--system-site-packages) $(VENV)
	@$(INSTALL) --editable '.$(if $(ROS_DISTRO),,[ros])'
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	@$(INSTALL) --editable '.[$*]'
	@touch $@
