import numpy

import pandas
