from torch import nn
class Conv2d(nn.Conv2d): pass
class BatchNorm(nn.BatchNorm2d): pass
