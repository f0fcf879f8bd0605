from .model import Network as Network
