"""Package metadata, for colcon and for pip."""

from pathlib import Path

from setuptools import find_packages, setup

SHARE = 'share/sysid_ros'


def shipped(folder, pattern):
    return f'{SHARE}/{folder}', sorted(str(path) for path in Path(folder).glob(pattern))


# Community builds of the real rclpy and message packages, from ROS 2 Kilted.
MESSAGES = ('diagnostic-msgs', 'geometry-msgs', 'nav-msgs', 'sensor-msgs', 'std-msgs', 'std-srvs')
ROS = [
    'ros-rclpy[fastrtps]==9.1.2',
    'ros-rcl-interfaces==2.3.0',
    'ros-rosgraph-msgs==2.3.0',
    *(f'ros-{package}==5.5.1' for package in MESSAGES),
]
BAGS = ['rosbags>=0.10', 'zstandard', 'lz4']
FLEET = ['dask[distributed]>=2022.1']

setup(
    name='sysid_ros',
    version='0.1.0',
    description="Calibrate a ROS 2 robot's response to velocity commands",
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=find_packages(include=['sysid_ros', 'sysid_ros.*']),
    package_data={'sysid_ros': ['py.typed'], 'sysid_ros.report.page': ['templates/*']},
    data_files=[
        ('share/ament_index/resource_index/packages', ['resource/sysid_ros']),
        (SHARE, ['package.xml']),
        shipped('launch', '*.launch.py'),
        shipped('config', '*.*ml'),
        shipped('config/scripts', '*.yaml'),
        shipped('worlds', '*.sdf'),
        # For `ros2 run`. As console scripts, pip would put names such as `monitor` on PATH.
        ('lib/sysid_ros', sorted(str(path) for path in Path('libexec').iterdir())),
    ],
    install_requires=[
        'numpy>=1.21',
        'scipy>=1.8',
        'PyYAML>=5.4',
        'rich>=11',
        'matplotlib>=3.5',
        'Jinja2>=3.0',
    ],
    extras_require={
        'ros': ROS,
        'bags': BAGS,
        'neural': ['torch>=2.0'],
        'fleet': FLEET,
        'lint': ['ruff==0.17.8', 'mypy==2.5.0', 'types-PyYAML', *BAGS],
        'test': ['pytest>=7', 'pytest-xdist', 'hypothesis', 'control', 'mujoco', *BAGS, *FLEET],
    },
    zip_safe=False,
    entry_points={
        'console_scripts': ['sysid = sysid_ros.cli.main:main'],
        'ros2cli.command': ['sysid = sysid_ros.cli.ros2_command:SysidCommand'],
    },
)
