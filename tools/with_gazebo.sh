#!/bin/sh
# Runs `make ARGUMENTS` where both Gazebo and rclpy work. That is this computer's own Gazebo if
# PYTHON can talk to it, and otherwise one from conda-forge, which is installed in GAZEBO_PREFIX.
set -eu
cd "$(dirname "$0")/.."

check='from sysid_ros.sim.installation import check_installation as check; check()'
if gz sim --versions >/dev/null 2>&1 && "$PYTHON" -c "$check" 2>/dev/null &&
    "$PYTHON" tools/check_python.py 2>/dev/null; then
    exec "$MAKE" VENV=".venv-gazebo-${ROS_DISTRO:-system}" SYSTEM_PACKAGES=1 "$@"
fi

if [ "$(uname -sm)" != 'Linux x86_64' ]; then
    echo 'No usable Gazebo was found, and the rclpy wheels are for Linux on x86_64 only.' >&2
    echo 'Source ROS 2 Jazzy or later, and run: sudo apt install ros-$ROS_DISTRO-ros-gz' >&2
    exit 2
fi

prefix=$(realpath -m "$GAZEBO_PREFIX")
if [ ! -e "$prefix/installed" ]; then
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo 'No usable Gazebo was found, and no micromamba, mamba or conda to install one.' >&2
        echo 'On ROS 2 Jazzy or later, run: sudo apt install ros-$ROS_DISTRO-ros-gz' >&2
        echo 'Otherwise put micromamba on your PATH. It is one file that needs no root: see' >&2
        echo '"Micromamba Installation" in the manual of the mamba project.' >&2
        exit 2
    fi
    echo "Installing Gazebo from conda-forge in $GAZEBO_PREFIX (3 GB, a few minutes) ..."
    # shellcheck disable=SC2086
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge python=3.11 $GAZEBO_PACKAGES
    touch "$prefix/installed"
fi

# The bindings load only in that Python, and a sourced ROS 2 is built for another: leave it out.
unset ROS_DISTRO AMENT_PREFIX_PATH PYTHONPATH LD_LIBRARY_PATH RMW_IMPLEMENTATION \
    GZ_CONFIG_PATH GZ_SIM_SYSTEM_PLUGIN_PATH
export PATH="$prefix/bin:$PATH" PYTHONNOUSERSITE=1
export OGRE_RESOURCE_PATH="$prefix/lib/OGRE" OGRE2_RESOURCE_PATH="$prefix/lib/OGRE-Next"
exec "$MAKE" PYTHON=python VENV="$GAZEBO_PREFIX/venv" SYSTEM_PACKAGES=1 "$@"
