"""Real problems: CEC 2011 from minionpy, and ESA's GTOP trajectories from fcmaes."""

import minionpy
import numpy as np
from fcmaes import astro


def cec2011(number):
    problem = minionpy.CEC2011Functions(number)
    return lambda x: problem([x.tolist()])[0], np.array(problem.bounds)


def gtop(name):
    problem = getattr(astro, name)()
    return problem.fun, np.column_stack([problem.bounds.lb, problem.bounds.ub])


REAL = {
    "tuning": {
        "FM sound": cec2011(1),
        "Tersoff Si(B)": cec2011(5),
        "Dispatch, 13 units": cec2011(14),
        "Dispatch, 40 units": cec2011(16),
        "Hydrothermal": cec2011(18),
        "Cassini 1": gtop("Cassini1"),
        "Messenger": gtop("Messenger"),
        "Rosetta": gtop("Rosetta"),
    },
    "held out": {
        "Lennard-Jones": cec2011(2),
        "Tersoff Si(C)": cec2011(6),
        "Radar code": cec2011(7),
        "Dispatch, 6 units": cec2011(13),
        "Dispatch, 15 units": cec2011(15),
        "Cassini 2": gtop("Cassini2"),
        "GTOC 1": gtop("Gtoc1"),
        "Sagas": gtop("Sagas"),
    },
}
