"""A small file of settings, in YAML or JSON."""

from collections import Counter
from typing import Any


def load_yaml(data: bytes) -> Any:
    """Raises ValueError, also for a key that is given twice."""
    import json

    import yaml

    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError(f"{Counter(name for name, _ in pairs).most_common(1)[0][0]} is given twice")
        return found

    class Loader(yaml.SafeLoader):
        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            """Ahead of merging, since a key may take the place of a merged one."""
            node = super().compose_mapping_node(anchor)
            keys = (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<")
            once([(str(self.construct_object(key)), None) for key in keys])
            return node

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            return {str(name): value for name, value in super().construct_mapping(node, deep).items()}

    try:
        return json.loads(data, object_pairs_hook=once)  # YAML would refuse its tabs.
    except json.JSONDecodeError:
        try:
            documents = [each for each in yaml.load_all(data, Loader) if each is not None]
        except yaml.YAMLError as error:
            raise ValueError(error) from None
    if documents[1:]:
        raise ValueError(f"it has {len(documents)} documents: make them one, without `---` between")
    return documents[0] if documents else None
