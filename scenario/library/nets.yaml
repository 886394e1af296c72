# Reusable nets.
version: 1
