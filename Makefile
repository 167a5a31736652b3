# `make demo` and `make test` set up their own environment: on a sourced ROS 2 they use its rclpy,
# and otherwise the wheels of the `ros` extra.
PYTHON ?= python3
VENV ?= .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
SYSTEM_PACKAGES := $(ROS_DISTRO)
MARKS := not slow
TORCH ?= torch==2.13.0
GAZEBO_PREFIX ?= .venv-gazebo
GAZEBO_PACKAGES ?= gz-sim9 gz-transport14-python gz-msgs11-python
WITH_GAZEBO = PYTHON='$(PYTHON)' MAKE='$(MAKE)' GAZEBO_PREFIX='$(GAZEBO_PREFIX)' \
	GAZEBO_PACKAGES='$(GAZEBO_PACKAGES)' tools/with_gazebo.sh --no-print-directory
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The tests of nodes mostly wait, so four run at once on two cores.
PYTEST := $(BIN)/python -m pytest --numprocesses 4 --dist worksteal

# The slow tests, in parts of under 20 minutes on two cores: `make test-slow-NAME` runs one.
# A part leaves out the paths that other parts name, so each test is in exactly one.
PARTS := campaign experiment safety monitoring accuracy effects misleading motion exports identify \
	odometry rooms cars car-campaign doctor doctor-faults following compensator memory nodes rest
campaign := test/experiment/test_campaign.py
experiment := test/experiment
safety := test/safety
monitoring := test/monitoring
accuracy := test/motion/test_accuracy.py
effects := test/motion/test_effects.py
misleading := test/motion/test_misleading_logs.py
motion := test/motion
exports := test/export
identify := test/identify
odometry := test/sensors
rooms := test/sensors/test_hard_rooms.py
cars := test/motion/test_cars.py test/sensors/test_drives.py
car-campaign := test/experiment/test_car_campaign.py
doctor := test/doctor
doctor-faults := test/doctor/test_each_fault.py
following := test/compensation
compensator := test/nodes/test_compensator.py
memory := test/nodes/test_memory.py
nodes := test/nodes
rest := test
PART_PATHS := test/gazebo test/identify/neural $(foreach part,$(PARTS),$($(part)))
SLOW_TARGETS := $(PARTS:%=test-slow-%)

PYTEST_TARGETS := test test-neural run-gazebo-tests $(SLOW_TARGETS)

# ROS's own pytest plugins do not load in a newer pytest.
$(PYTEST_TARGETS): export PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1
$(PYTEST_TARGETS): PYTEST += -p xdist.plugin
demo demo-odometry demo-trial picture run-gazebo: export ROS_AUTOMATIC_DISCOVERY_RANGE ?= LOCALHOST

.PHONY: demo demo-odometry demo-trial gazebo test test-all test-gazebo test-neural bench lint picture clean \
	run-gazebo run-gazebo-tests $(SLOW_TARGETS) test-slow-gazebo test-slow-neural
.NOTPARALLEL:

demo: $(VENV)/installed
	@$(BIN)/sysid calibrate $(ARGS)

demo-odometry: $(VENV)/installed
	@$(BIN)/sysid calibrate sim_room:=true $(ARGS)

demo-trial: $(VENV)/installed
	@$(BIN)/sysid calibrate --config config/sluggish.yaml $(ARGS)

test: $(VENV)/installed-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: test $(SLOW_TARGETS) test-slow-gazebo test-slow-neural

$(SLOW_TARGETS): test-slow-%: $(VENV)/installed-test
	$(PYTEST) -m slow $($*) $(addprefix --ignore=,$(filter-out $($*),$(PART_PATHS))) $(ARGS)

test-slow-gazebo test-slow-neural: test-slow-%:
	@$(MAKE) --no-print-directory test-$* MARKS=slow

test-neural: $(VENV)/installed-test $(VENV)/installed-torch
	SYSID_REQUIRE_TORCH=1 $(PYTEST) test/identify/neural -m '$(MARKS)' $(ARGS)

# The peers get an environment of their own. ONLY=NAME runs one of these parts.
ONLY ?= toolbox reading scans nodes relay
bench: .venv-bench/installed $(VENV)/installed
	@status=0; export OPENBLAS_NUM_THREADS=1; for part in $(ONLY); do \
		if [ $$part = nodes ] || [ $$part = relay ]; then bin=$(BIN); else bin=.venv-bench/bin; fi; \
		$$bin/python benchmarks/$$part.py $(ARGS) || status=1; done; exit $$status

gazebo:
	@$(WITH_GAZEBO) run-gazebo

test-gazebo:
	@$(WITH_GAZEBO) run-gazebo-tests

run-gazebo: $(VENV)/installed
	@$(BIN)/sysid calibrate robot:=gazebo $(ARGS)

run-gazebo-tests: $(VENV)/installed-test
	$(PYTEST) --numprocesses 2 test/gazebo --require-gazebo -m '$(MARKS)' $(ARGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

picture: $(VENV)/installed
	@$(BIN)/python tools/picture.py docs/report.png summary
	@$(BIN)/python tools/picture.py docs/trial.png trial --config config/sluggish.yaml

clean:
	rm -rf .venv .venv-* build *.egg-info

$(VENV)/installed: setup.py
	@$(PYTHON) tools/check_python.py
	@echo 'Setting up $(VENV) ...'
	@$(PYTHON) -m venv $(if $(SYSTEM_PACKAGES),--system-site-packages) $(VENV)
	@$(INSTALL) --editable '.$(if $(ROS_DISTRO),,[ros])'
	@touch $@

.venv-bench/installed: setup.py benchmarks/requirements.txt
	@echo 'Setting up .venv-bench ...'
	@$(PYTHON) -m venv .venv-bench
	@.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check \
		--requirement benchmarks/requirements.txt --editable .
	@touch $@

$(VENV)/installed-torch: $(VENV)/installed
	@$(INSTALL) $(TORCH)
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	@$(INSTALL) --editable '.[$*]'
	@touch $@
