"""Every speed benchmark, one after another. Keep the machine quiet."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "grid",
    "grid_interfaces",
    "grid_tuned",
    "tasks",
    "deep",
    "vec_env",
    "sb3_learners",
    "swarms",
    "minimize time",
    "pruning",
    "studies",
)

if __name__ == "__main__":
    for script, *arguments in map(str.split, SCRIPTS):
        path = Path(__file__).with_name(f"{script}.py")
        subprocess.run([sys.executable, path, *arguments], check=True)
