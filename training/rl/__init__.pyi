from .learners import A2C as A2C
from .learners import DQN as DQN
from .learners import PPO as PPO
from .learners import SAC as SAC
from .learners import MaskablePPO as MaskablePPO
from .random_policy import RandomPolicy as RandomPolicy
from .rllib import RLlibEnv as RLlibEnv
from .vec_env import GridVecEnv as GridVecEnv
