"""The built-in views, in the order in which they report."""

from ..events.kinds import BATCH_JOB, EVENT, FLAVOR
from .schedulers import SCHEDULERS
from .view import View

BUILTIN: dict[str, type[View]] = {view.name: view for scheduler in SCHEDULERS for view in scheduler.views}
SCHEDULER_OF = {view.name: scheduler for scheduler in SCHEDULERS for view in scheduler.views}
# The title of each view's scheduler.
TITLES = {view: scheduler.title for view, scheduler in SCHEDULER_OF.items()}
WAITING_VIEWS = tuple(name for name, view in BUILTIN.items() if view.can_wait())
SHARED_VIEWS = tuple(name for name, view in BUILTIN.items() if view.is_shared())
UNIT_VIEWS = tuple(view for scheduler in SCHEDULERS for view in scheduler.tracker.unit_views)
# Those of objects that have a state and are no units, such as nodes. Their histories show only rare changes.
LASTING_VIEWS = tuple(
    name for name, view in BUILTIN.items() if view.own_kind and view.lifecycles and name not in UNIT_VIEWS
)
VIEW_KINDS = frozenset(k for view in BUILTIN.values() for k in view.kinds if k not in view.optional_kinds)
# The kinds that the views and the audits need. A gap in any other is no finding.
KINDS = frozenset({EVENT, BATCH_JOB, FLAVOR, *VIEW_KINDS})
