"""The Python client. Users import these names from `schedlog.engine`."""

from ...events.errors import BadInput as BadInput
from ...events.errors import BrokenChain as BrokenChain
from ...events.errors import NotFound as NotFound
from ...events.errors import SchedlogError as SchedlogError
from ..errors import ListAgain as ListAgain
from ..errors import ProjectionFailed as ProjectionFailed
from ..errors import Unreachable as Unreachable
from ..feed.entries import FeedChange as FeedChange
from ..jetstream.guard import Conflict as Conflict
from ..jetstream.guard import LogFull as LogFull
from ..queries.capacity import Capacity as Capacity
from ..queries.check import Report as Report
from ..queries.diff import Diff as Diff
from ..queries.dry_run import DryRun as DryRun
from ..queries.history import History as History
from ..queries.jobs import Jobs as Jobs
from ..queries.sql import Rows as Rows
from ..queries.table_files import TableFiles as TableFiles
from ..queries.usage import Usage as Usage
from ..queries.whatif import WhatIf as WhatIf
from ..queries.why import Why as Why
from ..replay.folding import Listing as Listing
from .client import Client as Client
from .client import FeedListing as FeedListing
from .client import connect as connect
from .producer import Producer as Producer
