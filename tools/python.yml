# What the tests of the Python client and of examples/ need, from conda-forge. Python is the oldest
# that the client supports.
channels:
  - conda-forge
dependencies:
  - h11=0.16.0
  - hypothesis=6.152.9
  - langchain=1.2.13
  - langchain-core=1.2.20
  - langgraph=1.1.3
  - pip=26.2.1
  - pytest=9.1.1
  - python=3.10
  - setuptools=84.0.0
  - trustme=1.2.1
