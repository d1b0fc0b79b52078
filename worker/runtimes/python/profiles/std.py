import bisect, collections, copy, functools, heapq, itertools, math, operator, random, re, string, typing

import dataclasses, datetime, decimal, fractions, json, statistics, textwrap, traceback
