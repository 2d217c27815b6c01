"""What DIMLP and QSVM are made of."""
