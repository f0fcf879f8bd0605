"""Every speed benchmark, one after another, in about ten minutes. Keep the machine quiet."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "grid",
    "grid_interfaces",
    "swarms",
    "pruning",
    "vec_env",
    "sb3_learners",
    "studies",
    "grid_tuned",
)
SCRIPTS += ("deep",)

if __name__ == "__main__":
    for script, *arguments in map(str.split, (*SCRIPTS, "minimize time")):
        path = Path(__file__).with_name(f"{script}.py")
        subprocess.run([sys.executable, path, *arguments], check=True)
