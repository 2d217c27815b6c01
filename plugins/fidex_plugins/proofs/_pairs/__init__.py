"""Proving or refuting a claim about pairs of inputs that differ in one feature alone."""
