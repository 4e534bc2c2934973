"""`mixcheck.select` and `mixcheck.prune`."""

from mixcheck.api import public
from mixcheck.compare.selection import candidates
from mixcheck.compare.selection import prune as pruning

select = public(candidates.select)
prune = public(pruning.prune)
