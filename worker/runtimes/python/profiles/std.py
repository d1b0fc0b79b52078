import bisect, collections, copy, functools, heapq, itertools, math, operator, random, re, string, typing
