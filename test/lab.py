"""Real processes in a ROS domain of their own, and a node to watch them with."""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATIENCE = 300  # s; far above what any wait needs, so that a slow machine passes too


def until(condition, what, timeout=PATIENCE):
    """Wait for `condition` to return something true, and return it."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f'timed out waiting for {what}'
        time.sleep(0.01)
    return result


def alive(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()[0] != 'Z'
    except OSError:
        return False


class Program:
    """A process whose output goes to files."""

    def __init__(self, argv, stem, environment, **options):
        self._out, self._err = stem.with_suffix('.out'), stem.with_suffix('.err')
        self.known = {}
        with self._out.open('w') as out, self._err.open('w') as err:
            options = {'stdin': subprocess.DEVNULL, 'stdout': out, 'stderr': err} | options
            self.process = subprocess.Popen(
                list(map(str, argv)), env=environment, start_new_session=True, **options
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def output(self):
        return self.stdout + self._err.read_text()

    def wait(self, timeout=PATIENCE * 2):
        return self.process.wait(timeout)

    def says(self, text):
        def said():
            ended = self.process.poll() is not None
            assert text in self.output or not ended, f'ended without {text!r}:\n{self.output}'
            return text in self.output

        until(said, repr(text))

    def nodes(self):
        """The process ids of its nodes so far, by name."""
        parents = [self.process.pid]
        for pid in parents:
            with contextlib.suppress(OSError):
                for task in Path(f'/proc/{pid}/task').iterdir():
                    for child in map(int, (task / 'children').read_text().split()):
                        line = Path(f'/proc/{child}/cmdline').read_text()
                        if found := re.search(r'\0sysid_ros\.nodes\.(\w+)', line):
                            self.known[found[1]] = child
                        else:
                            parents.append(child)
        return self.known

    def end(self):
        for pid in self.nodes().values():
            if alive(pid):
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()


class Robot(Program):
    """The fixture base, with the commands that it has had."""

    log = None

    def commands(self):
        lines = self.log.read_text().split('\n')[:-1]
        return [json.loads(line) for line in lines]

    def moving(self):
        """Wait until it is driven, and has been for a moment."""
        until(lambda: [any(e['command']) for e in self.commands()[-10:]] == [True] * 10, 'motion')

    def stopped_after(self, moment):
        """Seconds from `moment` to the zero that no other command has followed."""
        commands = self.commands()
        last = max(index for index, entry in enumerate(commands) if any(entry['command']))
        assert last < len(commands) - 1, 'the last command is not zero'
        return commands[last + 1]['time'] - moment


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self._programs, self._node, self._closing = [], None, contextlib.ExitStack()
        self.domain = self._claim_domain()
        self.environment = os.environ | {
            'ROS_DOMAIN_ID': str(self.domain),
            'GZ_PARTITION': f'sysid_test_{os.getpid()}_{self.domain}',
            'PYTHONDONTWRITEBYTECODE': '',  # or each node compiles the package again
            'PYTHONPATH': os.pathsep.join(filter(None, (str(ROOT), os.getenv('PYTHONPATH')))),
        }

    def _claim_domain(self):
        # A new one each time, since killed nodes linger in the graph.
        first = int(time.monotonic() * 7)
        for domain in (30 + (first + step) % 70 for step in range(70)):
            lock = (Path(tempfile.gettempdir()) / f'sysid_test_domain_{domain}').open('a')
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._closing.enter_context(lock)
                return domain
            lock.close()
        raise AssertionError('no free ROS domain')

    def start(self, *argv, kind=Program, **options):
        stem = self.folder / f'program_{len(self._programs)}'
        self._programs.append(kind(argv, stem, self.environment, **options))
        return self._programs[-1]

    def sysid(self, *words, **options):
        return self.start(sys.executable, '-m', 'sysid_ros', *words, **options)

    def executable(self, node, *ros_arguments):
        """Start what `ros2 run sysid_ros NODE --ros-args ...` starts."""
        return self.start(sys.executable, ROOT / 'libexec' / node, '--ros-args', *ros_arguments)

    def fixture(self, name, *flags, kind=Program):
        script = ROOT / 'test' / 'fixtures' / f'{name}.py'
        program = self.start(sys.executable, script, *flags, kind=kind)
        program.says('ready')
        return program

    def robot(self, *flags):
        log = self.folder / f'commands_{len(self._programs)}.jsonl'
        robot = self.fixture('base', f'--log={log}', *flags, kind=Robot)
        robot.log = log
        return robot

    @property
    def node(self):
        """A node in this process, spun by a thread."""
        if self._node is None:
            import rclpy
            from rclpy.executors import SingleThreadedExecutor

            context, done = rclpy.Context(), threading.Event()
            context.init(domain_id=self.domain)
            self._node = rclpy.create_node('tester', context=context)
            executor = SingleThreadedExecutor(context=context)
            executor.add_node(self._node)

            def spin():
                while not done.is_set():
                    executor.spin_once(timeout_sec=0.05)

            thread = threading.Thread(target=spin)
            thread.start()
            for step in (context.shutdown, self._node.destroy_node, thread.join, done.set):
                self._closing.callback(step)
        return self._node

    def listen(self, kind, topic, qos=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        until(client.service_is_ready, service)
        future = client.call_async(kind.Request(**fields))
        until(future.done, f'an answer from {service}')
        return future.result()

    def close(self):
        for program in self._programs:
            program.end()
        self._closing.close()
