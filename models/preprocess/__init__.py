"""From raw ink to what the kernels compare, and the rules that read ink alone."""
