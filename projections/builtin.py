"""The built-in views, in the order in which they report."""

from . import kueue, volcano, yunikorn
from .nodes import Nodes
from .view import View

BUILTIN: dict[str, type[View]] = {
    view.name: view for view in (*volcano.VIEWS, *kueue.VIEWS, *yunikorn.VIEWS, Nodes)
}
