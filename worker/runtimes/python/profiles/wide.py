import dataclasses, datetime, decimal, enum, fractions, hashlib, json, statistics, textwrap, traceback

import argparse, base64, contextlib, csv, logging, pathlib, pprint, queue, subprocess, tempfile, threading, unittest
