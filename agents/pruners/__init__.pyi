from .baselines import DenseNetwork as DenseNetwork
from .baselines import MagnitudePruning as MagnitudePruning
from .baselines import OptimalBrainDamage as OptimalBrainDamage
from .baselines import OptimalBrainSurgeon as OptimalBrainSurgeon
from .gradual import GradualPruning as GradualPruning
from .search import ZeroNormSearch as ZeroNormSearch
from .swarms import CooperativeSwarms as CooperativeSwarms
