"""OAS, its post-processors and its binned network: rules read from a network's weights."""
