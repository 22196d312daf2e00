"""The `attention` schedule: one kernel that never stores the scores.

Keys are taken a tile at a time. Each query keeps the greatest score so far, and rescales its sums
when that grows (the online softmax of Milakov and Gimelshein).
"""
