"""Run Python in a process of its own on one thread, and measure its CPU time and memory."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Run:
    """What a process printed, its CPU seconds and its peak resident memory in MB."""

    output: dict
    seconds: float
    memory: float


def run_python(*arguments: object) -> Run:
    environment = os.environ | {'PYTHONPATH': str(ROOT), 'OPENBLAS_NUM_THREADS': '1'}
    environment.pop('PYTHONDONTWRITEBYTECODE', None)  # an installed package has its bytecode
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, text=True
    ) as child:
        text = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f'{text}\nThis failed: {" ".join(command)}')
    output = json.JSONDecoder().raw_decode(text, text.index('{'))[0] if '{' in text else {}
    seconds = output.get('seconds', used.ru_utime + used.ru_stime)
    return Run(output, seconds, used.ru_maxrss * 1024 / 1e6)
