"""Times hpccluster beside its peers: python -m scripts.benchmark --help"""
