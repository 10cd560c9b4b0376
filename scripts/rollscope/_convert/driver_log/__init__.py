"""The parts of the reader of the driver's log, in the order that they work.

`blocks` reads runs of whole lines, and `layout` finds the dates and line ends in one. `trajectories`
(through `messages` and `values`) and `markers` turn it into `rows`, whose dates `clock` makes ticks.

Logs are gigabytes long, so each step works on all the records of a block at once, with arrays of byte
positions (`text`). Regular expressions with captures are several times slower, in any engine.
"""
