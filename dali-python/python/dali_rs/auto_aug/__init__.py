"""DALI's automatic augmentations, as graphs of branches that you can change.

For the standard policies, `fn.rand_augment` and its like are single operators, and faster.
"""
