"""The Python client. Users import these names from `schedlog.engine`."""

from ...events.errors import BadInput as BadInput
from ...events.errors import BrokenChain as BrokenChain
from ...events.errors import ListAgain as ListAgain
from ...events.errors import NotFound as NotFound
from ...events.errors import ProjectionFailed as ProjectionFailed
from ...events.errors import SchedlogError as SchedlogError
from ...events.errors import Unreachable as Unreachable
from ..audit.check import Report as Report
from ..audit.diff import Diff as Diff
from ..audit.history import History as History
from ..audit.usage import Usage as Usage
from ..audit.why import Why as Why
from ..feed.entries import FeedChange as FeedChange
from ..log.guard import Conflict as Conflict
from ..log.guard import LogFull as LogFull
from ..replay import Listing as Listing
from .client import Client as Client
from .client import FeedListing as FeedListing
from .client import connect as connect
from .producer import Producer as Producer
