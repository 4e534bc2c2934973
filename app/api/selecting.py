"""`mixcheck.select` and `mixcheck.prune`."""

from mixcheck.api import public
from mixcheck.compare.selection import candidates
from mixcheck.compare.selection import prune as pruning
from mixcheck.progress import with_progress

select = public(with_progress(candidates.select))
prune = public(with_progress(pruning.prune))
